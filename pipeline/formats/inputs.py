"""The files that a command is given, by video id."""

from collections.abc import Callable, Iterable
from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.formats import folders
from pipeline.formats.streams import features_name, stream_files


def _files(path: Path) -> tuple[Path, ...]:
    return stream_files(path) if folders.is_features(path) else (path,)


def _name(path: Path) -> str:
    """A video's RGB and flow features are one input."""
    return features_name(_files(path))


def list_inputs(paths: Iterable[Path], *kinds: Callable[[Path], bool]) -> dict[str, Path]:
    """Files by id. In a folder, a file of an earlier kind hides one of a later kind with its id."""
    inputs: dict[str, Path] = {}
    for path in paths:
        if not path.exists():
            raise UserError(f"{path}: there is no such file or folder; check the path")
        found = [path]
        if path.is_dir():
            found, inside = [], list(folders.walk(path))
            for kind in kinds:
                taken = {_name(file) for file in found}
                found += [file for file in inside if kind(file) and _name(file) not in taken]
        if not found:
            raise UserError(
                f"{path}: this folder holds no file that this command reads; check the path"
            )
        for file in found:
            folders.require_readable_name(file.name)
            first = inputs.setdefault(_name(file), file)
            if not any(map(first.samefile, _files(file))):
                raise UserError(f"{file}: its id is a duplicate of {first}'s; rename one")
    return inputs
