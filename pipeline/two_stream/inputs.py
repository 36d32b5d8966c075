"""A stream's input: a view of one frame, or of the ten flow frames around it."""

from collections.abc import Iterable

import numpy as np

from pipeline.core.errors import import_extra
from pipeline.formats.clip_frames import Clip
from pipeline.segments import Array
from pipeline.two_stream.sampling import PAPER_CROP, PAPER_SIDE, REACH, Box, View
from pipeline.two_stream.settings import Design
from pipeline.video import flow, imagenet
from pipeline.video.reader import shorter_side

CHANNELS = {"spatial": 3, "temporal": 4 * REACH}
STILL_BYTES = 0.2 * flow.BYTES_A_PIXEL  # slower flow is noise, and must not be scaled up
COARSE_SIDE = 32
LEAST_FOCUS = 0.45  # of the frame's height


def _coarse(stack: Array) -> Array:
    step = max(min(stack.shape[-2:]) // COARSE_SIDE, 1)
    return stack[..., step // 2 :: step, step // 2 :: step]


def camera_motion(stack: Array) -> Array:
    """(frames, 2, 1, 1) bytes: most of a frame is background, so this is the median."""
    rows = _coarse(stack).reshape(len(stack), 2, -1)
    middle = rows.shape[-1] // 2
    return np.sort(rows, kind="stable")[..., middle, None, None].astype(np.float32)


def moving_region(stack: Array) -> Box:
    """The box around what moves against the background, in (frames, 2, H, W) bytes of flow."""
    cv2, moves = import_extra("cv2", "video"), _coarse(stack) - camera_motion(stack)
    speeds = np.hypot(moves[:, 0], moves[:, 1])  # (frames, h, w)
    totals = speeds.mean(axis=(1, 2))
    # A cut or a fade has wild flow everywhere.
    speeds = np.array([cv2.blur(own, (3, 3)) for own in speeds[totals <= 3 * np.median(totals)]])
    heat = ((speeds / (speeds.max(axis=(1, 2), keepdims=True) + STILL_BYTES)) ** 2).mean(axis=0)
    heat = np.maximum(heat - heat.max() / 4, 0) + 1e-9

    def extent(profile: Array, tail: float) -> Array:
        shares = np.append(0, np.cumsum(profile, dtype=float)) / profile.sum(dtype=float)
        return np.interp([tail, 1 - tail], shares, np.linspace(0, 1, len(shares)))

    rows, columns = extent(heat.sum(axis=1), 0.03), extent(heat.sum(axis=0), 0.1)
    height = np.clip(1.5 * np.ptp(rows), LEAST_FOCUS, 1)
    square = height * stack.shape[-2] / stack.shape[-1]
    width = min(np.clip(1.3 * np.ptp(columns), square, 1.4 * square), 1)
    return rows.mean() - height / 2, columns.mean() - width / 2, height, width


def _cut(picture: Array, box: Box, size: tuple[int, int]) -> Array:
    """The box, moved inside the picture and scaled to `size`."""
    cv2, spans = import_extra("cv2", "video"), []
    for start, share, side in zip(box[:2], box[2:], picture.shape, strict=False):
        length = min(max(round(share * side), 1), side)
        first = min(max(round(start * side), 0), side - length)
        spans.append(slice(first, first + length))
    return cv2.resize(picture[tuple(spans)], size[::-1], interpolation=cv2.INTER_AREA)


def rgb_input(picture: Array, box: Box, size: tuple[int, int], flipped: bool) -> Array:
    """(3, *size) from (H, W, 3) bytes."""
    return imagenet.planes(_cut(picture, box, size)[:, :: -1 if flipped else 1])


def mirrored(stack: Array) -> Array:
    stack = stack[..., ::-1].copy()
    stack[:, 0] = 255 - stack[:, 0]
    return stack


def flow_input(stack: Array, box: Box, size: tuple[int, int], flipped: bool, steady: bool) -> Array:
    """(2 * frames, *size), as u, v, u, v, from (frames, 2, H, W) bytes."""
    cut = np.array([[_cut(plane, box, size) for plane in pair] for pair in stack])
    cut = mirrored(cut) if flipped else cut
    if not steady:
        return (cut.reshape(-1, *size) - np.float32(flow.ZERO)) / imagenet.DEVIATION.mean()
    camera = camera_motion(stack)
    moves = cut - (mirrored(camera) if flipped else camera)
    speeds = np.sqrt((moves * moves).sum(axis=1, keepdims=True))
    # Slow motion and zoom scale all speeds alike; the root lets a body show beside a racket.
    usual = np.float32(np.quantile(speeds[..., ::4, ::4], 0.95) + STILL_BYTES)
    return (1.5 * moves / np.sqrt(usual * (speeds + usual / 10))).reshape(-1, *size)


def _whole_size(shape: tuple[int, ...], side: int) -> tuple[int, int]:
    height, width = shorter_side(round(side * PAPER_SIDE / PAPER_CROP))(*shape[:2])
    return min(height, 2 * side), min(width, 2 * side)


def stream_inputs(
    clip: Clip, stream: str, frames: Iterable[int], view: View, design: Design
) -> Array:
    """(frames, channels, H, W)."""
    side, inputs = design.stream(stream).size, []
    size = (side, side) if view.square else _whole_size(clip.rgb(0).shape, side)
    for frame in frames:
        around, box = range(frame - REACH, frame + REACH), view.box
        if view.focused:
            top, left, height, width = moving_region(clip.flow(around))
            box = top + box[0] * height, left + box[1] * width, box[2] * height, box[3] * width
        if stream == "spatial":
            inputs.append(rgb_input(clip.rgb(frame), box, size, view.flipped))
        else:
            steady = design.views.steady_flow
            inputs.append(flow_input(clip.flow(around), box, size, view.flipped, steady))
    return np.stack(inputs)
