"""`tal weak label`: boundaries for BMN, from a model that saw only classes."""

from dataclasses import replace

import numpy as np

from pipeline.core.console import progress
from pipeline.core.errors import UserError
from pipeline.dataset.index import Index
from pipeline.dataset.parts import by_recording, rejoined
from pipeline.formats.labels import Labels
from pipeline.localizing.prediction import Model
from pipeline.runs.folds import folds_of
from pipeline.runs.paths import RunPaths
from pipeline.segments import Segments
from pipeline.segments.nms import hard_nms
from pipeline.weak.card import WeakCard


def _one_row_an_action(found: Segments) -> Segments:
    """A detection list hedges with nested rows, which labels must not."""
    strongest = {label: found.scores[found.labels == label].max() for label in set(found.labels)}
    strong = found.scores >= 0.5 * np.array([strongest[label] for label in found.labels])
    return hard_nms(found[strong], 0).in_time_order()


def model_labels(run: RunPaths, model: Model) -> Labels:
    """Each training video with its own classes located, marked as made by a model.

    Held-out videos that have times come along unchanged, so that BMN can be validated on them.
    """
    if not isinstance(model.card, WeakCard):
        raise UserError(f"{run.root}: this is no weakly-supervised run; give one with --run")
    index, [fold], videos = Index.load(run.features), folds_of(run, 1), []
    for name, video in progress(fold.train.videos.items(), "labelling"):
        candidates = model.candidates(index.open(name), index.videos[name].fps)
        actions = _one_row_an_action(model.card.of_known_classes(candidates, video.classes))
        videos.append(replace(video, actions=actions, tags=(), model_made=True))
    timed = [
        video
        for name, video in fold.validation.videos.items()
        if len(video.actions) and name not in index.test_videos
    ]
    # A run reads labels of whole recordings, so parts go back into theirs.
    parts = fold.train.having(video for video in timed + videos if index.is_part(video.name))
    whole = [rejoined(own, index.videos[name].frames) for name, own in by_recording(parts).items()]
    return parts.having(
        [video for video in timed + videos if video.name not in parts.videos] + whole
    )
