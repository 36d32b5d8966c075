"""The kinds of action in some labels, and which of them can happen at once."""

from collections.abc import Iterable, Sequence

import numpy as np

from pipeline.core.settings import Section
from pipeline.segments import Array, Segments
from pipeline.segments.overlap import intersection, length

INSTANT_STEPS = 6  # the span that stands for an instant: tIoU 0.5 is then two steps off
# Neighbours that were marked carelessly overlap a little, or seldom. That is not happening at once.
LEAST_OVERLAP, LEAST_SHARE, FEWEST_OVERLAPS = 0.25, 0.02, 2
LEAST_OWN_SHARE = 0.1  # for a class with itself, which costs it the chain


class Kind(Section):
    """A class's spans, or its instants. Actions on one track exclude each other."""

    label: str
    instant: bool = False
    track: int = 0
    overlaps_itself: bool = False  # it then has a track to itself, where nothing is excluded


def tracks_of(kinds: Sequence[Kind]) -> list[Array]:
    """The positions of each track's kinds."""
    tracks = np.array([kind.track for kind in kinds])
    return [np.flatnonzero(tracks == track) for track in range(tracks.max() + 1)]


def kind_numbers(actions: Segments, kinds: Sequence[Kind]) -> Array:
    """Each action's position in `kinds`, or -1. Kinds without names take any class."""
    positions = {(kind.label, kind.instant): number for number, kind in enumerate(kinds)}
    labels = actions.labels.tolist() if any(kind.label for kind in kinds) else [""] * len(actions)
    keys = zip(labels, (actions.lengths == 0).tolist(), strict=True)
    return np.array([positions.get(key, -1) for key in keys], int)


def widened(bounds: Array, step: float = 1) -> Array:
    """The same bounds, with a span about each instant."""
    return bounds + np.outer(length(bounds) == 0, [-step, step]) * (INSTANT_STEPS / 2)


def _overlapping(videos: Iterable[Segments], kinds: Sequence[Kind]) -> Array:
    """(kinds, kinds) whether two kinds happen at once."""
    pairs, counts = np.zeros((len(kinds), len(kinds))), np.zeros(len(kinds))
    for actions in videos:
        bounds, numbers = widened(actions.bounds), kind_numbers(actions, kinds)
        order = np.argsort(bounds[:, 0])
        bounds, numbers = bounds[order], numbers[order]
        np.add.at(counts, numbers, 1)
        for row, stop in enumerate(np.searchsorted(bounds[:, 0], bounds[:, 1])):
            later = bounds[row + 1 : stop]
            shorter = np.minimum(length(later), length(bounds[row]))
            shared = intersection(later, bounds[row]) > LEAST_OVERLAP * shorter
            np.add.at(pairs[numbers[row]], numbers[row + 1 : stop][shared], 1)
    pairs += pairs.T - np.diag(pairs.diagonal())
    shares = np.where(np.eye(len(kinds)), LEAST_OWN_SHARE, LEAST_SHARE)
    return pairs >= np.maximum(shares * np.minimum.outer(counts, counts), FEWEST_OVERLAPS)


def find_kinds(videos: Sequence[Segments], named: bool) -> tuple[Kind, ...]:
    """From each video's actions, in steps. A kind takes the first track that it never crosses."""
    actions = Segments.join(videos)
    labels = actions.labels.tolist() if named else [""] * len(actions)
    found = sorted(set(zip(labels, (actions.lengths == 0).tolist(), strict=True)))
    overlapping = _overlapping(videos, [Kind(label=n, instant=i) for n, i in found])
    alone = overlapping.diagonal()
    apart = overlapping | alone | alone[:, None]
    kinds: list[Kind] = []
    for number, (label, instant) in enumerate(found):
        taken = {kind.track for other, kind in enumerate(kinds) if apart[number, other]}
        track = min(set(range(number + 1)) - taken)
        kinds.append(
            Kind(label=label, instant=instant, track=track, overlaps_itself=bool(alone[number]))
        )
    return tuple(kinds)
