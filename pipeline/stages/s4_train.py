"""Stage 4: train on each fold, and then on every labelled video if asked to refit."""

import statistics

from pipeline.core.console import say
from pipeline.formats import files
from pipeline.runs.folds import Fold
from pipeline.runs.shelf import Lineage
from pipeline.runs.steps import Made
from pipeline.runs.weights import starting_weights
from pipeline.stages.job import Job, digests
from pipeline.training import history
from pipeline.training.lifecycle import begin_training, fit, trained_files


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
    return [job.settings.for_training(), job.settings.pick(["refit", "visualdl"]), _inputs(job)]


def _fit(job: Job, model: Fold, epochs: int) -> history.History:
    settings = job.settings
    validation = model.validation if job.family.reads_times else model.train.having([])
    task = job.family.task(
        settings, job.blueprint, job.instances, model.train, validation, job.index.open
    )
    if path := settings.train.initial_weights:
        kept = task.start_from(starting_weights(job.paths, path))
        say(f"  {model.name} starts from {path}: {kept}")
    return fit(job.run, model.name, task, settings.train.model_copy(update={"epochs": epochs}))


def make(job: Job) -> Made:
    lineage = Lineage(
        type(job.settings).for_training,
        lambda: _inputs(job),
        lambda stored: job.family.version_1_lineage(stored, job.paths, job.blueprint, job.index),
    )
    begin_training(job.run, job.paths.train, lineage)
    logs = {fold.name: _fit(job, fold, job.settings.train.epochs) for fold in job.folds}
    best = {name: history.best_row(log) for name, log in logs.items() if log}
    if job.settings.refit:
        _fit(job, job.refit, round(statistics.mean([row["epoch"] for row in best.values()] or [0])))
    chosen = "".join(
        f"\n  {name} is best at epoch {row['epoch']}"
        for name, row in best.items()
        if "score" in row
    )
    outputs = trained_files(job.paths, (model.name for model in job.models))
    return Made(outputs, f"checkpoints and logs in {job.paths.train}{chosen}")
