"""`tal weak train`, from a data folder to an export and its scores."""

import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pipeline.core import runtime
from pipeline.dataset.folds import Fold, folds_of
from pipeline.dataset.index import Index
from pipeline.formats import files
from pipeline.formats.recipes import save_settings
from pipeline.runs.folder import SETTINGS_FILE, Run, Stage, claim_training, open_run
from pipeline.training.history import BEST
from pipeline.weak.data import prepare, size_blueprint
from pipeline.weak.settings import WeakBlueprint, WeakCard, WeakSettings

FAMILY = "weak"


def _reads(settings: WeakSettings, blueprint: WeakBlueprint, index: Index, fold: Fold) -> list[Any]:
    """All that the trained weights depend on."""
    return [
        blueprint.model_dump(exclude={"network": {"test_branches"}}),
        settings.pick(["seed", "train"]),
        files.file_fingerprint(fold.paths[0]),
        index.digests(list(fold.train.videos)),
    ]


def _export(run: Run[WeakSettings], blueprint: WeakBlueprint, index: Index, fold: Fold) -> None:
    from pipeline.weak.held_out import score
    from pipeline.weak.model import export

    settings, folder = run.settings, run.folder / "export"
    stage = Stage(run, FAMILY, ("network", "decode", "tious", "extract"))
    splits = [files.file_fingerprint(path) for path in fold.paths if path.is_file()]
    if stage.is_current(_reads(settings, blueprint, index, fold), index.model_dump(), splits):
        return
    card = WeakCard(
        fps=index.fps,
        extractor=index.extractor,
        extract=settings.extract,
        blueprint=blueprint,
        decode=settings.decode,
    )
    shutil.rmtree(folder, ignore_errors=True)
    export(card, run.folder / "train" / fold.name / BEST, folder)
    save_settings(settings, folder / SETTINGS_FILE)
    summary = score(run, index, fold.validation) if fold.paths[1].is_file() else ""
    outputs = [path for path in folder.rglob("*") if path.is_file()]
    stage.finish(outputs, f"the checked model is in {folder}{summary}")


def train(
    data: Path | None,
    folder: Path,
    config: str | Path | None = None,
    changes: Mapping[str, Any] | None = None,
) -> None:
    with open_run(WeakSettings, folder, data, config, changes, FAMILY) as run:
        settings, [fold] = run.settings, folds_of(folder, 1)
        if runtime.is_leader():
            prepare(run, fold)
        runtime.start(settings.device)
        from pipeline.training import distributed
        from pipeline.training.loop import Trainer
        from pipeline.weak.task import WeakTask

        if not runtime.is_leader():
            distributed.join()  # the leader joins once its files are ready
        index = Index.load(folder)
        blueprint = size_blueprint(settings, index, fold.train)
        claim_training(run, "train", _reads(settings, blueprint, index, fold))
        classes = {name: video.classes for name, video in fold.train.videos.items()}
        task = WeakTask(settings, blueprint, classes, partial(index.open, folder))
        Trainer(task, settings.train, settings, folder / "train" / fold.name).fit()
        if runtime.is_leader():
            _export(run, blueprint, index, fold)
