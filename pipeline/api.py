"""The Python API."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline import stages
from pipeline.core.errors import UserError
from pipeline.families import family_for, load_classifier, load_model
from pipeline.formats import files
from pipeline.localizing.card import Prediction
from pipeline.localizing.evaluation import Evaluation, evaluate
from pipeline.localizing.prediction import Model
from pipeline.runs.folder import Request
from pipeline.runs.paths import STAGES, RunPaths
from pipeline.segments import Segments
from pipeline.stages.extraction import extract
from pipeline.two_stream.scoring import Accuracy, read_accuracies
from pipeline.two_stream.settings import STEPS
from pipeline.two_stream.steps import run_steps
from pipeline.video.settings import Extract

__all__ = [
    "Accuracy",
    "Evaluation",
    "Extract",
    "Model",
    "Prediction",
    "Result",
    "Segments",
    "UserError",
    "evaluate",
    "extract",
    "load_classifier",
    "load_model",
    "run",
    "run_stages",
    "train_classifier",
]


@dataclass(frozen=True)
class Result:
    folder: Path
    submission: Path
    validation_auc: float | None  # None if no held-out video has times
    validation_interval: tuple[float, float] | None


def run_stages(
    names: Sequence[str],
    data: str | Path | None,
    folder: str | Path,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    family: str | None = None,
) -> None:
    """Run some stages. `settings` are dotted changes to the recipe, as in {"train.epochs": 4}.

    `family` is "bmn" or "weak". By default it is the one that the folder holds, or else "bmn".
    """
    stages.run_stages(family_for(folder, family), names, Request(folder, data, config, settings))


def run(
    data: str | Path,
    folder: str | Path,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    family: str | None = None,
) -> Result:
    """All seven stages, skipping those that are current."""
    run_stages(STAGES, data, folder, config, settings, family)
    paths = RunPaths(Path(folder))
    if not paths.validation.metrics.is_file():
        return Result(paths.root, paths.submission_zip, None, None)
    metrics = files.read_json(paths.validation.metrics)
    return Result(paths.root, paths.submission_zip, metrics["auc"], tuple(metrics["interval"]))


def train_classifier(
    data: str | Path,
    folder: str | Path,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Accuracy]:
    """Train the two-stream network. Returns each stream's and fusion's held-out accuracy."""
    run_steps(STEPS, Request(folder, data, config, settings))
    return read_accuracies(RunPaths(Path(folder)))
