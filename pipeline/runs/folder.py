"""Open a run folder: lock it, and remember the data and settings of commands that succeed."""

import contextlib
import itertools
import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, NamedTuple

import filelock

from pipeline.core import runtime
from pipeline.core.errors import UserError
from pipeline.core.settings import Common, Kind
from pipeline.formats import files, folders
from pipeline.formats.recipes import load_settings, save_settings
from pipeline.runs.paths import RunPaths
from pipeline.runs.weights import pin_own_weights


class StaleError(UserError):
    """An earlier step must be run first. That is no fault of the settings."""


class Request(NamedTuple):
    """What a command asks for. Without `data` or `config`, a run keeps those that it last used."""

    folder: str | Path
    data: str | Path | None = None
    config: str | Path | None = None
    changes: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Run(Generic[Kind]):
    paths: RunPaths
    data: Path
    settings: Kind
    started: float = field(default_factory=lambda: runtime.STARTED or time.time())

    @property
    def seconds_left(self) -> float:
        """Of the time budget."""
        return self.started + 60 * (self.settings.time_budget or math.inf) - time.time()

    def settle(self) -> None:
        """These settings and data have seen a run through, so no failure will undo them."""
        self.paths.settings_before.unlink(missing_ok=True)
        origin = origin_of(self.paths)
        origin.pop("before", None)
        files.store_json(self.paths.origin, "stamp", origin)


def origin_of(paths: RunPaths) -> dict[str, Any]:
    """The `data` folder and the `family` of recipes that a run last used; nothing for a new run."""
    stored = files.load_json(paths.origin, "stamp") if paths.origin.is_file() else {}
    return {key: stored[key] for key in ("data", "family", "before") if key in stored}


def _refuse_other_uses(paths: RunPaths, data: Path) -> None:
    root = paths.root
    if data.resolve().is_relative_to(root.resolve()):
        raise UserError(
            f"{root}: the data lies in the run folder, where stages write; choose another"
        )
    if paths.mark.exists() or not root.is_dir():
        return
    # Run folders are hidden from the search for data, so a folder of data must not become one.
    in_data = root.resolve().is_relative_to(data.resolve())
    taken = itertools.chain(
        (path for path in paths.owned if path.exists()),
        (path for path in folders.walk(root) if in_data or folders.is_data(path)),
    )
    if not paths.origin.is_file() and (path := next(taken, None)):
        raise UserError(
            f"{root}: it is not a run folder, and already holds {path.relative_to(root)}; choose a "
            "new or empty folder for the run"
        )


@contextlib.contextmanager
def locked(paths: RunPaths) -> Iterator[None]:
    try:
        with filelock.FileLock(paths.lock, timeout=0):
            yield
    except filelock.Timeout as error:
        raise UserError(
            f"{paths.root}: another run is busy in this folder; wait for it, or choose another"
        ) from error


def _remember(run: Run[Any], family: str, before: Common | None) -> bool:
    """Save the run's data and settings at once, so that a killed command can be carried on.

    What they replace is kept until the run is through, since make gives one mistaken setting to
    several commands, of which the first ones succeed. Returns whether anything changed.
    """
    paths, origin, data = run.paths, origin_of(run.paths), str(run.data.resolve())
    if (origin.get("data"), before) == (data, run.settings):
        return False
    if before:
        save_settings(before, paths.settings_before)
    save_settings(run.settings, paths.settings)
    stored = {"data": data, "family": family, "before": origin.get("data")}
    files.store_json(paths.origin, "stamp", stored)
    return True


def _forget(paths: RunPaths) -> None:
    origin = origin_of(paths)
    if "before" not in origin:
        return
    if (data := origin.pop("before")) and paths.settings_before.is_file():
        paths.settings_before.replace(paths.settings)
        files.store_json(paths.origin, "stamp", origin | {"data": data})
    else:
        paths.origin.unlink()
        paths.settings.unlink()


def peek_run(kind: type[Kind], request: Request, family: str) -> Run[Kind]:
    """The run that `open_run` would give, without writing anything."""
    folder, data, config, changes = request
    paths = RunPaths(Path(folder))
    origin = origin_of(paths)
    if origin.get("family", family) != family:
        raise UserError(f"{folder}: it holds another kind of model; choose another run folder")
    settings = load_settings(
        kind, config or (paths.settings if origin else "default"), changes, family
    )
    run = Run(paths, Path(data or origin.get("data", "data/raw")), settings)
    if not run.data.is_dir() and str(run.data.resolve()) != origin.get("data"):
        raise UserError(
            f"{run.data}: there is no such folder; point --data (DATA= for make) at your data"
        )
    return run


@contextlib.contextmanager
def open_run(kind: type[Kind], request: Request, family: str = "") -> Iterator[Run[Kind]]:
    run = peek_run(kind, request, family)
    paths, settings, origin = run.paths, run.settings, origin_of(run.paths)
    if not runtime.is_leader():
        yield run
        return
    _refuse_other_uses(paths, run.data)
    paths.root.mkdir(parents=True, exist_ok=True)
    paths.mark.touch()
    with locked(paths):
        before = None
        with contextlib.suppress(UserError):  # naming a recipe also mends a damaged config.yaml
            before = load_settings(kind, paths.settings, family=family) if origin else None
        pin_own_weights(paths, settings, before)
        changed = _remember(run, family, before)
        try:
            yield run
        except Exception as error:
            # Under make, an earlier command may have stored the same mistake and succeeded.
            asks_anew = request.data or request.config or request.changes
            if changed or (asks_anew and not isinstance(error, StaleError)):
                _forget(paths)
            raise
