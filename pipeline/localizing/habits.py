"""How long each kind of action lasts, and what follows what, as the training labels have it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipeline.localizing.kinds import Kind, kind_numbers, tracks_of, widened
from pipeline.segments import Array, Segments
from pipeline.segments.overlap import length

# Each estimate starts with this many made-up ordinary actions, so that rare classes are not lost.
PRIOR_FOR_MEAN, PRIOR_FOR_SPREAD, PRIOR_FOR_ORDER = 1, 2, 3
LEAST_SPREAD = 0.3
LONGEST_LOOK = 20  # steps; evidence this far apart counts as fresh, however long actions are


class Habits(NamedTuple):
    """Lengths are in steps."""

    log_length: Array  # (kinds,) mean
    log_spread: Array  # (kinds,) standard deviation of the log length
    typical: Array  # (kinds,) the median length on its track, up to LONGEST_LOOK
    longest: Array  # (kinds,) on its track
    follows: Array  # (kinds + 1, kinds + 1) how much likelier than usual; the last is "no action"

    @classmethod
    def blank(cls, kinds: int) -> "Habits":
        shapes = [(kinds,)] * 4 + [(kinds + 1, kinds + 1)]
        return cls._make(np.ones(shape, np.float32) for shape in shapes)

    @classmethod
    def of(cls, videos: Sequence[Segments], kinds: Sequence[Kind]) -> "Habits":
        """From each video's actions, in steps."""
        habits, videos = cls.blank(len(kinds)), [actions.in_time_order() for actions in videos]
        by_video = [kind_numbers(actions, kinds) for actions in videos]
        numbers = np.concatenate(by_video)
        lengths = np.maximum(length(widened(Segments.join(videos).bounds)), 1)
        for track in tracks_of(kinds):
            on_track = np.isin(numbers, track)
            usual = lengths[on_track] if on_track.any() else lengths
            habits.typical[track] = min(np.median(usual), LONGEST_LOOK)
            habits.longest[track] = usual.max()
            for kind in track:
                own, others = np.log(lengths[numbers == kind]), np.log(usual)
                mean = (own.sum() + PRIOR_FOR_MEAN * others.mean()) / (len(own) + PRIOR_FOR_MEAN)
                squares = ((own - mean) ** 2).sum() + PRIOR_FOR_SPREAD * others.var()
                spread = np.sqrt(squares / (len(own) + PRIOR_FOR_SPREAD))
                habits.log_length[kind], habits.log_spread[kind] = mean, max(spread, LEAST_SPREAD)
            orders = [own[np.isin(own, track)] for own in by_video]
            habits.follows[:, track] = _follows(orders, track, len(kinds))
        return habits

    def only(self, track: Array) -> "Habits":
        states = np.append(track, -1)
        by_kind = [part[track] for part in self[:-1]]
        return Habits._make([*by_kind, self.follows[np.ix_(states, states)]])

    def length_log_odds(self, lengths: Array) -> Array:
        """(lengths, kinds) a log-normal density, shifted so that a usual action gets zero."""
        distance = (np.log(lengths)[:, None] - self.log_length) / self.log_spread
        usual = np.mean(1 / 2 + np.log(self.log_spread) + self.log_length)
        return usual - distance**2 / 2 - np.log(self.log_spread * lengths[:, None])


def _follows(orders: Sequence[Array], track: Array, kinds: int) -> Array:
    """(kinds + 1, the track's kinds), from the order of that track's actions in each video."""
    counts = np.zeros((kinds + 1, kinds))
    for order in orders:
        np.add.at(counts, (np.append(kinds, order)[:-1], order), 1)
    counts = counts[:, track]
    usual = (counts.sum(axis=0) + 1) / (counts.sum() + len(track))
    chances = (counts + PRIOR_FOR_ORDER * usual) / (counts.sum(axis=1)[:, None] + PRIOR_FOR_ORDER)
    return chances / usual
