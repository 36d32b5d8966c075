"""Which videos, or parts of a recording, train and validate in each fold."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import filterfalse

from pipeline.core.errors import UserError
from pipeline.dataset import splits
from pipeline.dataset.coverage import with_unlabelled_rests
from pipeline.dataset.parts import (
    FEWEST_TO_SPLIT,
    cut,
    in_parts,
    is_bare,
    provable_actions,
    split_in_time,
)
from pipeline.dataset.survey import refuse
from pipeline.formats.labels import Labels, Video, cleaned
from pipeline.runs.folds import Fold
from pipeline.stages.job import Job

Division = tuple[Labels, Labels]  # a fold's training and validation videos


def untimed_rows(labels: Labels) -> list[str]:
    """A problem for each video that names a class without saying when it occurs."""
    videos = [video for video in labels.videos.values() if video.subset != "test"]
    untimed = [v for v in videos if v.blank_row or (v.tags and not len(v.actions))]
    if not any(len(video.actions) for video in videos):
        untimed = untimed[:1]
    return [
        f"{video.blank_row or video.origin}: video {video.name} has a class but no start and end "
        "times; add them"
        + (", or remove the row" if len(video.actions) else ", or use `tal weak train`")
        for video in untimed
    ]


def _has_too_little_background(labels: Labels) -> bool:
    """Whether the actions are mostly in bare parts, and too few are left to validate on."""
    videos = [video for video in labels.videos.values() if video.subset != "test"]
    bare = sum(is_bare(part) for video in videos if len(video.ignored) for part in cut(video))
    return bare > 0 and sum(len(provable_actions(video)) for video in videos) < FEWEST_TO_SPLIT


def _is_all_bare(video: Video) -> bool:
    return len(video.actions) > 0 and not len(provable_actions(video))


def prepared(job: Job, labels: Labels) -> Labels:
    """Measured labels with their unlabelled rests marked, and all but the test videos cleaned."""
    if not job.family.reads_times:
        return labels
    timed = cleaned(labels.having(v for v in labels.videos.values() if v.subset != "test"))
    timed = with_unlabelled_rests(timed, job.settings.partly_labelled)
    if _has_too_little_background(timed):
        remark = (
            "nothing is validated, since nearly every action lies directly between ignored spans, "
            "which would give its edges away; label the time between actions too (in tal review, "
            "confirm it)"
        )
        timed = replace(timed, remarks=[*timed.remarks, remark])
    return timed.having((labels.videos | timed.videos).values())


def _in_subset(labels: Labels, subset: str) -> list[str]:
    return [name for name, video in labels.videos.items() if video.subset == subset]


def _only(labels: Labels, names: Collection[str]) -> Labels:
    return labels.having(video for name, video in labels.videos.items() if name in names)


def _apart_from(labels: Labels, names: Collection[str], contents: dict[str, str]) -> Labels:
    return _only(labels, set(splits.without_copies(labels.videos, names, contents)))


def _validation_sets(job: Job, usable: Labels, contents: dict[str, str]) -> list[list[str]]:
    """Each fold's videos to hold out, where the labels do not say."""
    settings, videos = job.settings, usable.videos
    groups = splits.group_videos(list(videos), settings.group_pattern, contents)
    groups = [group for group in groups if not all(_is_all_bare(videos[name]) for name in group)]
    # A model's labels would only measure how well another model imitates it.
    own = [group for group in groups if not all(videos[name].model_made for name in group)]
    if settings.folds > 1:
        return splits.k_folds(own, settings.folds)
    if not settings.validation_share:
        return [[]]
    if len(own) < len(groups):  # the made labels train, so all of the user's own can validate
        return [[name for group in own for name in group]]

    def can_be_scored(name: str) -> bool:
        return len(provable_actions(videos[name])) > 0 or not job.family.reads_times

    return [splits.first_share(own, settings.validation_share, can_be_scored)]


def _divided_by_video(job: Job, labels: Labels, contents: dict[str, str]) -> Iterator[Division]:
    tests, given = _in_subset(labels, "test"), _in_subset(labels, "validation")
    usable = _apart_from(labels, tests, contents)
    if not job.family.reads_times:  # it chooses nothing on them, so test videos can be scored
        given = given or tests
    held_out = [given]
    if job.settings.folds > 1 or not given or set(usable.videos) <= set(given):
        held_out = _validation_sets(job, usable, contents)
    for names in held_out:
        own = in_parts(_only(labels, {n for n in names if not labels.videos[n].model_made}))
        validation = own.having(filterfalse(is_bare, own.videos.values()))
        yield in_parts(_apart_from(usable, names, contents)), validation


def _divided_in_time(job: Job, labels: Labels, contents: dict[str, str]) -> Iterator[Division]:
    """Each fold's parts of the recording if only one has actions, and otherwise nothing."""
    settings, usable = job.settings, _apart_from(labels, _in_subset(labels, "test"), contents)
    busy = [video for video in usable.videos.values() if len(provable_actions(video))]
    validates = job.family.reads_times and (settings.validation_share or settings.folds > 1)
    is_one_recording = len({contents.get(video.name, video.name) for video in busy}) == 1
    if not (validates and is_one_recording) or any(video.model_made for video in busy):
        return
    recording = max(busy, key=lambda video: len(video.actions))  # of its copies
    parts, held_out = split_in_time(recording, settings.folds, settings.validation_share)
    quiet = _apart_from(usable, [recording.name], contents)
    quiet = quiet.having(video for video in quiet.videos.values() if video.subset != "validation")
    whole = labels.having(parts).plus(in_parts(quiet).videos.values())
    for names in held_out:
        yield _only(whole, whole.videos.keys() - set(names)), _only(whole, names)


def _require_actions(job: Job, fold: Fold, train: Labels, validation: Labels) -> None:
    is_all_made = all(video.model_made for video in train.videos.values())
    validates = validation.videos or (job.settings.validation_share and not is_all_made)
    needed = {"train": train, "validation": validation} if validates else {"train": train}
    for name, part in needed.items():
        if not part.action_count:
            raise UserError(
                f"{train.path}: no action is left for the {name} part of {fold.name}; label "
                "actions in more videos (or groups), or use fewer folds"
            )


def divisions(job: Job) -> list[Division]:
    """For each fold, with videos cut where time is ignored."""
    labels, contents = job.labels, {}
    if not job.findings.has_labels_alone:
        labels, contents = job.survey.labels, job.survey.contents
    if job.family.reads_times:
        refuse(untimed_rows(labels), job.run.data)
    labels = prepared(job, labels)
    if job.family.reads_times and len(job.folds) == 1 and _has_too_little_background(labels):
        held_out = _in_subset(labels, "test") + _in_subset(labels, "validation")
        if (train := in_parts(_apart_from(labels, held_out, contents))).action_count:
            return [(train, labels.having([]))]
    in_time = list(_divided_in_time(job, labels, contents))
    pairs = in_time or list(_divided_by_video(job, labels, contents))
    for fold, (train, validation) in zip(job.folds, pairs, strict=True):
        if job.family.reads_times:
            _require_actions(job, fold, train, validation)
        elif not train.classes:
            raise UserError(
                f"{labels.path}: no training video has a class, which is all that this model "
                "learns from; add classes"
            )
    return pairs
