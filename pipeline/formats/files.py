"""Atomic writes, guarded reads, and the version mark on everything that is stored."""

import contextlib
import hashlib
import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

from pipeline.core.errors import UserError
from pipeline.segments import Array

FORMAT_VERSIONS = {
    "candidates": 1,
    "checkpoint": 1,
    "config": 1,
    "export": 1,
    "features": 1,
    "flow": 1,
    "instances": 1,
    "stamp": 1,
    "weights": 1,
}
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
        file.write(text.encode(encoding))
    return path


def write_json(path: Path, content: Any, indent: int | None = None) -> Path:
    return write_text(path, json.dumps(content, ensure_ascii=False, allow_nan=False, indent=indent))


def refuse_oversize(name: object, size: int, limit: int) -> None:
    if size > limit:
        raise UserError(
            f"{name}: {size / 2**20:,.0f} MiB is over the limit of {limit / 2**20:,.0f} MiB for "
            "this kind of file; check that it is the right file, or split it"
        )


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    if not path.is_file():
        raise UserError(f"{path}: there is no such file; check the path")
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


def fingerprint(content: Any) -> str:
    """A short digest of bytes, or of anything that JSON can hold."""
    if not isinstance(content, bytes):
        content = json.dumps(content, sort_keys=True, default=str).encode()
    return hashlib.sha256(content).hexdigest()[:20]


def file_fingerprint(path: Path) -> str:
    return fingerprint(read_bytes(path, limit=2**33))


def marked(kind: str, content: Mapping[str, Any]) -> dict[str, Any]:
    return {"format": f"{kind}/{FORMAT_VERSIONS[kind]}", **content}


def unmarked(kind: str, content: Any, path: Path) -> dict[str, Any]:
    """`content` without its version mark, which must be one that this release reads."""
    found = content.get("format") if isinstance(content, dict) else None
    if found != marked(kind, {})["format"]:
        raise UserError(
            f"{path}: its format is {found}, but this release reads {marked(kind, {})['format']}; "
            "check the path, or upgrade paddle-tal"
        )
    return {key: value for key, value in content.items() if key != "format"}


def store_json(path: Path, kind: str, content: Mapping[str, Any]) -> Path:
    return write_json(path, marked(kind, content))


def load_json(path: Path, kind: str) -> dict[str, Any]:
    return unmarked(kind, read_json(path), path)


def store_arrays(path: Path, kind: str, arrays: Mapping[str, Array], **header: Any) -> Path:
    members: dict[str, Any] = {"header": np.array(json.dumps(marked(kind, header))), **arrays}
    with atomic_file(path) as file:
        np.savez(file, **members)
    return path


def load_arrays(path: Path, kind: str) -> tuple[dict[str, Array], dict[str, Any]]:
    """The arrays and the header that `store_arrays` wrote."""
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
