"""Stage 2: size the grid, and list the training windows or the ranges that they are drawn from."""

import numpy as np

from pipeline.bmn.instances import Instances, VideoInstances
from pipeline.bmn.settings import Settings
from pipeline.bmn.windows import size_layout, unreachable_shares
from pipeline.dataset.folds import folds_of
from pipeline.formats import files
from pipeline.runs.folder import Run, Stage

SETTINGS = tuple(
    f"windows.{key}"
    for key in ("rule", "length", "durations", "frames_per_step", "train_stride", "seamless")
)


def execute(run: Run[Settings]) -> None:
    settings = run.settings
    stage = Stage(
        run, "instances", SETTINGS + (("seed",) if settings.windows.rule == "grouped" else ())
    )
    [fold] = folds_of(run.folder, 1)
    if stage.is_current([files.file_fingerprint(path) for path in fold.paths], settings.folds > 1):
        return

    # Folds are fused cell by cell, so they share one grid; every video trains some fold.
    training = fold.train if settings.folds == 1 else fold.labelled
    layout = size_layout(
        settings.windows, np.concatenate([v.lengths_frames for v in training.videos.values()])
    )
    videos = {
        name: VideoInstances.of(video, layout, settings)
        for name, video in fold.labelled.videos.items()
    }
    windows = sum(len(video.windows) for video in videos.values())
    ranges = sum(len(own) for video in videos.values() for own in video.ranges.values())
    too_long, too_short = unreachable_shares(layout, list(fold.labelled.videos.values()))
    path = Instances(layout=layout, videos=videos).save(run.folder)
    stage.finish(
        [path],
        f"{f'{ranges} ranges to draw windows from' if ranges else f'{windows} windows'} in "
        f"{path}\n  the grid is {layout}; {too_long:.1%} of actions are too long for it, and "
        f"{too_short:.1%} too short",
    )
