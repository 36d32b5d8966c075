"""Where windows go: the grid's size, the training rules, and the split of a test video."""

import math
from collections.abc import Sequence

import numpy as np

from pipeline.bmn.grid import Layout
from pipeline.bmn.settings import Windows
from pipeline.formats.labels import Video
from pipeline.segments import Array

SECOND_FRAMES = 25  # the grouped rule's unit, at any fps
MOST_DURATIONS = 80
CHAIN_WINDOW, CHAIN_TILE, CHAIN_MAP = 192, 512, 32
STEPS_IN_SHORT, STEPS_IN_MEDIAN = 4, 24  # the fewest, where frames are averaged into steps


def _chain_sizes(settings: Windows, lengths_frames: Array) -> Windows:
    """A chain finds actions beyond its map, so the short actions size its steps."""
    short, median = np.quantile(lengths_frames, (0.05, 0.5))
    step = max(int(min(short / STEPS_IN_SHORT, median / STEPS_IN_MEDIAN)), 1)
    step = settings.frames_per_step or (step if lengths_frames.min() > 0 else 1)
    durations = settings.durations or int(np.clip(2 * lengths_frames.max() / step, 16, CHAIN_MAP))
    window = settings.length or max(CHAIN_WINDOW, 2 * durations)
    sizes = {"frames_per_step": step, "durations": min(durations, window), "length": window}
    return settings.model_copy(update=sizes)


def size_layout(settings: Windows, lengths_frames: Array, chain: bool = False) -> Layout:
    """Fill in the settings left at null, from the lengths of the training actions."""
    if settings.rule == "whole" and settings.length:
        durations = min(settings.durations or settings.length, settings.length)
        return Layout(
            window=settings.length, durations=durations, frames_per_step=None, seamless=False
        )
    if chain:
        settings = _chain_sizes(settings, lengths_frames)
    # Nearly every action, with room for longer ones in videos that we have not seen.
    longest = 1.15 * float(np.quantile(lengths_frames, 0.99))
    step = settings.frames_per_step or math.ceil(longest / (settings.durations or MOST_DURATIONS))
    most = 512 if settings.frames_per_step else MOST_DURATIONS
    durations = settings.durations or min(max(8 * math.ceil(longest / step / 8), 16), most)
    window = settings.length or min(max(3 * durations, 128), 1024)
    if not settings.seamless:
        durations = min(durations, window)
    return Layout(
        window=window, durations=durations, frames_per_step=step, seamless=settings.seamless
    )


def scanning_layout(layout: Layout, chain: bool) -> Layout:
    """A chain's weights suit any window, and a long one spends less on context."""
    if chain and layout.seamless:
        return layout.model_copy(update={"window": max(layout.window, CHAIN_TILE)})
    return layout


def unreachable_shares(layout: Layout, videos: Sequence[Video]) -> tuple[float, float]:
    """The shares of actions that are longer than any cell, and of spans shorter than any."""
    steps = np.concatenate(
        [v.lengths_frames / layout.step_frames(v.timeline.frames) for v in videos]
    )
    too_long, too_short = steps > layout.durations + 1e-6, (steps > 0) & (steps < 1)
    return float(too_long.mean()), float(too_short.mean())


def sliding_starts(layout: Layout, stride: int | None, frames: int) -> Array:
    """First frames of windows, `stride` steps apart, that cover a video. The last is padded."""
    step = layout.step_frames(frames)
    stride = min(stride or layout.window, layout.window)
    count = 1 + max(math.ceil((frames / step - layout.window) / stride - 1e-9), 0)
    return np.arange(count) * stride * float(step)


def inference_starts(layout: Layout, stride: int | None, frames: int) -> Array:
    """Seamless windows gain nothing from overlapping, so they never do."""
    return sliding_starts(layout, None if layout.seamless else stride, frames)


def grouped_starts(actions: Array, span: float, frames: int, rng: np.random.Generator) -> Array:
    """Windows of `span` frames that hold whole runs of actions and cut through none."""
    starts, ends = actions[:, 0], np.maximum.accumulate(actions[:, 1])
    requests, first = [], 0
    while first < len(actions):
        last = max(int(np.searchsorted(ends, starts[first] + span, side="right")) - 1, first)
        requests += (
            [(first, last), (first, first), (last, last)] if last > first else [(first, last)]
        )
        first = last + 1

    windows = []
    for first, last in requests:
        earliest = ends[first - 1] if first else 0
        # Padding makes a video that is shorter than a window long enough.
        latest = starts[last + 1] if last + 1 < len(actions) else max(frames, span)
        low, high = max(ends[last] - span, earliest), min(starts[first], latest - span)
        if low > high:
            continue
        if low // SECOND_FRAMES == high // SECOND_FRAMES:
            windows.append(min(math.ceil(low), math.floor(high)))
        else:
            second = rng.integers(
                math.ceil(low / SECOND_FRAMES), int(high // SECOND_FRAMES), endpoint=True
            )
            windows.append(int(second) * SECOND_FRAMES)
    return np.array(windows, float)


def held_actions(actions: Array, start: float, span: float) -> Array:
    """Positions of the actions that lie wholly in a window."""
    return np.flatnonzero((actions[:, 0] >= start - 1e-6) & (actions[:, 1] <= start + span + 1e-6))


def drawing_ranges(
    actions: Array, span: float, frames: int, long_ends: bool = False
) -> dict[str, list[tuple[float, float]]]:
    """Ranges of first frames for random windows.

    `action` windows hold an action's start, or with `long_ends` a long action's end. `near` ones
    lie just beside the actions, where the other player's strokes and the ends of rallies make hard
    negatives. `background` is anywhere.
    """
    earliest, latest = -span / 8, max(frames - span * 7 / 8, 0)

    def inside(low: float, high: float) -> tuple[float, float]:
        return float(np.clip(low, earliest, latest)), float(np.clip(high, earliest, latest))

    near = []
    ends = np.maximum.accumulate(actions[:, 1])
    for previous_end, start in zip(
        np.append(0, ends), np.append(actions[:, 0], frames), strict=True
    ):
        if start - previous_end > span:
            near += [inside(previous_end, previous_end + span / 2)] if previous_end else []
            near += [inside(start - 1.5 * span, start - span)] if start < frames else []
    is_long = long_ends & (actions[:, 1] - actions[:, 0] > span / 4)
    boundaries = np.append(actions[:, 0], actions[is_long, 1])
    return {
        "action": [inside(frame - span + 1, frame) for frame in boundaries],
        "near": near,
        "background": [(earliest, latest)],
    }
