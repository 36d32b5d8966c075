"""The weights that a model starts from: a file, a run or an export, this run included."""

from pathlib import Path

from pipeline.core.settings import Common
from pipeline.formats import files
from pipeline.formats.model_card import CARD
from pipeline.formats.weights import MAX_WEIGHT_BYTES, WEIGHTS
from pipeline.runs.paths import RunPaths, export_folder


def _weights_file(path: Path) -> Path:
    """The file itself, or the weights of a run's or an export's first model."""
    if not path.is_dir():
        return path
    if (path / WEIGHTS).is_file():
        return path / WEIGHTS
    export = export_folder(path)
    [first, *_] = files.load_json(export / CARD, "export").get("members", [""])
    return export / first / WEIGHTS


def _pin_of(paths: RunPaths, weights: Path) -> Path | None:
    """Where the copy of some weights of this very run is kept; None for those from elsewhere."""
    if not weights.resolve().is_relative_to(paths.root.resolve()):
        return None
    place = files.fingerprint(weights.resolve().relative_to(paths.root.resolve()))
    name = weights.name if weights.suffix and not weights.is_dir() else WEIGHTS
    return paths.initial / place / name


def pin_own_weights(paths: RunPaths, settings: Common, before: Common | None) -> None:
    """Copy the starting weights that lie in this run, since training is about to replace them.

    The copy is taken when the setting is first given. So repeating the command carries on with
    the same fine-tuning, and does not fine-tune its own result.
    """
    for path in settings.starting_weights():
        pinned = _pin_of(paths, path)
        if pinned and not (pinned.is_file() and before and path in before.starting_weights()):
            content = files.read_bytes(_weights_file(path), MAX_WEIGHT_BYTES)
            with files.atomic_file(pinned) as file:
                file.write(content)


def starting_weights(paths: RunPaths, path: Path) -> Path:
    """The file to read for a setting that names weights."""
    return _pin_of(paths, path) or _weights_file(path)
