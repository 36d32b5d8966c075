"""Stage 1: split the labels into training and validation files, in the contest's schema."""

import shutil
from dataclasses import replace
from pathlib import Path

from pipeline.formats.labels import Labels, cleaned, write_labels
from pipeline.runs.steps import Made
from pipeline.segments import Segments
from pipeline.stages.dividing import divisions
from pipeline.stages.job import Job


def _without_times(labels: Labels) -> Labels:
    videos = labels.videos.values()
    return labels.having(replace(v, actions=Segments.of(), tags=tuple(v.classes)) for v in videos)


def _tops_up(job: Job, validation: Labels) -> bool:
    """Whether a lone model goes on to its validation videos. A subset that labels name is safe."""
    settings, subsets = job.settings, {video.subset for video in validation.videos.values()}
    is_wanted = settings.refit is None and settings.folds == 1 and settings.train.epochs > 0
    return is_wanted and bool(subsets) and "validation" not in subsets


def _parts(job: Job) -> dict[Path, Labels]:
    """The labels of each file to write."""
    pairs, reads_times = divisions(job), job.family.reads_times
    parts: dict[Path, Labels] = {}
    for fold, (train, validation) in zip(job.folds, pairs, strict=True):
        if not reads_times:
            train, validation = _without_times(train), cleaned(validation)
        parts |= dict(zip(fold.paths, (train, validation), strict=True))
    if job.settings.refit or _tops_up(job, pairs[0][1]):
        train, validation = pairs[0]
        videos = [*validation.videos.values(), *train.videos.values()]
        whole = train.having(video for video in videos if video.subset != "test")
        parts[job.refit.paths[0]] = whole if reads_times else _without_times(whole)
    return {path: part for path, part in parts.items() if part.videos}


def reads(job: Job) -> object:
    """The labels as they were understood, which covers every file that they came from."""

    def content(labels: Labels) -> object:
        return [replace(video, origin="", blank_row="") for video in labels.videos.values()]

    return [[path.parts[-2:], content(part), part.class_ids] for path, part in _parts(job).items()]


def make(job: Job) -> Made:
    parts = _parts(job)
    shutil.rmtree(job.paths.split, ignore_errors=True)
    outputs = [write_labels(path, part) for path, part in parts.items()]
    first, train = job.folds[0], parts[job.folds[0].paths[0]]
    division = f"{len(job.folds)} folds"
    if len(job.folds) == 1:
        division = f"{len(train.videos)} to train, {len(first.validation.videos)} to validate"
    labelled = first.labelled
    counted = f"{len(labelled.classes)} classes"
    if job.family.reads_times:
        counted = f"{labelled.action_count} actions"
    kind = "videos" if labelled.videos.keys() <= job.labels.videos.keys() else "videos or parts"
    source = f"{len(labelled.videos)} {kind} with {counted} from {train.path.name}"
    return Made(outputs, f"{source} ({division}), in {job.paths.split}")
