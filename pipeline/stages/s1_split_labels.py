"""Stage 1: split the labels into training and validation files, in the contest's schema."""

import shutil
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.dataset import splits
from pipeline.dataset.survey import NoFeaturesError
from pipeline.formats.labels import Labels, cleaned, write_labels
from pipeline.runs.folds import Fold
from pipeline.runs.steps import Made
from pipeline.segments import Segments
from pipeline.stages.job import Job


def _measured(job: Job) -> tuple[Labels, dict[str, str]]:
    """The labels with each video's length and rate, and a digest of each video's features."""
    try:
        found = job.survey
    except NoFeaturesError:
        if job.settings.skip_missing or not all(v.is_measured for v in job.labels.videos.values()):
            raise
        return job.labels, {}
    return found.labels, found.contents


def _in_subset(labels: Labels, subset: str) -> list[str]:
    return [name for name, video in labels.videos.items() if video.subset == subset]


def _only(labels: Labels, names: Collection[str]) -> Labels:
    return labels.having(video for name, video in labels.videos.items() if name in names)


def _validation_sets(job: Job, usable: Labels, contents: dict[str, str]) -> list[list[str]]:
    """Each fold's videos to hold out, where the labels do not say."""
    settings, videos = job.settings, usable.videos
    groups = splits.group_videos(list(videos), settings.group_pattern, contents)
    # A model's labels would only measure how well another model imitates it.
    own = [group for group in groups if not all(videos[name].model_made for name in group)]
    if settings.folds > 1:
        return splits.k_folds(own, settings.folds)
    if not settings.validation_share:
        return [[]]
    if len(own) < len(groups):  # the made labels train, so all of the user's own can validate
        return [[name for group in own for name in group]]

    def can_be_scored(name: str) -> bool:
        return len(videos[name].actions) > 0 or not job.family.reads_times

    return [splits.first_share(own, settings.validation_share, can_be_scored)]


def _divisions(job: Job, labels: Labels, contents: dict[str, str]) -> list[tuple[Labels, Labels]]:
    """Each fold's training and validation videos."""
    tests, given = _in_subset(labels, "test"), _in_subset(labels, "validation")
    usable = splits.without_copies(labels.videos, tests, contents)
    if not job.family.reads_times:  # it chooses nothing on them, so test videos can be scored
        given = given or tests
    held_out = [given]
    if job.settings.folds > 1 or not given or set(usable) <= set(given):
        held_out = _validation_sets(job, _only(labels, set(usable)), contents)
    return [
        (
            _only(labels, set(splits.without_copies(usable, names, contents))),
            _only(labels, {name for name in names if not labels.videos[name].model_made}),
        )
        for names in held_out
    ]


def _without_times(labels: Labels) -> Labels:
    if not labels.classes:
        raise UserError(
            f"{labels.path}: no training video has a class, which is all that this model learns "
            "from; add classes"
        )
    videos = labels.videos.values()
    return labels.having(replace(v, actions=Segments.of(), tags=tuple(v.classes)) for v in videos)


def _with_times(labels: Labels) -> Labels:
    """The labels with all but the test videos cleaned."""
    timed = cleaned(labels.having(v for v in labels.videos.values() if v.subset != "test"))
    for video in timed.videos.values():
        if video.tags and not len(video.actions):
            raise UserError(
                f"{labels.path}: video {video.name} has a class but no start and end times; add "
                "them, or use `tal weak train`"
            )
    return timed.having((labels.videos | timed.videos).values())


def _require_actions(job: Job, fold: Fold, train: Labels, validation: Labels) -> None:
    is_all_made = all(video.model_made for video in train.videos.values())
    validates = validation.videos or (job.settings.validation_share and not is_all_made)
    for name, part in [("train", train), ("validation", validation)][: 2 if validates else 1]:
        if not part.action_count:
            raise UserError(
                f"{train.path}: no action is left for the {name} part of {fold.name}; label "
                "actions in at least two different videos (or groups), or use fewer folds"
            )


def _parts(job: Job) -> dict[Path, Labels]:
    """The labels of each file to write."""
    (labels, contents), reads_times = _measured(job), job.family.reads_times
    divisions = _divisions(job, _with_times(labels) if reads_times else labels, contents)
    parts: dict[Path, Labels] = {}
    for fold, (train, validation) in zip(job.folds, divisions, strict=True):
        if reads_times:
            _require_actions(job, fold, train, validation)
        else:
            train, validation = _without_times(train), cleaned(validation)
        parts |= dict(zip(fold.paths, (train, validation), strict=True))
    if job.settings.refit:
        train, validation = divisions[0]
        videos = [*validation.videos.values(), *train.videos.values()]
        whole = train.having(video for video in videos if video.subset != "test")
        parts[job.refit.paths[0]] = whole if reads_times else _without_times(whole)
    return {path: part for path, part in parts.items() if part.videos}


def reads(job: Job) -> object:
    """The labels as they were understood, which covers every file that they came from."""
    return [
        [path.parts[-2:], list(part.videos.values()), part.class_ids, part.notes]
        for path, part in _parts(job).items()
    ]


def make(job: Job) -> Made:
    parts = _parts(job)
    shutil.rmtree(job.paths.split, ignore_errors=True)
    outputs = [write_labels(path, part) for path, part in parts.items()]
    first, train = job.folds[0], parts[job.folds[0].paths[0]]
    division = f"{len(job.folds)} folds"
    if len(job.folds) == 1:
        division = f"{len(train.videos)} to train, {len(first.validation.videos)} to validate"
    labelled = first.labelled
    counted = (
        f"{labelled.action_count} actions"
        if job.family.reads_times
        else f"{len(labelled.classes)} classes"
    )
    notes = "".join(f"\n  {count} {what}" for what, count in train.notes.items())
    return Made(
        outputs,
        f"{len(labelled.videos)} videos with {counted} from {train.path.name} ({division}), in "
        f"{job.paths.split}{notes}",
    )
