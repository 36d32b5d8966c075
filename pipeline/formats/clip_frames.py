"""A clip as JPEGs of its frames and flow: in a user's folders, or in one file of our cache."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from pipeline.core.errors import UserError, import_extra
from pipeline.formats import files, folders
from pipeline.segments import Array

PARTS = ("rgb", "u", "v")
QUALITY = 95
Jpeg = Path | Array  # a file, or its bytes


def jpegs_in(folder: Path) -> list[Path]:
    paths = [path for path in folder.iterdir() if re.fullmatch(r"[^.].*\.jpe?g", path.name, re.I)]
    if not paths:
        raise UserError(f"{folder}: it holds no .jpg frames; copy it again")
    return sorted(paths, key=folders.natural_order)


def _content(jpeg: Jpeg) -> Array:
    return np.fromfile(jpeg, np.uint8) if isinstance(jpeg, Path) else jpeg


def decode(jpeg: Jpeg, colour: bool) -> Array:
    cv2 = import_extra("cv2", "video")
    content = _content(jpeg)
    mode = cv2.IMREAD_COLOR if colour else cv2.IMREAD_GRAYSCALE
    picture = cv2.imdecode(content, mode) if len(content) else None
    if picture is None:
        name = jpeg if isinstance(jpeg, Path) else "a cached frame"
        raise UserError(f"{name}: it is damaged, or not a JPEG; copy it again")
    return cv2.cvtColor(picture, cv2.COLOR_BGR2RGB) if colour else picture


class Clip:
    """Frames are decoded when first asked for. Flow `i` leads from frame `i` to the next."""

    def __init__(self, rgb: Sequence[Jpeg], u: Sequence[Jpeg], v: Sequence[Jpeg]) -> None:
        self.jpegs = dict(zip(PARTS, (rgb, u, v), strict=True))
        self.frames = min(len(rgb), len(u) + 1, len(v) + 1)
        self._pictures: dict[tuple[str, int], Array] = {}

    def _picture(self, part: str, position: int) -> Array:
        if (part, position) not in self._pictures:
            self._pictures[part, position] = decode(self.jpegs[part][position], part == "rgb")
        return self._pictures[part, position]

    def rgb(self, frame: int) -> Array:
        """(H, W, 3) bytes."""
        return self._picture("rgb", frame)

    def flow(self, positions: Iterable[int]) -> Array:
        """(positions, 2, H, W) bytes. Beyond the clip's ends, its first and last flow repeat."""
        last = max(self.frames - 2, 0)
        inside = [min(max(position, 0), last) for position in positions]
        return np.array([[self._picture(part, i) for part in PARTS[1:]] for i in inside])

    @classmethod
    def of(cls, frames: Iterable[tuple[Array, Array]]) -> "Clip":
        """From each frame's (H, W, 3) picture and (2, h, w) flow."""
        cv2 = import_extra("cv2", "video")
        rows = [
            [
                cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].ravel()
                for picture in (cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), *flow)
            ]
            for rgb, flow in frames
        ]
        return cls(*zip(*rows, strict=True))

    def save(self, path: Path) -> None:
        contents = {part: list(map(_content, jpegs)) for part, jpegs in self.jpegs.items()}
        arrays = {part: np.concatenate(own) for part, own in contents.items()}
        sizes = {part: list(map(len, own)) for part, own in contents.items()}
        files.store_arrays(path, "flow", arrays, sizes=sizes)

    @classmethod
    def load(cls, path: Path) -> "Clip":
        arrays, header = files.load_arrays(path, "flow")
        return cls(*(np.split(arrays[p], np.cumsum(header["sizes"][p])[:-1]) for p in PARTS))
