"""The weakly-supervised model and its ablations, on one-minute clips of HAPT."""

import argparse
import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline import api
from pipeline.dataset.splits import group_videos, k_folds
from pipeline.formats import files
from pipeline.formats.features import read_features, write_features
from pipeline.formats.labels import read_labels
from pipeline.segments import Segments
from pipeline.segments.precision import mean_average_precision
from pipeline.segments.timeline import to_seconds
from pipeline.weak.settings import WeakSettings
from scripts.compare import SUBJECT

CLIP_FRAMES, FPS = 300, 5
BASES_BEST = "network.dropout=0.7 train.learning_rate=0.04 train.instance_weight=1"
MAIN = (
    f"network.modules=base {BASES_BEST}",
    "network.modules=base",
    "network.modules=intra",
    "network.modules=inter",
)
SWITCHES = (
    "network.distance=l2",
    "network.distance=cosine",
    "network.intra=mix",
    "network.intra=self",
    "network.intra=sum",
    "network.intra=temporal_only",
    "network.foreground_weight=0",
    "network.foreground_weight=1",
    "network.memory_update=direct",
    "network.memory_update=momentum",
    "network.memory_slots=3",
    "network.test_branches=base",
    "network.test_branches=all",
    "train.student_temperature=0.2",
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
    return float(mean_average_precision(truth, guesses, WeakSettings().map_thresholds).mean())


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
    for variant, seeds in [(own, 3) for own in MAIN] + [(own, 1) for own in SWITCHES]:
        changes, scores = dict(change.split("=") for change in variant.split()), []
        for seed in range(seeds):
            # Test-time switches reuse the full model's weights.
            run = folder / f"{MAIN[-1] if 'test_branches' in variant else variant}-{seed}"
            api.run(labels.parent, run, "default", changes | {"seed": str(seed)}, "weak")
            scores.append(json.loads((run / "export/validation/metrics.json").read_text())["map"])
        listed = ", ".join(f"{score:.1f}" for score in scores)
        rows.append(f"| {variant} | {np.mean(scores):.1f} | {listed} |")
    print("| Setting | Average mAP | By seed |", *rows, sep="\n")


if __name__ == "__main__":
    main()
