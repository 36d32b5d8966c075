"""How much of each recording is labelled. The rest is neither action nor background."""

from dataclasses import replace

import numpy as np

from pipeline.dataset.parts import ignoring
from pipeline.formats.labels import Labels, Video
from pipeline.segments import Array
from pipeline.segments.matching import merged
from pipeline.segments.timeline import to_seconds

FEWEST_ACTIONS = 8  # before a video has a rhythm that can be seen to stop
LEAST_SHARE = 0.25  # of a video that an unlabelled rest takes
PAUSES = 3  # how many times longer than any pause that rest is
FEWEST_FOR_A_HABIT = 4  # videos, before their all ending quietly is taken for their nature
MOST_NAMED = 5


def _pauses(video: Video) -> Array:
    """The seconds of background before each stretch of action."""
    busy = merged(video.actions.bounds)
    return busy[:, 0] - np.r_[0, busy[:-1, 1]]


def _rest_s(video: Video) -> float:
    return video.timeline.duration_s - video.actions.ends.max()


def _stopping(videos: list[Video], longest_pause_s: float) -> list[Video]:
    return [
        video
        for video in videos
        if len(video.actions) >= FEWEST_ACTIONS
        and _rest_s(video) > max(PAUSES * longest_pause_s, LEAST_SHARE * video.timeline.duration_s)
    ]


def with_unlabelled_rests(labels: Labels, partly_labelled: bool | None) -> Labels:
    """Measured labels in which each video's unlabelled rest is ignored, with a remark on it."""
    # Where a file says how far it goes, or marks ignored time itself, there is nothing to guess.
    videos = labels.videos.values()
    stops = {
        v.name: v.covered_s
        for v in videos
        if v.covered_s and v.timeline.duration_s - v.covered_s > to_seconds(10, v.timeline.fps)
    }
    unstated = [
        v for v in videos if len(v.actions) and not (v.covered_s or len(v.ignored) or v.model_made)
    ]
    stopping, remarks = unstated if partly_labelled else [], []
    if unstated and partly_labelled is None:
        longest_pause_s = max(_pauses(video).max() for video in unstated)
        stopping = suspects = _stopping(unstated, longest_pause_s)
        if len(unstated) >= FEWEST_FOR_A_HABIT:
            usual_rest_s = float(np.median([_rest_s(video) for video in unstated]))
            stopping = _stopping(suspects, usual_rest_s)
        if len(suspects) > len(stopping):
            remarks.append(
                "most videos end with a long stretch without actions, which counts as background; "
                "if it is unlabelled, use --set partly_labelled=true"
            )
    for video in stopping:  # a little background shows where the last action ends
        stops[video.name] = video.actions.ends.max() + np.percentile(_pauses(video), 25).clip(0) / 2
    for name, stop_s in list(stops.items())[:MOST_NAMED]:
        video = labels.videos[name]
        remedy = " (if it has no actions, use --set partly_labelled=false)"
        remarks.append(
            f"the labels of {name} stop at {stop_s:.0f} s of {video.timeline.duration_s:.0f} s, so "
            "the rest is unlabelled: it is not trained on or scored"
            + ("" if video.covered_s else remedy)
        )
    if len(stops) > MOST_NAMED:
        remarks.append(f"the same goes for {len(stops) - MOST_NAMED} more videos")
    marked = (
        ignoring(v, np.array([stops[v.name], v.timeline.duration_s])) if v.name in stops else v
        for v in videos
    )
    return replace(labels.having(marked), remarks=labels.remarks + remarks)
