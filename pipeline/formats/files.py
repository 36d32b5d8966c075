"""Atomic writes, guarded reads, and the version mark on everything that is stored."""

import contextlib
import hashlib
import json
import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import is_dataclass
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
from pydantic import BaseModel

from pipeline.core.errors import UserError
from pipeline.formats.versions import marked, unmarked
from pipeline.segments import Array, Arrays

MAX_TEXT_BYTES = 2**30


@contextlib.contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes `path` only once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # One name per target, so that a rerun overwrites what a killed one left behind.
    partial = path.with_name(f".{fingerprint(path.name)}.partial")
    try:
        partial.unlink(missing_ok=True)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    with atomic_path(path) as partial, partial.open("wb") as file:
        yield file


def write_text(path: Path, text: str, encoding: str = "utf-8") -> Path:
    with atomic_file(path) as file:
        # A path that is not UTF-8 becomes an escape, which JSON reads back as the same path.
        file.write(text.encode(encoding, "backslashreplace"))
    return path


def write_json(path: Path, content: Any, indent: int | None = None) -> Path:
    return write_text(path, json.dumps(content, ensure_ascii=False, allow_nan=False, indent=indent))


def refuse_oversize(name: object, size: int, limit: int) -> None:
    if size > limit:
        raise UserError(
            f"{name}: {size / 2**20:,.0f} MiB is over the limit of {limit / 2**20:,.0f} MiB for "
            "this kind of file; check that it is the right file, or split it"
        )


def _require_file(path: Path) -> None:
    if not path.is_file():
        raise UserError(f"{path}: there is no such file; check the path")


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    _require_file(path)
    refuse_oversize(path, path.stat().st_size, limit)
    return path.read_bytes()


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(
            f"{path}: this is not UTF-8 text; save it as UTF-8 (in a spreadsheet: 'CSV UTF-8')"
        ) from error


def parse_json(content: bytes, name: object) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            keys = sorted(key for key, _ in pairs)
            twice = next(a for a, b in pairwise(keys) if a == b)
            raise UserError(f"{name}: the key '{twice}' is a duplicate; keep one or merge them")
        return mapping

    try:
        return json.loads(content, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise UserError(
            f"{name}: not valid JSON ({error}); correct it and save as UTF-8"
        ) from error


def read_json(path: Path) -> Any:
    return parse_json(read_bytes(path), path)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return vars(value) if is_dataclass(value) or isinstance(value, BaseModel) else str(value)


def fingerprint(content: Any) -> str:
    """A short digest of plain values, arrays, dataclasses and settings."""
    text = json.dumps(content, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def file_fingerprint(path: Path) -> str:
    _require_file(path)
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()[:20]


def digests(paths: Iterable[Path]) -> list[str]:
    """The fingerprints of those files that exist."""
    return [file_fingerprint(path) for path in paths if path.is_file()]


def store_json(path: Path, kind: str, content: Mapping[str, Any]) -> Path:
    return write_json(path, marked(kind, content))


def load_json(path: Path, kind: str) -> dict[str, Any]:
    return unmarked(kind, read_json(path), path)


def store_arrays(path: Path, kind: str, arrays: Mapping[str, Array], **header: Any) -> Path:
    members: dict[str, Any] = {"header": np.array(json.dumps(marked(kind, header))), **arrays}
    with atomic_file(path) as file:
        np.savez(file, **members)
    return path


def load_arrays(path: Path, kind: str) -> tuple[Arrays, dict[str, Any]]:
    """The arrays and the header that `store_arrays` wrote."""
    _require_file(path)
    try:
        with path.open("rb") as file:
            arrays = dict(np.load(file))
        header = json.loads(str(arrays.pop("header")))
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path}: damaged, or not a {kind} file of paddle-tal; restore it, or delete it and "
            "rerun"
        ) from error
    return arrays, unmarked(kind, header, path)
