"""Fuse separately trained runs, of any recipes, from the candidates that stage 6 stored."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pipeline.core.console import progress
from pipeline.core.errors import UserError
from pipeline.localizing.cache import load_listing
from pipeline.localizing.candidates import Candidates, average_duplicates
from pipeline.localizing.card import Card
from pipeline.localizing.decoding import MOST_BUDGETS, Decoder, as_chances, score_mass, trimmed
from pipeline.runs.paths import STAGES, RunPaths
from pipeline.runs.steps import require_finished
from pipeline.segments import Segments
from pipeline.segments.expected_recall import Hypotheses
from pipeline.segments.recall import tiou_thresholds


def ensemble(runs: Sequence[Path], cards: Sequence[Card]) -> dict[str, Segments]:
    """Pool the runs' hypotheses with equal total weight, and decode them for expected recall.

    The first run gives the budget and the thresholds.
    """
    listings = []
    for paths in map(RunPaths, runs):
        require_finished(paths, STAGES[:-1], read=["infer"])
        listings.append(load_listing(paths, paths.test))
    for run, listing in zip(runs, listings, strict=True):
        if differing := sorted(listing.keys() ^ listings[0].keys()):
            raise UserError(
                f"{run}: it and {runs[0]} predicted different videos, such as {differing[0]}; use "
                "one test set"
            )

    members = [
        {
            name: card.hypotheses(Candidates.load(path))
            for name, path in progress(listing.items(), "weighing")
        }
        for card, listing in zip(cards, listings, strict=True)
    ]
    # Recipes score on different scales, so each run's weights are brought to one a video.
    scales = [
        len(member) / max(sum(rows.scores.sum() for rows in member.values()), 1e-30)
        for member in members
    ]
    budget, thresholds, ranked = cards[0].max_proposals, tiou_thresholds(cards[0].max_tiou), {}
    for name in progress(listings[0], "decoding"):
        pool = Segments.join(
            [
                m[name].rescored(m[name].scores * scale)
                for m, scale in zip(members, scales, strict=True)
            ]
        )
        firsts, weights = average_duplicates(pool.bounds, pool.scores, len(runs))
        hypotheses = Hypotheses(pool[firsts].rescored(weights), thresholds)
        ranked[name] = hypotheses.pick(hypotheses.segments.scores, MOST_BUDGETS * budget)
    mass = float(np.mean([score_mass(rows, budget) for rows in ranked.values()]))
    sharing = getattr(cards[0].decoder, "row_sharing", Decoder().row_sharing)
    decoder = Decoder(method="expected_recall", row_sharing=sharing, typical_mass=mass)
    return {name: as_chances(trimmed(rows, decoder, budget)) for name, rows in ranked.items()}
