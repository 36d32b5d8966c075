"""A run's folder of files that are costly to make. Neighbouring runs share them by hard links."""

import contextlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.formats import files

SPARE_BYTES = 2**28  # left free for checkpoints and the submission
_DIGESTS = "digests.json"


def file_key(path: Path, *details: object) -> str:
    """Changes whenever the file does, without reading it.

    Unpacking an archive can put another file of the same size and date in its place, but only
    the system sets the inode and the time of the last change.
    """
    status = path.stat()
    facts = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
    return files.fingerprint([path.resolve(), facts, details])


def version_1_key(path: Path, *details: object) -> str:
    """The key under which version 1 of the features format cached what it made from a file."""
    status = path.stat()
    return files.fingerprint([path.resolve(), status.st_size, status.st_mtime_ns, *details])


class Cache:
    """Nothing here is deleted except by `tal clean`, since its source may be gone.

    With no folder it keeps nothing, and when `read_only` it only finds what is there.
    """

    def __init__(self, folder: Path | None, read_only: bool = False) -> None:
        self.folder = None if read_only else folder
        self._places: list[Path] = []  # its own folder, then its neighbours'
        self._digests: dict[str, str] = {}
        if folder is not None:
            self._places = [folder, *sorted(folder.absolute().parents[1].glob(f"*/{folder.name}/"))]
            if (folder / _DIGESTS).is_file():
                self._digests = files.load_json(folder / _DIGESTS, "features")["digests"]

    def content_key(self, paths: Sequence[Path], *details: object) -> str:
        """The same for the same bytes, wherever they lie. Unchanged files are read only once."""
        key = files.fingerprint(list(map(file_key, paths)))
        if key not in self._digests:
            self._digests[key] = files.fingerprint(list(map(files.file_fingerprint, paths)))
        return files.fingerprint([self._digests[key], details])

    def save_digests(self) -> None:
        if self.folder is not None and self._digests:
            files.store_json(self.folder / _DIGESTS, "features", {"digests": self._digests})

    def adopt(self, names: list[str]) -> Path | None:
        """The last of these files, once all are here. Missing ones are linked from a neighbour."""
        if self.folder is not None:
            self.folder.mkdir(parents=True, exist_ok=True)
        for source in self._places:
            # Another disk, or one without hard links, only costs making the files again.
            with contextlib.suppress(OSError):
                if all((source / name).is_file() for name in names):
                    if self.folder is None:
                        return source / names[-1]
                    for name in names:
                        if not (self.folder / name).is_file():
                            os.link(source / name, self.folder / name)
                    return self.folder / names[-1]
        return None

    def is_newer(self, name: str, source: Path) -> bool:
        """Whether this file is here, and was made after `source` was last written or renamed."""
        path = self.adopt([name])
        return path is not None and path.stat().st_mtime_ns >= source.stat().st_ctime_ns

    def require_space(self, size: float) -> None:
        if self.folder is None:
            return
        needed, free = size + SPARE_BYTES, shutil.disk_usage(self.folder).free
        if needed > free:
            raise UserError(
                f"{self.folder}: this needs about {needed / 1e9:.1f} GB more, but the disk has "
                f"{free / 1e9:.1f} GB free; free some space or choose another run folder. What is "
                "done is kept"
            )
