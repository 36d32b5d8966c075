"""Decide which files of a folder are its labels, and read them as one."""

import re
from collections import Counter
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from pipeline.core.errors import UserError, raise_all
from pipeline.formats import folders
from pipeline.formats.labels.context import Footage
from pipeline.formats.labels.core import Labels, NoHeader, NotLabels, Predictions
from pipeline.formats.labels.reading import (
    LABEL_SUFFIXES,
    TABLE_SUFFIXES,
    read_file,
    with_one_spelling,
)
from pipeline.formats.labels.subsets import subset_of_file, with_listed_subsets
from pipeline.formats.names import THUMOS_NAMES
from pipeline.formats.streams import features_name, stream_files
from pipeline.segments.overlap import intersection

DEMO_VIDEO = re.compile(r"generated_(train|test_A)_\d{4}")
_PREFERENCE = (
    "label_cls14_train.json",
    "label*train*.json",
    "label*.json",
    "label*.csv",
    "anet_anno_action.json",
    "gt.json",
    THUMOS_NAMES,
    "*.json",
    "*.csv",
    "label*",
    "*",
)


def _could_be_labels(path: Path) -> bool:
    if path.name.startswith("~$"):  # Excel's mark on a workbook that is open
        return False
    has_suffix = path.suffix.lower() in LABEL_SUFFIXES
    return path.name == THUMOS_NAMES or (has_suffix and not folders.is_features(path))


def _preference(path: Path) -> int:
    return next(at for at, form in enumerate(_PREFERENCE) if fnmatch(path.name.lower(), form))


class _Shelf:
    """The files that could be labels, sorted by what they turn out to hold."""

    def __init__(self, paths: list[Path], footage: Footage) -> None:
        self.read: dict[Path, Labels] = {}
        self.broken: dict[Path, UserError] = {}
        self.others: dict[Path, UserError] = {}
        for path in filter(_could_be_labels, paths):
            try:
                self.read[path] = read_file(path, footage)
            except UserError as error:
                is_broken = not isinstance(error, NotLabels) and _is_meant(path, footage)
                (self.broken if is_broken else self.others)[path] = error
        # A table without a header, named like a video, is one of the sheets if the others are.
        kinds = {(path.parent, path.suffix) for path in self.read if footage.find(path.stem)}
        for path, cause in list(self.others.items()):
            is_sheet = (path.parent, path.suffix) in kinds and footage.find(path.stem)
            is_called_so = path.name.lower().startswith("label") and path.suffix == ".csv"
            if (is_sheet or is_called_so) and isinstance(cause, NoHeader):
                self.broken[path] = self.others.pop(path)

    @property
    def lists(self) -> list[Path]:
        """Tables and text without labels, which may list subsets."""
        return [
            path
            for path, error in self.others.items()
            if path.suffix.lower() in TABLE_SUFFIXES
            and isinstance(error, NotLabels)
            and not isinstance(error, Predictions)
        ]

    def refuse_if_empty(self, folder: Path) -> None:
        if not self.read and not self.broken:
            remedy = (
                f"{folder}: there is no label file; put one there, such as a labels.csv with the "
                "columns video, start, end and label, or name it with --set labels=FILE"
            )
            raise UserError("\n".join([remedy, *map(str, list(self.others.values())[:5])]))


def _is_meant(path: Path, footage: Footage) -> bool:
    """Whether an unreadable file was meant as labels: a stray readme.txt was not."""
    is_named_so = path.name.lower().startswith("label") or footage.find_within(path.stem)
    return path.suffix.lower() != ".txt" or bool(is_named_so)


def _joined(parts: list[Labels], folder: Path) -> Labels:
    """Files that label different videos. A name such as labels_test.csv gives their subset."""
    if len(parts) == 1:
        return parts[0]
    videos, homes = [], dict[str, Path]()
    for part in parts:
        is_about_one_video = len(part.videos) == 1 and next(iter(part.videos)) in part.path.stem
        subset = None if is_about_one_video else subset_of_file(part.path)
        for name, video in part.videos.items():
            if (first := homes.setdefault(name, part.path)) != part.path:
                both = " and ".join(str(path.relative_to(folder)) for path in (first, part.path))
                raise UserError(
                    f"{folder}: several files could be the labels, since {both} both label "
                    f"{name}; merge them, or choose with --set labels=FILE"
                )
            videos.append(replace(video, subset=video.subset or subset))
    ids = [part.class_ids for part in parts]
    return Labels(
        parts[0].path,
        {video.name: video for video in videos},
        class_ids=ids[0] if all(own == ids[0] for own in ids) else {},
        notes=sum((part.notes for part in parts), Counter()),
        remarks=list(dict.fromkeys(remark for part in parts for remark in part.remarks)),
        problems=[problem for part in parts for problem in part.problems],
        files=tuple(path for part in parts for path in part.files),
        needs_subsets=any(part.needs_subsets for part in parts),
    )


def _is_made(labels: Labels) -> bool:
    """By a model, or by `tal demo`. Such labels count only where there are no others."""
    return all(v.model_made or DEMO_VIDEO.fullmatch(v.name) for v in labels.videos.values())


def _continues(other: Labels, chosen: Labels) -> bool:
    """Whether it adds actions of the same classes elsewhere, and so is no other version."""
    shared = other.videos.keys() & chosen.videos.keys()
    pairs = [(other.videos[name].actions, chosen.videos[name].actions) for name in shared]
    return (
        any(len(ours) for ours, _ in pairs)
        and not set(other.classes).isdisjoint(chosen.classes)
        and not any(
            set(ours.starts) & set(theirs.starts)
            or any(intersection(bounds, theirs.bounds).any() for bounds in ours.bounds)
            for ours, theirs in pairs
        )
    )


def _passed_over(other: Labels, chosen: Labels, trainable: set[str]) -> str:
    """A remark on a file that is not used. If that would lose labels, the user has to choose."""
    if not _is_made(other):
        both = f"{other.path}: this second label file"
        choose = f"or use one alone, as with --set labels={chosen.path.name}"
        if more := sorted(other.videos.keys() & trainable - chosen.videos.keys()):
            raise UserError(
                f"{both} has videos that {chosen.path.name} lacks, such as {more[0]}; merge the "
                f"two, read every label file with --set labels=., {choose}"
            )
        if _continues(other, chosen):
            raise UserError(f"{both} adds actions to {chosen.path.name}; merge the two, {choose}")
    return f"{other.path.name} also holds labels, and is not used; choose it with --set labels=FILE"


def _preferred(shelf: _Shelf, data: Path, media: list[Path]) -> Labels:
    parts = {
        features_name(stream_files(path)): folders.part_of(path.parent.relative_to(data))
        for path in media
    }
    trainable = {name for name, part in parts.items() if part == "train"}

    def rank(path: Path) -> tuple[bool, bool, int]:
        labels = shelf.read.get(path)
        if labels is None:
            return False, False, _preference(path)
        are_answers = all(parts.get(name, "train") != "train" for name in labels.videos)
        is_class_list = not labels.action_count and parts.keys().isdisjoint(labels.videos)
        return are_answers or is_class_list, _is_made(labels), _preference(path)

    ranks = {path: rank(path) for path in (*shelf.read, *shelf.broken)}
    best = min(ranks.values())
    raise_all([error for path, error in shelf.broken.items() if ranks[path] == best])
    chosen = _joined([own for path, own in shelf.read.items() if ranks[path] == best], data)
    remarks = [
        _passed_over(own, chosen, trainable)
        for path, own in shelf.read.items()
        if ranks[path] > best
    ]
    remarks += [f"not used: {error}" for error in shelf.broken.values()]
    return replace(chosen, remarks=chosen.remarks + remarks)


def _everything_in(folder: Path, footage: Footage) -> tuple[Labels, list[Path]]:
    shelf = _Shelf(list(folders.walk(folder)), footage)
    shelf.refuse_if_empty(folder)
    raise_all(list(shelf.broken.values()))
    parts = list(shelf.read.values())
    return _joined([own for own in parts if not _is_made(own)] or parts, folder), shelf.lists


def _named(path: Path, footage: Footage, around: list[Path]) -> Labels:
    """The labels in a file or folder, with subsets from any list among the files `around` it."""
    if path.is_dir():
        labels, lists = _everything_in(path, footage)
    else:
        labels, lists = read_file(path, footage, scored=True), []
        beside = "*.csv" if labels.needs_subsets else "video_info_new.csv"
        around = [*around, *sorted(path.parent.glob(beside))]
    if any(video.subset is None for video in labels.videos.values()):
        tables = (own for own in around if own.suffix.lower() in TABLE_SUFFIXES)
        lists += _Shelf([own for own in tables if own not in labels.files], footage).lists
    return with_one_spelling(with_listed_subsets(labels, dict.fromkeys(lists)))


def read_labels(path: Path, footage: Footage | None = None) -> Labels:
    """The labels of a file, or of a folder of files, as given: nothing is clipped or dropped."""
    return _named(path, footage or Footage(), []).sound()


def find_labels(data: Path, named: Path | None, footage: Footage | None = None) -> Labels:
    """A data folder's labels, with unreadable rows in their `problems`."""
    paths = list(folders.walk(data))
    media = [path for path in paths if folders.is_features(path) or folders.is_video(path)]
    footage = footage or Footage({features_name(stream_files(path)) for path in media})
    if named is not None:
        return _named(data / named if (data / named).exists() else named, footage, paths)
    shelf = _Shelf(paths, footage)
    shelf.refuse_if_empty(data)
    labels = with_listed_subsets(_preferred(shelf, data, media), shelf.lists)
    skipped = [path.name for path, error in shelf.others.items() if isinstance(error, Predictions)]
    remarks = [f"{name} holds predictions, and is not used" for name in skipped]
    return with_one_spelling(replace(labels, remarks=labels.remarks + remarks))
