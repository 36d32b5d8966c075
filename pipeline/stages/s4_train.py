"""Stage 4: train BMN on each fold, and then on every labelled video if asked to refit."""

import statistics
from collections.abc import Mapping
from functools import partial

from pipeline.bmn.card import Blueprint
from pipeline.bmn.instances import Instances
from pipeline.bmn.settings import Settings
from pipeline.core import runtime
from pipeline.dataset.folds import REFIT, folds_of
from pipeline.dataset.index import Index
from pipeline.formats import files
from pipeline.formats.labels import Labels, Video
from pipeline.runs.folder import Run, Stage, claim_training
from pipeline.training import history

# The decoder is left out on purpose: trying another one must not train again.
MODEL_SETTINGS = ("seed", "max_proposals", "max_tiou", "windows", "network", "train")


def _reads(run: Run[Settings]) -> list[object]:
    """All that the trained weights depend on."""
    settings, folds = run.settings, folds_of(run.folder, run.settings.folds)
    paths = [Instances.path(run.folder), *(path for fold in folds for path in fold.paths)]
    paths += [settings.train.initial_weights] if settings.train.initial_weights else []
    features = Index.load(run.folder).digests(list(folds[0].labelled.videos))
    return [
        settings.pick(MODEL_SETTINGS),
        [files.file_fingerprint(path) for path in paths],
        features,
    ]


def _train(run: Run[Settings]) -> dict[str, history.History]:
    runtime.start(run.settings.device)
    from pipeline.bmn.task import BMNTask
    from pipeline.training import distributed
    from pipeline.training.loop import Trainer

    distributed.join()  # from here on, the leader's files are ready for all
    settings, folds = run.settings, folds_of(run.folder, run.settings.folds)
    index, instances = Index.load(run.folder), Instances.load(run.folder)
    blueprint = Blueprint.of(settings, instances.layout, index.width, folds[0].labelled.classes)

    def fit(
        name: str, training: Labels, validation: Mapping[str, Video], epochs: int
    ) -> history.History:
        own = {video: instances.videos[video] for video in training.videos}
        task = BMNTask(settings, blueprint, own, validation, partial(index.open, run.folder))
        schedule = settings.train.model_copy(update={"epochs": epochs})
        return Trainer(task, schedule, settings, run.folder / "train" / name).fit()

    logs = {f.name: fit(f.name, f.train, f.validation.videos, settings.train.epochs) for f in folds}
    if settings.refit:
        best_epochs = [history.best_row(log)["epoch"] if log else 0 for log in logs.values()]
        logs[REFIT] = fit(REFIT, folds[0].labelled, {}, round(statistics.mean(best_epochs)))
    return logs


def execute(run: Run[Settings]) -> None:
    if not runtime.is_leader():
        _train(run)
        return
    stage, reads = Stage(run, "train", (*MODEL_SETTINGS, "refit", "visualdl")), _reads(run)
    if stage.is_current(reads):
        if runtime.world_size() > 1:
            _train(run)  # releases the other processes, who find nothing left to do
        return
    runtime.start(run.settings.device)  # a missing device must not set a model aside
    claim_training(run, "train", reads)
    logs = _train(run)
    best = {name: history.best_row(log) for name, log in logs.items() if log and name != REFIT}
    lines = "".join(f"\n  {name} is best at epoch {row['epoch']}" for name, row in best.items())
    outputs = [stage.folder / name / file for name in logs for file in (history.BEST, history.LOG)]
    stage.finish(outputs, f"checkpoints and logs in {stage.folder}{lines}")
