"""One video's features as users keep them: .pkl, .npy, .npz or ActivityNet's .csv."""

import io
import pickle
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from types import SimpleNamespace
from typing import Any

import numpy as np

from pipeline.core.errors import UserError
from pipeline.formats.files import atomic_file, read_bytes, refuse_oversize
from pipeline.formats.pickles import parse_npy, parse_pickle
from pipeline.segments import Array

CONTEST_KEY = "image_feature"
MAX_FEATURE_BYTES = 8 * 2**30
MAX_WIDTH = 65_536
CROP_COUNTS = (1, 2, 3, 5, 10)  # views of each frame, as in a ten-crop
STREAM_SLACK = 2  # flow needs two frames, so it may be a step or two shorter


@dataclass(frozen=True, eq=False)
class Features:
    values: Array  # (frames, width), or as stored until `by_frame`
    fps: float | None = None
    extractor: str | None = None
    source: str | None = None  # a digest of the video that `tal extract` made them from

    def by_frame(self, channels_first: bool, name: object) -> "Features":
        """Stored features as (frames, width)."""
        values = self.values.T if channels_first else self.values
        if values.shape[1] > MAX_WIDTH:
            raise UserError(
                f"{name}: a width of {values.shape[1]} is over the limit of {MAX_WIDTH}; if the "
                "array is transposed, save it as (frames, width)"
            )
        return replace(self, values=values)


def _parse_npz(content: bytes, name: str) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = archive.infolist()
            refuse_oversize(name, sum(member.file_size for member in members), MAX_FEATURE_BYTES)
            return {PurePath(m.filename).stem: parse_npy(archive.read(m), name) for m in members}
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UserError(
            f"{name}: truncated, or not an .npz file ({error}); copy it again"
        ) from error


def _parse_csv(content: bytes, name: str) -> Array:
    try:
        return np.loadtxt(io.BytesIO(content), delimiter=",", skiprows=1, ndmin=2)
    except ValueError as error:
        raise UserError(f"{name}: expected a header row, then rows of numbers ({error})") from error


def _pick_array(fields: dict[Any, Any], name: str) -> Any:
    if CONTEST_KEY in fields:
        return fields[CONTEST_KEY]
    tables = [value for value in fields.values() if getattr(value, "ndim", 0) >= 2]
    if len(tables) != 1:
        raise UserError(
            f"{name}: it has the keys {', '.join(map(str, fields)) or '(none)'}, but no "
            f"'{CONTEST_KEY}'; store the (frames, width) features under that key"
        )
    return tables[0]


def _without_crops(values: Array) -> Array:
    if values.ndim > 2 and values.shape[2:] == (1,) * (values.ndim - 2):
        return values.reshape(values.shape[:2])  # pooled CNN output: (frames, width, 1, 1)
    if values.ndim == 3 and values.dtype.kind in "fiu":
        for axis in (1, 0):  # (frames, crops, width), or else (crops, frames, width)
            if values.shape[axis] in CROP_COUNTS:
                return values.mean(axis, np.float32)
    return values


def as_features(stored: Any, name: str) -> Features:
    """Check an array, or a dict that holds one, and wrap it. Crops are averaged."""
    fields = stored if isinstance(stored, dict) else {CONTEST_KEY: stored}
    try:
        values = _without_crops(np.asarray(_pick_array(fields, name)))
        fps = None if fields.get("fps") is None else float(fields["fps"])
    except (ValueError, TypeError) as error:
        raise UserError(
            f"{name}: expected rows of equal width and a numeric fps ({error})"
        ) from error
    if values.ndim != 2 or values.dtype.kind not in "fiu" or not values.size:
        raise UserError(
            f"{name}: expected numbers of shape (frames, width) or (frames, crops, width), but "
            f"found {values.dtype} of shape {values.shape}; extract this video's features again"
        )
    if fps is not None and not 0 < fps < np.inf:
        raise UserError(f"{name}: its fps is {fps}; store a positive rate, or none")
    extractor, source = fields.get("extractor"), fields.get("source")
    source = source if isinstance(source, str) else None
    return Features(values, fps, None if extractor is None else str(extractor), source)


def parse_features(content: bytes, name: str) -> Features:
    parsers = {".npy": parse_npy, ".npz": _parse_npz, ".csv": _parse_csv}
    return as_features(
        parsers.get(PurePath(name).suffix.lower(), parse_pickle)(content, name), name
    )


def read_stored(path: Path) -> Features:
    return parse_features(read_bytes(path, MAX_FEATURE_BYTES), str(path))


def read_features(*paths: Path, channels_first: bool = False) -> Features:
    """One file's features, or those of a video's RGB and flow files side by side."""
    first, *others = (read_stored(path).by_frame(channels_first, path) for path in paths)
    if not others:
        return first
    lengths = [len(stream.values) for stream in (first, *others)]
    if max(lengths) - min(lengths) > STREAM_SLACK:
        raise UserError(
            f"{paths[0]}: it has {lengths[0]} frames, but {paths[1]} has {lengths[1]}; extract "
            "both at one rate, and save them the same way round"
        )
    streams = [stream.values[: min(lengths)] for stream in (first, *others)]
    return replace(first, values=np.concatenate(streams, axis=1))


def write_features(
    path: Path, batches: Iterable[Array], fps: float, extractor: str, source: str | None = None
) -> int:
    """Write a contest-style .pkl from (frames, width) batches, in flat memory. Returns frames."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        for batch in batches:
            spool.write(batch.astype(np.float32).tobytes())
        spool.flush()
        values = np.asarray(np.memmap(spool, np.float32, "r")).reshape(-1, batch.shape[1])
        with atomic_file(path) as file:

            def write(part: Any) -> None:
                # Pickle hands the array over as one buffer; copying the spool leaves it unmapped.
                if isinstance(part, pickle.PickleBuffer):
                    spool.seek(0)
                    shutil.copyfileobj(spool, file)
                else:
                    file.write(part)

            content = {CONTEST_KEY: values, "fps": fps, "extractor": extractor, "source": source}
            pickle.dump(content, SimpleNamespace(write=write), protocol=5)
    return len(values)
