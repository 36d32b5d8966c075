"""The chance of each segment, over all ways to cut a timeline into actions that do not overlap.

A cut weighs the product of its segments' odds, times a factor for each class that follows another.
Time between segments weighs one. This is the forward-backward algorithm of a semi-Markov model.
"""

from collections.abc import Iterator

import numpy as np

from pipeline.segments.core import Array

NEGLIGIBLE = -10  # log-odds; such a segment still gets its chance, but does not sway the others


def _runs(needs: Array) -> Iterator[tuple[int, int]]:
    """Runs of places that can be worked out together, since each `needs` only earlier runs."""
    first = 0
    for place, needed in enumerate(needs.tolist()):
        if needed > first:
            yield first, place
            first = place
    if len(needs):
        yield first, len(needs)


def _log_sums(logs: Array, limits: Array) -> Array:
    """The log of the sum in each group of rows. `np.logaddexp.reduceat` is several times slower."""
    firsts = limits[:-1]
    peaks = np.maximum.reduceat(logs.ravel(), firsts * logs.shape[1])[:, None]
    sums = np.add.reduceat(np.exp(logs - peaks.repeat(limits[1:] - firsts, axis=0)), firsts)
    return np.log(sums + 1e-300) + peaks  # a class may have no chance at all


def _before(bounds: Array, log_odds: Array, follows: Array, rows: Array) -> tuple[Array, float]:
    """(segments, classes) log weight of all that may precede each segment; that of all cuts.

    The cuts are made of the segments in `rows`.
    """
    rows = rows[np.argsort(bounds[rows, 1], kind="stable")]
    ends, firsts = np.unique(bounds[rows, 1], return_index=True)
    # Only where a segment ends does anything change. Row i is the state after i such places.
    places = np.searchsorted(ends, bounds[:, 0], side="right")
    ahead = np.empty((len(ends) + 1, len(follows)))  # by the class that comes next
    behind = np.full(ahead.shape, -np.inf)  # by the class that came last
    ahead[0], behind[:, -1] = np.log(follows[-1]), 0
    starts_at, odds, limits = places[rows], log_odds[rows], np.append(firsts, len(rows))
    for first, last in _runs(np.maximum.reduceat(starts_at, firsts)):
        own, states = slice(limits[first], limits[last]), behind[first : last + 1]
        ending = ahead[starts_at[own], :-1] + odds[own]
        states[1:, :-1] = _log_sums(ending, limits[first : last + 1] - own.start)
        np.logaddexp.accumulate(states[:, :-1], out=states[:, :-1])
        largest = states[1:].max(axis=1, keepdims=True)
        ahead[first + 1 : last + 1] = np.log(np.exp(states[1:] - largest) @ follows) + largest
    return ahead[:, :-1].take(places, axis=0), float(ahead[-1, -1])


def chain_chances(bounds: Array, log_odds: Array, follows: Array) -> Array:
    """(segments, classes) chance that each segment is an action of each class.

    `bounds` is (segments, 2), and `log_odds` (segments, classes). `follows[a, b]` is the positive
    factor for class b after class a; its last row and column stand for the timeline's two ends.
    """
    rows = np.flatnonzero((log_odds > NEGLIGIBLE).any(axis=1))
    before, total = _before(bounds, log_odds, follows, rows)
    after, _ = _before(-bounds[:, ::-1], log_odds, follows.T, rows)  # with time reversed
    return np.exp(before + log_odds + after - total)
