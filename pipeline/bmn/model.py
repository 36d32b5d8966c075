"""An exported BMN, or several fused, ready to predict."""

from functools import cached_property
from pathlib import Path

import numpy as np

from pipeline.bmn.card import Blueprint, Card
from pipeline.bmn.network import BMN, Scorer, windows_at_once
from pipeline.dataset.normalizer import Normalizer
from pipeline.engine import exporting
from pipeline.formats import files
from pipeline.formats.packed import Packed
from pipeline.localizing.candidates import Candidates, Scanner, fuse
from pipeline.segments import Segments


def exportable(blueprint: Blueprint) -> exporting.Exportable:
    return exporting.Exportable(
        lambda: Scorer(BMN(blueprint)), [[None, blueprint.grid.steps, blueprint.width]]
    )


def export_member(
    blueprint: Blueprint, checkpoint: Path, folder: Path, video: Packed, onnx: bool
) -> None:
    """Export one checkpoint, and check the result on windows of a real video."""
    weights, _ = files.load_arrays(checkpoint, "checkpoint")
    normalizer, grid = Normalizer.from_arrays(weights, blueprint.network.normalize), blueprint.grid
    step = blueprint.layout.step_frames(video.frames)
    probe = np.stack(
        [grid.read(video, normalizer, start, step) for start in (0, video.frames // 2)]
    )
    exportable(blueprint).export(weights, [[probe], [probe[:1]]], folder, onnx)


def open_member(blueprint: Blueprint, folder: Path, stride: int | None) -> Scanner:
    program, weights = exportable(blueprint).open(folder)
    normalizer = Normalizer.from_arrays(weights, blueprint.network.normalize)
    return Scanner(
        program, normalizer, blueprint.layout, blueprint.grid, stride, windows_at_once(blueprint)
    )


class ExportedBMN:
    def __init__(self, folder: Path) -> None:
        self.folder, self.card = folder, Card.load(folder)
        self.width = self.card.blueprint.width

    @cached_property
    def _members(self) -> list[Scanner]:
        return [
            open_member(self.card.blueprint, self.folder / name, self.card.test_stride)
            for name in self.card.members
        ]

    def candidates(self, video: Packed, fps: float) -> Candidates:
        return fuse([scan(video, fps) for scan in self._members])

    def predict(self, video: Packed, fps: float) -> tuple[Segments, Segments]:
        decoding = self.card.decoding(self.candidates(video, fps))
        return self.card.proposals(decoding), self.card.detections(decoding)
