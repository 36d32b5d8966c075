"""The weakly-supervised models, on one-minute clips of HAPT."""

import argparse
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from pipeline import api
from pipeline.dataset.splits import group_videos, k_folds
from pipeline.formats import files
from pipeline.formats.features import read_features, write_features
from pipeline.formats.labels import Video, read_labels
from pipeline.runs.paths import RunPaths
from pipeline.segments import Array, Segments
from pipeline.segments.precision import Matches
from pipeline.segments.timeline import to_seconds
from pipeline.weak.settings import WeakSettings
from scripts.compare import SUBJECT

CLIP_FRAMES, FPS = 300, 5
BASES_BEST = "network.dropout=0.7 train.learning_rate=0.04 train.instance_weight=1"
BRANCHES = (
    f"network.modules=base {BASES_BEST}",
    "network.modules=base",
    "network.modules=intra",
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


def write_clips(
    folder: Path, video: Video, values: Array, fps: float, frames: int, subset: str
) -> dict[str, Any]:
    """Cut a video into clips of about `frames`. Returns their entries in ActivityNet's schema."""
    database, first = {}, 0
    parts = np.array_split(values, max(math.ceil(len(values) / frames - 0.5), 1))
    for number, part in enumerate(parts):
        shifted = replace(video.actions, bounds=video.actions.bounds - to_seconds(first, fps))
        actions, first = shifted.clipped(to_seconds(len(part), fps)), first + len(part)
        actions = actions[actions.lengths >= 1]  # without the slivers that a cut leaves
        rows = [
            {"segment": b, "label": c}
            for b, c in zip(actions.bounds.tolist(), actions.labels, strict=True)
        ]
        database[f"{video.name}_{number}"] = {"subset": subset, "annotations": rows}
        if not (path := folder / f"{video.name}_{number}.pkl").is_file():
            write_features(path, [part], fps, "clips")
    return database


def cut_clips(hapt: Path, folder: Path, tuning: bool) -> Path:
    """A third of the subjects test. For tuning they are left out, and another third validates."""
    labels = read_labels(hapt / "all_activities.json")
    database: dict[str, Any] = {}
    test, validation, _ = k_folds(group_videos(list(labels.videos), SUBJECT), 3)
    for name, video in labels.videos.items():
        if tuning and name in test:
            continue
        values = read_features(hapt / "Features_competition_train" / f"{name}.pkl").values
        subset = "test" if name in (validation if tuning else test) else "train"
        database |= write_clips(folder, video, values, FPS, CLIP_FRAMES, subset)
    return files.write_json(folder / "gt.json", {"database": database})


def trained_map(labels: Path, run: Path, recipe: str, changes: Mapping[str, Any]) -> float:
    api.run(labels.parent, run, recipe, changes, "weak")
    return float(files.read_json(RunPaths(run).validation.metrics)["map"])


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
    return Matches(truth, guesses, WeakSettings().map_thresholds).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hapt", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/weak-hapt"))
    parser.add_argument(
        "--tuning", action="store_true", help="score validation subjects, not test ones"
    )
    parser.add_argument("--ablations", action="store_true", help="vary the affinity model too")
    arguments = parser.parse_args()
    folder = arguments.out / ("tuning" if arguments.tuning else "test")
    labels = cut_clips(arguments.hapt, folder / "data", arguments.tuning)

    variants = [("default", "", 3), ("affinity", "", 3)]
    if arguments.ablations:
        variants += [("affinity", own, 3) for own in BRANCHES]
        variants += [("affinity", own, 1) for own in SWITCHES]
    rows = [f"| whole clip | {whole_clip_map(labels):.1f} | |"]
    for recipe, variant, seeds in variants:
        changes = dict(change.split("=") for change in variant.split())
        # Test-time switches reuse the full model's weights.
        name = recipe if "test_branches" in variant else f"{recipe} {variant}".strip()
        scores = [
            trained_map(labels, folder / f"{name}-{seed}", recipe, changes | {"seed": seed})
            for seed in range(seeds)
        ]
        listed = ", ".join(f"{score:.1f}" for score in scores)
        rows.append(f"| {recipe} {variant} | {np.mean(scores):.1f} | {listed} |")
    print("| Setting | Average mAP | By seed |", *rows, sep="\n")


if __name__ == "__main__":
    main()
