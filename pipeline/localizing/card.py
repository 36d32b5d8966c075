"""A localizer's model.json: what it was built for, what it may be given, and how it is decoded."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pipeline.core.console import progress
from pipeline.core.errors import UserError
from pipeline.core.settings import Section
from pipeline.formats.features import Features
from pipeline.formats.model_card import ExportCard
from pipeline.formats.submission import Results
from pipeline.localizing.candidates import Candidates, Load
from pipeline.localizing.decoding import Decoder, VideoDecoding, as_chances
from pipeline.localizing.kinds import Kind
from pipeline.localizing.picking import pick_rows
from pipeline.localizing.tuning import choose_decoder
from pipeline.segments import Segments
from pipeline.segments.recall import tiou_thresholds
from pipeline.video.settings import Extract


@dataclass(frozen=True)
class Prediction:
    proposals: Segments  # the contest's list, which hedges with several rows an action
    detections: Segments  # about one labelled row an action
    ranked: Segments  # every plausible (segment, class): the list for mAP

    def clipped(self, duration_s: float) -> "Prediction":
        def inside(rows: Segments) -> Segments:
            bounds = rows.bounds.clip(0, duration_s)
            return replace(rows, bounds=bounds)[(bounds[:, 0] < bounds[:, 1]) | (rows.lengths == 0)]

        return Prediction(*map(inside, vars(self).values()))


class Blueprint(Section):
    """All that it takes to build a network. A family adds its own fields."""

    width: int
    classes: tuple[str, ...]
    kinds: tuple[Kind, ...] = ()  # of a model whose candidates are named

    def step_frames(self, video_frames: int) -> float:
        """The frames in each step of the network's output."""
        return 1


class Card(ExportCard):
    """A family names itself in `model`, and gives `blueprint` its own type.

    The methods decode scored candidates. A family with another kind of output overrides them.
    """

    fps: float | None
    extractor: str | None
    extract: Extract
    channels_first: bool = False  # as its training features were stored
    blueprint: Blueprint
    members: dict[str, str]  # each fused model's folder, and the fingerprint of its weights
    max_proposals: int
    max_tiou: float
    decoder: Decoder

    @classmethod
    def choose_decoder(cls, settings: Any, truth: Results, load: Load, held_out: bool) -> Any:
        return choose_decoder(settings, truth, load, held_out)

    def decode(self, candidates: Candidates) -> Prediction:
        video = VideoDecoding(candidates, tiou_thresholds(self.max_tiou))
        rows = video.proposals(self.decoder, self.max_proposals)
        proposals = rows if self.decoder.method == "soft_nms" else as_chances(rows)
        if candidates.named is not None:
            picked = pick_rows(candidates.named, self.blueprint.kinds, candidates.step_s)
            return Prediction(proposals, *picked)
        detections = as_chances(video.detections(self.decoder, self.blueprint.classes))
        return Prediction(proposals, detections, detections)

    def hypotheses(self, candidates: Candidates) -> Segments:
        """Guesses at where actions lie, weighted by how likely each is. Ensembles pool these."""
        video = VideoDecoding(candidates, tiou_thresholds(self.max_tiou))
        return video.hypotheses.segments.rescored(video.weights(self.decoder))

    def decode_all(self, paths: Mapping[str, Path]) -> dict[str, Prediction]:
        """From each video's stored candidates."""
        return {
            name: self.decode(Candidates.load(path))
            for name, path in progress(paths.items(), "decoding")
        }

    def rate_of(self, features: Features, name: object, fps: float | None) -> float:
        """The features' rate, once they are known to suit this model."""
        (frames, found), width = features.values.shape, self.blueprint.width
        if features.extractor and features.extractor != self.extractor:
            raise UserError(
                f"{name}: these features come from the extractor {features.extractor}, but the "
                f"model was trained on {self.extractor or 'features from elsewhere'}; extract "
                "them as the training features were"
            )
        if found != width:
            cause = (
                "they look transposed: save them the same way round as the training features"
                if frames == width
                else "use the training extractor"
            )
            raise UserError(
                f"{name}: the features' width is {found}, but the model's is {width}; {cause}"
            )
        rate = fps or features.fps or self.fps
        if rate is None or not 0 < rate < math.inf:
            raise UserError(f"{name}: the features' rate is unknown; give it with --fps")
        if self.fps and not math.isclose(rate, self.fps, rel_tol=0.05):
            raise UserError(
                f"{name}: these features are at {rate:g} fps, but the model needs {self.fps:g}; "
                "extract them at that rate"
            )
        return rate
