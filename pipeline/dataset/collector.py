"""Which videos of a data folder are wanted, where each comes from, and which are packed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pipeline.core.errors import UserError
from pipeline.dataset.cache import file_key, version_1_key
from pipeline.dataset.store import Record, Store
from pipeline.formats import folders
from pipeline.formats.features import Features, read_features
from pipeline.formats.labels import Video, video_name
from pipeline.formats.packed import Packed
from pipeline.segments.timeline import Timeline


@dataclass(frozen=True)
class Source:
    name: str
    part: str  # see folders.part_of
    file: Path
    origin: str  # for messages
    key: str
    streams: tuple[Path, ...] = ()  # of loose features: one file, or its RGB and its flow


class Collector:
    """Gathers the labelled videos and the test set. Bad files end up in `problems`."""

    def __init__(self, data: Path, labelled: Mapping[str, Video], store: Store) -> None:
        self.data, self.labelled, self.store = data, labelled, store
        self.claimed: dict[str, Source] = {}
        self.found: dict[str, tuple[Source, Record]] = {}
        self.problems: list[str] = []
        self.played: dict[str, Timeline] = {}  # of each video's own file, where there is one
        self.unlabelled: set[str] = set()  # in no test set either, and so not used
        self.channels_first = False
        self.test_set: str | None = None
        self.wants_unlabelled = False

    def folder_of(self, path: Path) -> Path:
        """The folder under the data that a file lies in, or that an archive stands for."""
        inside = path.relative_to(self.data)
        unpacked = inside.with_name(folders.ARCHIVE_SUFFIX.sub("", path.name))
        return inside.parent if unpacked == inside else unpacked

    def part_of(self, path: Path) -> str:
        return folders.part_of(self.folder_of(path))

    def source_of(self, path: Path, member: str = "", key: str | None = None) -> Source:
        folders.require_readable_name(member)
        part = folders.part_of(self.folder_of(path) / str(PurePosixPath(member).parent).lstrip("/"))
        file = self.data.resolve() / path.relative_to(self.data)
        origin = f"{path}: {member}" if member else str(path)
        if key is None and self.channels_first:
            key = file_key(path, member, "channels first")
        key = key or self.key_of(path, file_key(path, member), version_1_key(path, member, None))
        return Source(video_name(member or path.name), part, file, origin, key)

    def key_of(self, path: Path, key: str, earlier_key: str) -> str:
        """`key`, unless an earlier release packed the file, and it is untouched since."""
        return earlier_key if self.store.is_newer(f"{earlier_key}.json", path) else key

    def wants(self, name: str, part: str) -> bool:
        if part in ("A", "B"):
            return self.test_set in (None, part)
        is_wanted = self.test_set is None if part == "test" else self.wants_unlabelled
        return is_wanted or name in self.labelled

    def needs_reading(self, source: Source) -> bool:
        if not self.wants(source.name, source.part):
            return False
        if (first := self.claimed.setdefault(source.name, source)) is not source:
            self.problems.append(
                f"{source.origin}: the id {source.name} is a duplicate of {first.origin}; remove "
                "or rename one"
            )
            return False
        if record := self.store.find(source.key):
            self.found[source.name] = source, record
        return record is None

    def pack(self, source: Source, load: Callable[[], Features], copies: float = 1) -> None:
        try:
            features = load()
            packed = Packed.of(features.values, source.origin)
        except UserError as error:
            self.problems.append(str(error))
            return
        record = self.store.add(source.key, packed, features, copies, self.channels_first)
        self.found[source.name] = source, record

    def read(self, source: Source) -> Features:
        return read_features(*source.streams, channels_first=self.channels_first)
