"""What the report shows of localizers: recall, mistakes and timelines."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.report.affinity import affinity_charts
from pipeline.report.charts import Chart, chart, colours_of
from pipeline.report.outcome import Outcome
from pipeline.report.viewer import Viewer
from pipeline.segments import Array
from pipeline.segments.recall import POINTS

WORST = 12
NOT_COMPARABLE = "Their figures cannot be compared directly."
Breakdown = list[tuple[str, list[tuple[int, float | None]]]]  # rows of (actions, recall) per run


def _recall_charts(runs: Sequence[Outcome], colours: dict[str, str]) -> list[Chart]:
    curves = {
        run.name: (np.arange(1, POINTS + 1) * run.budget / POINTS, run.recall.curve) for run in runs
    }
    by_threshold = {
        run.name: (run.recall_thresholds, 100 * run.recalled.mean(axis=0)) for run in runs
    }
    return [
        chart(
            "Average recall, % (AR@AN)",
            "The share of actions found as more proposals are allowed. The AUC is this curve's "
            "average height.",
            "proposals a video",
            curves,
            colours,
        ),
        chart(
            "Recall by threshold, %",
            "The share of actions found as the boundaries must agree more closely. A steep fall "
            "means that the actions are found, but their edges are loose.",
            "tIoU",
            by_threshold,
            colours,
        ),
    ]


def _breakdowns(runs: Sequence[Outcome]) -> dict[str, Breakdown]:
    def cell(run: Outcome, members: Array) -> tuple[int, float | None]:
        return int(members.sum()), 100 * run.recalled[members].mean() if members.any() else None

    by_duration: Breakdown = []
    fifths = np.quantile(runs[0].actions.lengths, [0.2, 0.4, 0.6, 0.8]).round(2)
    lengths = {run: run.actions.lengths.round(2) for run in runs}
    for low, high in pairwise(np.unique([0, *fifths, np.inf])):
        name = f"{low:g} to {high:g} s" if high < np.inf else f"{low:g} s or more"
        cells = [cell(run, (own >= low) & (own < high)) for run, own in lengths.items()]
        by_duration.append((name, cells))
    classes = sorted({label for run in runs for label in run.labels.classes})
    by_class = [(c, [cell(run, run.actions.labels == c) for run in runs]) for c in classes]
    return {"duration": by_duration, "class": by_class}


def _warnings(runs: Sequence[Outcome]) -> Iterator[str]:
    """What keeps the runs' figures from being compared, each with one pair that shows it."""
    found: dict[str, str] = {}
    for a, b in combinations(runs, 2):
        ours, theirs, both = a.recordings.keys(), b.recordings.keys(), f"{a.name} and {b.name}"
        if apart := ours ^ theirs:
            found["videos"] = (
                f"{both} were validated on different videos: they share {len(ours & theirs)}, and "
                f"{len(apart)} are in only one, such as {min(apart)}."
            )
        pairs = ((a.recordings[name].video, b.recordings[name].video) for name in ours & theirs)
        if differing := [one.name for one, other in pairs if one.labelling != other.labelling]:
            found["labels"] = (
                f"{both} have different labels for {min(differing)}, or were validated on "
                "different parts of it."
            )
        if a.budget != b.budget:
            found["budget"] = f"{both} are allowed different numbers of proposals."
        tious = (a.thresholds, b.thresholds), (a.recall_thresholds, b.recall_thresholds)
        if not all(np.array_equal(*pair) for pair in tious):
            found["tIoU"] = f"{both} are scored at different tIoU thresholds."
    return (f"{cause} {NOT_COMPARABLE}" for cause in found.values())


def localization_content(runs: Sequence[Outcome], out: Path) -> dict[str, Any]:
    scored = [run for run in runs if run.metrics]
    run_colours = colours_of(run.name for run in runs)
    class_colours = colours_of(sorted({label for run in runs for label in run.classes}))
    return {
        "runs": runs,
        "scored": scored,
        "warnings": list(_warnings(runs)),
        "recall_charts": _recall_charts(scored, run_colours) if scored else [],
        "breakdowns": _breakdowns(scored) if scored else {},
        "pictures": {
            run.name: affinity_charts(run, class_colours)
            for run in runs
            if run.paths.validation.pictures.is_file()
        },
        "worst": WORST,
        "viewer": Viewer(runs, out),
        "class_colours": class_colours,
    }
