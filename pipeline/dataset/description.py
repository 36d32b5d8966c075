"""Say what was understood of a data folder, so that a misreading shows before training."""

from collections import Counter
from itertools import islice

import numpy as np

from pipeline.dataset.index import Index
from pipeline.formats.labels import Labels
from pipeline.segments import Segments

FIRST_ROWS = 3
MOST_CLASSES = 40


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _duration(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:.2f} hours"
    return f"{seconds / 60:.1f} minutes" if seconds >= 60 else f"{seconds:.1f} s"


def _classes(labels: Labels, actions: Segments) -> str:
    tally = Counter(actions.labels.tolist())
    for video in labels.videos.values():
        tally.update(set(video.tags) - set(video.actions.labels))
    counts = [f"{name or '(no class)'} {count}" for name, count in sorted(tally.items())]
    if len(counts) > MOST_CLASSES:
        counts[MOST_CLASSES:] = [f"and {len(counts) - MOST_CLASSES} more"]
    return f"classes: {', '.join(counts)}"


def _lengths(actions: Segments) -> str:
    spans, parts = actions.lengths[actions.lengths > 0], []
    if len(spans):
        shortest, median, most, longest = np.percentile(spans, [0, 50, 95, 100])
        parts.append(
            f"{shortest:.2f} s to {longest:.2f} s; median {median:.2f} s, 95% under {most:.2f} s"
        )
    if len(spans) < len(actions):
        parts.append(counted(len(actions) - len(spans), "instant"))
    return f"lengths: {'; '.join(parts)}"


def _first_rows(labels: Labels) -> list[str]:
    rows = (
        f"  {name}, {start:.2f} s to {end:.2f} s, {label or '(no class)'}"
        for name, video in labels.videos.items()
        for (start, end), label in zip(video.actions.bounds, video.actions.labels, strict=True)
    )
    return ["first rows:", *islice(rows, FIRST_ROWS)]


def describe_labels(labels: Labels) -> list[str]:
    videos = list(labels.videos.values())
    counts = [len(video.actions) for video in videos]
    actions = Segments.join([video.actions for video in videos])
    others = f" and {counted(len(labels.files) - 1, 'more file')}" if labels.files[1:] else ""
    lines = [
        f"{labels.path}{others}: {counted(len(videos), 'video')}, "
        f"{counted(len(actions), 'action')} ({min(counts)} to {max(counts)} a video)"
    ]
    if labels.classes:
        lines.append(_classes(labels, actions))
    if len(actions):
        lines += [_lengths(actions), *_first_rows(labels)]
    if len(actions) and all(video.is_measured for video in videos):
        total_s = sum(video.timeline.duration_s for video in videos)
        lines.append(f"actions cover {actions.lengths.sum() / total_s:.1%} of {_duration(total_s)}")
    if ignored_s := sum(video.ignored.lengths.sum() for video in videos):
        lines.append(f"ignored or unlabelled: {_duration(ignored_s)}")
    if subsets := Counter(video.subset for video in videos if video.subset):
        lines.append("subsets: " + ", ".join(f"{name} {count}" for name, count in subsets.items()))
    return [*lines, *labels.remarks, *(f"{count} {what}" for what, count in labels.notes.items())]


def describe_features(index: Index) -> str:
    rate = f"{index.fps:g} fps" if index.fps else "rates of their own"
    testing = "no test set"
    if index.test_videos:
        testing = f"{len(index.test_videos)} in test set {index.test_set}"
    stored = ", stored as (channels, time)" if index.channels_first else ""
    return (
        f"features: {counted(len(index.videos), 'video')} ({testing}), {index.width} wide, at "
        f"{rate}{stored}"
    )
