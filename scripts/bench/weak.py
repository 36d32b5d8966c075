"""The weakly-supervised model's training step and decoding."""

from functools import partial
from pathlib import Path

import numpy as np
import paddle

from pipeline.formats.labels import Labels, Video
from pipeline.formats.packed import Packed
from pipeline.formats.recipes import load_settings
from pipeline.localizing.family import Instances, Material
from pipeline.segments import Segments
from pipeline.training.loop import Trainer
from pipeline.weak.affinity_task import AffinityTask
from pipeline.weak.card import WeakBlueprint
from pipeline.weak.decoding import detect
from pipeline.weak.scoring import published_map
from pipeline.weak.settings import WeakSettings
from scripts.bench.timing import Figures, Measure, seconds, stepping

WIDTH = 2048


def thumos14(folder: Path) -> Figures:
    """Its shapes: 20 classes, and videos of 330 snippets on average."""
    rng, settings = np.random.default_rng(0), load_settings(WeakSettings, "thumos14", family="weak")
    classes = tuple(map(str, range(20)))
    blueprint = WeakBlueprint(
        width=WIDTH, classes=classes, frames_per_snippet=1, network=settings.network
    )
    lengths = np.linspace(60, 600, 10).astype(int)
    videos = {
        str(n): Packed.of(rng.random((length, WIDTH), np.float32), "")
        for n, length in enumerate(lengths)
    }
    labels = Labels(folder, {name: Video(name, Segments.of(), (name,)) for name in videos})
    task = AffinityTask(
        Material(settings, blueprint, Instances(), labels, labels, videos.__getitem__)
    )
    step_s = seconds(stepping(Trainer(task, settings.train, settings, folder), 1, epoch=2), 9)
    # What the model needs, forward and backward: embedding, one channel attention a row, T x T.
    needed = 2 * sum(
        2 * t * WIDTH**2 + 3 * t * WIDTH**2 / 2 + 3 * 2 * t**2 * WIDTH for t in lengths
    )
    square = paddle.rand([WIDTH, WIDTH])
    peak = 2 * WIDTH**3 / seconds(partial(paddle.matmul, square, square), 15)

    # Every video has three classes over the threshold, with activations that flicker around theirs.
    sizes = np.resize(lengths, 212)
    outputs = [
        (rng.permutation([1.0] * 3 + [0.0] * 17), 0.1 * rng.random((size, 20)) ** 3)
        for size in sizes
    ]
    truth = {
        str(n): Segments.of(
            np.sort(rng.uniform(0, 0.64 * size, (16, 2))), labels=rng.choice(classes, 16)
        )
        for n, size in enumerate(sizes)
    }

    def score() -> None:
        found = {
            str(n): detect(*own, classes, 0.64, settings.decode) for n, own in enumerate(outputs)
        }
        published_map(truth, found, {}, 0.64, settings.map_thresholds)

    return {
        "step": step_s,
        "rate": needed / step_s / 1e9,
        "peak": peak / 1e9,
        "score": seconds(score),
    }


def report(measure: Measure, folder: Path) -> list[str]:
    own = measure(thumos14)
    return [
        f"Weak model at THUMOS14's shapes: {own['step']:.2f} s a step, {own['rate']:.0f} GFLOP/s, "
        f"{own['rate'] / own['peak']:.0%} of the matmul rate of {own['peak']:.0f}",
        f"212 videos decoded and scored in {own['score']:.2f} s",
    ]
