"""From a data folder to untimed training labels, and a network sized to them."""

import math
from dataclasses import replace

import numpy as np

from pipeline.core.console import say
from pipeline.core.errors import UserError
from pipeline.dataset import splits
from pipeline.dataset.folds import Fold
from pipeline.dataset.index import Index
from pipeline.dataset.survey import load_labels, survey
from pipeline.formats.labels import Labels, write_labels
from pipeline.runs.folder import Run
from pipeline.segments import Segments
from pipeline.weak.settings import MOST_SNIPPETS, WeakBlueprint, WeakSettings

SNIPPET_FRAMES, FEWEST_SNIPPETS = 8, 32
LEAST_FRAME_RATE = 4  # slower features, such as I3D's, are snippets already


def prepare(run: Run[WeakSettings], fold: Fold) -> None:
    """Pack the features and split the labels. The training file holds classes and no times."""
    settings = run.settings
    found = survey(run.data, load_labels(run.data, settings), settings, run.folder).sound()
    found.index.save(run.folder)
    found.store.drop_unused()
    videos = found.labels.videos
    given = [
        [n for n, video in videos.items() if video.subset == subset]
        for subset in ("validation", "test")
    ]
    held_out = given[0] or given[1]
    if not held_out and settings.validation_share:
        groups = splits.group_videos(list(videos), settings.group_pattern)
        held_out = splits.first_share(groups, settings.validation_share, lambda name: True)
    unseen = {*held_out, *given[1]}
    untimed = (
        replace(v, actions=Segments.of(), tags=tuple(v.classes))
        for n, v in videos.items()
        if n not in unseen
    )
    training = found.labels.having(untimed)
    if not training.classes:
        raise UserError(
            f"{training.path}: no training video has a class, which is all that this model learns "
            "from; add classes"
        )
    write_labels(fold.paths[0], training)
    fold.paths[1].unlink(missing_ok=True)
    if held_out:
        write_labels(fold.paths[1], found.labels.having(videos[name] for name in held_out))
    say(
        f"weak: {len(training.videos)} videos of {len(training.classes)} classes to train on, "
        f"{len(held_out)} held out"
    )


def size_blueprint(settings: WeakSettings, index: Index, training: Labels) -> WeakBlueprint:
    frames = [index.videos[name].frames for name in training.videos]
    # Single frames are too noisy to classify, so snippets are as long as the videos allow.
    most = SNIPPET_FRAMES if (index.fps or 0) >= LEAST_FRAME_RATE else 1
    usual = min(most, np.median(frames) / FEWEST_SNIPPETS)
    step = settings.frames_per_snippet or max(int(usual), math.ceil(max(frames) / MOST_SNIPPETS))
    return WeakBlueprint(
        width=index.width,
        classes=tuple(training.classes),
        frames_per_snippet=step,
        network=settings.network,
    )
