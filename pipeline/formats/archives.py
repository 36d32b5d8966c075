"""Read many videos' features out of one file, in order and in memory: nothing is unpacked."""

import gzip
import tarfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from pipeline.core.errors import UserError
from pipeline.formats.features import MAX_FEATURE_BYTES, Features, as_features, parse_features
from pipeline.formats.files import read_bytes, refuse_oversize
from pipeline.formats.folders import ARCHIVE_SUFFIX, is_features, is_hidden, walk
from pipeline.formats.labels import thumos
from pipeline.formats.names import THUMOS_NAMES
from pipeline.formats.pickles import parse_npy

Member = tuple[str, Callable[[], Features]]
MAX_MEMBERS = 10**6


def is_archive(path: Path) -> bool:
    return bool(ARCHIVE_SUFFIX.search(path.name)) or path.name.endswith("JOINTFeatures.npy")


def _tar_members(path: Path, wanted: Callable[[str], bool]) -> Iterator[Member]:
    try:
        with tarfile.open(path) as archive:
            for count, member in enumerate(archive):
                name, where = PurePosixPath(member.name), f"{path}: {member.name}"
                refuse_oversize(where, member.size, MAX_FEATURE_BYTES)
                if count >= MAX_MEMBERS:
                    raise UserError(
                        f"{path}: it holds over {MAX_MEMBERS:,} files; pack the features alone"
                    )
                # A hard link is a second name for a member; a symbolic one could point anywhere.
                is_stored = member.isfile() or member.islnk()
                holds_features = is_stored and is_features(name) and not is_hidden(name.name)
                if holds_features and wanted(member.name):
                    file: Any = archive.extractfile(member)
                    yield member.name, partial(parse_features, file.read(), where)
            stream: Any = archive.fileobj
            if len(stream.read(2**22)) < tarfile.BLOCKSIZE:  # also makes gzip verify its checksum
                raise EOFError("it stops before its end mark")
    except (tarfile.TarError, EOFError, KeyError, zlib.error, gzip.BadGzipFile) as error:
        cause = " ".join(str(error).split())
        raise UserError(
            f"{path}: the archive is truncated or damaged ({cause}); download it again"
        ) from error


def _thumos_members(path: Path, wanted: Callable[[str], bool]) -> Iterator[Member]:
    listing = next((file for file in walk(path.parent) if file.name == THUMOS_NAMES), None)
    if listing is None:
        raise UserError(f"{path}: {THUMOS_NAMES} is missing; put the annotations beside this file")
    names, arrays = thumos.read_array(listing), parse_npy(read_bytes(path, MAX_FEATURE_BYTES), path)
    if len(names) != len(arrays):
        raise UserError(f"{path}: it holds {len(arrays)} videos, but {listing} names {len(names)}")
    for name, values in zip(names, arrays, strict=True):
        if wanted(name):
            yield name, partial(as_features, values, f"{path}: {name}")


def members(path: Path, wanted: Callable[[str], bool]) -> Iterator[Member]:
    """Each wanted member's name, with a function that parses it. `wanted` sees every name."""
    return (_thumos_members if path.suffix == ".npy" else _tar_members)(path, wanted)
