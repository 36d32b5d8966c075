"""Score a submission against labels."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core.errors import UserError
from pipeline.dataset.parts import ignoring
from pipeline.formats.labels import (
    Footage,
    Labels,
    Video,
    for_training,
    instant_classes,
    read_labels,
    refuse_wrong_units,
)
from pipeline.formats.names import class_key
from pipeline.formats.submission import Results, read_submission
from pipeline.segments import Array, Segments
from pipeline.segments.matching import lie_in, merged
from pipeline.segments.overlap import length
from pipeline.segments.precision import Matches
from pipeline.segments.recall import POINTS, Recall, measure_recall, tiou_thresholds
from pipeline.segments.segmental import Segmental, score_video
from pipeline.segments.timeline import to_frames, to_seconds

TOLERANCE_FRAMES = 2
MOST_THRESHOLDS = 100
_NEVER_S = 1e9
MOST_OVERLAP = 0.05  # of the labelled time; with more, a moment has no one class to be scored by


@dataclass(frozen=True)
class Evaluation:
    """Percentages. `map` is None unless the rows and the truth have classes, or are instants."""

    recall: Recall
    max_proposals: int
    tious: tuple[float, ...]
    tolerance: float | None  # seconds
    ap: dict[str, dict[float, float]]  # by class, then by threshold
    segmental: Segmental | None
    missing_videos: int  # with actions, and absent from the submission
    unlabelled_videos: int  # with rows, and absent from the labels

    @property
    def auc(self) -> float:
        return self.recall.auc

    @property
    def average_recalls(self) -> dict[str, float]:
        points = (1, 5, 10, 50, 100)
        return {
            f"{self.max_proposals * k / POINTS:g}": float(self.recall.curve[k - 1]) for k in points
        }

    @property
    def ap_by_class(self) -> dict[str, float]:
        return {label: float(np.mean(list(own.values()))) for label, own in self.ap.items()}

    @property
    def map_by_tiou(self) -> dict[float, float]:
        tious = self.tious if self.ap else ()
        return {tiou: float(np.mean([own[tiou] for own in self.ap.values()])) for tiou in tious}

    @property
    def map(self) -> float | None:
        return float(np.mean(list(self.map_by_tiou.values()))) if self.ap else None

    def as_json(self) -> dict[str, Any]:
        scores: dict[str, Any] = {"auc": self.auc}
        if self.ap:
            scores |= {
                "map": self.map,
                "map_by_tiou": self.map_by_tiou,
                "ap_by_class": self.ap_by_class,
                "ap": self.ap,
            }
        if self.segmental:
            scores |= asdict(self.segmental)
        return scores | {
            "auc_interval": self.recall.interval(),
            "ar": self.average_recalls,
            "tious": self.tious,
            "tolerance": self.tolerance,
            "videos": len(self.recall.videos),
            "missing_videos": self.missing_videos,
            "unlabelled_videos": self.unlabelled_videos,
        }

    def _ap_table(self) -> list[str]:
        def line(cells: Sequence[float], name: str) -> str:
            return "".join(f"{cell:7.2f}" for cell in (*cells, np.mean(cells))) + f"  {name}"

        return [
            "".join(f"{tiou:7g}" for tiou in self.tious) + "   mean  AP at each tIoU",
            *(line(list(own.values()), label or "(no class)") for label, own in self.ap.items()),
            line(list(self.map_by_tiou.values()), "(all classes)"),
        ]

    def __str__(self) -> str:
        lines = [
            f"AUC {self.recall}",
            "  ".join(f"AR@{an} {ar:.2f}" for an, ar in self.average_recalls.items()),
        ]
        if self.ap:
            lines += [f"mAP {self.map:.2f}", *self._ap_table()]
        if scores := self.segmental:
            f1 = "  ".join(f"F1@{percent} {own:.2f}" for percent, own in scores.f1.items())
            lines.append(f"{f1}  edit {scores.edit:.2f}  frame accuracy {scores.accuracy:.2f}")
        if self.tolerance is not None:
            lines.append(describe_tolerance(self.tolerance))
        if self.missing_videos:
            lines.append(f"{self.missing_videos} labelled videos have no rows, and count as missed")
        if self.unlabelled_videos:
            lines.append(
                f"{self.unlabelled_videos} videos have no labels, so their rows count as wrong"
            )
        return "\n".join(lines)


def _thresholds(tious: Sequence[float] | None, max_tiou: float) -> Array:
    if tious is None:
        if not 0.5 <= max_tiou <= 1:
            raise UserError(f"max_tiou is {max_tiou:g}; give a value between 0.5 and 1")
        return tiou_thresholds(max_tiou)
    if len(tious) in (1, 3):
        first, last, step = tious if len(tious) == 3 else (tious[0], tious[0], 1)
        if 0 < first <= last <= 1 and step > 0:
            steps = (last - first) / step
            if steps < MOST_THRESHOLDS and math.isclose(steps, round(steps), abs_tol=1e-6):
                return tiou_thresholds(last, first, step)
    raise UserError(
        f"tious is {','.join(f'{own:g}' for own in tious)}; give the first, the last and the step "
        f"of at most {MOST_THRESHOLDS} thresholds above 0 and up to 1, as in 0.3,0.7,0.1"
    )


def default_tolerance(labels: Labels, fps: float | None = None) -> float | None:
    """Two frames in seconds if the labels mark instants, and otherwise None."""
    if not instant_classes(labels):
        return None
    fps = fps or min((video.fps for video in labels.videos.values() if video.fps), default=None)
    if fps is None:
        raise UserError(
            f"{labels.path}: it marks instants, which no row can overlap; say how near a row must "
            "be, as in --tolerance 0.08"
        )
    return to_seconds(TOLERANCE_FRAMES, fps)


def describe_tolerance(seconds: float) -> str:
    return f"instants count within {seconds:g} s, at every tIoU"


def _scored_part(labels: Labels, subset: str | None) -> Labels:
    if subset and all(video.subset != subset for video in labels.videos.values()):
        labels = for_training(labels)
    videos = [video for video in labels.videos.values() if subset in (None, video.subset)]
    for video in videos:
        if video.blank_row and len(video.actions):
            raise UserError(
                f"{video.blank_row} has a class but no times; fill them in, or remove it"
            )
    # Past its last line, a file with a line for each frame says nothing.
    videos = [ignoring(v, np.array([v.covered_s, _NEVER_S])) if v.covered_s else v for v in videos]
    # A video with classes and no times has actions somewhere, so no row on it can be judged.
    part = labels.having(
        replace(video, actions=video.actions[~lie_in(video.actions, video.ignored)])
        for video in videos
        if not video.blank_row
    )
    refuse_wrong_units(part)
    if not part.action_count:
        within = f" in subset {subset}" if subset else ""
        raise UserError(f"{labels.path}: it has no timed action{within} to score against")
    return part


def _spelled_as(classes: list[str], rows: Segments) -> Segments:
    spellings = {class_key(label): label for label in classes}
    given, places = np.unique(rows.labels, return_inverse=True)
    names = [own if own in classes else spellings.get(class_key(own), own) for own in given]
    return replace(rows, labels=np.array(names, str)[places])


def _without_classes(results: Results) -> Results:
    return {name: Segments.of(rows.bounds, rows.scores) for name, rows in results.items()}


def _segmental(labels: Labels, results: Results) -> Segmental | None:
    def spans(rows: Segments, video: Video) -> Segments:
        """In whole frames where the rate is known, as the published figures are."""
        if video.fps:
            rows = replace(rows, bounds=np.ceil(to_frames(rows.bounds, video.fps) - 0.5))
        return rows[rows.lengths > 0]

    scores, labelled_s, overlapping_s = [], 0.0, 0.0
    for name, video in labels.videos.items():
        covered = merged(video.actions.bounds)
        labelled_s += video.actions.lengths.sum()
        overlapping_s += video.actions.lengths.sum() - length(covered).sum()
        actions, rows = spans(video.actions, video), spans(results.get(name, Segments.of()), video)
        # Frames where there is a rate, seconds otherwise, and failing both the last end.
        duration = (video.fps and video.frames) or video.duration_s or video.covered_s
        duration = duration or np.r_[0, actions.ends, rows.ends].max()
        scores.append(score_video(actions, rows, spans(video.ignored, video), duration))
    if not labelled_s or overlapping_s > MOST_OVERLAP * labelled_s or not any(scores):
        return None
    return Segmental.mean(list(filter(None, scores)))


def evaluate(
    labels: str | Path,
    submission: str | Path | Results,
    max_proposals: int = 100,
    max_tiou: float = 0.9,
    subset: str | None = None,
    tious: Sequence[float] | None = None,
    tolerance: float | None = None,
    fps: float | None = None,
) -> Evaluation:
    """Score a submission file, or `{video: Segments}`, against the labels as given.

    `tious` is (first, last, step), `tolerance` is in seconds, and `fps` is the rate of labels
    that count in frames.
    """
    thresholds = _thresholds(tious, max_tiou)
    for name, value in (("max_proposals", max_proposals), ("fps", fps)):
        if value is not None and not 0 < value < math.inf:
            raise UserError(f"{name} is {value:g}; give a number above 0")
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise UserError(f"tolerance is {tolerance:g}; give seconds, as in 0.08")
    given = read_submission(Path(submission)) if isinstance(submission, str | Path) else submission
    everything = read_labels(Path(labels), Footage(given.keys(), fps))
    scored = _scored_part(everything, subset)
    if not given.keys() & scored.videos.keys():
        raise UserError(
            f"{labels}: it shares no video id with the submission, as {next(iter(scored.videos))} "
            f"against {next(iter(given), 'none')}; check that the two belong together"
        )
    if tolerance is None:
        tolerance = default_tolerance(scored, fps)

    # Rows count unless they lie in another subset or in an ignored span.
    unlabelled = [name for name in given if name not in everything.videos]
    results, classes = {name: given[name] for name in unlabelled}, scored.classes
    for name in scored.videos.keys() & given.keys():
        results[name] = given[name][~lie_in(given[name], scored.videos[name].ignored)]
    results = {name: _spelled_as(classes, rows) for name, rows in results.items()}
    truth = scored.truth | {name: Segments.of() for name in unlabelled}

    recall = measure_recall(truth, results, max_proposals, thresholds, tolerance)
    precisions, segmental = {}, None
    if classes and any((rows.labels != "").any() for rows in results.values()):
        precisions = Matches(truth, results, thresholds, tolerance).precisions()
        segmental = _segmental(scored, results)
    elif tolerance is not None:
        bare = _without_classes(truth), _without_classes(results)
        precisions = Matches(*bare, thresholds, tolerance).precisions()
    rounded = tuple(thresholds.round(6).tolist())
    return Evaluation(
        recall=recall,
        max_proposals=max_proposals,
        tious=rounded,
        tolerance=tolerance,
        ap={
            label: dict(zip(rounded, own.tolist(), strict=True))
            for label, own in precisions.items()
        },
        segmental=segmental,
        missing_videos=len(set(recall.videos) - given.keys()),
        unlabelled_videos=sum(len(given[name]) > 0 for name in unlabelled),
    )
