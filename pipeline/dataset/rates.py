"""Catch features at another rate than they are said to have. An .npy file records none."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pipeline.core.errors import UserError
from pipeline.formats.labels import Video
from pipeline.formats.names import VIDEO_SUFFIXES
from pipeline.segments import Array
from pipeline.segments.timeline import Timeline, to_frames, to_seconds
from pipeline.video.reader import duration_s

SNIPPET_S = 2.2  # a clip model gives no row for the last frames, up to 64 of them at 30 fps
MOST_COVERED = 0.85  # labels that reach further leave no room for a higher usual rate
FEWEST_ACTIONS = 20
# How many times the usual contrast another rate must give. Chance seldom makes videos agree.
LEAD, LEAD_IF_ALL_AGREE, FEWEST_TO_AGREE = 4, 1.5, 3
_VIDEO_RATES = (24, 25, 30000 / 1001, 30, 50, 60000 / 1001, 60, 120)
_SAMPLES = 4000


def refuse_other_length(origin: object, features: Timeline, video_s: float) -> None:
    """Features must last as long as the video that lies beside them."""
    slack_s = max(to_seconds(2, features.fps), 0.02 * video_s, min(SNIPPET_S, 0.1 * video_s))
    if abs(features.duration_s - video_s) > slack_s:
        raise UserError(
            f"{origin}: its {features.frames} frames last {features.duration_s:.1f} s at "
            f"{features.fps:g} fps, but its video lasts {video_s:.1f} s, which makes them "
            f"{features.frames / video_s:.3g} fps; give their true rate as fps, or extract them "
            f"again at {features.fps:g}"
        )


def refuse_other_video(path: Path, features: Timeline) -> None:
    """The same for a feature file that is given alone, if its video is in the same folder."""
    beside = (
        path.with_suffix(own) for suffix in VIDEO_SUFFIXES for own in (suffix, suffix.upper())
    )
    for video in filter(Path.is_file, beside):
        try:
            video_s = duration_s(video)
        except UserError:  # features need no video, so one that cannot be opened goes uncompared
            continue
        refuse_other_length(path, features, video_s)


def ends_early(videos: Sequence[Video]) -> bool:
    """Whether all labels stop short of their features, as they do if the rate is given too low."""
    return all(v.actions.ends.max() < MOST_COVERED * v.timeline.duration_s for v in videos)


def _contrast(video: Video, values: Array, fps: float) -> float:
    """The share of the features' variance that the classes explain, were the rate `fps`."""
    times_s = np.linspace(0, video.actions.ends.max(), _SAMPLES, endpoint=False)
    actions = video.actions.in_time_order()
    latest = np.searchsorted(actions.starts, times_s, "right") - 1
    codes = 1 + np.unique(actions.labels, return_inverse=True)[1]
    classes = np.where((latest >= 0) & (times_s < actions.ends[latest]), codes[latest], 0)
    rows = values[to_frames(times_s, fps).astype(int).clip(0, len(values) - 1)].astype(np.float32)
    rows = (rows - rows.mean(axis=0)) / (rows.std(axis=0) + 1e-9)  # (samples, width)
    groups = (rows[classes == code] for code in np.unique(classes))
    return sum(len(own) * float(np.mean(own.mean(axis=0) ** 2)) for own in groups) / _SAMPLES


def refuse_better_rate(seen: Sequence[tuple[Video, Array]], fps: float, data: object) -> None:
    """Labels that stop early are unfinished, or the features' rate is higher than `fps`.

    The features tell which: at the right rate, frames of one class look alike.
    """
    if sum(len(video.actions) for video, _ in seen) < FEWEST_ACTIONS:
        return
    highest = min(len(values) / video.actions.ends.max() for video, values in seen)
    usual = {rate / step for rate in _VIDEO_RATES for step in (1, 2, 4, 8, 16)}
    usual |= {fps * times for times in (1.5, 2, 3, 4, 5, 8, 10, 16)}
    rates = np.array([fps, *sorted(own for own in usual if 1.03 * fps < own < 1.02 * highest)])
    by_video = np.array(
        [[_contrast(video, values, own) for own in rates] for video, values in seen]
    )
    contrasts = by_video.mean(axis=0)  # (rates,)
    best = rates[contrasts.argmax()]
    is_near = np.abs(rates / best - 1) < 0.03
    all_agree = len(seen) >= FEWEST_TO_AGREE and is_near[by_video.argmax(axis=1)].all()
    lead = LEAD_IF_ALL_AGREE if all_agree else LEAD
    if best != fps and contrasts.max() > lead * max(contrasts[0], np.median(contrasts[~is_near])):
        raise UserError(
            f"{data}: the features match the labels at {best:.5g} fps, and not at {fps:g}; give "
            f"their rate with --set fps={best:.5g}"
        )
