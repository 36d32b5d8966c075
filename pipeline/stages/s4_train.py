"""Stage 4: train on each fold, and then on every labelled video."""

import math
import statistics
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from pipeline.core.console import say
from pipeline.formats import files
from pipeline.formats.files import digests
from pipeline.formats.labels import Video
from pipeline.localizing.family import Material
from pipeline.runs.folds import TOP_UP, Fold, held_out_labels
from pipeline.runs.shelf import Lineage
from pipeline.runs.steps import Made
from pipeline.runs.weights import starting_weights
from pipeline.stages.job import Job
from pipeline.stages.pseudo_labels import model_labels, unlabelled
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
TOP_UP_SHARE = 0.4  # of its epochs, for which a model carries on with other videos


def _inputs(job: Job) -> object:
    """The labels, features and weights that training starts from."""
    if job.family.reads_times:  # refitting adds a model, and changes none
        labels = [path for fold in job.folds for path in fold.paths]
    else:
        labels = [model.paths[0] for model in job.models]
    weights = [starting_weights(job.paths, path) for path in job.settings.starting_weights()]
    videos = job.index.digests([*job.known.videos, *unlabelled(job)])
    return [digests(labels), videos, list(map(files.file_fingerprint, weights))]


def reads(job: Job) -> object:
    others = job.settings.pick(["refit", "visualdl", "time_budget"])
    return [job.settings.for_training(), others, len(job.models), _inputs(job)]


def _task(
    job: Job, model: Fold, made: Sequence[Video] = (), after: str | None = None
) -> "LocalizerTask":
    """`made` are videos with labels from a model. `after` names a model to carry on from."""
    settings = job.settings
    validation = model.validation if job.family.reads_times else model.train.having([])
    training = model.train.plus(made)
    instances = job.make_instances(made) if made else job.instances
    given = Material(settings, job.blueprint, instances, training, validation, job.index.open)
    task = job.family.task(given)
    if after:
        from pipeline.training import distributed

        distributed.meet()  # the leader has then written the checkpoint
        task.start_from(job.paths.checkpoint(after))
    elif path := settings.train.initial_weights:
        kept = task.start_from(starting_weights(job.paths, path))
        say(f"  {model.name} starts from {path}: {kept}")
    return task


def _rehearse(job: Job) -> float:
    """Export an untrained model and predict with it. Returns the time to keep for stages 5 to 7."""
    from pipeline.engine.tensors import weights_of

    family, index, started = job.family, job.index, time.monotonic()
    name = max(job.known.videos, key=lambda name: index.videos[name].frames)
    scan = job.trial_scan(weights_of(_task(job, job.folds[0]).model), job.settings.onnx)
    export_s, video = time.monotonic() - started, index.open(name)
    candidates = scan(video, index.videos[name].fps)
    truth = {name: job.known.truth[name]}
    decoder = family.card.choose_decoder(job.settings, truth, lambda _: candidates, held_out=False)
    job.card({}, decoder).decode(candidates)
    frame_s = (time.monotonic() - started - export_s) / video.frames
    # Validation videos are decoded in several ways, and test videos pass through every model.
    held_out = sum(index.videos[name].frames for name in held_out_labels(job.folds).videos)
    tests = sum(index.videos[name].frames for name in index.test_videos)
    frames = DECODER_TRIALS * held_out + len(job.models) * tests
    return time_to_keep((len(job.models) + 1) * export_s + frames * frame_s)


class _Round(NamedTuple):
    """The training of one model."""

    name: str
    fold: Fold
    share: float = 1  # of a whole schedule
    after: str | None = None  # the model that it carries on from
    teacher: str | None = None  # the model whose labels it also learns


def _rounds(job: Job) -> list[_Round]:
    rounds, student = [], None
    for fold in job.folds:
        if job.settings.pseudo_label:
            teacher, student = f"{fold.name}-teacher", f"{fold.name}-student"
            rounds += [_Round(teacher, fold), _Round(student, fold, teacher=teacher)]
        # A model's boundaries are coarser than the user's, so the user's have the last word.
        rounds.append(_Round(fold.name, fold, TOP_UP_SHARE if student else 1, student))
    if job.refit in job.models:
        after = student or (job.folds[0].name if job.refit.name == TOP_UP else None)
        rounds.append(_Round(job.refit.name, job.refit, TOP_UP_SHARE if after else 1, after))
    return rounds


def make(job: Job) -> Made:
    lineage = Lineage(
        type(job.settings).for_training,
        lambda: _inputs(job),
        lambda stored: job.family.version_1_lineage(stored, job.paths, job.blueprint, job.index),
    )
    begin_training(job.run, job.paths.train, lineage)
    reserved_s = _rehearse(job) if needs_rehearsal(job.run, job.settings.onnx) else 0
    rounds, best = _rounds(job), dict[str, dict[str, float]]()
    for position, (name, fold, share, after, teacher) in enumerate(rounds):
        made = list(model_labels(job, fold, teacher).videos.values()) if teacher else []
        if teacher:
            say(f"  {teacher} labelled {len(made)} videos, in {job.paths.model_labels(teacher)}")
        task, epochs = _task(job, fold, made, after), job.settings.train.epochs
        if fold is job.refit and not job.settings.pseudo_label:
            epochs = round(statistics.mean([row["epoch"] for row in best.values()] or [0]))
        schedule = job.settings.train.model_copy(update={"epochs": math.ceil(share * epochs)})
        shares_left = sum(later.share for later in rounds[position:])
        seconds = (job.run.seconds_left - reserved_s) * share / shares_left
        if (log := fit(job.run, name, task, schedule, seconds)) and name == fold.name:
            best[name] = history.best_row(log)
    chosen = "".join(
        f"\n  {name} is best at epoch {row['epoch']}"
        for name, row in best.items()
        if "score" in row
    )
    outputs = trained_files(job.paths, (model.name for model in job.models))
    return Made(outputs, f"checkpoints and logs in {job.paths.train}{chosen}")
