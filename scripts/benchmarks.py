"""The default recipe on every split of some data sets, such as GTEA and 50 Salads.

A set's folder has split1/, split2/ and so on. Each holds `raw/` in the contest's layout and the
test videos' `answers.json`, and may hold a rival's detections as `actionformer.json`.
"""

import argparse
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np

from pipeline import api

TIOUS = 0.3, 0.7, 0.1
HEADINGS = (
    "mAP",
    "ActionFormer's",
    "F1@10",
    "F1@25",
    "F1@50",
    "Edit",
    "Accuracy",
    "Processor seconds",
)


def mean_ap(answers: Path, rows: Path) -> float:
    """NaN where there are no rows to score."""
    found = api.evaluate(answers, rows, tious=TIOUS).map if rows.is_file() else None
    return np.nan if found is None else found


def timed_run(data: Path, run: Path) -> float:
    """The processor seconds of one `tal run`, starting up included."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "pipeline", "run", "--data", str(data), "--run", str(run)]
    subprocess.run(command, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def score_split(split: Path, run: Path) -> list[float]:
    processor_s, answers = timed_run(split / "raw", run), split / "answers.json"
    segmental = api.evaluate(answers, run / "detections.json").segmental
    assert segmental is not None, f"{answers} has overlapping actions"
    maps = [mean_ap(answers, rows) for rows in (run / "ranked.json", split / "actionformer.json")]
    return [*maps, *segmental.f1.values(), segmental.edit, segmental.accuracy, processor_s]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, default=Path("runs/benchmarks"))
    arguments = parser.parse_args()
    rows: dict[str, list[float]] = {}
    for folder in arguments.sets:
        scores = {
            f"{folder.name}, {split.name}": score_split(
                split, arguments.out / folder.name / split.name
            )
            for split in sorted(folder.glob("split*"))
        }
        if not scores:
            raise SystemExit(f"{folder}: it has no split1/ folder; check the path")
        table = np.array(list(scores.values()))
        rows |= scores | {f"{folder.name}, mean": table.mean(axis=0).tolist()}
        rows[f"{folder.name}, mean without the first"] = table[1:].mean(axis=0).tolist()
    print(f"| Set | {' | '.join(HEADINGS)} |\n|{'---|' * (1 + len(HEADINGS))}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in row)} |")


if __name__ == "__main__":
    main()
