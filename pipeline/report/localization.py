"""What the report shows of localizers: recall, mistakes and timelines."""

import os
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from pipeline.report import charts
from pipeline.report.affinity import affinity_charts
from pipeline.report.charts import Chart, chart
from pipeline.report.outcome import Outcome
from pipeline.segments import Array
from pipeline.segments.recall import POINTS

WORST = 12
Breakdown = list[tuple[str, list[tuple[int, float | None]]]]  # rows of (actions, recall) per run


def _recall_charts(runs: Sequence[Outcome]) -> list[Chart]:
    curves = {
        run.name: (np.arange(1, POINTS + 1) * run.budget / POINTS, run.recall.curve) for run in runs
    }
    by_threshold = {
        run.name: (run.recall_thresholds, 100 * run.recalled.mean(axis=0)) for run in runs
    }
    return [
        chart("Average recall, % (AR@AN)", "proposals a video", curves),
        chart("Recall by threshold, %", "tIoU", by_threshold),
    ]


def _breakdown(runs: Sequence[Outcome], groups: dict[str, Callable[[Outcome], Array]]) -> Breakdown:
    def cell(run: Outcome, members: Array) -> tuple[int, float | None]:
        return int(members.sum()), 100 * run.recalled[members].mean() if members.any() else None

    return [(name, [cell(run, select(run)) for run in runs]) for name, select in groups.items()]


def _breakdowns(runs: Sequence[Outcome]) -> dict[str, Breakdown]:
    def lasting(low: float, high: float) -> Callable[[Outcome], Array]:
        return lambda run: (
            (run.actions.lengths.round(2) >= low) & (run.actions.lengths.round(2) < high)
        )

    def named(label: str) -> Callable[[Outcome], Array]:
        return lambda run: run.actions.labels == label

    edges = [
        0,
        *np.unique(np.quantile(runs[0].actions.lengths, [0.2, 0.4, 0.6, 0.8]).round(2)),
        np.inf,
    ]
    durations = {
        f"{low:g} to {high:g} s" if high < np.inf else f"{low:g} s or more": lasting(low, high)
        for low, high in pairwise(edges)
    }
    classes = {
        label: named(label) for label in sorted({c for run in runs for c in run.labels.classes})
    }
    return {"duration": _breakdown(runs, durations), "class": _breakdown(runs, classes)}


def _timelines(runs: Sequence[Outcome], out: Path) -> list[dict[str, Any]]:
    videos = {name: video for run in runs for name, video in run.labels.videos.items()}
    footage = {name: path for run in runs for name, path in run.footage.items()}
    timelines = []
    for name, video in videos.items():
        tracks = [
            ("truth", video.actions),
            *((run.name, run.detections[name]) for run in runs if name in run.detections),
        ]
        link = (
            quote(Path(os.path.relpath(footage[name], out.parent.resolve())).as_posix())
            if name in footage
            else None
        )
        rows = [
            (title, list(zip(own.starts, own.ends, own.labels, own.scores, strict=True))[::-1])
            for title, own in tracks
        ]
        timelines.append(
            {"name": name, "duration_s": video.timeline.duration_s, "tracks": rows, "link": link}
        )
    return timelines


def localization_content(runs: Sequence[Outcome], out: Path) -> dict[str, Any]:
    scored = [run for run in runs if run.metrics]
    classes = sorted({label for run in runs for label in run.labels.classes})
    timelines = _timelines(runs, out)
    return {
        "runs": runs,
        "scored": scored,
        "recall_charts": _recall_charts(scored) if scored else [],
        "breakdowns": _breakdowns(scored) if scored else {},
        "pictures": {
            run.name: affinity_charts(run)
            for run in runs
            if run.paths.validation.pictures.is_file()
        },
        "mistakes": {
            run.name: [run.mistakes(missed)[:WORST] for missed in (True, False)] for run in scored
        },
        "timelines": timelines,
        "links": {timeline["name"]: timeline["link"] for timeline in timelines},
        "colours": {label: charts.colour(position) for position, label in enumerate(classes)},
    }
