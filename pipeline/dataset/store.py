"""The cache of packed videos, and which data folder each came from."""

import os
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pipeline.core.settings import Section
from pipeline.dataset.cache import Cache
from pipeline.dataset.index import Entry, Index
from pipeline.formats import files
from pipeline.formats.features import Features
from pipeline.formats.packed import Packed
from pipeline.segments.timeline import Timeline

_HOLDINGS = "sources.json"
_FACTS = "facts.json"


@dataclass(frozen=True)
class Record:
    """What is known of one packed video."""

    key: str  # its files' name
    frames: int
    width: int
    digest: str
    fps: float | None
    extractor: str | None
    is_blank: bool = False  # its frames are all alike
    channels_first: bool = False  # as its file was stored


class Held(Section):
    """A video that was packed, and may have been deleted since."""

    key: str  # its record's name
    part: str
    file: str
    played: Timeline | None = None  # of its video file, if there was one


class Holding(Section):
    """The videos that were packed from one data folder."""

    data: str
    videos: dict[str, Held]


class Store(Cache):
    """A source's key names a small record, which points to files named after their content."""

    def __init__(self, folder: Path | None, read_only: bool = False) -> None:
        super().__init__(folder, read_only)
        stored_facts = filter(Path.is_file, (place / _FACTS for place in self._places))
        self._facts = ChainMap(
            {}, *(files.load_json(own, "features")["facts"] for own in stored_facts)
        )
        self.holdings: list[Holding] = []  # the latest first
        self._stems: dict[str, str] = {}
        if folder is None:
            return
        if (folder / _HOLDINGS).is_file():
            stored = files.load_json(folder / _HOLDINGS, "features")["holdings"]
            self.holdings = [Holding(**holding) for holding in stored]
        if Index.path(folder).is_file():
            entries = Index.load(folder).videos
            self._stems = {entry.digest: entry.key for entry in entries.values()}
            self.holdings = self.holdings or [_version_1_holding(entries)]

    def save_holdings(self, holdings: list[Holding]) -> None:
        if self.folder is not None:
            stored = [holding.model_dump() for holding in holdings]
            files.store_json(self.folder / _HOLDINGS, "features", {"holdings": stored})
            files.store_json(self.folder / _FACTS, "features", {"facts": self._facts.maps[0]})

    def holdings_for(self, data: Path) -> list[Holding]:
        """Those that were packed from this data folder, or from one that has been renamed since."""
        return [
            holding
            for holding in self.holdings
            if Path(holding.data).is_relative_to(data.resolve()) or not Path(holding.data).exists()
        ]

    def remembered(self, key: str, find_out: Callable[[], Sequence[Any]]) -> Sequence[Any]:
        """A few plain values about a file, which are kept with the holdings."""
        self._facts[key] = self._facts[key] if key in self._facts else find_out()
        return self._facts[key]

    def _has_files(self, stem: str) -> bool:
        path = self.adopt([file.name for file in Packed.paths(Path(stem))])
        try:
            return path is not None and Packed.open(path.with_name(stem)).frames > 0
        except (ValueError, EOFError):  # cut short, as by an interrupted copy of the run
            return False

    def find(self, key: str) -> Record | None:
        if path := self.adopt([f"{key}.json"]):
            record = Record(**files.load_json(path, "features"))
            if self._has_files(record.key):
                return record
        return None

    def add(
        self,
        key: str,
        packed: Packed,
        features: Features,
        copies: float = 1,
        channels_first: bool = False,
    ) -> Record:
        """`copies` is how many videos of this size are still to be packed, this one included."""
        digest = packed.digest()
        stem = self._stems.get(digest, digest)
        facts = features.fps, features.extractor, not packed.deviation.any(), channels_first
        record = Record(stem, packed.frames, packed.width, digest, *facts)
        if self.folder is not None:
            if not self._has_files(stem):
                self.require_space(copies * (packed.codes.nbytes + packed.ranges.nbytes))
                packed.save(self.folder / stem)
            files.store_json(self.folder / f"{key}.json", "features", asdict(record))
        return record

    def size(self) -> int:
        paths = [] if self.folder is None else self.folder.glob("*.npy")
        return sum(path.stat().st_size for path in paths)

    def listing(self, key: str) -> list[str] | None:
        """An archive's members, if it has been read to its end before."""
        path = self.adopt([f"{key}.json"])
        return None if path is None else list(files.load_json(path, "features")["members"])

    def add_listing(self, key: str, members: list[str]) -> None:
        if self.folder is not None:
            files.store_json(self.folder / f"{key}.json", "features", {"members": members})


def _version_1_holding(entries: Mapping[str, Entry]) -> Holding:
    """Version 1 of the format had only the index."""
    return Holding(
        data=os.path.commonpath([Path(entry.file).parent for entry in entries.values()]),
        videos={
            name: Held(key=entry.key, part=entry.part, file=entry.file)
            for name, entry in entries.items()
        },
    )
