"""Stage 4: train on each fold, and then on every labelled video."""

import math
import statistics
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.core.console import say
from pipeline.formats import files
from pipeline.localizing.prediction import open_member
from pipeline.runs.folds import TOP_UP, Fold, held_out_labels
from pipeline.runs.shelf import Lineage
from pipeline.runs.steps import Made
from pipeline.runs.weights import starting_weights
from pipeline.stages.job import Job, digests
from pipeline.training import history
from pipeline.training.lifecycle import (
    begin_training,
    fit,
    needs_rehearsal,
    time_to_keep,
    trained_files,
)

if TYPE_CHECKING:
    from pipeline.localizing.task import LocalizerTask

DECODER_TRIALS = 3  # what choosing a decoder costs, in predictions of the validation videos
TOP_UP_SHARE = 0.4  # of its epochs, for which a model carries on with its validation videos added


def _inputs(job: Job) -> object:
    """The labels, features and weights that training starts from."""
    if job.family.reads_times:  # refitting adds a model, and changes none
        labels = [path for fold in job.folds for path in fold.paths]
    else:
        labels = [model.paths[0] for model in job.models]
    weights = [starting_weights(job.paths, path) for path in job.settings.starting_weights()]
    return [
        digests(labels),
        job.index.digests(job.known.videos),
        list(map(files.file_fingerprint, weights)),
    ]


def reads(job: Job) -> object:
    return [
        job.settings.for_training(),
        job.settings.pick(["refit", "visualdl", "time_budget"]),
        len(job.models),
        _inputs(job),
    ]


def _task(job: Job, model: Fold) -> "LocalizerTask":
    settings = job.settings
    validation = model.validation if job.family.reads_times else model.train.having([])
    task = job.family.task(
        settings, job.blueprint, job.instances, model.train, validation, job.index.open
    )
    if model.name == TOP_UP:
        from pipeline.training import distributed

        distributed.meet()  # the leader has then written the checkpoint
        task.start_from(job.paths.checkpoint(job.folds[0].name))
    elif path := settings.train.initial_weights:
        kept = task.start_from(starting_weights(job.paths, path))
        say(f"  {model.name} starts from {path}: {kept}")
    return task


def _rehearse(job: Job) -> float:
    """Export an untrained model and predict with it. Returns the time to keep for stages 5 to 7."""
    from pipeline.engine.tensors import weights_of

    family, blueprint, index, started = job.family, job.blueprint, job.index, time.monotonic()
    name = max(job.known.videos, key=lambda name: index.videos[name].frames)
    video, weights = index.open(name), weights_of(_task(job, job.folds[0]).model)
    with tempfile.TemporaryDirectory() as scratch:
        probes, folder = family.probes(blueprint, weights, video), Path(scratch, "model")
        family.exportable(blueprint).export(weights, probes, folder, job.settings.onnx)
        scan = open_member(family, blueprint, folder)
        export_s = time.monotonic() - started
        candidates = scan(video, index.videos[name].fps)
    decoder = family.card.choose_decoder(
        job.settings, {name: job.known.truth[name]}, lambda _: candidates
    )
    job.card({}, decoder).decode(candidates)
    frame_s = (time.monotonic() - started - export_s) / video.frames
    # Validation videos are decoded in several ways, and test videos pass through every model.
    held_out = sum(index.videos[name].frames for name in held_out_labels(job.folds).videos)
    tests = sum(index.videos[name].frames for name in index.test_videos)
    frames = DECODER_TRIALS * held_out + len(job.models) * tests
    return time_to_keep((len(job.models) + 1) * export_s + frames * frame_s)


def make(job: Job) -> Made:
    lineage = Lineage(
        type(job.settings).for_training,
        lambda: _inputs(job),
        lambda stored: job.family.version_1_lineage(stored, job.paths, job.blueprint, job.index),
    )
    begin_training(job.run, job.paths.train, lineage)
    reserved_s = _rehearse(job) if needs_rehearsal(job.run, job.settings.onnx) else 0
    best: dict[str, dict[str, float]] = {}
    shares = [TOP_UP_SHARE if model.name == TOP_UP else 1 for model in job.models]
    for position, model in enumerate(job.models):
        schedule = job.settings.train
        if model is job.refit:
            epochs = round(statistics.mean([row["epoch"] for row in best.values()] or [0]))
            schedule = schedule.model_copy(update={"epochs": math.ceil(shares[position] * epochs)})
        task = _task(job, model)
        seconds = (job.run.seconds_left - reserved_s) * shares[position] / sum(shares[position:])
        if log := fit(job.run, model.name, task, schedule, seconds):
            best[model.name] = history.best_row(log)
    chosen = "".join(
        f"\n  {name} is best at epoch {row['epoch']}"
        for name, row in best.items()
        if "score" in row
    )
    outputs = trained_files(job.paths, (model.name for model in job.models))
    return Made(outputs, f"checkpoints and logs in {job.paths.train}{chosen}")
