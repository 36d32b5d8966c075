"""Which clips a data folder holds, and their classes: from split lists, or a folder per class."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.formats import files, folders
from pipeline.formats.labels import clean_text, video_name

RGB_FOLDER, FLOW_FOLDER = "jpegs_256", "tvl1_flow"
Row = tuple[str, str, str]  # a listed name, its class and its subset
_UCF_LIST = re.compile(r"(train|test)list0*(\d+)\.txt", re.IGNORECASE)
_HMDB_LIST = re.compile(r"(.+)_test_split(\d+)\.txt", re.IGNORECASE)
_SUBSET_FOLDERS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SUBSET_FOLDERS |= dict.fromkeys(("val", "valid", "validation"), "validation")


@dataclass(frozen=True)
class ListedClip:
    name: str  # unique: it includes the class
    label: str
    subset: str  # "train", "validation" or "test"
    source: Path | None  # a video or a folder of frames; None if it is missing
    flow: tuple[Path, Path] | None = None  # the user's own folders of u and v


def _lines(path: Path) -> Iterator[tuple[str, int | None]]:
    """Each line's text, and the number after it."""
    for line in map(clean_text, files.read_text(path).splitlines()):
        if parts := re.fullmatch(r"(.+?)(?:\s+([0-9]{1,9}))?", line):
            yield parts[1], None if parts[2] is None else int(parts[2])


def _class_index(paths: list[Path]) -> dict[int, str]:
    index = {}
    for path in [path for path in paths if path.name.lower() == "classind.txt"][:1]:
        for line in filter(None, map(clean_text, files.read_text(path).splitlines())):
            if not (parts := re.fullmatch(r"([0-9]{1,9})\s+(.+)", line)):
                raise UserError(f"{path}: expected a number and a class, not '{line}'")
            index[int(parts[1])] = parts[2]
    return index


def _ucf_rows(path: Path, subset: str, index: dict[int, str]) -> Iterator[Row]:
    spelling = {label.casefold(): label for label in index.values()}
    for text, number in _lines(path):
        *parents, _ = re.split(r"[/\\]", text)
        numbered = None if number is None else index.get(number)
        label = spelling.get(parents[-1].casefold(), parents[-1]) if parents else numbered
        if not label:
            raise UserError(f"{path}: '{text}' has no class; write it as Class/video.avi")
        if numbered not in (None, label):
            raise UserError(
                f"{path}: {text} has the number {number}, which classInd.txt gives to {numbered}; "
                "correct one of them"
            )
        yield video_name(text), label, subset


def _hmdb_rows(path: Path, label: str) -> Iterator[Row]:
    for text, number in _lines(path):
        if number not in (0, 1, 2):
            raise UserError(f"{path}: '{text}' must be followed by 1 (train), 2 (test) or 0")
        if number:
            yield video_name(text), clean_text(label), "train" if number == 1 else "test"


def _listed_rows(data: Path, paths: list[Path], split: int) -> list[Row]:
    """The rows of the split's lists. Nothing if there are none."""
    rows: list[Row] = []
    splits, index = set(), _class_index(paths)
    for path in paths:
        if named := _UCF_LIST.fullmatch(path.name) or _HMDB_LIST.fullmatch(path.name):
            splits.add(int(named[2]))
            if int(named[2]) == split and named.re is _UCF_LIST:
                rows += _ucf_rows(path, named[1].lower(), index)
            elif int(named[2]) == split:
                rows += _hmdb_rows(path, named[1])
    if splits and not rows:
        raise UserError(
            f"{data}: it has lists for split {', '.join(map(str, sorted(splits)))}, and no clip is "
            f"listed for split {split}; fill the lists, or choose with --set split=N"
        )
    return rows


def _subfolders(paths: list[Path], name: str, below: str = "") -> dict[str, Path]:
    parents = [path / below for path in paths if path.name == name and (path / below).is_dir()]
    return {
        clean_text(child.name).casefold(): child
        for parent in parents
        for child in parent.iterdir()
        if child.is_dir()
    }


def _from_lists(data: Path, paths: list[Path], rows: list[Row]) -> list[ListedClip]:
    videos = defaultdict(list)
    for path in filter(folders.is_video, paths):
        videos[video_name(path.name).casefold()].append(path)
    frames = _subfolders(paths, RGB_FOLDER)
    u, v = (_subfolders(paths, FLOW_FOLDER, axis) for axis in "uv")
    classes_of = defaultdict(set)
    for name, label, _ in rows:
        classes_of[name.casefold()].add(label)
    clips: dict[tuple[str, str], ListedClip] = {}
    for name, label, subset in rows:
        key = name.casefold()
        found = [p for p in videos[key] if clean_text(p.parent.name).casefold() == label.casefold()]
        if len(classes_of[key]) == 1:  # else only its class's folder can tell which clip is meant
            found = [frames[key]] if key in frames else found or videos[key]
        if len(found) > 1:
            raise UserError(f"{found[1]}: it and {found[0]} could both be {name}; remove one")
        flow = (u[key], v[key]) if found and found[0].is_dir() and key in u and key in v else None
        clip = ListedClip(f"{label}/{name}", label, subset, found[0] if found else None, flow)
        if clips.setdefault((label, key), clip).subset != subset:
            raise UserError(f"{data}: {clip.name} is listed to train and to test; remove one line")
    return list(clips.values())


def _from_folders(data: Path, videos: list[Path]) -> list[ListedClip]:
    """A clip's class is the first folder in which the videos' paths differ."""
    parents = {
        path: [clean_text(p) for p in path.parent.relative_to(data).parts] for path in videos
    }
    named = {
        path: [part for part in parts if part.lower() not in _SUBSET_FOLDERS]
        for path, parts in parents.items()
    }
    levels = zip(*named.values(), strict=False)
    shared, clips = len(list(takewhile(lambda names: len(set(names)) == 1, levels))), []
    for path in videos:
        if len(named[path]) == shared:
            raise UserError(
                f"{path}: its class is unknown; put the clips of each class, of two or more, in a "
                "folder named after it"
            )
        label = named[path][shared]
        subsets = [_SUBSET_FOLDERS[p.lower()] for p in parents[path] if p not in named[path]]
        name = path.relative_to(data).as_posix()
        clips.append(ListedClip(name, label, subsets[-1] if subsets else "train", path))
    return clips


def list_clips(data: Path, split: int) -> list[ListedClip]:
    paths = sorted(folders.walk(data, closed=(RGB_FOLDER, FLOW_FOLDER)), key=folders.natural_order)
    if rows := _listed_rows(data, paths, split):
        return _from_lists(data, paths, rows)
    if videos := list(filter(folders.is_video, paths)):
        return _from_folders(data, videos)
    raise UserError(
        f"{data}: it holds no clips; give a folder of videos for each class, or {RGB_FOLDER} with "
        "UCF101's or HMDB51's split lists"
    )
