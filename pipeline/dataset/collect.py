"""Bring the wanted videos of a data folder into a store, reading only what is not there yet."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from pipeline.core import runtime
from pipeline.core.console import progress
from pipeline.core.errors import UserError
from pipeline.core.parallel import prefetch
from pipeline.dataset.index import Index
from pipeline.dataset.settings import Localizing
from pipeline.formats import archives, folders
from pipeline.formats.features import Features, read_features
from pipeline.formats.labels import video_name
from pipeline.formats.model_card import CARD
from pipeline.formats.packed import Packed
from pipeline.formats.store import Record, Store, source_key
from pipeline.video.settings import Extract

ARCHIVE_SHARE = 0.25  # packed bytes for each of an archive's; less than float32 ever needs


@dataclass(frozen=True)
class Source:
    name: str
    part: str  # see folders.part_of
    file: Path
    origin: str  # for messages
    key: str


class Collector:
    """Gathers the labelled videos and the test set. Bad files end up in `problems`."""

    def __init__(self, data: Path, labelled: Collection[str], store: Store) -> None:
        self.data, self.labelled, self.store = data, labelled, store
        self.claimed: dict[str, Source] = {}
        self.found: dict[str, tuple[Source, Record]] = {}
        self.problems: list[str] = []
        self._test_set: str | None = None

    def collect(self, settings: Localizing, fps: float, before: Index | None) -> None:
        paths = list(folders.walk(self.data))
        bundles = [path for path in paths if archives.is_archive(path)]
        loose = [path for path in paths if folders.is_features(path) and path not in bundles]
        videos = [path for path in paths if folders.is_video(path)]
        parts = {self._part(path) for path in bundles + loose + videos}
        kept = self._orphans(before, parts, settings.skip_missing)
        parts |= {source.part for source in kept}
        self._test_set = settings.test_set or ("B" if "B" in parts else None)

        self._add_files(loose)
        for path in bundles:
            self._add_archive(path)
        for source in kept:  # wanted or not, since this may be the only copy
            if source.name not in self.claimed and (record := self.store.find(source.key)):
                self.claimed[source.name], self.found[source.name] = source, (source, record)
        self._add_videos(videos, settings, fps)

    def _orphans(self, before: Index | None, parts: set[str], skip_missing: bool) -> list[Source]:
        """Packed videos whose files are gone: entrants delete their downloads to make room.

        One file missing from a test set that is still there was taken out on purpose.
        """
        orphans = []
        for name, entry in before.videos.items() if before else ():
            needed = entry.part not in parts or (name in self.labelled and not skip_missing)
            if (
                needed
                and entry.file.is_relative_to(self.data.resolve())
                and not entry.file.exists()
            ):
                orphans.append(Source(name, entry.part, entry.file, str(entry.file), entry.key))
        return orphans

    def _folder(self, path: Path) -> Path:
        """The folder under the data that a file lies in, or that an archive stands for."""
        inside = path.relative_to(self.data)
        unpacked = inside.with_name(folders.ARCHIVE_SUFFIX.sub("", path.name))
        return inside.parent if unpacked == inside else unpacked

    def _part(self, path: Path) -> str:
        return folders.part_of(self._folder(path))

    def _source(self, path: Path, member: str = "", method: object = None) -> Source:
        part = folders.part_of(self._folder(path) / str(PurePosixPath(member).parent).lstrip("/"))
        file = self.data.resolve() / path.relative_to(self.data)
        origin = f"{path}: {member}" if member else str(path)
        return Source(
            video_name(member or path.name), part, file, origin, source_key(path, member, method)
        )

    def _wants(self, name: str, part: str) -> bool:
        if part in ("A", "B"):
            return self._test_set in (None, part)
        return name in self.labelled or (part == "test" and self._test_set is None)

    def _needs_reading(self, source: Source) -> bool:
        if not self._wants(source.name, source.part):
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

    def _pack(self, source: Source, load: Callable[[], Features], copies: float = 1) -> None:
        """`copies` is how many videos of this size are still to be packed, this one included."""
        try:
            features = load()
            packed = Packed.of(features.values, source.origin)
        except UserError as error:
            self.problems.append(str(error))
            return
        self.store.require_space(copies * (packed.codes.nbytes + packed.ranges.nbytes))
        self.found[source.name] = source, self.store.add(source.key, packed, features)

    def _add_files(self, paths: list[Path]) -> None:
        sources = {path: self._source(path) for path in paths}
        sizes = {
            p: p.stat().st_size for p, source in sources.items() if self._needs_reading(source)
        }
        largest = max(sizes, key=sizes.__getitem__, default=None)
        # The largest goes first: it tells best how much room all of them will need.
        for path in progress(sorted(sizes, key=lambda path: path != largest), "packing"):
            copies = sum(sizes.values()) / max(sizes[path], 1) if path == largest else 1
            self._pack(sources[path], partial(read_features, path), copies)

    def _add_archive(self, path: Path) -> None:
        # A download is often kept beside its unpacked copy, which may be incomplete.
        twin, part = self._folder(path).name, self._part(path)
        unpacked = {
            n
            for n, source in self.claimed.items()
            if twin in source.file.relative_to(self.data.resolve()).parent.parts
        }
        if (unpacked >= set(self.labelled) and "train" in twin) or (
            part != "train" and not self._wants("", part)
        ):
            return

        def unread(member: str) -> bool:
            return video_name(member) not in unpacked and self._needs_reading(
                self._source(path, member)
            )

        known, seen = self.store.listing(source_key(path)), []
        todo = None if known is None else set(filter(unread, known))
        if todo == set():
            return
        self.store.require_space(ARCHIVE_SHARE * path.stat().st_size - self.store.size())

        def wanted(member: str) -> bool:
            seen.append(member)
            return unread(member) if todo is None else member in todo

        try:
            for member, load in progress(prefetch(archives.members(path, wanted), 1), path.name):
                self._pack(self._source(path, member), load)
        except UserError as error:
            self.problems.append(str(error))
        else:
            self.store.add_listing(source_key(path), seen)

    def _add_videos(self, paths: list[Path], settings: Localizing, fps: float) -> None:
        """Extract the videos that have no features beside them."""
        method = [settings.extract.model_dump(), _model_keys(settings.extract), float(fps)]
        sources = {
            p: self._source(p, method=method)
            for p in paths
            if video_name(p.name) not in self.claimed
        }
        if unread := [path for path, source in sources.items() if self._needs_reading(source)]:
            runtime.start(settings.device)
            from pipeline.families import load_extractor

            extractor = load_extractor(settings.extract)
            for path in progress(unread, "extracting"):
                self._pack(sources[path], partial(extractor.features, path, fps))


def _model_keys(settings: Extract) -> list[str]:
    """Keys of the local files that an extractor is made from, so that new weights count."""
    beside = (".pdiparams", f"/{CARD}", f"/export/{CARD}")
    paths = [settings.weights, settings.model, *(f"{settings.model}{end}" for end in beside)]
    return [source_key(Path(path)) for path in paths if path and Path(path).is_file()]
