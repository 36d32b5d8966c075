"""From a network's evidence at each step to the chance of each (segment, kind).

A segment's log-odds add its start, its end, its cell of the map, its steps' classes and its length.
Segments on one track then compete for the time. The cost is linear in the video's length.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pipeline.localizing.candidates import FEWEST_CELLS, Candidates, as_stored, best_rows, top_rows
from pipeline.localizing.habits import Habits
from pipeline.localizing.kinds import INSTANT_STEPS, Kind, tracks_of
from pipeline.segments import Array, Segments
from pipeline.segments.chain import chain_chances
from pipeline.segments.matching import within
from pipeline.segments.timeline import to_seconds

ACTION_COST = 0.75  # log-odds; the terms repeat some of each other's evidence
INSTANT_COST = 2.75  # log-odds; several spans fit each instant, and each step repeats the last
HOPELESS, HOPELESS_BOUNDARY = -10, -7.5  # log-odds below which a segment is not weighed
CELLS_A_STEP, DENSE_CELLS = 8, 20_000  # the most that are weighed: for each step, or in all
ROOM_FOR_LONGER = 2  # times the longest training action
PART_STEPS, LEAST_MARGIN = 10_000, 256  # a long video is weighed in overlapping parts
LEAST_CHANCE, FEWEST_NAMED = 1e-4, 4000
KINDS_A_PART, ROWS_A_KIND = 25, 60  # these keep their best rows however unlikely, for rare classes
BLUR = np.array([1, 6, 15, 20, 15, 6, 1]) / 64  # over steps, of an instant


class Evidence(NamedTuple):
    """Log-odds against background, for one video."""

    classes: Array  # (steps, kinds)
    starts: Array  # (steps, tracks) that an action's first step is here
    ends: Array  # (steps, tracks) that its last step is
    cells: Array  # (steps, durations, tracks) what a map adds to that start and end; may be zeros


def _strongest(log_odds: Array, block: int) -> Array:
    """The likeliest boundaries in each block of steps: as many as keep their pairs linear."""
    count = min(4 * math.isqrt(block), block - 1)
    padded = np.pad(log_odds, (0, -len(log_odds) % block), constant_values=-np.inf)
    best = np.argpartition(-padded.reshape(-1, block), count, axis=1)[:, :count]
    steps = np.sort((best + block * np.arange(len(best))[:, None]).ravel())
    return steps[padded[steps] > HOPELESS_BOUNDARY]


def _long_segments(starts: Array, ends: Array, shortest: int, longest: float) -> Iterator[Array]:
    """(n, 2) bounds beyond the map's reach, for each octave of length."""
    while shortest < min(longest, len(starts)):
        firsts, stops = _strongest(starts, shortest), _strongest(ends, shortest) + 1
        first, stop = within(stops, firsts + shortest + 1, firsts + 2 * shortest)
        yield np.column_stack([firsts[first], stops[stop]])
        shortest *= 2


def _totals(values: Array) -> Array:
    """Of (steps, ...) values before each step, and after the last."""
    return np.insert(values.cumsum(axis=0, dtype=float), 0, 0, axis=0)


def _sums(values: Array, bounds: Array) -> Array:
    """Of (steps, ...) values over each segment."""
    totals = _totals(values)
    return totals.take(bounds[:, 1], axis=0) - totals.take(bounds[:, 0], axis=0)


def _hopeful(log_odds: Array) -> Array:
    rows = np.flatnonzero(log_odds > HOPELESS)
    return rows if len(rows) >= FEWEST_CELLS else top_rows(log_odds, FEWEST_CELLS)


def _plausible(evidence: Evidence, habits: Habits) -> tuple[Array, Array]:
    """(n, 2) bounds of one track's segments that are worth weighing, and (n,) their log-odds."""
    classes, starts, ends, cells = evidence
    steps, durations = cells.shape
    best = classes.max(axis=1) / habits.typical[0]
    gathered = _totals(best)

    def at_last_steps(values: Array) -> Array:
        """(steps, durations). No cell may run past the video."""
        padded = np.pad(values, (0, durations - 1), constant_values=-np.inf)
        return sliding_window_view(padded, durations)

    hope = (starts - gathered[:-1])[:, None] + at_last_steps(ends + gathered[1:]) + cells
    likeliest = _hopeful(hope.ravel())
    firsts, lengths = np.divmod(likeliest[np.isfinite(hope.take(likeliest))], durations)
    longer = _long_segments(starts, ends, durations, ROOM_FOR_LONGER * habits.longest[0])
    bounds = np.concatenate([np.column_stack([firsts, firsts + lengths + 1]), *longer])
    log_odds = starts[bounds[:, 0]] + ends[bounds[:, 1] - 1]
    log_odds[: len(firsts)] += cells[firsts, lengths]
    kept = _hopeful(log_odds + _sums(best, bounds))
    # Hope grows with length, so a crowd is thinned by what speaks against each segment instead.
    merit = log_odds + _sums(np.minimum(best, 0), bounds)
    kept = kept[top_rows(merit[kept], max(CELLS_A_STEP * steps, DENSE_CELLS))]
    return bounds.take(kept, axis=0), log_odds[kept]


def _log_softmax(values: Array) -> Array:
    values = values - values.max(axis=1, keepdims=True)
    return values - np.log(np.exp(values).sum(axis=1, keepdims=True))


def _weigh(evidence: Evidence, habits: Habits, kinds: Sequence[Kind]) -> tuple[Array, Array]:
    """(n, 2) bounds and (n, kinds) chances of one track's segments."""
    bounds, anywhere = _plausible(evidence, habits)
    lengths = bounds[:, 1] - bounds[:, 0]
    # Neighbouring steps say much the same, so a typical action counts as one look at its class.
    # A shorter one still gets a whole look at which class it is.
    looks = lengths / habits.typical[0]
    sums, short = _sums(evidence.classes, bounds), looks < 1  # (n, kinds), and (n,)
    log_odds = sums / habits.typical[0] + (anywhere[:, None] - ACTION_COST)
    log_odds[short] += (1 - looks[short, None]) * _log_softmax(sums[short] / lengths[short, None])
    log_odds += habits.length_log_odds(np.arange(lengths.max()) + 1).take(lengths - 1, axis=0)
    # The span about an instant has made-up boundaries, which a network only learns by heart.
    instants, fits = [kind.instant for kind in kinds], lengths[:, None] == INSTANT_STEPS
    by_class = sums[:, instants] / INSTANT_STEPS - INSTANT_COST
    log_odds[:, instants] = np.where(fits, by_class, -np.inf)
    if kinds[0].overlaps_itself:  # nothing competes, so classes and lengths can only speak against
        return bounds, np.exp(-np.logaddexp(0, -np.minimum(log_odds, anywhere[:, None])))
    return bounds, chain_chances(bounds, log_odds, habits.follows.astype(float))


def _weigh_parts(
    evidence: Evidence, habits: Habits, kinds: Sequence[Kind]
) -> Iterator[tuple[Array, Array]]:
    """`_weigh` in bounded memory. What lies a margin away hardly sways a segment."""
    margin = max(math.ceil(2 * ROOM_FOR_LONGER * habits.longest[0]), LEAST_MARGIN)
    size = max(PART_STEPS, 4 * margin)
    for first in range(0, len(evidence.starts), size):
        low = max(first - margin, 0)
        part = Evidence(*(values[low : first + size + margin] for values in evidence))
        bounds, chances = _weigh(part, habits, kinds)
        own = (bounds[:, 0] + low >= first) & (bounds[:, 0] + low < first + size)
        yield bounds[own] + low, chances[own]


def _as_instants(bounds: Array, chances: Array, steps: int) -> tuple[Array, Array]:
    """The middles of spans, blurred, since a network is surer of the very step than labels are."""
    # A span at a video's edge also stands for the instants nearer that edge.
    outwards = (bounds[:, 1] == steps).astype(int) - (bounds[:, 0] == 0)
    middles = bounds.sum(axis=1) // 2 + outwards * (INSTANT_STEPS // 3)
    near = (middles[:, None] + np.arange(len(BLUR)) - len(BLUR) // 2).clip(0, steps)
    places, groups = np.unique(near, return_inverse=True)
    blurred = np.bincount(groups.ravel(), np.outer(chances, BLUR).ravel(), len(places))
    return np.column_stack([places, places]), blurred


def _named(bounds: Array, chances: Array, kinds: Sequence[Kind], steps: int) -> Iterator[Segments]:
    """Each kind's likeliest rows in one part of a video of `steps`."""
    by_kind = np.ascontiguousarray(chances.T)  # (kinds, n)
    likely, fair = np.zeros(by_kind.shape, bool), np.flatnonzero(by_kind > LEAST_CHANCE)
    most = max(min(steps, PART_STEPS) // 2, FEWEST_NAMED)
    likely.flat[fair[top_rows(by_kind.take(fair), most)]] = True
    for number in top_rows(by_kind.sum(axis=1), KINDS_A_PART):
        likely[number, top_rows(by_kind[number], ROWS_A_KIND)] = True
    for kind, own, chosen in zip(kinds, by_kind, likely, strict=True):
        kept = np.flatnonzero(chosen & (own > 1e-30))
        rows = (bounds[kept], own[kept])
        places, scores = _as_instants(*rows, steps) if kind.instant else rows
        yield Segments.of(places, scores, np.full(len(places), kind.label))


def weigh_segments(
    evidence: Evidence,
    habits: Habits,
    kinds: Sequence[Kind],
    step_frames: float,
    frames: int,
    fps: float,
) -> Candidates:
    """A video's candidates, each scored by the chance that it is an action, exactly."""
    named: list[Segments] = []
    anonymous: list[Segments] = []
    for number, track in enumerate(tracks_of(kinds)):
        own = Evidence(evidence.classes[:, track], *(part[..., number] for part in evidence[1:]))
        own_kinds = [kinds[kind] for kind in track]
        for bounds, chances in _weigh_parts(own, habits.only(track), own_kinds):
            named += _named(bounds, chances, own_kinds, len(own.classes))
            anonymous.append(Segments.of(bounds, chances.sum(axis=1)))

    def in_seconds(rows: Segments) -> Segments:
        bounds = to_seconds(np.minimum(rows.bounds * step_frames, frames), fps)
        return as_stored(replace(rows, bounds=bounds))

    cells, step_s = Segments.join(anonymous), float(to_seconds(step_frames, fps))
    cells = in_seconds(cells[best_rows(cells.scores, len(evidence.classes))])
    cells = cells[cells.scores > 0]
    longest_s = step_s * ROOM_FOR_LONGER * float(habits.longest.max())
    named_s = in_seconds(Segments.join(named))
    return Candidates.of(cells, evidence.classes, step_s, longest_s, named=named_s)
