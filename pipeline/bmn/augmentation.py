"""How strongly training windows are disturbed, sized from the training set."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pipeline.bmn.chain_targets import painted
from pipeline.bmn.settings import Train
from pipeline.dataset.normalizer import Normalizer
from pipeline.formats.packed import Packed
from pipeline.localizing.kinds import Kind, kind_numbers
from pipeline.segments import Segments

SAMPLED_VIDEOS, SAMPLED_FRAMES = 100, 200
FEW_ACTIONS = 600  # past this many, the data itself gives more and more of the variety
WIDE = 64  # channels; narrower features have less to spare
EXPLAINED, LASTING = (0.1, 0.3), (0.2, 0.4)  # each from no sign of fitting to a sure one
FULL_MIX = 0.8


def looks_fitted(
    actions: Mapping[str, Segments],
    kinds: Sequence[Kind],
    open_video: Callable[[str], Packed],
    normalizer: Normalizer,
) -> float:
    """From 0 to 1, how much the extractor seems fitted to these videos. `actions` are in frames.

    Its mark is that the class explains much of a lone frame, and that the rest lasts from frame to
    frame. A rest that is fresh in each frame is plain noise, and will be no worse on other videos.
    """
    sums = np.zeros((len(kinds) + 1, len(normalizer.scale)))
    counts, squares, changes = np.zeros(len(sums)), 0.0, []
    for name in list(actions)[:: math.ceil(len(actions) / SAMPLED_VIDEOS)]:
        video, numbers = open_video(name), kind_numbers(actions[name], kinds)
        frames = np.arange(0, video.frames - 1, math.ceil(video.frames / SAMPLED_FRAMES))
        (values, own), (after, next_kind) = (
            (
                video.read(frames + later, normalizer.centre_of(video), normalizer.scale),
                painted(actions[name].bounds, numbers, frames + later + 0.5),
            )
            for later in (0, 1)
        )
        members = np.eye(len(sums))[own]  # (frames, kinds + 1), background last
        sums, counts = sums + members.T @ values, counts + members.sum(axis=0)
        squares += (values**2).sum(dtype=float)
        changes += ((after - values)[own == next_kind] ** 2).sum(axis=1).tolist()
    if not changes:
        return 0
    by_class = ((sums**2).sum(axis=1) / np.maximum(counts, 1)).sum()
    rest, whole = squares - by_class, squares - (sums.sum(axis=0) ** 2).sum() / counts.sum()
    explained = 1 - rest / max(whole, 1e-9)
    lasting = 1 - np.mean(changes) / 2 / max(rest / counts.sum(), 1e-9)  # a correlation
    return float(np.interp(explained, EXPLAINED, (0, 1)) * np.interp(lasting, LASTING, (0, 1)))


class Augmentation(NamedTuple):
    feature_noise: float  # the deviation of fresh noise on every value
    drift: float  # the deviation of one offset for each channel of a window
    channel_dropout: float  # the share of channels that a window loses
    mix: float  # the most of a step that comes from an unrelated stretch of video

    @classmethod
    def sized(cls, settings: Train, width: int, actions: int, fitted: float) -> "Augmentation":
        """Settings that are not null are kept.

        A `fitted` extractor will be more confused on other videos, and stronger disturbance
        imitates that. Elsewhere it would only blur the boundaries.
        """
        need = min(math.sqrt(FEW_ACTIONS / actions), 1)
        # A projection averages noise away, so wide features take more.
        noise = max((0.04 + 0.02 * fitted) * math.sqrt(width), 0.3)
        sized = cls(
            feature_noise=need * noise,
            drift=need * (0.15 + 0.35 * fitted),
            channel_dropout=need * 0.3 * min(width / WIDE, 1),
            mix=fitted * FULL_MIX,
        )
        given = {name: getattr(settings, name) for name in cls._fields}
        return sized._replace(**{name: value for name, value in given.items() if value is not None})
