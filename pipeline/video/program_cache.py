"""Keep exported backbones between commands, since exporting one takes longer than a short video."""

import contextlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from pipeline.core.errors import import_extra
from pipeline.formats import files

DIGEST = "digest.txt"


def _digest(folder: Path) -> str:
    return files.fingerprint(files.digests(sorted(folder.glob("model.*"))))


def _is_whole(folder: Path) -> bool:
    stated = folder / DIGEST
    return stated.is_file() and stated.read_bytes() == _digest(folder).encode()


@contextlib.contextmanager
def cached_program(key: str, export: Callable[[Path], object]) -> Iterator[Path]:
    """The prefix of the model.* files that `export` writes into a folder, now or earlier."""
    cache = Path(import_extra("huggingface_hub.constants", "video").HF_ASSETS_CACHE, "paddle-tal")
    kept = cache / key
    if _is_whole(kept):
        yield kept / "model"
        return
    with tempfile.TemporaryDirectory() as scratch:
        fresh = Path(scratch, "program")
        export(fresh)
        # A cache that is read-only or full, or that another command is writing, only costs time.
        with contextlib.suppress(OSError):
            for path in fresh.iterdir():
                with files.atomic_path(kept / path.name) as partial:
                    shutil.copyfile(path, partial)
            files.write_text(kept / DIGEST, _digest(fresh))
        yield fresh / "model"
