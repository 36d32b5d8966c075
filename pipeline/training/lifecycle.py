"""What every model goes through: fit it, choose a checkpoint, and export that."""

import shutil
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.core import runtime
from pipeline.core.console import say
from pipeline.formats import files
from pipeline.formats.model_card import CARD, ExportCard
from pipeline.formats.recipes import save_settings
from pipeline.formats.weights import WEIGHTS
from pipeline.runs.folder import Run
from pipeline.runs.paths import BEST, HURRIED, LOG, RunPaths
from pipeline.runs.shelf import Lineage, claim
from pipeline.runs.steps import Made, Step, refresh
from pipeline.segments import Arrays
from pipeline.training import history
from pipeline.training.settings import Optimizer

if TYPE_CHECKING:
    from pipeline.training.loop import Task


def begin_training(run: Run[Any], folder: Path, lineage: Lineage) -> None:
    """Start Paddle, and clear `folder` of any other model. Every process calls this."""
    runtime.start(run.settings.device)  # first, since a missing device must not shelve a model
    from pipeline.training import distributed

    if runtime.is_leader():
        claim(run, folder, lineage)
    distributed.meet()


def fit(
    run: Run[Any], name: str, task: "Task", schedule: Optimizer, seconds: float
) -> history.History:
    """Train a model, or carry on with it. Its chosen checkpoint is `run.paths.checkpoint(name)`."""
    from pipeline.training.loop import Trainer

    log = Trainer(task, schedule, run.settings, run.paths.train / name).fit(seconds)
    if (run.paths.train / name / HURRIED).exists():
        say(f"  {name} left out steps to meet the time budget; without one, it trains again")
    return log


def needs_rehearsal(run: Run[Any], onnx: bool = False) -> bool:
    """Whether to export an untrained model first.

    That takes seconds, so it is kept for what may fail on a user's machine, and for timing what
    follows training.
    """
    is_wanted = runtime.on_gpu() or onnx or run.settings.time_budget is not None
    return is_wanted and runtime.is_leader()


def time_to_keep(expected_s: float) -> float:
    """Out of a time budget, for work that is expected to take this long."""
    return 10 + 1.5 * expected_s


def trained_files(run: RunPaths, names: Iterable[str]) -> list[Path]:
    return [run.train / name / file for name in names for file in (BEST, LOG)]


def export_model(
    run: Run[Any], name: str, design: object, export: Callable[[Arrays, Path], None]
) -> list[Path]:
    """The files that `export` writes for a model, anew if its `design` or its weights changed."""
    checkpoint, folder = run.paths.checkpoint(name), run.paths.export / name

    def make() -> Made:
        runtime.start(run.settings.device)
        weights, _ = files.load_arrays(checkpoint, "checkpoint")
        # Without its card, a half-replaced export cannot be opened.
        (run.paths.export / CARD).unlink(missing_ok=True)
        export(weights, folder)
        return Made([path for path in folder.rglob("*") if path.is_file()])

    reads = [design, files.file_fingerprint(checkpoint)]
    return refresh(run.paths, Step(f"export-{name}", lambda: reads, make))


def finish_export(run: Run[Any], card: ExportCard, names: Collection[str]) -> list[Path]:
    """Write the card, which makes the export usable, and remove models that are not in `names`."""
    for weights in run.paths.export.glob(f"*/{WEIGHTS}"):
        if weights.parent.name not in names:
            shutil.rmtree(weights.parent)
    return [save_settings(run.settings, run.paths.export_settings), card.save(run.paths.export)]
