"""When and where to look in a clip. Frames count from 0, and boxes are shares of the frame."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.segments import Array
from pipeline.two_stream.settings import FusionSettings

REACH = 5  # flow frames on either side of a sample's centre
PAPER_SIDE, PAPER_CROP = 256, 224
TEMPORAL_SIDES = (256, 224, 192, 168)
PLACES = ((0, 0), (0, 1), (1, 0), (1, 1), (0.5, 0.5))  # the corners and the centre
Box = tuple[float, float, float, float]  # top, left, height, width


def centre_range(frames: int) -> tuple[int, int]:
    """The first and last centre that has all its flow; the middle frame if none has."""
    middle = (frames - 1) // 2
    return min(REACH, middle), max(frames - 1 - REACH, middle)


def stream_range(frames: int, stream: str) -> tuple[int, int]:
    return (0, frames - 1) if stream == "spatial" else centre_range(frames)


def spread(first: int, last: int, count: int) -> Array:
    places = np.linspace(first, last, count) if count != 1 else np.array([(first + last) / 2])
    return places.round().astype(int)


def draw_samples(first: int, last: int, count: int, rng: np.random.Generator) -> Array:
    """One from each of `count` equal parts."""
    return first + ((np.arange(count) + rng.random(count)) / count * (last - first + 1)).astype(int)


def draw_group(frames: int, fusion: FusionSettings, rng: np.random.Generator) -> Array:
    """(T,) consecutive centres at a random stride, for training the fusion."""
    first, last = centre_range(frames)
    centres = np.arange(first, last + 1, rng.integers(*fusion.strides, endpoint=True))
    if len(centres) < fusion.samples:
        return spread(first, last, fusion.samples)
    return centres[rng.integers(len(centres) - fusion.samples + 1) :][: fusion.samples]


def spread_groups(frames: int, fusion: FusionSettings, count: int) -> Array:
    """(groups, T) distinct, evenly placed runs of centres at the longest stride, for testing."""
    first, last = centre_range(frames)
    offsets = spread(0, min(fusion.strides[1] * (fusion.samples - 1), last - first), fusion.samples)
    return np.unique(spread(first, last - offsets[-1], count))[:, None] + offsets


@dataclass(frozen=True)
class View:
    box: Box = (0, 0, 1, 1)
    focused: bool = False  # the box is a share of the moving region, not of the frame
    flipped: bool = False
    square: bool = True  # else the input keeps the frame's shape, within limits


def _placed(shape: tuple[int, ...], sides: Array, margins: Array) -> Box:
    """A box with `sides` in the paper's pixels, at `margins` of the room that it leaves."""
    shares = np.minimum(sides * min(shape[:2]) / PAPER_SIDE / np.array(shape[:2]), 1)
    top, left = margins * (1 - shares)
    return top, left, shares[0], shares[1]


def draw_view(
    shape: tuple[int, ...], crops: str, step: str, flips: bool, rng: np.random.Generator
) -> View:
    """One view for all the frames and both modalities of a training clip."""
    flipped = flips and rng.random() < 0.5
    if crops == "focus":
        focused = rng.random() < 0.5
        sides = np.exp(rng.uniform(-0.2, 0.1 if focused else 0) + rng.uniform(-0.1, 0.1, 2))
        top, left = (1 - sides) / 2 + rng.uniform(-0.08, 0.08, 2)
        return View((top, left, sides[0], sides[1]), focused, flipped)
    if step == "temporal":
        sides, margins = rng.choice(TEMPORAL_SIDES, 2), rng.choice(PLACES)
    else:
        sides = PAPER_CROP * rng.uniform(0.75, 1.25, 2)
        margins = rng.uniform(0, 0.25, 2) + 0.75 * rng.integers(2)
    return View(_placed(shape, sides, margins), flipped=flipped)


def testing_views(shape: tuple[int, ...], test: str, flips: bool) -> list[View]:
    sides = np.full(2, PAPER_CROP)
    views = {
        "focus": [View(), View(focused=True)],
        "whole": [View(square=False)],
        "corners": [View(_placed(shape, sides, np.array(place))) for place in PLACES],
    }[test]
    return views + [replace(view, flipped=True) for view in views if flips]
