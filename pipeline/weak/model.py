"""An exported snippet-affinity model, ready to predict."""

from pathlib import Path

import numpy as np

from pipeline.dataset.normalizer import Normalizer
from pipeline.engine import exporting
from pipeline.formats import files
from pipeline.formats.packed import Packed
from pipeline.segments import Array, Segments
from pipeline.segments.timeline import to_seconds
from pipeline.weak.decoding import detect
from pipeline.weak.network import AffinityNetwork
from pipeline.weak.settings import MOST_SNIPPETS, WeakBlueprint, WeakCard

MEMBER = "network"


def _exportable(blueprint: WeakBlueprint) -> exporting.Exportable:
    # oneDNN has no convolution to speed up here, and Paddle 3.3 gets the activations wrong with it.
    return exporting.Exportable(
        lambda: AffinityNetwork(blueprint), [[None, blueprint.width]], onednn=False
    )


def export(card: WeakCard, checkpoint: Path, folder: Path) -> None:
    # Real snippets can tie in their affinities, which two runtimes may then rank differently.
    shape = card.blueprint.frames_per_snippet, card.blueprint.width
    rng = np.random.default_rng(0)
    probes = [[rng.standard_normal((count * shape[0], shape[1]), np.float32)] for count in (24, 1)]
    _exportable(card.blueprint).export(
        files.load_arrays(checkpoint, "checkpoint")[0], probes, folder / MEMBER
    )
    card.save(folder)


class ExportedWeak:
    def __init__(self, folder: Path) -> None:
        self.card = WeakCard.load(folder)
        self.blueprint, self.width = self.card.blueprint, self.card.blueprint.width
        self._program, weights = _exportable(self.blueprint).open(folder / MEMBER)
        self._normalizer = Normalizer.from_arrays(weights, self.blueprint.network.normalize)

    def outputs(self, video: Packed) -> list[Array]:
        """Video scores, activations, changes and embeddings. A very long video runs in parts."""
        features = self._normalizer.read_all(video, self.blueprint.frames_per_snippet)
        snippets = features.reshape(-1, self.blueprint.frames_per_snippet, self.width)
        parts = [
            self._program(part.reshape(-1, self.width))
            for part in np.array_split(snippets, -(-len(snippets) // MOST_SNIPPETS))
        ]
        scores, *along_time = zip(*parts, strict=True)
        return [np.max(scores, axis=0), *map(np.concatenate, along_time)]

    def decode(self, scores: Array, activations: Array, video: Packed, fps: float) -> Segments:
        snippet_s = to_seconds(self.blueprint.frames_per_snippet, fps)
        found = detect(scores, activations, self.blueprint.classes, snippet_s, self.card.decode)
        return (
            found
            if self.card.decode.convention == "published"
            else found.clipped(to_seconds(video.frames, fps))
        )

    def predict(self, video: Packed, fps: float) -> tuple[Segments, Segments]:
        scores, activations, *_ = self.outputs(video)
        found = self.decode(scores, activations, video, fps)
        return found, found
