"""Predict from an export alone: on arrays, feature files or videos."""

from pathlib import Path

from pipeline.core import runtime
from pipeline.core.errors import UserError
from pipeline.dataset.rates import refuse_other_video
from pipeline.formats import folders
from pipeline.formats.features import Features, as_features, read_features
from pipeline.formats.packed import Packed
from pipeline.formats.streams import stream_files
from pipeline.localizing.candidates import Candidates, Scan, fuse
from pipeline.localizing.card import Blueprint, Prediction
from pipeline.localizing.family import AnyFamily
from pipeline.segments import Array
from pipeline.segments.timeline import Timeline
from pipeline.video.settings import ExtractorLoader


def open_member(family: AnyFamily, blueprint: Blueprint, folder: Path) -> Scan:
    program, weights = family.exportable(blueprint).open(folder)
    return family.scanner(blueprint, program, weights)


class Model:
    """A trained localizer of any family. Make one with `load_model`."""

    def __init__(
        self, family: AnyFamily, export: Path, device: str, load_extractor: ExtractorLoader
    ) -> None:
        runtime.start(device)
        self.card, self._load_extractor = family.card.load(export), load_extractor
        # Opened at once, so that a later rerun cannot put other weights under this card.
        self._members = [
            open_member(family, self.card.blueprint, export / name) for name in self.card.members
        ]

    def _extracted(self, video: Path) -> Features:
        if not (self.card.extractor and self.card.fps):
            raise UserError(
                f"{video}: this model was trained on features that `tal extract` did not make, so "
                "it cannot read video; give it features from its own extractor"
            )
        # Features name their extractor, which need not be the one in the training run's settings.
        extractor = self._load_extractor(self.card.extract.like(self.card.extractor))
        return extractor.features(video, self.card.fps)

    def _read(self, path: Path) -> Features:
        """A file's features, joined with its other stream if the model is that wide."""
        features = read_features(path, channels_first=self.card.channels_first)
        is_narrow = features.values.shape[1] < self.card.blueprint.width
        if is_narrow and len(pair := stream_files(path)) > 1:
            return read_features(*pair, channels_first=self.card.channels_first)
        return features

    def candidates(self, video: Packed, fps: float) -> Candidates:
        return fuse([scan(video, fps) for scan in self._members])

    def predict(self, source: str | Path | Array, fps: float | None = None) -> Prediction:
        """Find the actions in a video file, a feature file or a (frames, width) array."""
        if isinstance(source, str | Path):
            name, path = str(source), Path(source)
            features = self._extracted(path) if folders.is_video(path) else self._read(path)
        else:
            name = "the array"
            features = as_features(source, name)
            fits_turned = len(features.values) == self.card.blueprint.width
            features = features.by_frame(self.card.channels_first and fits_turned, name)
        rate = self.card.rate_of(features, name, fps)
        if isinstance(source, str | Path) and not features.fps:
            refuse_other_video(Path(source), Timeline(len(features.values), rate))
        return self.card.decode(self.candidates(Packed.of(features.values, name), rate))
