"""Shorten a schedule evenly, so that it ends in time with its learning rate annealed."""

import math
import time

from pipeline.training import distributed

CHECK_EVERY = 10  # steps


class Pace:
    def __init__(self, seconds: float) -> None:
        self._started, self._seconds, self._taken = time.monotonic(), seconds, 0

    def skips(self, steps_left: int) -> int:
        """Called after each step: how many of the next steps to leave out."""
        self._taken += 1
        if self._taken % CHECK_EVERY or math.isinf(self._seconds):
            return 0
        spent = time.monotonic() - self._started  # validation included
        affordable = max(self._seconds - spent, 0) / (spent / self._taken)
        # Half of the next stretch is kept in hand, so that the last one does not run over.
        stretches = max(affordable / CHECK_EVERY - 0.5, 0)
        surplus = steps_left - stretches * CHECK_EVERY
        own = 0 if steps_left <= affordable else math.ceil(surplus / (stretches + 1))
        return round(distributed.leaders(own))
