"""A run folder: its lock, its saved settings, and the stamps that say which work is current."""

import contextlib
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

import filelock

from pipeline.core import runtime
from pipeline.core.console import say
from pipeline.core.errors import UserError
from pipeline.core.settings import Kind
from pipeline.formats import files
from pipeline.formats.folders import RUN_MARK
from pipeline.formats.recipes import load_settings, save_settings

STAGES = ("split", "instances", "features", "train", "export", "infer", "submission")
SETTINGS_FILE = "config.yaml"
_ORIGIN = "stamps/data.json"


@dataclass(frozen=True)
class Run(Generic[Kind]):
    folder: Path
    data: Path
    settings: Kind

    def stamp_path(self, stage: str) -> Path:
        return self.folder / "stamps" / f"{stage}.json"

    def stamp(self, stage: str) -> dict[str, Any]:
        path = self.stamp_path(stage)
        return files.load_json(path, "stamp") if path.is_file() else {}

    def is_whole(self, stamp: Mapping[str, Any]) -> bool:
        outputs = {self.folder / name: size for name, size in stamp["outputs"].items()}
        return all(path.is_file() and path.stat().st_size == size for path, size in outputs.items())

    def require(self, stages: Sequence[str]) -> str | None:
        """Refuse to build on missing or stale stages. Returns the last one's fingerprint."""
        previous = None
        for stage in stages:
            stamp = self.stamp(stage)
            settled = stamp and stamp["settings"] == self.settings.pick(list(stamp["settings"]))
            if not (settled and stamp["follows"] == previous and self.is_whole(stamp)):
                raise UserError(
                    f"{self.folder}: the {stage} stage is "
                    f"{'out of date' if stamp else 'not done'}; run `tal {stage}` first, or `tal "
                    "run` for all stages"
                )
            previous = stamp["fingerprint"]
        return previous


class Stage:
    """One stage's turn: it follows current stages, and reruns when what it reads has changed."""

    def __init__(self, run: Run[Any], name: str, settings: Sequence[str]) -> None:
        self.run, self.name, self.folder = run, name, run.folder / name
        self._settings = run.settings.pick(settings)
        self._follows = run.require(STAGES[: STAGES.index(name)]) if name in STAGES else None
        self._fingerprint = ""

    def is_current(self, *inputs: Any) -> bool:
        self._fingerprint = files.fingerprint([self._settings, inputs])
        stamp = self.run.stamp(self.name)
        if stamp.get("fingerprint") == self._fingerprint and self.run.is_whole(stamp):
            if stamp["follows"] != self._follows:
                self._store(stamp["outputs"], stamp["summary"])
            say(f"{self.name}: up to date. {stamp['summary']}")
            return True
        self.run.stamp_path(self.name).unlink(missing_ok=True)
        return False

    def finish(self, outputs: Iterable[Path], summary: str) -> None:
        self._store(
            {str(p.relative_to(self.run.folder)): p.stat().st_size for p in outputs}, summary
        )
        say(f"{self.name}: {summary}")

    def _store(self, outputs: Mapping[str, int], summary: str) -> None:
        stamp = {
            "fingerprint": self._fingerprint,
            "follows": self._follows,
            "settings": self._settings,
        }
        files.store_json(
            self.run.stamp_path(self.name),
            "stamp",
            stamp | {"outputs": outputs, "summary": summary},
        )


def claim_training(run: Run[Any], name: str, reads: Any) -> Path:
    """The folder for the model that `reads` describes. Another model there is set aside."""
    folder, wanted = run.folder / name, files.fingerprint(reads)
    mark, shelf = folder / "fingerprint", run.folder / "replaced"
    present = mark.read_text() if mark.is_file() else "unknown"
    if present == wanted or not runtime.is_leader():
        return folder
    if any(folder.rglob("*.npz")):
        aside = shelf / f"{name}-{present}"
        while aside.exists():
            aside = aside.with_name(f"{aside.name}+")
        aside.parent.mkdir(parents=True, exist_ok=True)
        folder.rename(aside)
        say(
            f"{name}: settings or data changed, so the earlier model moved to {aside}; going back "
            "to them restores it"
        )
    shutil.rmtree(folder, ignore_errors=True)
    if (shelved := shelf / f"{name}-{wanted}").is_dir():
        shelved.rename(folder)
    else:
        save_settings(run.settings, folder / SETTINGS_FILE)
        files.write_text(mark, wanted)
    return folder


def origin_of(folder: Path) -> dict[str, str]:
    """The `data` folder and the model `family` that a run last used; nothing for a new run."""
    return files.load_json(folder / _ORIGIN, "stamp") if (folder / _ORIGIN).is_file() else {}


@contextlib.contextmanager
def open_run(
    kind: type[Kind],
    folder: Path,
    data: Path | None = None,
    config: str | Path | None = None,
    changes: Mapping[str, Any] | None = None,
    family: str = "",
) -> Iterator[Run[Kind]]:
    """Lock a run folder. Without `config` or `data`, it goes on with those that it last used."""
    saved, before = folder / SETTINGS_FILE, origin_of(folder)
    if before.get("family", family) != family:
        raise UserError(f"{folder}: it holds another kind of model; choose another run folder")
    settings = load_settings(kind, config or (saved if before else "default"), changes, family)
    data = data or Path(before.get("data", "data/raw"))
    if not (before or data.is_dir()):
        raise UserError(
            f"{data}: there is no such folder; point --data (DATA= for make) at your data"
        )
    run = Run(folder, data, settings)
    if not runtime.is_leader():
        yield run
        return
    if data.resolve().is_relative_to(folder.resolve()):
        raise UserError(
            f"{folder}: the data lies in the run folder, where stages write; choose another run "
            "folder"
        )
    ours = {*STAGES, SETTINGS_FILE, "submission.json", "submission.zip", "detections.json"}
    if not (before or (folder / RUN_MARK).exists()) and (
        taken := [n for n in sorted(ours) if (folder / n).exists()]
    ):
        raise UserError(
            f"{folder}: it is not a run folder, and its {taken[0]} would be overwritten; choose "
            "another"
        )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / RUN_MARK).touch()
    lock = filelock.FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout as error:
        raise UserError(
            f"{folder}: another run is busy in this folder; wait for it, or choose another"
        ) from error
    try:
        save_settings(settings, saved)
        files.store_json(folder / _ORIGIN, "stamp", {"data": str(data.resolve()), "family": family})
        yield run
    finally:
        lock.release()
