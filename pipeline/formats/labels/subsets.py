"""Which videos train, validate or test, from the labels or from lists beside them."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.formats.files import read_text
from pipeline.formats.labels.columns import MAYBE_VIDEO, SUBSET, VIDEO
from pipeline.formats.labels.context import Footage
from pipeline.formats.labels.core import Labels
from pipeline.formats.names import clean_text
from pipeline.formats.tables import read_tables

_PREFIXES = {"train": "train", "val": "validation", "test": "test"}
_WORDS = {
    "train": "train|training|trainlist|trainval",
    "validation": "val|valid|validation|vallist",
    "test": "test|testing|testlist|answers|heldout|held.out",
}


def subset_named(name: object, where: object) -> str | None:
    if name in (None, ""):
        return None
    for prefix, subset in _PREFIXES.items():
        if clean_text(name).lower().startswith(prefix):
            return subset
    raise UserError(f"{where}: the subset '{name}' is unknown; use train, validation or test")


def subset_of_file(path: Path) -> str | None:
    """What a name such as split_test.txt or labels_val.csv says."""
    stem = path.stem.lower()
    said = [
        own for own, words in _WORDS.items() if re.search(f"(?<![a-z])({words})(?![a-z])", stem)
    ]
    return said[0] if len(said) == 1 else None


class Subsets:
    """Each video's subset. Rows that disagree are refused, since one of them would be a leak."""

    def __init__(self) -> None:
        self._given: dict[str, tuple[str, str]] = {}

    def add(self, video: str, name: object, where: str) -> None:
        if subset := subset_named(name, where):
            first, first_where = self._given.setdefault(video, (subset, where))
            if first != subset:
                raise UserError(
                    f"{where} puts {video} in the subset {subset}, but {first_where} puts it in "
                    f"{first}; give each video one subset"
                )

    def of(self, video: str) -> str | None:
        return self._given[video][0] if video in self._given else None


def _is_header(headings: list[str]) -> bool:
    return all(not set(headings).isdisjoint(own) for own in (VIDEO + MAYBE_VIDEO, SUBSET))


def _listed(path: Path, labelled: Footage) -> list[tuple[str, str | None, str]]:
    """The labelled videos that a file lists, each with its subset and its line."""
    if tables := read_tables(path, _is_header):
        rows = [
            (row["video"], row["subset"], where)
            for table in tables
            for where, row in table.rows(
                video=table.place(*VIDEO, *MAYBE_VIDEO), subset=table.place(*SUBSET)
            )
        ]
        if not any(own.lower().startswith(tuple(_PREFIXES)) for _, own, _ in rows):
            return []  # its column means something else, such as a runner's split
        return [(name, own, where) for url, own, where in rows if (name := labelled.find(url))]
    if path.suffix.lower() != ".txt":
        return []
    names = [labelled.find(line) for line in read_text(path).splitlines() if line.strip()]
    return [(name, subset_of_file(path), str(path)) for name in names if name]


def with_listed_subsets(labels: Labels, others: Iterable[Path]) -> Labels:
    """Fill in the subsets that the labels leave out. Lists are known by content, not by name."""
    blank = {name for name, video in labels.videos.items() if video.subset is None}
    subsets, used, labelled = Subsets(), [], Footage(labels.videos)
    for path in others if blank else ():
        rows = [row for row in _listed(path, labelled) if row[0] in blank]
        if rows and rows[0][1] is None:
            if {name for name, _, _ in rows} == blank:
                continue  # a list of all the videos divides nothing
            raise UserError(
                f"{path}: it lists some of the labelled videos, but its name does not say which "
                "subset they are; put train, validation or test in its name, or move it away"
            )
        for row in rows:
            subsets.add(*row)
        used += [path] if rows else []
    videos = (replace(v, subset=v.subset or subsets.of(v.name)) for v in labels.videos.values())
    return replace(
        labels.having(videos),
        files=(*labels.files, *used),
        remarks=labels.remarks + [f"subsets are taken from {path.name}" for path in used],
    )


def for_training(labels: Labels) -> Labels:
    """The labels with the subsets that a run uses."""
    subsets = {video.subset for video in labels.videos.values()}
    if labels.needs_subsets and subsets == {None}:
        raise UserError(
            f"{labels.path}: this layout keeps its subsets in video_info_new.csv, which is "
            "missing, so validation videos would be trained on; put it, or any CSV with the "
            "columns video and subset, in the data folder"
        )
    if subsets != {"validation", "test"}:
        return labels
    # Nothing else could train: THUMOS14 calls its training videos validation.
    renamed = labels.having(
        replace(video, subset="train") if video.subset == "validation" else video
        for video in labels.videos.values()
    )
    remark = "every video is in the subset validation or test, so validation trains, as in THUMOS14"
    return replace(renamed, remarks=[*labels.remarks, remark])
