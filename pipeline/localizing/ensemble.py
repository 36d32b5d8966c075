"""Blend separately trained runs, of any families and recipes, from their stored candidates."""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.core.console import progress
from pipeline.core.errors import UserError
from pipeline.localizing.cache import load_listing
from pipeline.localizing.candidates import Candidates, average_duplicates, average_named
from pipeline.localizing.card import Card, Prediction
from pipeline.localizing.decoding import MOST_BUDGETS, Decoder, as_chances, score_mass, trimmed
from pipeline.localizing.kinds import Kind
from pipeline.localizing.measuring import Yardstick
from pipeline.localizing.picking import pick_rows
from pipeline.localizing.validated import Validated
from pipeline.runs.paths import STAGES
from pipeline.runs.steps import require_finished
from pipeline.segments import Array, Segments
from pipeline.segments.expected_recall import Hypotheses
from pipeline.segments.recall import tiou_thresholds

# Fitting tries weights that fall by a factor of e for every so many points behind the best run.
# One number is all that a few validation videos can choose, whatever the number of runs.
PATIENCES = (math.inf, 5, 2, 0.01)


class Opinion(NamedTuple):
    """What one run thinks of one video."""

    own: Prediction
    places: Segments  # where actions lie, weighted
    named: Segments  # the chance of each (segment, class)
    step_s: float

    @classmethod
    def of(cls, card: Card, path: Path) -> "Opinion":
        candidates = Candidates.load(path)
        own, named = card.decode(candidates), candidates.named
        if named is None:  # its scores are no chances, but its detections have passed its own cut
            scores = own.detections.scores.clip(0)
            named = own.detections.rescored(0.5 + 0.5 * scores / scores.max(initial=1e-30))
        return cls(own, card.hypotheses(candidates), named, candidates.step_s)


Opinions = list[dict[str, Opinion]]  # by run, and by video


class Ensemble:
    """The first run gives the budget and the thresholds."""

    def __init__(self, runs: Sequence[Validated]) -> None:
        self.runs, self.cards = runs, [run.card for run in runs]
        for run in runs:
            require_finished(run.paths, STAGES[:-1], read=["infer"])

    def _opinions(self, listings: Sequence[Mapping[str, Path]], names: Collection[str]) -> Opinions:
        return [
            {name: Opinion.of(card, listing[name]) for name in progress(names, "weighing")}
            for card, listing in zip(self.cards, listings, strict=True)
        ]

    def on_tests(self) -> Opinions:
        listings = [load_listing(run.paths, run.paths.test) for run in self.runs]
        for run, listing in zip(self.runs, listings, strict=True):
            if differing := sorted(listing.keys() ^ listings[0].keys()):
                raise UserError(
                    f"{run.paths.root}: it and {self.runs[0].paths.root} predicted different "
                    f"videos, such as {differing[0]}; use one test set"
                )
        return self._opinions(listings, listings[0])

    def on_validation(self, yardstick: Yardstick) -> Opinions:
        """Each video through the model of each run that never saw it."""
        listings = [load_listing(run.paths, run.paths.validation) for run in self.runs]
        return self._opinions(listings, yardstick.labels.videos)

    def _proposals(self, opinions: Opinions, weights: Array) -> dict[str, Segments]:
        """The runs' hypotheses, pooled and decoded for expected recall."""
        # Recipes score on different scales, so each run's weights are brought to one a video.
        masses = [np.mean([own.places.scores.sum() for own in run.values()]) for run in opinions]
        scales, first, ranked = weights / np.maximum(masses, 1e-30), self.cards[0], {}
        for name in progress(opinions[0], "blending"):
            places = [run[name].places for run in opinions]
            pool = Segments.join(_scaled(places, scales))
            firsts, scores = average_duplicates(pool.bounds, pool.scores, 1)
            pooled = Hypotheses(
                Segments.of(pool.bounds[firsts], scores), tiou_thresholds(first.max_tiou)
            )
            ranked[name] = pooled.pick(pooled.segments.scores, MOST_BUDGETS * first.max_proposals)
        mass = float(np.mean([score_mass(rows, first.max_proposals) for rows in ranked.values()]))
        sharing = getattr(first.decoder, "row_sharing", Decoder().row_sharing)
        decoder = Decoder(method="expected_recall", row_sharing=sharing, typical_mass=mass)
        return {
            name: as_chances(trimmed(rows, decoder, first.max_proposals))
            for name, rows in ranked.items()
        }

    def _kinds(self, cards: Iterable[Card]) -> list[Kind]:
        kinds: dict[tuple[str, bool], Kind] = {}
        for card in sorted(cards, key=lambda card: not card.blueprint.kinds):
            plain = [Kind(label=label) for label in card.blueprint.classes or [""]]
            for kind in card.blueprint.kinds or plain:
                kinds.setdefault((kind.label, kind.instant), kind)
        tracks = sorted({kind.track for kind in kinds.values()})
        return [
            kind.model_copy(update={"track": tracks.index(kind.track)}) for kind in kinds.values()
        ]

    def blend(self, opinions: Opinions, weights: Sequence[float]) -> dict[str, Prediction]:
        shares = np.array(weights, float) / sum(weights)
        if shares.max() > 0.999:
            return {name: opinion.own for name, opinion in opinions[shares.argmax()].items()}
        # A run without classes has a say in the proposals alone, unless no run has classes.
        naming = shares * [bool(card.blueprint.classes) for card in self.cards]
        naming = naming / naming.sum() if naming.any() else shares
        kinds, found = self._kinds(itertools.compress(self.cards, naming)), {}
        factors = naming * np.count_nonzero(naming)  # which the average divides by again
        for name, proposals in self._proposals(opinions, shares).items():
            named = _scaled([run[name].named for run in opinions], factors)
            picked = pick_rows(average_named(named), kinds, opinions[0][name].step_s)
            found[name] = Prediction(proposals, *picked)
        return found

    def fitted_weights(
        self, opinions: Opinions, score: Callable[[dict[str, Prediction]], float]
    ) -> list[float]:
        """The best blend on the validation videos, which may be one run alone."""
        alone = np.array([score({name: own.own for name, own in run.items()}) for run in opinions])
        trials = [np.exp((alone - alone.max()) / patience) for patience in PATIENCES]
        best = max(trials, key=lambda weights: score(self.blend(opinions, weights.tolist())))
        return (best / best.sum()).tolist()


def _scaled(lists: Sequence[Segments], factors: Array) -> list[Segments]:
    pairs = zip(lists, factors, strict=True)
    return [rows.rescored(rows.scores * factor) for rows, factor in pairs if factor]
