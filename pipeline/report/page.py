"""Assemble the report. Everything but the videos themselves is inside the one file."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core.console import say
from pipeline.core.errors import UserError
from pipeline.families import classifier_results, family_of
from pipeline.formats.files import read_json, write_text
from pipeline.report.charts import Chart, chart, colours_of
from pipeline.report.localization import NOT_COMPARABLE, localization_content
from pipeline.report.outcome import Outcome
from pipeline.report.templates import render
from pipeline.runs.paths import LOG, RunPaths
from pipeline.segments import Array
from pipeline.training import history

SEVERAL_MODELS = " Each fold has a line, and so does any last round of training on all videos."
CURVES = {
    "loss": (
        "Training loss",
        "The error on the training data, which should fall. Recipes define it differently, so "
        "compare its shape and not its level.",
    ),
    "score": (
        "Validation AUC during training",
        "The quick measure that picks a checkpoint. If it falls while the loss does, the model is "
        "learning its training videos by heart.",
    ),
}


def _curve(models: Sequence[Path], key: str) -> Array:
    """(2, points) epochs and values. A NaN after each model's keeps their lines apart."""
    points = []
    for model in models:
        own = [(row["epoch"], row[key]) for row in history.read_log(model) if key in row]
        points += [*own, (np.nan, np.nan)] if own else []
    return np.array(points, float).T


def _training_charts(runs: Mapping[str, Path], classifying: bool) -> Iterator[Chart]:
    """A localizer's folds share a chart. A classifier's networks differ, so each gets its own."""
    groups: dict[str, dict[str, list[Path]]] = {}
    for name, folder in runs.items():
        for log in sorted(RunPaths(folder).train.glob(f"*/{LOG}")):
            part = f": {log.parent.name}" if classifying else ""
            groups.setdefault(part, {}).setdefault(name, []).append(log.parent)
    for part, models in groups.items():
        several = SEVERAL_MODELS if max(map(len, models.values())) > 1 else ""
        for key, (title, note) in CURVES.items():
            curves = {name: _curve(own, key) for name, own in models.items()}
            if lines := {name: tuple(curve) for name, curve in curves.items() if curve.size}:
                yield chart(title + part, note + several, "epoch", lines, colours_of(runs))


def _classification_content(runs: Mapping[str, Path]) -> dict[str, Any]:
    results = [{"name": name, **classifier_results(folder)} for name, folder in runs.items()]
    clips = {frozenset(read_json(RunPaths(run).validation.classes)) for run in runs.values()}
    warnings = []
    if len(clips) > 1:
        warnings.append(f"These runs were tested on different clips. {NOT_COMPARABLE}")
    return {"runs": results, "warnings": warnings}


def write_report(folders: Sequence[Path], out: Path) -> Path:
    names = [folder.resolve().name for folder in folders]
    runs = {n if names.count(n) == 1 else str(f): f for n, f in zip(names, folders, strict=True)}
    classifying = [folder for folder in folders if family_of(folder) is None]
    if not classifying:
        template = "localization.html"
        content = localization_content([Outcome(f, name) for name, f in runs.items()], out)
    elif len(classifying) == len(folders):
        template, content = "classification.html", _classification_content(runs)
    else:
        raise UserError(f"{classifying[0]}: it classifies and the others localize; report it alone")
    for warning in content["warnings"]:
        say(f"report: {warning}")
    charts = list(_training_charts(runs, bool(classifying)))
    return write_text(out, render(template, **content, charts=charts, run_colours=colours_of(runs)))
