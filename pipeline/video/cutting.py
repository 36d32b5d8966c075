"""Cut actions out of a video, each into a clip of its own."""

import re
from fractions import Fraction
from pathlib import Path

import numpy as np

from pipeline.core.errors import import_extra
from pipeline.formats.files import atomic_path
from pipeline.formats.labels import video_name
from pipeline.segments import Segments
from pipeline.video.pictures import upright
from pipeline.video.reader import open_video, timed_frames

MARGIN_S = 0.25


def _even(height: float, width: float) -> tuple[int, int]:
    return 2 * max(round(height / 2), 1), 2 * max(round(width / 2), 1)  # as H.264 requires


def cut_clip(video: Path, start_s: float, end_s: float, path: Path) -> Path:
    """Re-encode [start_s, end_s), since a copy could only begin at a key frame. It has no sound."""
    av, tick = import_extra("av", "video"), Fraction(1, 90_000)
    with (
        open_video(video) as (container, stream),
        atomic_path(path) as partial,
        av.open(str(partial), "w", format="mp4") as clip,
    ):
        output = clip.add_stream("h264", rate=stream.average_rate or 25)
        encoder, first_s = output.codec_context, None
        encoder.time_base = tick
        for frame, since_s, until_s in timed_frames(video, container, stream, start_s):
            if since_s >= end_s:
                break
            if until_s > start_s:
                picture = np.ascontiguousarray(upright(frame, stream, _even))
                if first_s is None:
                    first_s, (encoder.height, encoder.width) = since_s, picture.shape[:2]
                copy = av.VideoFrame.from_ndarray(picture, format="rgb24")
                copy.pts, copy.time_base = round((since_s - first_s) / tick), tick
                clip.mux(output.encode(copy))
        clip.mux(output.encode())
    return path


def cut_clips(video: Path, actions: Segments, folder: Path) -> list[Path]:
    paths = []
    for rank, ((start_s, end_s), label) in enumerate(
        zip(actions.bounds, actions.labels, strict=True), start=1
    ):
        tag = re.sub(r"\W+", "_", label or "action")[:40]
        path = folder / f"{video_name(video.name)}_{rank:02}_{tag}_{start_s:.2f}s.mp4"
        paths.append(cut_clip(video, max(start_s - MARGIN_S, 0), end_s + MARGIN_S, path))
    return paths
