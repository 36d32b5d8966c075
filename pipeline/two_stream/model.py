"""The exported streams and fusion, and the test protocol that they classify by."""

from collections import defaultdict
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from pipeline.engine.exporting import Exportable, Forward
from pipeline.formats.clip_frames import Clip
from pipeline.segments import Array, Arrays
from pipeline.two_stream import sampling
from pipeline.two_stream.clips import make_clip
from pipeline.two_stream.fusion import Fusion
from pipeline.two_stream.inputs import CHANNELS, stream_inputs
from pipeline.two_stream.network import Stream
from pipeline.two_stream.settings import STREAMS, TwoStreamCard

FRAMES_AT_ONCE = 4  # oneDNN prepares each batch size anew, so few sizes are quicker


def build_stream(card: TwoStreamCard, name: str) -> Stream:
    return Stream(card.stream(name), CHANNELS[name], len(card.classes), card.fusion.layer)


def exportable(card: TwoStreamCard, name: str) -> Exportable:
    if name in STREAMS:
        return Exportable(partial(build_stream, card, name), [[None, CHANNELS[name], None, None]])
    return Exportable(
        lambda: Fusion({own: build_stream(card, own) for own in STREAMS}, card.fusion),
        [[None, card.stream(own).width_at(card.fusion.layer), None, None] for own in STREAMS],
        onednn="none",
    )


def probes(card: TwoStreamCard, name: str, clip: Clip, export: Path) -> list[list[Array]]:
    """A model's inputs for a real clip. The fusion's come from the streams in `export`."""
    view = sampling.testing_views(clip.rgb(0).shape, card.views.test, False)[0]
    [frames] = sampling.spread_groups(clip.frames, card.fusion, 1)
    inputs = {own: stream_inputs(clip, own, frames, view, card) for own in STREAMS}
    if name in STREAMS:
        return [[inputs[name]]]
    return [[exportable(card, own).open(export / own)[0](inputs[own])[0] for own in STREAMS]]


class Classifier:
    """A trained two-stream network. Make one with `load_classifier`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.card = folder, TwoStreamCard.load(folder)
        self.classes = self.card.classes

    def _open(self, name: str) -> Forward:
        return exportable(self.card, name).open(self.folder / name)[0]

    @cached_property
    def streams(self) -> dict[str, Forward]:
        return {name: self._open(name) for name in STREAMS}

    @cached_property
    def fusion(self) -> Forward | None:
        return None if self.card.fusion.join == "late" else self._open("fusion")

    def _run(self, clip: Clip, name: str, frames: Array, view: sampling.View) -> list[Array]:
        """Maps, features and logits for each of `frames`. One that repeats is run once."""
        distinct, places = np.unique(frames, return_inverse=True)
        outputs = [
            self.streams[name](stream_inputs(clip, name, part, view, self.card))
            for part in np.split(distinct, range(FRAMES_AT_ONCE, len(distinct), FRAMES_AT_ONCE))
        ]
        return [np.concatenate(parts)[places] for parts in zip(*outputs, strict=True)]

    def logits(self, clip: Clip, streams: bool = True) -> Arrays:
        """(classes,) logits of the "fused" model, and of "spatial", "temporal" and "late" too."""
        card, votes = self.card, defaultdict[str, list[Array]](list)
        groups = sampling.spread_groups(clip.frames, card.fusion, card.views.test_groups)
        fused = groups.ravel() if self.fusion else np.zeros(0, int)
        alone = card.views.test_samples if streams or not self.fusion else 0
        for view in sampling.testing_views(clip.rgb(0).shape, card.views.test, card.flips):
            maps = []
            for name in STREAMS:
                own = sampling.spread(*sampling.stream_range(clip.frames, name), alone)
                own_maps, _, logits = self._run(clip, name, np.append(own, fused), view)
                votes[name] += list(logits[:alone])
                maps.append(own_maps[alone:])
            if self.fusion:
                votes["fused"] += [tower.mean(axis=(0, 1)) for tower in self.fusion(*maps)]
        votes["late"] = votes["spatial"] + votes["temporal"]
        votes["fused"] = votes["fused"] or votes["late"]
        return {name: np.mean(own, axis=0) for name, own in votes.items() if own}

    def read(self, video: Path) -> Clip:
        """The video's frames and flow, made as the training clips' were."""
        return make_clip(video, self.card.fps, self.card.flow)

    def ranked(self, logits: Array) -> list[tuple[str, float]]:
        chances = np.exp(logits.astype(float) - logits.max())
        order = np.argsort(-chances, kind="stable")
        return [(self.classes[i], float(chances[i] / chances.sum())) for i in order]

    def predict(self, source: str | Path | Clip) -> list[tuple[str, float]]:
        """Each class with its probability, best first."""
        clip = source if isinstance(source, Clip) else self.read(Path(source))
        return self.ranked(self.logits(clip, streams=False)["fused"])
