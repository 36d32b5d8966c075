"""Features kept as two files a video: NAME_rgb with NAME_flow, or in rgb/ and flow/ folders."""

import re
from itertools import product
from pathlib import Path, PurePath

from pipeline.formats.names import video_name

_IN_NAME = re.compile(r"(?<=.)[_.-](rgb|flow)$", re.IGNORECASE)
_IN_FOLDER = re.compile(r"(?<![a-z])(rgb|flow)(?![a-z])", re.IGNORECASE)
_SPELLINGS = {"rgb": ("rgb", "RGB", "Rgb"), "flow": ("flow", "Flow", "FLOW")}
_DEPTH = 3  # folders above a file that may name its stream, as in rgb/train/x.npy


def without_stream(name: str) -> str:
    return _IN_NAME.sub("", name)


def stream_of(path: PurePath) -> str | None:
    """'rgb' or 'flow', if the file's name or one of its folders says so."""
    marks = [_IN_NAME.search(video_name(path.name))]
    marks += [_IN_FOLDER.search(folder.name) for folder in path.parents[:_DEPTH]]
    return next((mark[1].lower() for mark in marks if mark), None)


def stream_files(path: Path) -> tuple[Path, ...]:
    """The RGB and the flow file, if `path` is one of such a pair, and otherwise `path` alone."""
    if (own := stream_of(path)) is None:
        return (path,)
    spellings = _SPELLINGS["flow" if own == "rgb" else "rgb"]
    mark, folders = _IN_NAME.search(path.stem), path.parent.parts
    for depth, in_name, in_folder in product(range(_DEPTH + 1), spellings, spellings):
        stem = path.stem[: mark.start(1)] + in_name if mark else path.stem
        kept = max(len(folders) - depth, 0)
        renamed = (_IN_FOLDER.sub(in_folder, name) for name in folders[kept:])
        other = Path(*folders[:kept], *renamed, stem + path.suffix)
        if other != path and other.is_file():
            return (path, other) if own == "rgb" else (other, path)
    return (path,)


def features_name(files: tuple[Path, ...]) -> str:
    """The id of the video that these `stream_files` belong to."""
    name = video_name(files[0].name)
    return without_stream(name) if len(files) > 1 else name
