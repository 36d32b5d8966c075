"""From the chance of each (segment, class) to the list for mAP, and to one row an action."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pipeline.localizing.kinds import Kind, kind_numbers, tracks_of, widened
from pipeline.segments import Segments
from pipeline.segments.expected_recall import Hypotheses
from pipeline.segments.nms import unbeaten
from pipeline.segments.recall import tiou_thresholds

THRESHOLDS = tiou_thresholds(0.9, 0.3, 0.1)  # those that benchmarks commonly average over
RIGHT_TIOU = 0.5  # a detection's score is its chance of meeting this
LEAST_CHANCE = 0.3  # of a detection: a row raises F1 if its chance is over about half of F1
ROWS_A_PLACE = 5


def pick_rows(named: Segments, kinds: Sequence[Kind], step_s: float) -> tuple[Segments, Segments]:
    """The detections and the ranked list, from hypotheses that are scored by their chances."""
    numbers, ranked, detections = kind_numbers(named, kinds), [], []
    spans = replace(named, bounds=widened(named.bounds, step_s))

    def as_marked(rows: Segments, kind: Kind) -> Segments:
        bounds = rows.bounds.mean(axis=1).repeat(2) if kind.instant else rows.bounds
        return Segments.of(bounds, rows.scores.clip(0, 1), rows.labels)

    for track in tracks_of(kinds):
        likely, chances, owners = [], [], []
        for number in track:
            hypotheses = Hypotheses(spans[numbers == number], THRESHOLDS)
            weights = hypotheses.segments.scores
            ranked.append(as_marked(hypotheses.hedge(weights, ROWS_A_PLACE), kinds[number]))
            right = hypotheses.chances(weights, RIGHT_TIOU)
            kept = right >= LEAST_CHANCE
            likely.append(hypotheses.alone(weights)[kept])
            chances.append(right[kept])
            owners.append(np.full(kept.sum(), number))
        # The rows with the most expected matches are kept, and then scored by their chance.
        rows = Segments.join(likely)
        order = unbeaten(rows, RIGHT_TIOU if kinds[track[0]].overlaps_itself else 0)
        rows, owner = rows.rescored(np.concatenate(chances))[order], np.concatenate(owners)[order]
        detections += [as_marked(rows[owner == number], kinds[number]) for number in track]
    return Segments.join(detections).ranked(), Segments.join(ranked).ranked()
