"""The published code's scoring of THUMOS14, so that figures can be set beside the paper's."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pipeline.core.errors import UserError
from pipeline.formats import files, folders
from pipeline.formats.labels import Labels, number
from pipeline.formats.submission import Results
from pipeline.localizing.measuring import Precision
from pipeline.segments import Array, Segments
from pipeline.segments.overlap import intersection
from pipeline.segments.precision import Matches
from pipeline.segments.timeline import to_seconds

AMBIGUOUS = "Ambiguous_test.txt"


def read_ambiguous(data: Path) -> dict[str, Segments]:
    bounds = defaultdict(list)
    for path in (path for path in folders.walk(data) if path.name == AMBIGUOUS):
        for words in filter(None, map(str.split, files.read_text(path).splitlines())):
            if len(words) != 3:
                raise UserError(
                    f"{path}: expected a name, a start and an end, not '{' '.join(words)}'"
                )
            bounds[words[0]].append(
                [number(word, f"{path}: a time of {words[0]}") for word in words[1:]]
            )
    return {name: Segments.of(own) for name, own in bounds.items()}


def published_map(
    truth: Results, detections: Results, ambiguous: Results, snippet_s: float, thresholds: Array
) -> Array:
    """mAP against truth rounded to snippets, without detections in ambiguous intervals."""

    def in_snippets(rows: Segments) -> Segments:
        return replace(rows, bounds=np.round(rows.bounds / snippet_s))

    clear = {}
    for name, rows in detections.items():
        touched = intersection(rows.bounds[:, None], ambiguous.get(name, Segments.of()).bounds) > 0
        clear[name] = in_snippets(rows[~touched.any(axis=1)])
    wanted, found = (set(Segments.join(list(rows.values())).labels) for rows in (truth, clear))
    if wanted - found:  # its evaluator gives up when any class has no detection
        return np.zeros(len(thresholds))
    rounded = {name: in_snippets(rows) for name, rows in truth.items()}
    return Matches(rounded, clear, thresholds).by_threshold()


@dataclass(frozen=True)
class PublishedPrecision(Precision):
    ambiguous: Results
    frames_per_snippet: int

    def __call__(self, truth: Labels, detections: Results) -> Array:
        fps = next(iter(truth.videos.values())).timeline.fps
        snippet_s = to_seconds(self.frames_per_snippet, fps)
        return published_map(truth.truth, detections, self.ambiguous, snippet_s, self.thresholds)
