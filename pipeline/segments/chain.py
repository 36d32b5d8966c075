"""The chance of each segment, over all ways to cut a timeline into actions that do not overlap.

A cut weighs the product of its segments' odds, times a factor for each class that follows another.
Time between segments weighs one. This is the forward-backward algorithm of a semi-Markov model.
"""

from itertools import pairwise

import numpy as np

from pipeline.segments.core import Array


def _before(bounds: Array, log_odds: Array, follows: Array) -> tuple[Array, float]:
    """(segments, classes) log weight of all that may precede each segment; that of all cuts."""
    order = np.argsort(bounds[:, 1], kind="stable")
    ends, firsts = np.unique(bounds[order, 1], return_index=True)
    # Only where a segment ends does anything change. Row i is the state after i such places.
    places = np.searchsorted(ends, bounds[:, 0], side="right")
    ahead = np.empty((len(ends) + 1, len(follows)))  # by the class that comes next
    behind = np.append(np.full(len(follows) - 1, -np.inf), 0)  # by the class that came last
    ahead[0] = np.log(follows[-1])
    starts_at, odds, actions, ended = places[order], log_odds[order], ahead[:, :-1], behind[:-1]
    for row, (first, last) in enumerate(pairwise([*firsts.tolist(), len(order)]), start=1):
        ending = actions[starts_at[first:last]] + odds[first:last]
        np.logaddexp(ended, np.logaddexp.reduce(ending), out=ended)
        largest = behind.max()
        ahead[row] = np.log(np.exp(behind - largest) @ follows) + largest
    return actions[places], float(ahead[-1, -1])


def chain_chances(bounds: Array, log_odds: Array, follows: Array) -> Array:
    """(segments, classes) chance that each segment is an action of each class.

    `bounds` is (segments, 2), and `log_odds` (segments, classes). `follows[a, b]` is the positive
    factor for class b after class a; its last row and column stand for the timeline's two ends.
    """
    before, total = _before(bounds, log_odds, follows)
    after, _ = _before(-bounds[:, ::-1], log_odds, follows.T)  # the same, with time reversed
    return np.exp(before + log_odds + after - total)
