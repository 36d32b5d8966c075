"""The one way to decide that an output is current.

A step's stamp holds the fingerprint of all that the step read, and a digest of each file that it
wrote. The step is current while both still match.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.core import runtime
from pipeline.core.console import say
from pipeline.core.errors import UserError
from pipeline.formats import files
from pipeline.runs.folder import Run, StaleError
from pipeline.runs.paths import RunPaths

Stamp = dict[str, Any]


class Made(NamedTuple):
    outputs: Iterable[Path]
    summary: str = ""


@dataclass(frozen=True)
class Step:
    name: str
    reads: Callable[[], object]  # every setting and input that the outputs depend on
    make: Callable[[], Made]
    trains: bool = False  # in a data-parallel job, every process takes part


def _load(run: RunPaths, name: str) -> Stamp:
    path = run.stamp(name)
    return files.load_json(path, "stamp") if path.is_file() else {}


def _is_whole(run: RunPaths, stamp: Stamp) -> bool:
    for name, size in stamp["outputs"].items():
        path = run.root / name
        if not (path.is_file() and path.stat().st_size == size):
            return False
    return all(
        files.file_fingerprint(run.root / name) == digest
        for name, digest in stamp["digests"].items()
    )


def _is_current(run: RunPaths, stamp: Stamp, fingerprint: str) -> bool:
    return stamp.get("fingerprint") == fingerprint and _is_whole(run, stamp)


def _make(run: RunPaths, step: Step, fingerprint: str, follows: str | None) -> Stamp:
    run.stamp(step.name).unlink(missing_ok=True)
    made = step.make()
    outputs = {path.relative_to(run.root).as_posix(): path for path in made.outputs}
    stamp = {
        "fingerprint": fingerprint,
        "follows": follows,
        "outputs": {name: path.stat().st_size for name, path in outputs.items()},
        "digests": {name: files.file_fingerprint(path) for name, path in outputs.items()},
        "summary": made.summary,
    }
    files.store_json(run.stamp(step.name), "stamp", stamp)
    return stamp


def refresh(run: RunPaths, step: Step) -> list[Path]:
    """The outputs of a part of a step, which is made again only if it is not current."""
    stamp, fingerprint = _load(run, step.name), files.fingerprint(step.reads())
    if not _is_current(run, stamp, fingerprint):
        stamp = _make(run, step, fingerprint, None)
    return [run.root / name for name in stamp["outputs"]]


def _stale(run: RunPaths, name: str, remedy: str) -> UserError:
    state = "out of date" if run.stamp(name).is_file() else "not done"
    return StaleError(f"{run.root}: the {name} stage is {state}; {remedy}")


def advance(run: Run[Any], steps: Sequence[Step], wanted: Collection[str]) -> None:
    """Bring the `wanted` steps up to date. The steps before them must be current already."""
    paths, follows = run.paths, None
    last = max(position for position, step in enumerate(steps) if step.name in wanted)
    for step in steps[: last + 1]:
        together = step.trains and step.name in wanted and runtime.world_size() > 1
        if not runtime.is_leader():
            if together:
                step.make()
            continue
        stamp, fingerprint = _load(paths, step.name), files.fingerprint(step.reads())
        # The other processes wait for the leader in `make`, even when nothing is left to train.
        if _is_current(paths, stamp, fingerprint) and not together:
            if stamp["follows"] != follows:
                files.store_json(paths.stamp(step.name), "stamp", stamp | {"follows": follows})
            if step.name in wanted:
                say(f"{step.name}: up to date. {stamp['summary']}")
        elif step.name in wanted or stamp.get("from_earlier_release"):
            say(f"{step.name}: {_make(paths, step, fingerprint, follows)['summary']}")
        else:
            raise _stale(
                paths, step.name, f"run `tal {step.name}` first, or `tal run` for all stages"
            )
        follows = fingerprint
    if last == len(steps) - 1 and runtime.is_leader():
        run.settle()


def require_finished(run: RunPaths, names: Sequence[str], read: Collection[str] = ()) -> None:
    """Refuse results that an earlier step has overtaken, as after a rerun that stopped halfway.

    This needs no data, so it works in a copy of a run. The files of the `read` steps must be whole.
    """
    stamps = {name: _load(run, name) for name in names}
    if not any(stamps.values()):
        # In version 1, these two models had one stamp for all their steps. A copy may have none.
        only = _load(run, "weak") or _load(run, "two-stream")
        if read and not (only and _is_whole(run, only)):
            raise _stale(run, names[-1], "train the run first")
        return
    follows = None
    for name, stamp in stamps.items():
        if not stamp or stamp["follows"] != follows or (name in read and not _is_whole(run, stamp)):
            raise _stale(run, name, "finish the run with the command that trained it")
        follows = stamp["fingerprint"]
