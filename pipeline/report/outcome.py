"""What a localization run left behind, read back for the report."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from more_itertools import flatten

from pipeline.dataset.parts import by_recording, on_recording_clock, rejoined
from pipeline.families import DEFAULT, family_of
from pipeline.formats import files, folders
from pipeline.formats.labels import Video, video_name
from pipeline.localizing.validated import Validated
from pipeline.report.mistakes import Mistakes, pair_up
from pipeline.runs.folder import origin_of
from pipeline.segments import Array, Segments
from pipeline.segments.recall import NEVER, Recall


class Recording(NamedTuple):
    """The parts that stage 1 cut from a video, back on its own clock."""

    video: Video  # the time that did not validate is `ignored`
    detections: Segments


class Outcome(Validated):
    def __init__(self, folder: Path, name: str) -> None:
        super().__init__(folder, family_of(folder) or DEFAULT)
        self.folder, self.name = folder, name
        self.thresholds, self.budget = self.settings.map_thresholds, self.settings.max_proposals
        self.recall_thresholds = self.settings.thresholds
        self.tolerance_s = self.yardstick.tolerance_s
        metrics = self.paths.validation.metrics
        self.metrics = files.read_json(metrics) if self.labels.action_count else {}

    @cached_property
    def footage(self) -> dict[str, Path]:
        data = Path(origin_of(self.paths).get("data", self.folder))
        paths = folders.walk(data) if data.is_dir() else ()
        return {video_name(path.name): path for path in paths if folders.is_video(path)}

    @property
    def classes(self) -> set[str]:
        """The model's and the labels', with "" if an action has none."""
        labelled = Segments.join(list(self.labels.truth.values())).labels.tolist()
        return {*self.card.blueprint.classes, *self.labels.classes, *labelled}

    @cached_property
    def recall(self) -> Recall:
        return self.yardstick.recall(self.found)

    @cached_property
    def actions(self) -> Segments:
        return Segments.join([self.labels.videos[name].actions for name in self.recall.videos])

    @cached_property
    def recalled(self) -> Array:
        """(actions, thresholds) whether each of `actions` is found within the budget."""
        return self.recall.first_hits != NEVER

    @cached_property
    def precisions(self) -> dict[str, float]:
        matches = self.yardstick.matches(self.found) if "map" in self.metrics else None
        return {name: own.mean() for name, own in matches.precisions().items()} if matches else {}

    @property
    def has_own_convention(self) -> bool:
        """Whether its stored mAP is not the mean of `precisions`."""
        aps = list(self.precisions.values())
        return bool(aps) and not np.isclose(np.mean(aps), self.metrics["map"], atol=0.01)

    @cached_property
    def recordings(self) -> dict[str, Recording]:
        detections = {name: own.detections for name, own in self.found.items()}
        return {
            name: Recording(rejoined(parts), on_recording_clock(parts, detections))
            for name, parts in by_recording(self.labels).items()
        }

    @cached_property
    def mistakes(self) -> Mistakes:
        paired = (pair_up(*own, self.tolerance_s) for own in self.recordings.values())
        return Mistakes.among(list(flatten(paired)))
