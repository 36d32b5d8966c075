"""What a BMN was built for, and how its outputs are decoded."""

from collections.abc import Mapping
from pathlib import Path

from pipeline.bmn.grid import Grid, Layout
from pipeline.bmn.settings import Network, Settings
from pipeline.core.console import progress
from pipeline.core.settings import Section
from pipeline.formats.model_card import ModelCard
from pipeline.localizing.candidates import Candidates
from pipeline.localizing.decoding import Decoder, VideoDecoding, as_chances
from pipeline.segments import Segments
from pipeline.segments.recall import tiou_thresholds


class Blueprint(Section):
    """All that it takes to build the network."""

    width: int
    layout: Layout
    network: Network
    classes: tuple[str, ...]

    @classmethod
    def of(cls, settings: Settings, layout: Layout, width: int, classes: list[str]) -> "Blueprint":
        named = tuple(classes) if settings.network.classes or len(classes) == 1 else ()
        return cls(width=width, layout=layout, network=settings.network, classes=named)

    @property
    def grid(self) -> Grid:
        return Grid.of(self.layout, self.network)


class Card(ModelCard):
    model: str = "bmn"
    blueprint: Blueprint
    members: dict[str, str]  # each fused model's folder, and the fingerprint of its weights
    test_stride: int | None
    max_proposals: int
    max_tiou: float
    decoder: Decoder

    def decoding(self, candidates: Candidates) -> VideoDecoding:
        return VideoDecoding(candidates, tiou_thresholds(self.max_tiou))

    def proposals(self, video: VideoDecoding) -> Segments:
        rows = video.proposals(self.decoder, self.max_proposals)
        return rows if self.decoder.method == "soft_nms" else as_chances(rows)

    def detections(self, video: VideoDecoding) -> Segments:
        return as_chances(video.detections(self.decoder, self.blueprint.classes))

    def decode_all(
        self, paths: Mapping[str, Path]
    ) -> tuple[dict[str, Segments], dict[str, Segments]]:
        """The proposals and the detections of each video, from its stored candidates."""
        proposals, detections = {}, {}
        for name, path in progress(paths.items(), "decoding"):
            video = self.decoding(Candidates.load(path))
            proposals[name], detections[name] = self.proposals(video), self.detections(video)
        return proposals, detections
