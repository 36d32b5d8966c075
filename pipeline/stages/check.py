"""Describe a data folder and list its problems, without training or writing anything."""

from collections import Counter
from pathlib import Path

import numpy as np

from pipeline.bmn.settings import Settings
from pipeline.bmn.windows import size_layout, unreachable_shares
from pipeline.core.console import say
from pipeline.core.errors import UserError
from pipeline.dataset.survey import load_labels, survey
from pipeline.formats.labels import Labels, cleaned
from pipeline.segments import Segments


def _describe(labels: Labels, settings: Settings) -> list[str]:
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
        layout = size_layout(
            settings.windows, np.concatenate([video.lengths_frames for video in videos])
        )
        too_long, too_short = unreachable_shares(layout, videos)
        lines.append(
            f"actions cover {actions.lengths.sum() / total_s:.1%} of {total_s / 3600:.2f} hours"
        )
        lines.append(
            f"grid: {layout}; {too_long:.1%} of actions are too long for it, and {too_short:.1%} "
            "too short"
        )
    return lines + [f"{count} {what}" for what, count in labels.notes.items()]


def check(data: Path, settings: Settings) -> None:
    labels, problems, lines = load_labels(data, settings), [], []
    try:
        found = survey(data, labels, settings, None)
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
    say("\n".join(_describe(labels, settings) + lines))
    if problems:
        unshown = [f"and {len(problems) - 50} more"] * (len(problems) > 50)
        raise UserError(
            "\n  ".join(
                [
                    f"{len(problems)} problem{'s' * (len(problems) > 1)} in {data}:",
                    *problems[:50],
                    *unshown,
                ]
            )
        )
    say("no problems found")
