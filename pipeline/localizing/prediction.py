"""Predict from an export alone: on arrays, feature files or videos."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pipeline.core.errors import UserError
from pipeline.formats import folders
from pipeline.formats.features import Features, as_features, read_features
from pipeline.formats.model_card import ModelCard
from pipeline.formats.packed import Packed
from pipeline.segments import Array, Segments


@dataclass(frozen=True)
class Prediction:
    proposals: Segments  # the contest's list, which hedges with several rows an action
    detections: Segments  # about one labelled row an action


class Localizer(Protocol):
    @property
    def card(self) -> ModelCard: ...

    @property
    def width(self) -> int: ...

    def predict(self, video: Packed, fps: float) -> tuple[Segments, Segments]: ...


class Model:
    """A trained localizer, BMN or weakly supervised. Make one with `load_model`."""

    def __init__(self, localizer: Localizer) -> None:
        self._localizer, self.card = localizer, localizer.card

    def _extracted(self, video: Path) -> Features:
        from pipeline.families import load_extractor

        if not (self.card.extractor and self.card.fps):
            raise UserError(
                f"{video}: this model was trained on features that `tal extract` did not make, so "
                "it cannot read video; give it features from its own extractor"
            )
        # Features name their extractor, which need not be the one in the training run's settings.
        extractor = load_extractor(self.card.extract.like(self.card.extractor))
        return extractor.features(video, self.card.fps)

    def predict(self, source: str | Path | Array, fps: float | None = None) -> Prediction:
        """Find the actions in a video file, a feature file or a (frames, width) array."""
        if isinstance(source, str | Path):
            name, path = str(source), Path(source)
            features = self._extracted(path) if folders.is_video(path) else read_features(path)
        else:
            name, features = "the array", as_features(source, "the array")
        rate = self.card.rate_of(features, self._localizer.width, name, fps)
        return Prediction(*self._localizer.predict(Packed.of(features.values, name), rate))
