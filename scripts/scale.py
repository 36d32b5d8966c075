"""Time, peak memory and disk of each stage at the contest's size, on generated matches.

Videos repeat under new names, as hard links, to fit a small disk. Each copy is read and packed, but
identical ones are stored and scanned once. Validation and test videos never appear in training.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from pipeline import api
from pipeline.dataset import demo
from pipeline.formats.labels import read_labels, write_labels
from pipeline.runs.paths import STAGES

TRAIN = "Features_competition_train"
TEST = "Features_competition_test_A"


def lay_out(pool: Path, data: Path, videos: int, tests: int) -> Path:
    """A data folder of `videos` labelled videos. Returns the labels of its test set."""
    labelled, held_out = read_labels(pool / demo.TRAIN_LABELS), read_labels(pool / demo.TEST_LABELS)
    distinct, validating = list(labelled.videos.values()), videos // 10
    # The first tenth validates, and the rest cycles through the pool's other videos.
    chosen = (
        distinct[:validating] + (distinct[: validating - 1 : -1] * videos)[: videos - validating]
    )
    for part, labels, own, name in (
        (TRAIN, labelled, chosen, demo.TRAIN_LABELS),
        (TEST, held_out, (list(held_out.videos.values()) * tests)[:tests], demo.TEST_LABELS),
    ):
        (data / part).mkdir(parents=True, exist_ok=True)
        copies = [replace(video, name=f"{video.name}_{number}") for number, video in enumerate(own)]
        for video, copy in zip(own, copies, strict=True):
            if not (link := data / part / f"{copy.name}.pkl").exists():
                link.hardlink_to(pool / part / f"{video.name}.pkl")
        write_labels(data / name, labels.having(copies))
    return data / demo.TEST_LABELS


def measure(*command: object) -> tuple[float, float]:
    """Seconds and peak resident GB of one `tal` command."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "pipeline", *map(str, command)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"tal {command[0]} failed")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def megabytes(path: Path) -> float:
    """Of a file, or of all the files in a folder."""
    return sum(own.stat().st_size for own in (path, *path.rglob("*")) if own.is_file()) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=int, default=729)
    parser.add_argument("--tests", type=int, default=92)
    parser.add_argument("--out", type=Path, default=Path("runs/scale"))
    arguments = parser.parse_args()
    pool, folder = arguments.out / "pool", arguments.out / str(arguments.videos)
    with ProcessPoolExecutor(1) as worker:  # a child's peak memory starts at its parent's size
        worker.submit(demo.generate, pool, train=272, test=30, width=2048).result()
    truth, rows = lay_out(pool, folder / "data", arguments.videos, arguments.tests), []
    for stage in STAGES:
        elapsed_s, peak_gb = measure(stage, "--data", folder / "data", "--run", folder / "run")
        written_mb = sum(map(megabytes, (folder / "run").glob(f"{stage}*")))
        rows.append(f"| {stage} | {elapsed_s:.1f} | {peak_gb:.2f} | {written_mb:,.1f} |")
    print("| Stage | Seconds | Peak GB | MB written |", *rows, sep="\n")
    print(f"On generated test videos: {api.evaluate(truth, folder / 'run' / 'submission.zip')}")


if __name__ == "__main__":
    main()
