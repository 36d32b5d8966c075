"""Describe a data folder and list its problems, without training or writing anything."""

from collections import Counter
from pathlib import Path

import numpy as np

from pipeline.core.console import say
from pipeline.core.errors import UserError
from pipeline.dataset.store import Store
from pipeline.dataset.survey import load_labels, survey
from pipeline.families import load_extractor
from pipeline.formats.labels import Labels, cleaned
from pipeline.localizing.family import AnyFamily
from pipeline.localizing.settings import LocalizerSettings
from pipeline.segments import Segments


def _describe(family: AnyFamily, labels: Labels, settings: LocalizerSettings) -> list[str]:
    videos = list(labels.videos.values())
    counts = [len(video.actions) for video in videos]
    lines = [
        f"{labels.path}: {len(videos)} videos, {sum(counts)} actions ({min(counts)} to "
        f"{max(counts)} a video)"
    ]
    actions = Segments.join([video.actions for video in videos])
    if len(actions):
        shortest, median, most, longest = np.percentile(actions.lengths, [0, 50, 95, 100])
        lines.append(
            f"lengths: {shortest:.2f} s to {longest:.2f} s; median {median:.2f} s, 95% under "
            f"{most:.2f} s"
        )
    if labels.classes:
        tally = Counter(
            [*actions.labels.tolist(), *(tag for video in videos for tag in video.tags)]
        )
        lines.append("classes: " + ", ".join(f"{name} {tally[name]}" for name in labels.classes))
    if len(actions) and all(video.is_measured for video in videos):
        total_s = sum(video.timeline.duration_s for video in videos)
        lines.append(
            f"actions cover {actions.lengths.sum() / total_s:.1%} of {total_s / 3600:.2f} hours"
        )
        lines.append(family.make_instances(settings, labels, labels).summary(labels))
    return lines + [f"{count} {what}" for what, count in labels.notes.items()]


def check(family: AnyFamily, data: Path, settings: LocalizerSettings) -> None:
    labels, problems, lines = load_labels(data, settings), [], []
    try:
        found = survey(data, labels, settings, Store(None), load_extractor)
        index, problems, labels = found.index, found.problems, found.labels
        rate = f"{index.fps:g} fps" if index.fps else "rates of their own"
        testing = (
            f"{len(index.test_videos)} in test set {index.test_set}"
            if index.test_videos
            else "no test set"
        )
        lines.append(
            f"features: {len(index.videos)} videos ({testing}), {index.width} wide, at {rate}"
        )
    except UserError as error:
        problems.append(str(error))
    try:
        labels = (
            cleaned(labels)
            if all(video.is_measured for video in labels.videos.values())
            else labels
        )
    except UserError as error:
        problems.append(str(error))
    say("\n".join(_describe(family, labels, settings) + lines))
    if problems:
        lines = [
            f"{len(problems)} {'problems' if problems[1:] else 'problem'} in {data}:",
            *problems[:50],
        ]
        if len(problems) > 50:
            lines.append(f"and {len(problems) - 50} more")
        raise UserError("\n  ".join(lines))
    say("no problems found")
