"""A trained model is never deleted. When its settings or data change, it moves to a shelf."""

import itertools
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from pipeline.core.console import say
from pipeline.core.errors import UserError
from pipeline.core.settings import Common
from pipeline.formats import files
from pipeline.formats.recipes import load_settings, save_settings
from pipeline.runs.folder import Run
from pipeline.runs.paths import HURRIED, SETTINGS_FILE, RunPaths

_MARK = "fingerprint"


@dataclass(frozen=True)
class Lineage:
    """All that a model's weights depend on.

    Settings are compared by value, so a release that adds one does not disown stored models.
    """

    settings: Callable[[Any], dict[str, Any]]  # picks those that matter
    inputs: Callable[[], object]
    version_1: Callable[[dict[str, Any]], object]  # what it fingerprinted, from its stored settings


def _holds(folder: Path, lineage: Lineage, current: Common) -> bool:
    if not ((folder / _MARK).is_file() and (folder / SETTINGS_FILE).is_file()):
        return False
    if current.time_budget is None and any(folder.rglob(HURRIED)):
        return False
    try:
        theirs = lineage.settings(load_settings(type(current), folder / SETTINGS_FILE))
    except UserError:  # another kind of model
        return False
    ours, inputs = lineage.settings(current), lineage.inputs()
    stored = yaml.safe_load(files.read_bytes(folder / SETTINGS_FILE))
    if stored["format"] == "config/1":
        inputs = lineage.version_1(stored)
        for settings in (theirs, ours):  # that version had no such setting to keep constant
            settings.pop("checkpoint_decode", None)
    return theirs == ours and files.read_text(folder / _MARK) == files.fingerprint(inputs)


def _shelve(run: RunPaths, folder: Path) -> None:
    label = folder.relative_to(run.root).as_posix().replace("/", "-")
    places = (run.shelf / f"{label}-{number}" for number in itertools.count(1))
    aside = next(place for place in places if not place.exists())
    run.shelf.mkdir(exist_ok=True)
    folder.rename(aside)
    say(
        f"{folder.name}: settings or data changed, so the earlier model moved to {aside}; going "
        "back to them restores it"
    )


def claim(run: Run[Any], folder: Path, lineage: Lineage) -> None:
    """Make `folder` the place of this model: as far as it is trained, restored, or empty."""
    if _holds(folder, lineage, run.settings):
        return
    if any(folder.rglob("*.npz")):
        _shelve(run.paths, folder)
    shutil.rmtree(folder, ignore_errors=True)
    for mark in sorted(run.paths.shelf.rglob(_MARK)):
        if folder.name in mark.parent.name and _holds(mark.parent, lineage, run.settings):
            folder.parent.mkdir(exist_ok=True)
            mark.parent.rename(folder)
            return
    save_settings(run.settings, folder / SETTINGS_FILE)
    files.write_text(folder / _MARK, files.fingerprint(lineage.inputs()))
