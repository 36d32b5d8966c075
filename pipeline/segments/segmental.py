"""Segmental F1, edit score and frame accuracy, as Lea et al. (2017) define them.

Each moment has one class, or none. Every score is a mean over videos, in percent.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.segments.core import Array, Segments
from pipeline.segments.matching import close_pairs

OVERLAPS_PERCENT = (10, 25, 50)
_BACKGROUND = -1


@dataclass(frozen=True)
class Segmental:
    f1: dict[int, float]  # by overlap in percent
    edit: float
    accuracy: float

    @classmethod
    def mean(cls, videos: Sequence["Segmental"]) -> "Segmental":
        return cls(
            {k: float(np.mean([video.f1[k] for video in videos])) for k in OVERLAPS_PERCENT},
            float(np.mean([video.edit for video in videos])),
            float(np.mean([video.accuracy for video in videos])),
        )


def _painted(rows: Segments, classes: Array, edges: Array) -> Array:
    """(pieces,) the class between each two edges. Where rows overlap, the best one counts."""
    pieces, worst_first = np.full(len(edges) - 1, _BACKGROUND), rows.ranked()[::-1]
    places = np.searchsorted(edges, worst_first.bounds).tolist()
    for (first, end), code in zip(
        places, np.searchsorted(classes, worst_first.labels), strict=True
    ):
        pieces[first:end] = code
    return pieces


def _runs(pieces: Array, edges: Array) -> tuple[Array, Array]:
    """The (runs, 2) bounds and the (runs,) classes of the unbroken stretches of action."""
    firsts = np.flatnonzero(np.r_[True, pieces[1:] != pieces[:-1]])
    bounds = np.stack([edges[firsts], edges[np.r_[firsts[1:], len(pieces)]]], axis=1)
    is_action = pieces[firsts] != _BACKGROUND
    return bounds[is_action], pieces[firsts][is_action]


def edit_distance(first: Array, second: Array) -> int:
    """Levenshtein's distance by Myers' method, which takes a whole column of the table at once.

    Bit k of `rises` or `falls` says that the column's value goes up or down by one at row k.
    """
    rows = (1 << len(first)) - 1
    places = {
        item: int.from_bytes(np.packbits(first == item, bitorder="little").tobytes(), "little")
        for item in set(second.tolist())
    }
    rises, falls = rows, 0
    for item in second.tolist():
        equal = places[item] | falls
        same_as_diagonal = (((equal & rises) + rises) ^ rises) | equal
        rises_across = (falls | ~(same_as_diagonal | rises)) << 1 | 1
        falls_across = (rises & same_as_diagonal) << 1
        rises = (falls_across | ~(same_as_diagonal | rises_across)) & rows
        falls = rises_across & same_as_diagonal & rows
    return len(second) + rises.bit_count() - falls.bit_count()


def score_video(
    actions: Segments, rows: Segments, ignored: Segments, duration: float
) -> Segmental | None:
    """One video's scores, or None if all of it is ignored. Ignored time is cut out."""
    everything = Segments.join([actions, rows, ignored])
    edges = np.unique(np.r_[0, everything.bounds.clip(0, duration).ravel(), duration])
    classes = np.unique(everything.labels)
    true, found, cut = (_painted(own, classes, edges) for own in (actions, rows, ignored))
    counts = cut == _BACKGROUND
    if not counts.any():
        return None
    true, found, lengths = true[counts], found[counts], np.diff(edges)[counts]
    edges = np.r_[0, lengths.cumsum()]
    (true_bounds, true_classes), (bounds, found_classes) = _runs(true, edges), _runs(found, edges)
    accuracy = 100 * float(lengths[true == found].sum() / lengths.sum())
    if not len(true_bounds) and not len(bounds):
        return Segmental(dict.fromkeys(OVERLAPS_PERCENT, 100.0), 100.0, accuracy)

    # Each found stretch goes to the true one of its class that it overlaps most. One is a hit.
    pairs = close_pairs(true_bounds, bounds, min(OVERLAPS_PERCENT) / 100)
    order = np.lexsort((pairs.actions, -pairs.closeness))
    order = order[found_classes[pairs.rows[order]] == true_classes[pairs.actions[order]]]
    best = order[np.unique(pairs.rows[order], return_index=True)[1]]
    f1 = {}
    for percent in OVERLAPS_PERCENT:
        hits = len(np.unique(pairs.actions[best][pairs.closeness[best] >= percent / 100]))
        f1[percent] = 100 * 2 * hits / (len(true_bounds) + len(bounds))
    edits = edit_distance(true_classes, found_classes)
    return Segmental(f1, 100 * (1 - edits / max(len(true_bounds), len(bounds))), accuracy)
