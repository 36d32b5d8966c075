"""The weakly-supervised models on clips cut from a set with fixed splits, such as GTEA."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.dataset.demo import TRAIN_LABELS
from pipeline.formats import files
from pipeline.formats.features import read_features
from pipeline.formats.labels import read_labels
from scripts.weak_hapt import trained_map, write_clips


def cut_split(split: Path, folder: Path, frames: int) -> Path:
    database: dict[str, Any] = {}
    parts = {"train": split / "raw" / TRAIN_LABELS, "test": split / "answers.json"}
    for subset, labels in parts.items():
        for name, video in read_labels(labels).videos.items():
            [path] = (split / "raw").glob(f"*/{name}.*")
            values, fps = read_features(path).values, video.timeline.fps
            database |= write_clips(folder, video, values, fps, frames, subset)
    return files.write_json(folder / "gt.json", {"database": database})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds split1/raw, split1/answers.json and so on")
    parser.add_argument("--frames", type=int, required=True, help="in a clip")
    parser.add_argument("--out", type=Path, default=Path("runs/weak-splits"))
    arguments = parser.parse_args()
    scores: dict[str, list[float]] = {"default": [], "affinity": []}
    for split in sorted(arguments.data.glob("split*")):
        folder = arguments.out / f"{arguments.data.name}-{arguments.frames}" / split.name
        labels = cut_split(split, folder / "data", arguments.frames)
        for recipe, own in scores.items():
            own.append(trained_map(labels, folder / recipe, recipe, {}))
    print("| Recipe | Average mAP | By split |")
    for recipe, own in scores.items():
        print(f"| {recipe} | {np.mean(own):.1f} | {', '.join(f'{score:.1f}' for score in own)} |")


if __name__ == "__main__":
    main()
