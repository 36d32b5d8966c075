"""Bring the wanted videos of a data folder into a store, reading only what is not there yet."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from pipeline import runtime
from pipeline.config import DataSettings, Extract
from pipeline.console import progress
from pipeline.errors import UserError
from pipeline.formats import archives, folders
from pipeline.formats.features import Features, read_features
from pipeline.formats.labels import video_name
from pipeline.formats.store import Record, Store, source_key
from pipeline.prefetch import prefetch

PACKED_SHARE = 0.29  # of float32 bytes


@dataclass(frozen=True)
class Source:
    name: str
    part: str  # see folders.part_of
    origin: str  # for messages
    key: str


class Collector:
    """`wanted` is asked about each (video name, part). Bad files end up in `problems`."""

    def __init__(self, store: Store, wanted: Callable[[str, str], bool]) -> None:
        self.store, self.wanted = store, wanted
        self.found: dict[str, tuple[Source, Record]] = {}
        self.problems: list[str] = []
        self.claimed: dict[str, Source] = {}

    def _needs_reading(self, source: Source) -> bool:
        if not self.wanted(source.name, source.part):
            return False
        if (first := self.claimed.setdefault(source.name, source)) != source:
            self.problems.append(
                f"{source.origin}: the id {source.name} is a duplicate of {first.origin}; remove "
                "or rename one"
            )
            return False
        if record := self.store.find(source.key):
            self.found[source.name] = source, record
        return record is None

    def _pack(self, source: Source, load: Callable[[], Features]) -> None:
        try:
            features = load()
            self.found[source.name] = source, self.store.add(source.key, features, source.origin)
        except UserError as error:
            self.problems.append(str(error))
        self.store.require_space(0)

    def add_files(self, data: Path, paths: list[Path]) -> None:
        sources = {path: _source(data, path) for path in paths}
        unread = [path for path, source in sources.items() if self._needs_reading(source)]
        if unread:
            self.store.require_space(PACKED_SHARE * sum(path.stat().st_size for path in unread))
        for path in progress(unread, "packing"):
            self._pack(sources[path], partial(read_features, path))

    def add_archive(self, data: Path, path: Path) -> None:
        key, inside = source_key(path), archive_folder(data, path)
        # A download is often kept beside its unpacked copy, which may be incomplete.
        unpacked = {
            name
            for name, source in self.claimed.items()
            if inside.name in Path(source.origin).parts[len(data.parts) : -1]
        }

        def source(member: str) -> Source:
            part = folders.part_of(inside / str(PurePosixPath(member).parent).lstrip("/"))
            return Source(video_name(member), part, f"{path}: {member}", source_key(path, member))

        def unread(member: str) -> bool:
            return video_name(member) not in unpacked and self._needs_reading(source(member))

        known = self.store.listing(key)
        todo = None if known is None else set(filter(unread, known))
        if todo == set():
            return
        seen: dict[str, None] = {}

        def wanted(member: str) -> bool:
            if member in seen:
                self.problems.append(f"{path}: {member} is in it twice, a duplicate; pack it again")
            seen[member] = None
            return unread(member) if todo is None else member in todo

        try:
            for member, load in progress(prefetch(archives.members(path, wanted), 1), path.name):
                self._pack(source(member), load)
        except UserError as error:
            self.problems.append(str(error))
        else:
            if not self.problems:
                self.store.add_listing(key, list(seen))

    def add_videos(self, data: Path, paths: list[Path], settings: DataSettings, fps: float) -> None:
        """Extract the videos that have no features beside them."""
        method = [settings.extract.model_dump(), _model_keys(settings.extract), fps]
        sources = {
            p: _source(data, p, method) for p in paths if video_name(p.name) not in self.claimed
        }
        if unread := [path for path, source in sources.items() if self._needs_reading(source)]:
            runtime.start(settings.device)
            from pipeline.video.extract import load_extractor

            extractor = load_extractor(settings.extract)
            for path in progress(unread, "extracting"):
                self._pack(sources[path], partial(extractor.features, path, fps))


def _model_keys(settings: Extract) -> list[str]:
    """Keys of the local files that an extractor is made from, so that new weights count."""
    named = [Path(path) for path in (settings.weights, settings.model) if path]
    parts = [
        part
        for path in named
        for part in (path, Path(f"{path}.pdiparams"), path / "export" / "model.json")
    ]
    return [source_key(part) for part in parts if part.is_file()]


def _source(data: Path, path: Path, *details: object) -> Source:
    part = folders.part_of(path.parent.relative_to(data))
    return Source(video_name(path.name), part, str(path), source_key(path, *details))


def archive_folder(data: Path, path: Path) -> Path:
    """The folder, relative to `data`, that an archive stands for."""
    return path.relative_to(data).with_name(folders.ARCHIVE_SUFFIX.sub("", path.name))
