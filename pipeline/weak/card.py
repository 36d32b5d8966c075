"""What a weakly-supervised model was built for, and how its activations are decoded."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.formats.submission import Results
from pipeline.localizing.candidates import Candidates, Load
from pipeline.localizing.card import Blueprint, Card, Prediction
from pipeline.localizing.family import Instances, Material
from pipeline.localizing.picking import pick_rows
from pipeline.segments import Segments
from pipeline.weak.decoding import detect
from pipeline.weak.settings import WeakDecode, WeakNetwork, WeakSettings


class WeakBlueprint(Blueprint):
    frames_per_snippet: int
    network: WeakNetwork

    def step_frames(self, video_frames: int) -> float:
        return self.frames_per_snippet


class WeakCard(Card):
    model: str = "weak"
    blueprint: WeakBlueprint
    decoder: WeakDecode  # type: ignore[assignment]

    @classmethod
    def choose_decoder(cls, settings: Any, truth: Results, load: Load, held_out: bool) -> Any:
        return settings.decode

    def decode(self, candidates: Candidates) -> Prediction:
        if candidates.named is not None:
            detections, ranked = pick_rows(
                candidates.named, self.blueprint.kinds, candidates.step_s
            )
            return Prediction(ranked[: self.max_proposals], detections, ranked)
        scores, activations = candidates.extras["video_scores"], candidates.class_scores
        found = detect(scores, activations, self.blueprint.classes, candidates.step_s, self.decoder)
        if self.decoder.convention == "plain":
            found = found.clipped(candidates.window_s)
        return Prediction(found, found, found)

    def hypotheses(self, candidates: Candidates) -> Segments:
        if candidates.named is not None:
            return candidates.named
        found = self.decode(candidates).detections.clipped(candidates.window_s)
        return found[found.scores > 0]

    def of_known_classes(self, candidates: Candidates, classes: Sequence[str]) -> Segments:
        if (named := candidates.named) is not None:
            own = replace(candidates, named=named[np.isin(named.labels, classes)])
            return self.decode(own).ranked
        known = np.isin(self.blueprint.classes, classes).astype(float)
        return self.hypotheses(replace(candidates, extras={"video_scores": known}))


WeakMaterial = Material[WeakSettings, Instances, WeakBlueprint]
