"""The weakly-supervised model and its ablations, on one-minute clips of HAPT."""

import argparse
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline.dataset.splits import group_videos, k_folds
from pipeline.formats import files
from pipeline.formats.features import read_features, write_features
from pipeline.formats.label_files import read_labels
from pipeline.segments import Segments
from pipeline.segments.precision import mean_average_precision
from pipeline.segments.timeline import to_seconds
from pipeline.weak.settings import WeakSettings
from pipeline.weak.steps import train
from scripts.compare import SUBJECT

CLIP_FRAMES, FPS = 300, 5
MODULES = ("base", "intra", "inter")
SWITCHES = (
    "distance=l2",
    "distance=cosine",
    "intra=self",
    "intra=sum",
    "intra=temporal_only",
    "foreground_weight=0",
    "foreground_weight=1",
    "memory_update=direct",
    "memory_update=momentum",
    "memory_slots=3",
    "test_branches=base",
    "test_branches=all",
)


def cut_clips(hapt: Path, folder: Path, tuning: bool) -> Path:
    """A third of the subjects test. For tuning they are left out, and another third validates."""
    labels, database = read_labels(hapt / "all_activities.json"), {}
    test, validation, _ = k_folds(group_videos(list(labels.videos), SUBJECT), 3)
    for name, video in labels.videos.items():
        if tuning and name in test:
            continue
        values, first = read_features(hapt / "Features_competition_train" / f"{name}.pkl").values, 0
        for number, part in enumerate(
            np.array_split(values, math.ceil(len(values) / CLIP_FRAMES - 0.5))
        ):
            shifted = replace(video.actions, bounds=video.actions.bounds - to_seconds(first, FPS))
            actions, first = shifted.clipped(to_seconds(len(part), FPS)), first + len(part)
            actions = actions[actions.lengths >= 1]  # without the slivers that a cut leaves
            rows = [
                {"segment": b, "label": c}
                for b, c in zip(actions.bounds.tolist(), actions.labels, strict=True)
            ]
            subset = "test" if name in (validation if tuning else test) else "train"
            database[f"{name}_{number}"] = {"subset": subset, "annotations": rows}
            if not (path := folder / f"{name}_{number}.pkl").is_file():
                write_features(path, [part], FPS, "hapt")
    return files.write_json(folder / "gt.json", {"database": database})


def whole_clip_map(labels: Path) -> float:
    """The score of giving each true class the whole clip."""
    truth, guesses = {}, {}
    for name, video in read_labels(labels).videos.items():
        if video.subset == "test":
            duration_s = to_seconds(len(read_features(labels.with_name(f"{name}.pkl")).values), FPS)
            truth[name] = video.actions
            guesses[name] = Segments.of(
                [(0, duration_s)] * len(video.classes), labels=video.classes
            )
    return float(mean_average_precision(truth, guesses, WeakSettings().thresholds).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hapt", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/weak-hapt"))
    parser.add_argument(
        "--tuning", action="store_true", help="score validation subjects, not test ones"
    )
    arguments = parser.parse_args()
    folder = arguments.out / ("tuning" if arguments.tuning else "test")
    labels = cut_clips(arguments.hapt, folder / "data", arguments.tuning)

    rows = [f"| whole clip | {whole_clip_map(labels):.1f} | |"]
    for change, seeds in [(f"modules={m}", 3) for m in MODULES] + [(s, 1) for s in SWITCHES]:
        key, value = change.split("=")
        scores = []
        for seed in range(seeds):
            # Test-time switches reuse the full model's weights.
            run = folder / f"{'modules=inter' if key == 'test_branches' else change}-{seed}"
            train(labels.parent, run, "default", {f"network.{key}": value, "seed": seed})
            scores.append(json.loads((run / "export/validation/metrics.json").read_text())["map"])
        rows.append(
            f"| {change} | {np.mean(scores):.1f} | {', '.join(f'{s:.1f}' for s in scores)} |"
        )
    print("| Setting | Average mAP | By seed |", *rows, sep="\n")


if __name__ == "__main__":
    main()
