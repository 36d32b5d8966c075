"""Find the rows that come close to each action, without comparing every row with every action."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pipeline.segments.core import Array, Segments
from pipeline.segments.overlap import iou, length

_FEW_PAIRS = 10_000  # up to here, comparing all is quicker than searching
_ROUNDING_S = 1e-6  # 0.12 - 0.04 must count as within 0.08


class Pairs(NamedTuple):
    rows: Array  # (pairs,) positions
    actions: Array  # (pairs,) positions
    closeness: Array  # (pairs,) tIoU, or over 1 for an instant within the tolerance


def unrolled(firsts: Array, counts: Array) -> Array:
    """The `counts[i]` numbers from each `firsts[i]` on, one range after another."""
    return np.arange(counts.sum()) + np.repeat(firsts + counts - counts.cumsum(), counts)


def within(values: Array, lows: Array, highs: Array) -> tuple[Array, Array]:
    """Every (range, value) pair of positions where the range holds the value."""
    order = np.argsort(values, kind="stable")
    firsts = np.searchsorted(values[order], lows, "left")
    counts = np.searchsorted(values[order], highs, "right") - firsts
    return np.repeat(np.arange(len(lows)), counts), order[unrolled(firsts, counts)]


def _candidates(actions: Array, rows: Array, least: float) -> Iterator[tuple[Array, Array]]:
    """(rows, actions) positions that include every pair with a tIoU of `least` or more."""
    # Only a few actions of about a row's length fit near it, so search length by length.
    octaves, row_lengths = np.frexp(length(actions))[1], length(rows)
    for octave in np.unique(octaves):
        own, longest = np.flatnonzero(octaves == octave), 2.0**octave
        alike = np.flatnonzero(
            (row_lengths * least < 2 * longest) & (row_lengths > least * longest / 4)
        )
        row, action = within(actions[own, 0], rows[alike, 0] - longest, rows[alike, 1])
        yield alike[row], own[action]


def close_pairs(
    actions: Array, rows: Array, least: float, tolerance_s: float | None = None
) -> Pairs:
    """The pairs of (n, 2) bounds with a tIoU of at least `least`, which must be above 0.

    With a tolerance, an instant pairs with each row whose middle is that near, at any threshold.
    """
    found = []
    if len(actions) * len(rows) <= _FEW_PAIRS:
        overlaps = iou(actions[:, None], rows)
        action, row = np.nonzero(overlaps >= least)
        found.append([row, action, overlaps[action, row]])
    else:
        for row, action in _candidates(actions, rows, least):
            overlaps = iou(rows[row], actions[action])
            found.append([part[overlaps >= least] for part in (row, action, overlaps)])
    if tolerance_s is not None:
        instants, middles = np.flatnonzero(length(actions) == 0), rows.mean(axis=1)
        times, reach = actions[instants, 0], tolerance_s + _ROUNDING_S
        row, instant = within(times, middles - reach, middles + reach)
        closeness = 2 - np.abs(middles[row] - times[instant]) / (2 * reach)
        found.append([row, instants[instant], closeness])
    if len(found) == 1:
        return Pairs(*found[0])
    return Pairs(*map(np.concatenate, zip(*found, strict=True)))


def merged(spans: Array) -> Array:
    """(n, 2) bounds as the fewest spans that cover the same time, in order."""
    if not len(spans):
        return spans
    spans = spans[np.argsort(spans[:, 0])]
    reached = np.maximum.accumulate(spans[:, 1])
    begins = np.r_[True, spans[1:, 0] > reached[:-1]]
    return np.stack([spans[begins, 0], reached[np.r_[begins[1:], True]]], axis=1)


def lie_in(rows: Segments, spans: Segments) -> Array:
    """(rows,) whether more than half of a row, or its instant, lies in the spans."""
    edges = merged(spans.bounds[spans.lengths > 0]).ravel()
    if not len(edges):
        return np.zeros(len(rows), bool)
    is_covered = np.arange(len(edges) - 1) % 2 == 0
    covered_so_far = np.r_[0, (np.diff(edges) * is_covered).cumsum()]
    covered = length(np.interp(rows.bounds, edges, covered_so_far))
    # An instant on a span's very edge was marked next to the span, not in it.
    is_inside = (np.searchsorted(edges, rows.starts) % 2 == 1) & ~np.isin(rows.starts, edges)
    return np.where(rows.lengths > 0, covered > rows.lengths / 2, is_inside)
