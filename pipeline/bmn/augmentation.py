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
WIDE = 128  # channels; narrower features have less to spare
PLAIN_SHARE, FITTED_SHARE, FULL_MIX = 0.1, 0.3, 0.85


def explained_share(
    actions: Mapping[str, Segments],
    kinds: Sequence[Kind],
    open_video: Callable[[str], Packed],
    normalizer: Normalizer,
) -> float:
    """The share of a frame's variance that its class explains. `actions` are in frames."""
    sums = np.zeros((len(kinds) + 1, len(normalizer.scale)))
    counts, squares = np.zeros(len(sums)), 0.0
    for name in list(actions)[:: math.ceil(len(actions) / SAMPLED_VIDEOS)]:
        video = open_video(name)
        frames = np.arange(0, video.frames, math.ceil(video.frames / SAMPLED_FRAMES))
        values = video.read(frames, normalizer.centre_of(video), normalizer.scale).astype(float)
        own = painted(actions[name].bounds, kind_numbers(actions[name], kinds), frames + 0.5)
        members = np.eye(len(sums))[own]  # (frames, kinds + 1), background last
        sums, counts = sums + members.T @ values, counts + members.sum(axis=0)
        squares += (values**2).sum()
    common = (sums.sum(axis=0) ** 2).sum() / counts.sum()
    between = ((sums**2).sum(axis=1) / np.maximum(counts, 1)).sum() - common
    return float(between / max(squares - common, 1e-9))


class Augmentation(NamedTuple):
    feature_noise: float  # the deviation of fresh noise on every value
    drift: float  # the deviation of one offset for each channel of a window
    channel_dropout: float  # the share of channels that a window loses
    mix: float  # the most of a step that comes from an unrelated stretch of video

    @classmethod
    def sized(cls, settings: Train, width: int, actions: int, explained: float) -> "Augmentation":
        """Settings that are not null are kept.

        Where a lone frame gives its class away, the extractor was probably fitted to these very
        videos. Its features will be more confused on others, and mixing imitates that.
        """
        need = min(math.sqrt(FEW_ACTIONS / actions), 1)
        sized = cls(
            feature_noise=need * max(0.06 * math.sqrt(width), 0.5),  # a projection averages it away
            drift=need * 0.5,
            channel_dropout=need * 0.3 * min(width / WIDE, 1),
            mix=float(np.interp(explained, (PLAIN_SHARE, FITTED_SHARE), (0, FULL_MIX))),
        )
        given = {name: getattr(settings, name) for name in cls._fields}
        return sized._replace(**{name: value for name, value in given.items() if value is not None})
