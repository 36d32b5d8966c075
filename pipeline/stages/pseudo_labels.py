"""Let a first model label the unlabelled videos, for a second one to train on as well."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from pipeline.core import runtime
from pipeline.core.console import progress
from pipeline.core.errors import UserError
from pipeline.formats import files
from pipeline.formats.labels import Labels, Video, cleaned, read_labels, write_labels
from pipeline.localizing.candidates import Candidates, average_named
from pipeline.localizing.card import Card
from pipeline.localizing.kinds import kind_numbers
from pipeline.localizing.picking import pick_rows
from pipeline.runs.folds import Fold
from pipeline.segments import Segments
from pipeline.stages.job import Job

CALIBRATING_VIDEOS = 4


def unlabelled(job: Job) -> list[str]:
    """The videos to label. A copy of a labelled one could bring validation into training."""
    if not job.settings.pseudo_label:
        return []
    index = job.index
    labelled = {index.videos[name].digest for name in [*job.folds[0].labelled.videos, *index.cut]}
    names = [
        n for n, own in index.videos.items() if own.digest not in labelled and not index.is_part(n)
    ]
    if not names:
        raise UserError(
            f"{job.run.data}: pseudo_label needs videos without labels; add their features, or a "
            "test set"
        )
    return names


def _sure(card: Card, candidates: Candidates) -> Segments:
    """The likely actions, whatever their class, each named by its likeliest one.

    An action whose class is in doubt would otherwise be taught as background.
    """
    if (named := candidates.named) is None:  # the decoder's own cut has chosen the detections
        return card.decode(candidates).detections
    # With each track's classes as one, a segment's chances of being any of them add up.
    kinds, named = card.blueprint.kinds, named.ranked()
    merged = [kind.model_copy(update={"label": str(kind.track)}) for kind in kinds]
    tracks = np.array([kind.label for kind in merged])[kind_numbers(named, kinds)]
    by_track = replace(named, labels=tracks)
    found, _ = pick_rows(average_named([by_track]), list(dict.fromkeys(merged)), candidates.step_s)

    def places(rows: Segments) -> Iterable[tuple[object, ...]]:
        return zip(rows.labels.tolist(), *rows.bounds.round(6).T.tolist(), strict=True)

    likeliest: dict[object, str] = {}
    for place, label in zip(places(by_track), named.labels, strict=True):  # best first
        likeliest.setdefault(place, label)
    return Segments.of(found.bounds, found.scores, [likeliest[place] for place in places(found)])


def _classes_alone(videos: list[Video], known: Labels) -> list[Video]:
    """The surest (video, class) pairs: as many for each video as the known labels have."""
    pairs = [
        (float(video.actions.scores[video.actions.labels == label].max()), video.name, label)
        for video in videos
        for label in video.classes
    ]
    usual = np.mean([len(video.classes) for video in known.videos.values()])
    tags = defaultdict(list)
    for _, name, label in sorted(pairs, reverse=True)[: round(usual * len(videos))]:
        tags[name].append(label)
    return [replace(v, actions=Segments.of(), tags=tuple(sorted(tags[v.name]))) for v in videos]


def _label(job: Job, teacher: str, known: Labels) -> Labels:
    weights, _ = files.load_arrays(job.paths.checkpoint(teacher), "checkpoint")
    scan, index = job.trial_scan(weights), job.index

    def candidates(name: str) -> Candidates:
        return scan(index.open(name), index.videos[name].fps)

    truth = dict(itertools.islice(known.truth.items(), CALIBRATING_VIDEOS))
    load = functools.cache(candidates)
    card = job.card({}, job.family.card.choose_decoder(job.settings, truth, load, held_out=False))
    videos = []
    for name in progress(unlabelled(job), "labelling"):
        entry, actions = index.videos[name], _sure(card, candidates(name)).in_time_order()
        videos.append(Video(name, actions, fps=entry.fps, frames=entry.frames, model_made=True))
    if job.family.reads_times:
        return cleaned(known.having(videos))
    return known.having(_classes_alone(videos, known))


def model_labels(job: Job, fold: Fold, teacher: str) -> Labels:
    """From the fold's own teacher, which never saw its validation videos."""
    from pipeline.training import distributed

    path = job.paths.model_labels(teacher)
    # They lie with the checkpoints, so they are shelved and restored with the models they taught.
    if runtime.is_leader() and not path.is_file():
        write_labels(path, _label(job, teacher, fold.train))
    distributed.meet()
    return read_labels(path)
