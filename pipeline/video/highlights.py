"""From actions to what is cut: a clip for each, or the stretches of a reel."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pipeline.formats.edl import Event, Source
from pipeline.formats.names import video_name
from pipeline.segments import Segments
from pipeline.segments.matching import merged
from pipeline.video.cutting import Cut
from pipeline.video.facts import Facts


def with_margin(video: Facts, actions: Segments, margin_s: float) -> Segments:
    widened = np.add(actions.bounds, (-margin_s, margin_s))
    return Segments.of(widened.clip(0, video.duration_s), actions.scores, actions.labels)


def clips(video: Facts, actions: Segments, margin_s: float, folder: Path) -> dict[Path, Cut]:
    """Each action's file, named after its video, its place in the list, its class and its start."""
    planned = {}
    for row, (start_s, end_s) in enumerate(with_margin(video, actions, margin_s).bounds.tolist()):
        tag = re.sub(r"\W+", "_", actions.labels[row] or "action")[:40]
        name = f"{video_name(video.path.name)}_{row + 1:02}_{tag}_{actions.starts[row]:.2f}s.mp4"
        planned[folder / name] = Cut(video.path, start_s, end_s)
    return planned


def stretches(video: Facts, actions: Segments, margin_s: float) -> list[Cut]:
    """In time order. Actions that overlap are one stretch, so that nothing is shown twice."""
    wide, cuts = with_margin(video, actions, margin_s), []
    for start_s, end_s in merged(wide.bounds).tolist():
        inside = wide.labels[(wide.starts >= start_s) & (wide.ends <= end_s)]
        cuts.append(Cut(video.path, start_s, end_s, ", ".join(dict.fromkeys(inside))))
    return cuts


def events(video: Facts, cuts: Sequence[Cut]) -> list[Event]:
    """The cuts for an editor, which counts from a video's first frame."""
    source = Source(video.path, video.fps, video.has_sound, video.timecode)
    lead_s = video.first_frame_s
    return [
        Event(source, max(cut.start_s - lead_s, 0), max(cut.end_s - lead_s, 0), cut.label)
        for cut in cuts
    ]
