"""The default recipe on actions of awkward shapes, with features that make them easy to see.

Features are unit noise, plus a step in three channels for each class.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pipeline import api
from pipeline.dataset.demo import TEST_LABELS, TRAIN_LABELS
from pipeline.formats import files
from pipeline.formats.labels import Labels, Video, write_labels
from pipeline.segments import Array, Segments
from pipeline.segments.timeline import to_seconds

FPS, WIDTH, STEP = 25, 32, 2.0
CLASSES = ("a", "b", "c")
Shape = Callable[[np.random.Generator, int], Segments]  # a video's actions, in frames


def _in_turn(
    rng: np.random.Generator, frames: int, lengths: tuple[int, int], classes: tuple[str, ...]
) -> Segments:
    """Actions one after another, with log-uniform lengths; (0, 0) gives instants."""
    bounds: list[tuple[int, int]] = []
    end = 0
    while True:
        start = end + int(rng.integers(10, 100))
        end = start + (round(np.exp(rng.uniform(*np.log(lengths)))) if lengths[0] else 0)
        if end >= frames:
            return Segments.of(bounds, labels=rng.choice(classes, len(bounds)))
        bounds.append((start, end))


def _beside_spans(rng: np.random.Generator, frames: int) -> Segments:
    spans = _in_turn(rng, frames, (10, 60), CLASSES[:2])
    return Segments.join([spans, _in_turn(rng, frames, (0, 0), CLASSES[2:])])


SHAPES: dict[str, tuple[int, Shape]] = {
    "lengths": (6000, lambda rng, frames: _in_turn(rng, frames, (4, 1500), CLASSES)),
    "overlapping": (
        1500,
        lambda rng, frames: Segments.join([_in_turn(rng, frames, (10, 80), (c,)) for c in CLASSES]),
    ),
    "instants": (1500, lambda rng, frames: _in_turn(rng, frames, (0, 0), CLASSES)),
    "instants-and-spans": (1500, _beside_spans),
    "glitch": (1500, lambda rng, frames: _in_turn(rng, frames, (10, 60), CLASSES)),
}


def features_of(actions: Segments, frames: int, rng: np.random.Generator) -> Array:
    values = rng.standard_normal((frames, WIDTH), np.float32)
    for (start, end), label in zip(actions.bounds.astype(int), actions.labels, strict=True):
        channels = slice(3 * CLASSES.index(label), 3 * CLASSES.index(label) + 3)
        # One frame alone would be lost in the noise, so an instant shows on its neighbours too.
        values[(start - 1 if start == end else start) : max(end, start + 2), channels] += STEP
    return values


def generate(folder: Path, shape: str, train: int = 16, test: int = 8) -> Path:
    """Write a data folder. Returns the test set's labels."""
    (frames, draw), rng = SHAPES[shape], np.random.default_rng(0)
    for part, count, name in (("train", train, TRAIN_LABELS), ("test_A", test, TEST_LABELS)):
        videos = {}
        for number in range(count):
            video, actions = f"{part}_{number}", draw(rng, frames).in_time_order()
            values = features_of(actions, frames, rng)
            if shape == "glitch" and video == f"train_{train - 1}":
                values[frames // 2] = -9999
            with files.atomic_file(folder / f"Features_competition_{part}/{video}.npy") as file:
                np.save(file, values)
            timed = Segments.of(to_seconds(actions.bounds, FPS), labels=actions.labels)
            videos[video] = Video(video, timed, fps=FPS, frames=frames)
        write_labels(folder / name, Labels(folder / name, videos))
    return folder / TEST_LABELS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/shapes"))
    out, rows = parser.parse_args().out, []
    for shape in SHAPES:
        answers, run = generate(out / shape / "data", shape), out / shape / "run"
        api.run(answers.parent, run)
        maps = [
            api.evaluate(answers, run / f"{name}.json").map for name in ("ranked", "detections")
        ]
        rows.append(f"| {shape} | {maps[0]:.1f} | {maps[1]:.1f} |")
    print("| Actions | mAP, ranked | mAP, detections |\n|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
