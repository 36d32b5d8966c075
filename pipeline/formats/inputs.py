"""The files that a command is given, by video id."""

from collections.abc import Callable, Iterable
from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.formats import folders
from pipeline.formats.labels import video_name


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
                taken = {video_name(file.name) for file in found}
                found += [
                    file for file in inside if kind(file) and video_name(file.name) not in taken
                ]
        if not found:
            raise UserError(
                f"{path}: this folder holds no file that this command reads; check the path"
            )
        for file in found:
            folders.require_readable_name(file.name)
            if not (first := inputs.setdefault(video_name(file.name), file)).samefile(file):
                raise UserError(f"{file}: its id is a duplicate of {first}'s; rename one")
    return inputs
