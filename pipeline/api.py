"""The Python API. The commands are thin wrappers around it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline import stages
from pipeline.bmn.settings import Settings
from pipeline.core.errors import UserError
from pipeline.families import load_classifier, load_model
from pipeline.formats import files
from pipeline.localizing.evaluation import Evaluation, evaluate
from pipeline.localizing.prediction import Model, Prediction
from pipeline.runs.folder import STAGES, open_run
from pipeline.segments import Segments
from pipeline.stages.extraction import extract
from pipeline.two_stream.scoring import Accuracy, read_accuracies
from pipeline.video.settings import Extract

if TYPE_CHECKING:
    pass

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
    validation_auc: float
    validation_interval: tuple[float, float]


def run_stages(
    names: Sequence[str],
    data: str | Path | None,
    folder: str | Path,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> None:
    """Run some stages. `settings` are dotted changes to the recipe, as in {"train.epochs": 4}."""
    with open_run(
        Settings, Path(folder), None if data is None else Path(data), config, settings
    ) as opened:
        for name in names:
            stages.execute(name, opened)


def run(
    data: str | Path,
    folder: str | Path,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Result:
    """All seven stages, skipping those that are current."""
    run_stages(STAGES, data, folder, config, settings)
    metrics = files.read_json(Path(folder, "export", "validation", "metrics.json"))
    return Result(
        Path(folder), Path(folder, "submission.zip"), metrics["auc"], tuple(metrics["interval"])
    )


def train_classifier(
    data: str | Path,
    folder: str | Path,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Accuracy]:
    """Train the two-stream network. Returns each stream's and fusion's held-out accuracy."""
    from pipeline.two_stream.steps import train

    train(Path(data), Path(folder), config, settings)
    return read_accuracies(Path(folder))
