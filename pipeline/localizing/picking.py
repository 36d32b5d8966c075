"""From the chance of each (segment, class) to the list for mAP, and to one row an action."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pipeline.localizing.kinds import Kind, kind_numbers, tracks_of, widened
from pipeline.segments import Array, Segments
from pipeline.segments.expected_recall import Hypotheses
from pipeline.segments.matching import close_pairs
from pipeline.segments.nms import unbeaten
from pipeline.segments.recall import tiou_thresholds

THRESHOLDS = tiou_thresholds(0.9, 0.3, 0.1)  # those that benchmarks commonly average over
INSTANT_THRESHOLDS = np.array([0.45])  # within two steps
RIGHT_TIOU = 0.5  # a detection's score is its chance of meeting this
# A row raises F1 if its chance is over about half of F1. A likely action of an uncertain class
# deserves a row all the same.
LIKELY_ROW, LIKELY_ACTION, UNLIKELY_ROW = 0.35, 0.5, 0.02
SAME_ACTION_TIOU = 0.35  # where a class can overlap itself
ROWS_A_PLACE, ROWS_AN_ACTION, FEWEST_RANKED = 5, 40, 200
DOUBT_FACTOR, DOUBT_POWER = 0.8, 0.8  # on the odds


def _as_marked(rows: Segments, instants: Array) -> Segments:
    middles = rows.bounds.mean(axis=1, keepdims=True)
    bounds = np.where(instants[:, None], middles, rows.bounds)
    return Segments(bounds, rows.scores.clip(0, 1), rows.labels)


def _tempered(rows: Segments) -> Segments:
    """A network is surer than it should be of videos that it has not seen."""
    chances = rows.scores.clip(1e-6, 1 - 1e-6)
    odds = DOUBT_FACTOR * (chances / (1 - chances)) ** DOUBT_POWER
    return rows.rescored(odds / (1 + odds))


def _chance_of_any(rows: Segments, hypotheses: Segments) -> Array:
    """That each row matches an action of any class."""
    pairs = close_pairs(rows.bounds, hypotheses.bounds, RIGHT_TIOU)
    return np.bincount(pairs.actions, hypotheses.scores[pairs.rows], len(rows))


def pick_rows(named: Segments, kinds: Sequence[Kind], step_s: float) -> tuple[Segments, Segments]:
    """The detections and the ranked list, from hypotheses that are scored by their chances."""
    numbers, ranked, detections = kind_numbers(named, kinds), [], []
    spans = replace(named, bounds=widened(named.bounds, step_s))
    for track in tracks_of(kinds):
        guesses, chances, instants = [], [], []
        if not len(present := np.intersect1d(track, numbers)):
            continue
        for number in present:
            instant = kinds[number].instant
            thresholds = INSTANT_THRESHOLDS if instant else THRESHOLDS
            hypotheses = Hypotheses(spans[numbers == number], thresholds)
            weights = hypotheses.segments.scores
            hedged = hypotheses.hedge(weights, ROWS_A_PLACE)
            ranked.append(_as_marked(hedged, np.full(len(hedged), instant)))
            right = hypotheses.chances(weights, RIGHT_TIOU)
            closeness = hypotheses.segments.rescored(hypotheses.closeness(weights))
            guesses.append(closeness[right >= UNLIKELY_ROW])
            chances.append(right[right >= UNLIKELY_ROW])
            instants.append(np.full(len(chances[-1]), instant))
        # The closest rows are kept, and then scored by their chance.
        rows = Segments.join(guesses)
        kept = unbeaten(rows, SAME_ACTION_TIOU if kinds[track[0]].overlaps_itself else 0)
        rows = rows.rescored(np.concatenate(chances))[kept]
        is_action = _chance_of_any(rows, spans[np.isin(numbers, track)]) >= LIKELY_ACTION
        marked = _as_marked(rows, np.concatenate(instants)[kept])
        detections.append(_tempered(marked[is_action | (rows.scores >= LIKELY_ROW)]))
    limit = FEWEST_RANKED + round(ROWS_AN_ACTION * named.scores.sum())
    return Segments.join(detections).ranked(), Segments.join(ranked).ranked()[:limit]
