"""Stage 1: split the labels into training and validation files, in the contest's schema."""

import shutil

from pipeline.bmn.settings import Settings
from pipeline.core.errors import UserError
from pipeline.dataset import splits
from pipeline.dataset.folds import folds_of
from pipeline.dataset.survey import load_labels, survey
from pipeline.formats import files
from pipeline.formats.labels import Labels, cleaned, write_labels
from pipeline.runs.folder import Run, Stage

SETTINGS = ("labels", "fps", "skip_missing", "folds", "group_pattern", "validation_share")


def _validation_sets(labels: Labels, settings: Settings) -> list[list[str]]:
    given = [name for name, video in labels.videos.items() if video.subset == "validation"]
    if settings.folds == 1 and 0 < len(given) < len(labels.videos):
        return [given]
    groups = splits.group_videos(list(labels.videos), settings.group_pattern)
    if settings.folds > 1:
        return splits.k_folds(groups, settings.folds)
    return [
        splits.first_share(
            groups, settings.validation_share, lambda name: len(labels.videos[name].actions) > 0
        )
    ]


def execute(run: Run[Settings]) -> None:
    stage, settings = Stage(run, "split", SETTINGS), run.settings
    labels = load_labels(run.data, settings)
    if settings.skip_missing or not all(video.is_measured for video in labels.videos.values()):
        # Only the features can tell. Packing them now spares stage 3 a second read.
        labels = survey(run.data, labels, settings, run.folder).sound().labels
    facts = [(name, video.frames, video.fps, video.subset) for name, video in labels.videos.items()]
    if stage.is_current(files.file_fingerprint(labels.path), facts):
        return

    labels = cleaned(labels.having(v for v in labels.videos.values() if v.subset != "test"))
    if untimed := [
        v.name
        for v in labels.videos.values()
        if set(v.tags) - set(v.actions.labels) and not len(v.actions)
    ]:
        raise UserError(
            f"{labels.path}: video {untimed[0]} has a class but no start and end times; add them, "
            "or use `tal weak train`"
        )
    parts = {}
    for fold, held_out in zip(
        folds_of(run.folder, settings.folds),
        map(set, _validation_sets(labels, settings)),
        strict=True,
    ):
        for path, validates in zip(fold.paths, (False, True), strict=True):
            parts[path] = labels.having(
                v for v in labels.videos.values() if (v.name in held_out) == validates
            )
            if not parts[path].action_count:
                raise UserError(
                    f"{labels.path}: no action is left for the {path.stem} part of {fold.name}; "
                    "label actions in at least two videos (or groups), or use fewer folds"
                )
    shutil.rmtree(stage.folder, ignore_errors=True)
    sizes = [len(part.videos) for part in parts.values()]
    division = (
        f"{sizes[0]} to train, {sizes[1]} to validate"
        if settings.folds == 1
        else f"{settings.folds} folds"
    )
    notes = "".join(f"\n  {count} {what}" for what, count in labels.notes.items())
    stage.finish(
        [write_labels(path, part) for path, part in parts.items()],
        f"{len(labels.videos)} videos with {labels.action_count} actions from {labels.path.name} "
        f"({division}), in {stage.folder}{notes}",
    )
