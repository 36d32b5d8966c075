"""The Python API. The commands are thin wrappers around it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline import runtime, stages
from pipeline.config import Extract, Settings
from pipeline.console import say
from pipeline.errors import UserError, attempt, raise_all
from pipeline.evaluation import Evaluation, evaluate
from pipeline.formats import files, folders
from pipeline.formats.features import read_features, write_features
from pipeline.formats.model_card import export_folder
from pipeline.prediction import Model, Prediction, list_inputs, load_model
from pipeline.run_folder import STAGES, open_run
from pipeline.segments import Segments
from pipeline.two_stream.scoring import Accuracy, read_accuracies

if TYPE_CHECKING:
    from pipeline.two_stream.model import Classifier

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


def extract(
    videos: Iterable[str | Path],
    out: str | Path,
    settings: Extract | None = None,
    fps: float = 25,
    device: str = "auto",
) -> list[Path]:
    """Write one contest-style .pkl for each video. Those already written are kept."""
    inputs = list_inputs(map(Path, videos), folders.is_video)
    if not 0 < fps <= 1000:
        raise UserError(f"fps is {fps:g}; it must be above 0 and at most 1000")
    runtime.start(device)
    from pipeline.extractors import load_extractor

    extractor = load_extractor(settings or Extract())

    def write(name: str) -> Path:
        path, video = Path(out, f"{name}.pkl"), inputs[name]
        if path.is_file():
            there = read_features(path)
            if (there.extractor, there.fps) != (extractor.name, fps):
                raise UserError(
                    f"{path}: it holds features of another extractor or rate; choose another "
                    "folder, or delete it"
                )
        if not path.is_file() or path.stat().st_mtime < video.stat().st_mtime:
            write_features(path, extractor.batches(video, fps), fps, extractor.name)
        return path

    results = list(map(attempt(write), inputs))
    paths = [result for result in results if isinstance(result, Path)]
    say(f"extract: features of {len(paths)} videos at {fps:g} fps, by {extractor.name}, in {out}")
    raise_all(results)
    return paths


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


def load_classifier(run: str | Path, device: str = "auto") -> "Classifier":
    """Open a two-stream run's export, or a copy of that export folder."""
    folder = export_folder(Path(run))
    runtime.start(device)
    from pipeline.two_stream.model import Classifier

    return Classifier(folder)
