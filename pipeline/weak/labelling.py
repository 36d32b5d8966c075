"""`tal weak label`: boundaries for BMN, from a model that saw only classes."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pipeline.core import runtime
from pipeline.core.console import progress, say
from pipeline.core.errors import UserError
from pipeline.dataset.folds import folds_of
from pipeline.dataset.index import Index
from pipeline.formats.labels import write_labels
from pipeline.formats.model_card import export_folder
from pipeline.segments.nms import hard_nms


def write_model_labels(folder: Path, out: Path) -> None:
    """Locate each training video's own classes, and write the result as a label file for BMN."""
    if out.exists():
        raise UserError(
            f"{out}: it exists, and may hold labels that cannot be made again; choose a new name"
        )
    card_folder = export_folder(folder)
    runtime.start()
    from pipeline.weak.model import ExportedWeak

    model, index = ExportedWeak(card_folder), Index.load(folder)
    training, videos = folds_of(folder, 1)[0].train, []
    for name, video in progress(training.videos.items(), "labelling"):
        packed = index.open(folder, name)
        known = np.isin(model.blueprint.classes, video.classes).astype(float)
        found = model.decode(known, model.outputs(packed)[1], packed, index.videos[name].fps)
        # A detection list hedges with nested rows; labels need one row an action.
        strongest = {
            label: found.scores[found.labels == label].max() for label in set(found.labels)
        }
        found = found[found.scores >= 0.5 * np.array([strongest[label] for label in found.labels])]
        videos.append(replace(video, actions=hard_nms(found, 0).in_time_order(), tags=()))
    labels = training.having(videos)
    say(
        f"weak: {labels.action_count} model-labelled actions in {len(videos)} videos, in "
        f"{write_labels(out, labels)}"
    )
