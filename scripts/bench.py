"""Time this pipeline against PaddleVideo's BMN, with the same threads and process settings.

Each job runs in a fresh process, so that its peak memory is its own.
"""

import argparse
import multiprocessing
import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import paddle

from pipeline import api, demo, runtime
from pipeline.bmn.card import Blueprint
from pipeline.bmn.instances import Instances
from pipeline.bmn.model import exportable
from pipeline.bmn.network import windows_at_once
from pipeline.bmn.task import BMNTask
from pipeline.config import Settings
from pipeline.dataset.index import Index
from pipeline.formats.packed import Packed
from pipeline.formats.submission import read_submission, write_submission
from pipeline.recipes import load_settings
from pipeline.run_folder import STAGES
from pipeline.segments import Segments
from pipeline.segments.recall import measure_recall, tiou_thresholds
from pipeline.training.exporting import Predictor, save_program
from pipeline.training.loop import Trainer
from pipeline.training.tensors import weights_of
from pipeline.weak.decoding import detect
from pipeline.weak.scoring import published_map
from pipeline.weak.settings import WeakBlueprint, WeakSettings
from pipeline.weak.task import WeakTask
from scripts import peer

WIDTH, WINDOW, BATCH, VIDEO_FRAMES = 2048, 100, 16, 9000
Figures = dict[str, float]


def seconds(
    work: Callable[[], Any], repeats: int = 3, warm_up: Callable[[], Any] | None = None
) -> float:
    """The median time of a call, after one that is not timed."""
    times = []
    for call in [warm_up or work] + [work] * repeats:
        started = time.perf_counter()
        call()
        if paddle.get_device() != "cpu":
            paddle.device.synchronize()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def peak_gb() -> float:
    if paddle.get_device() != "cpu":
        return float(paddle.device.cuda.max_memory_allocated() / 1e9)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def best_inference(program: Predictor, shape: tuple[int, int], sizes: tuple[int, ...]) -> float:
    """Seconds a window, at the best of some batch sizes."""
    rng = np.random.default_rng(0)
    return min(
        seconds(partial(program, rng.random((size, *shape), np.float32))) / size for size in sizes
    )


def paddlevideo(folder: Path) -> Figures:
    network, loss = peer.network(WIDTH, WINDOW, WINDOW), peer.loss(WINDOW, WINDOW)
    optimizer = paddle.optimizer.Adam(1e-3, parameters=network.parameters(), weight_decay=1e-4)

    def step(size: int) -> None:
        targets = (
            paddle.rand([size, WINDOW, WINDOW]),
            paddle.rand([size, WINDOW]),
            paddle.rand([size, WINDOW]),
        )
        loss(*network(paddle.rand([size, WIDTH, WINDOW])), *targets).backward()
        optimizer.step()
        optimizer.clear_grad()

    figures = {"step": seconds(partial(step, BATCH), 2, partial(step, 1)), "memory": peak_gb()}
    with paddle.no_grad():
        eager = seconds(partial(network, paddle.rand([4, WIDTH, WINDOW]))) / 4
    program = Predictor(save_program(network, [[None, WIDTH, WINDOW]], folder / "peer"))
    return figures | {"window": min(eager, best_inference(program, (WIDTH, WINDOW), (1, 4)))}


def _steps(trainer: Trainer, count: int, epoch: int = 0) -> Callable[[], None]:
    def endless() -> Iterator[None]:
        while True:
            trainer.step = epoch * trainer.task.steps_per_epoch
            yield from trainer.take_steps(epoch)

    steps = endless()

    def take() -> None:
        for _ in range(count):
            next(steps)

    return take


def _training(folder: Path, recipe: str) -> tuple[Trainer, Blueprint]:
    """Real steps: reading windows, targets, loss and optimizer included."""
    run, settings = folder / recipe, load_settings(Settings, recipe, {"train.steps_per_epoch": 4})
    api.run_stages(STAGES[:3], folder / "data", run, recipe)
    instances, index = Instances.load(run), Index.load(run)
    blueprint = Blueprint.of(settings, instances.layout, WIDTH, list(demo.CLASSES))
    task = BMNTask(settings, blueprint, instances.videos, {}, partial(index.open, run))
    return Trainer(task, settings.train, settings, run), blueprint


def same_network(folder: Path) -> Figures:
    trainer, blueprint = _training(folder, "stock")
    figures = {"step": seconds(_steps(trainer, 1)), "memory": peak_gb()}
    shape, exported = (WINDOW, WIDTH), exportable(blueprint)
    exported.export(
        weights_of(trainer.task.model), [np.zeros((1, *shape), np.float32)], folder / "same"
    )
    return figures | {
        "window": best_inference(
            exported.open(folder / "same")[0], shape, (windows_at_once(blueprint),)
        )
    }


def default_recipe(folder: Path) -> Figures:
    trainer, blueprint = _training(folder, "default")
    # Only the frames that a window scores count, not the context that it also reads.
    frames = (
        8 * trainer.settings.batch_size * blueprint.layout.window * blueprint.layout.step_frames(0)
    )
    frame_s = seconds(_steps(trainer, 8)) / frames
    api.run(
        folder / "data",
        folder / "default",
        settings={"train.epochs": 1, "train.steps_per_epoch": 60},
    )
    model = api.load_model(folder / "default", paddle.get_device())
    features = demo.generate_match("unseen", VIDEO_FRAMES, WIDTH)[1]
    return {"frame": frame_s, "video": seconds(partial(model.predict, features), 5)}


def evaluator(folder: Path) -> Figures:
    """ActivityNet's size: 4,728 videos of 100 proposals."""
    rng, thresholds = np.random.default_rng(0), tiou_thresholds(0.95)

    def rows(count: int) -> Segments:
        return Segments.of(np.sort(rng.uniform(0, 120, (count, 2))), rng.random(count))

    truth = {str(video): rows(int(rng.geometric(0.65))) for video in range(4728)}
    path = write_submission(folder / "rows.json", {name: rows(100) for name in truth})
    loaded, proposals = peer.evaluator(truth, path, 100, thresholds), read_submission(path)
    ours = seconds(lambda: measure_recall(truth, proposals, 100, thresholds).auc)
    return {"ours": ours, "peer": seconds(partial(peer.auc, loaded), 1, lambda: None)}


def weak(folder: Path) -> Figures:
    """THUMOS14's shapes: 20 classes, and videos of 330 snippets on average."""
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
    task = WeakTask(settings, blueprint, {name: [name] for name in videos}, videos.__getitem__)
    step_s = seconds(_steps(Trainer(task, settings.train, settings, folder), 1, epoch=2))
    # What the model needs, forward and backward: embedding, one channel attention a row, T x T.
    needed = 2 * sum(
        2 * t * WIDTH**2 + 3 * t * WIDTH**2 / 2 + 3 * 2 * t**2 * WIDTH for t in lengths
    )
    square = paddle.rand([WIDTH, WIDTH])
    peak = 2 * WIDTH**3 / seconds(partial(paddle.matmul, square, square), 5)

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
        published_map(truth, found, {}, 0.64, settings.thresholds)

    return {
        "step": step_s,
        "rate": needed / step_s / 1e9,
        "peak": peak / 1e9,
        "score": seconds(score),
    }


def _on_device(job: Callable[[Path], Figures], folder: Path, device: str) -> Figures:
    runtime.start(device)
    return job(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--only", choices=("bmn", "evaluator", "weak"))
    arguments, rows, notes = parser.parse_args(), [], []
    device = runtime.start(arguments.device)
    with tempfile.TemporaryDirectory() as scratch:

        def measure(job: Callable[[Path], Figures]) -> Figures:
            print(f"timing {job.__name__}", flush=True)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                return pool.submit(_on_device, job, Path(scratch), device).result()

        if arguments.only in (None, "bmn"):
            demo.generate(Path(scratch, "data"), train=4, test=1, width=WIDTH)
            theirs, same, default = map(measure, (paddlevideo, same_network, default_recipe))
            rows += [
                ("Same network: a training step of 16, s", theirs["step"], same["step"]),
                ("Same network: its peak memory, GB", theirs["memory"], same["memory"]),
                (
                    "Same network: inference, ms a window",
                    1e3 * theirs["window"],
                    1e3 * same["window"],
                ),
                (
                    "Default: training, ms a frame",
                    1e3 * theirs["step"] / (BATCH * WINDOW),
                    1e3 * default["frame"],
                ),
                (
                    "Default: a six-minute video, s",
                    VIDEO_FRAMES / WINDOW * theirs["window"],
                    default["video"],
                ),
            ]
        if arguments.only in (None, "evaluator"):
            scoring = measure(evaluator)
            rows.append(
                ("Scoring 4,728 videos of 100 proposals, s", scoring["peer"], scoring["ours"])
            )
        if arguments.only in (None, "weak"):
            w = measure(weak)
            notes.append(
                f"Weak model at THUMOS14's shapes: {w['step']:.2f} s a step, {w['rate']:.0f} "
                f"GFLOP/s, {w['rate'] / w['peak']:.0%} of the matmul rate of {w['peak']:.0f}; 212 "
                f"videos decoded and scored in {w['score']:.2f} s"
            )
    print(f"\nPaddle {paddle.__version__} on {device}, {runtime.threads()} threads\n")
    print("| Job | PaddleVideo | paddle-tal | Ratio |\n|---|---|---|---|")
    print(
        *(f"| {job} | {a:.3g} | {b:.3g} | {a / b:.1f}× |" for job, a, b in rows),
        "",
        *notes,
        sep="\n",
    )


if __name__ == "__main__":
    main()
