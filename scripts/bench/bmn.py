"""BMN and its evaluator against PaddleVideo's, with the same threads and process settings."""

import itertools
import time
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import paddle

from pipeline import api
from pipeline.bmn.card import BMNBlueprint
from pipeline.bmn.network import windows_at_once
from pipeline.bmn.settings import Settings
from pipeline.bmn.task import WindowTask
from pipeline.dataset import demo
from pipeline.engine.exporting import Forward, Predictor, save_program
from pipeline.engine.tensors import run_eagerly, weights_of
from pipeline.families import DEFAULT
from pipeline.formats.recipes import load_settings
from pipeline.formats.submission import read_submission, write_submission
from pipeline.localizing.family import Material
from pipeline.runs.folder import Run
from pipeline.runs.paths import STAGES, RunPaths
from pipeline.segments import Segments
from pipeline.segments.recall import measure_recall, tiou_thresholds
from pipeline.stages.job import Job
from pipeline.training.loop import Trainer
from scripts import peer
from scripts.bench.timing import Figures, Measure, in_turns, peak_gb, seconds, stepping

WIDTH, WINDOW, BATCH, VIDEO_FRAMES = 2048, 100, 16, 9000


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

    return {"step": seconds(partial(step, BATCH), 2, partial(step, 1)), "memory": peak_gb()}


def _training(folder: Path, recipe: str) -> tuple[Trainer, BMNBlueprint]:
    """Real steps: reading windows, targets, loss and optimizer included."""
    run, settings = folder / recipe, load_settings(Settings, recipe, {"train.steps_per_epoch": 64})
    api.run_stages(STAGES[:3], folder / "data", run, recipe)
    job = Job(DEFAULT, Run(RunPaths(run), folder / "data", settings))
    blueprint = cast(BMNBlueprint, job.blueprint).model_copy(update={"classes": demo.CLASSES})
    none = job.known.having([])
    task = job.family.task(
        Material(settings, blueprint, job.instances, job.known, none, job.index.open)
    )
    return Trainer(task, settings.train, settings, run), blueprint


def same_network(folder: Path) -> Figures:
    trainer, _ = _training(folder, "stock")
    return {"step": seconds(stepping(trainer, 1)), "memory": peak_gb()}


def default_recipe(folder: Path) -> Figures:
    trainer, blueprint = _training(folder, "default")
    # Only the frames that a window scores count, not the context that it also reads.
    window = cast(WindowTask, trainer.task).grid.window * blueprint.layout.step_frames(0)
    frames = 8 * trainer.settings.batch_size * window
    steps = stepping(trainer, 8)
    figures = {"frame": seconds(steps) / frames}
    trainer.waited_s, started = 0, time.perf_counter()
    steps()
    figures["waiting"] = trainer.waited_s / (time.perf_counter() - started)
    numbers = itertools.count()
    figures["host"] = seconds(
        lambda: [piece() for piece in trainer.task.batch(0, next(numbers))], 21
    )
    return figures


def inference(folder: Path) -> Figures:
    """Seconds a window for the peer's fastest form and for the same network, and for a video."""
    rng, network = np.random.default_rng(0), peer.network(WIDTH, WINDOW, WINDOW)
    prefix = save_program(network, [[None, WIDTH, WINDOW]], folder / "peer")
    forms = [partial(run_eagerly, network), Predictor(prefix, "all"), Predictor(prefix, "fused")]
    calls = [
        partial(form, rng.random((size, WIDTH, WINDOW), np.float32))
        for form, size in itertools.product(cast(list[Forward], forms), (1, 4))
    ]
    theirs = min(calls, key=lambda call: seconds(call) / len(call.args[-1]))

    trainer, blueprint = _training(folder, "stock")
    windows = rng.random((windows_at_once(blueprint), WINDOW, WIDTH), np.float32)
    exported = DEFAULT.exportable(blueprint)
    exported.export(weights_of(trainer.task.model), [[windows]], folder / "same")
    same = partial(exported.open(folder / "same")[0], windows)

    brief = {"train.epochs": 1, "train.steps_per_epoch": 60}
    api.run(folder / "data", folder / "default", settings=brief)
    model = api.load_model(folder / "default", paddle.get_device())
    video = partial(model.predict, demo.generate_match("unseen", VIDEO_FRAMES, WIDTH)[1])
    times = in_turns({"peer": theirs, "same": same, "video": video}, 11)
    times["peer"] /= len(theirs.args[-1])
    return times | {"same": times["same"] / len(windows)}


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


def report(measure: Measure, folder: Path) -> list[str]:
    demo.generate(folder / "data", train=4, test=1, width=WIDTH)
    jobs = paddlevideo, same_network, default_recipe, inference, evaluator
    theirs, same, default, running, scoring = map(measure, jobs)
    their_frame_s = theirs["step"] / (BATCH * WINDOW)
    their_video_s = VIDEO_FRAMES / WINDOW * running["peer"]
    rows = [
        ("Same network: a training step of 16, s", theirs["step"], same["step"]),
        ("Same network: its peak memory, GB", theirs["memory"], same["memory"]),
        ("Same network: inference, ms a window", 1e3 * running["peer"], 1e3 * running["same"]),
        ("Default: training, ms a frame", 1e3 * their_frame_s, 1e3 * default["frame"]),
        ("Default: a six-minute video, s", their_video_s, running["video"]),
        ("Scoring 4,728 videos of 100 proposals, s", scoring["peer"], scoring["ours"]),
    ]
    head = ["| Job | PaddleVideo | paddle-tal | Ratio |", "|---|---|---|---|"]
    return [
        *head,
        *(f"| {job} | {a:.3g} | {b:.3g} | {a / b:.1f}× |" for job, a, b in rows),
        f"The host prepares a default step in {1e3 * default['host']:.1f} ms, and training waits "
        f"for it {default['waiting']:.0%} of the time",
    ]
