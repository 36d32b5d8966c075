"""Caches of packed videos and of flow, which neighbouring runs share through hard links."""

import contextlib
import os
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.formats import files
from pipeline.formats.features import Features
from pipeline.formats.packed import Packed

SPARE_BYTES = 2**28  # left free for checkpoints and the submission


def source_key(path: Path, *details: object) -> str:
    """Changes whenever the file does, without reading it."""
    status = path.stat()
    return files.fingerprint([path.resolve(), status.st_size, status.st_mtime_ns, *details])


@dataclass(frozen=True)
class Record:
    """What is known of one packed video."""

    key: str
    frames: int
    width: int
    digest: str
    fps: float | None
    extractor: str | None


class Cache:
    """A run's folder of files that are costly to make. With no folder, it keeps nothing."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._used: set[str] = set()
        self._neighbours = (
            [] if folder is None else sorted(folder.absolute().parents[1].glob(f"*/{folder.name}/"))
        )

    def adopt(self, names: list[str]) -> Path | None:
        """The last of these files, once all are here. It is written last, so it vouches for all."""
        if self.folder is None:
            return None
        self.folder.mkdir(parents=True, exist_ok=True)
        self._used.update(names)
        for source in (self.folder, *self._neighbours):
            # Another disk, or one without hard links, only costs making the files again.
            with contextlib.suppress(OSError):
                if all((source / name).is_file() for name in names):
                    for name in names:
                        if not (self.folder / name).is_file():
                            os.link(source / name, self.folder / name)
                    return self.folder / names[-1]
        return None

    def require_space(self, size: float) -> None:
        if self.folder is not None and size + SPARE_BYTES > (
            free := shutil.disk_usage(self.folder).free
        ):
            raise UserError(
                f"{self.folder}: this needs about {(size + SPARE_BYTES) / 1e9:.1f} GB more, "
                f"but the disk has {free / 1e9:.1f} GB free; free some space or choose another "
                "run folder. What is done is kept"
            )


class Store(Cache):
    """The cache of packed videos."""

    def find(self, key: str) -> Record | None:
        path = self.adopt([*(file.name for file in Packed.paths(Path(key))), f"{key}.json"])
        if path is None:
            return None
        try:
            Packed.open(path.with_name(key))
        except (ValueError, EOFError):  # cut short, as by an interrupted copy of the run
            return None
        return Record(**files.load_json(path, "features"))

    def add(self, key: str, packed: Packed, features: Features) -> Record:
        record = Record(
            key, packed.frames, packed.width, packed.digest(), features.fps, features.extractor
        )
        if self.folder is not None:
            packed.save(self.folder / key)
            files.store_json(self.folder / f"{key}.json", "features", asdict(record))
        return record

    def size(self) -> int:
        return (
            0
            if self.folder is None
            else sum(path.stat().st_size for path in self.folder.glob("*.npy"))
        )

    def listing(self, key: str) -> list[str] | None:
        """An archive's members, if it has been read to its end before."""
        path = self.adopt([f"{key}.json"])
        return None if path is None else list(files.load_json(path, "features")["members"])

    def add_listing(self, key: str, members: list[str]) -> None:
        if self.folder is not None:
            files.store_json(self.folder / f"{key}.json", "features", {"members": members})

    def drop_unused(self) -> None:
        """Delete packed copies that nothing asked for since this store was opened."""
        for path in [] if self.folder is None else list(self.folder.glob("?" * 20 + ".*")):
            if path.name not in self._used:
                path.unlink()
