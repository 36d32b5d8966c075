"""Bring the wanted videos of a data folder into a store, reading only what is not there yet."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from pipeline.core import runtime
from pipeline.core.console import progress
from pipeline.core.errors import UserError
from pipeline.core.parallel import prefetch
from pipeline.dataset.cache import file_key, version_1_key
from pipeline.dataset.settings import Localizing
from pipeline.dataset.store import Held, Holding, Record, Store
from pipeline.formats import archives, folders
from pipeline.formats.features import Features, read_features
from pipeline.formats.labels import video_name
from pipeline.formats.model_card import CARD
from pipeline.formats.packed import Packed
from pipeline.video.settings import Extract, ExtractorLoader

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

    def collect(self, settings: Localizing, fps: float, load_extractor: ExtractorLoader) -> None:
        paths = list(folders.walk(self.data))
        bundles = [path for path in paths if archives.is_archive(path)]
        loose = [path for path in paths if folders.is_features(path) and path not in bundles]
        videos = [path for path in paths if folders.is_video(path)]
        present = {self._part(path) for path in bundles + loose + videos}
        self._test_set = settings.test_set or ("B" if "B" in present else None)

        self._add_files(loose)
        for path in bundles:
            self._add_archive(path)
        # Features that came with a video are used in its place, also after they are deleted.
        supplied = self.claimed.keys() | {
            name
            for name, held in self._holding().videos.items()
            if not folders.is_video(Path(held.file))
        }
        unsupplied = [path for path in videos if video_name(path.name) not in supplied]
        self._add_videos(unsupplied, settings, fps, load_extractor)
        self._add_deleted(present | {source.part for source in self.claimed.values()})

    def _holding(self) -> Holding:
        """What was packed earlier from this data folder, perhaps before it was renamed."""
        root = self.data.resolve()
        for holding in self.store.holdings:
            if Path(holding.data).is_relative_to(root) or not Path(holding.data).exists():
                labelled = holding.videos.keys() & set(self.labelled)
                changed = [name for name in labelled if self._differs(name, holding.videos[name])]
                if 2 * len(changed) < len(labelled):  # otherwise it was another data set
                    return holding
        return Holding(data=str(root), videos={})

    def _differs(self, name: str, held: Held) -> bool:
        if name not in self.found or self.found[name][0].key == held.key:
            return False
        record = self.store.find(held.key)
        return record is not None and record.digest != self.found[name][1].digest

    def _add_deleted(self, present: set[str]) -> None:
        """Add the packed videos whose files are gone: entrants delete downloads to make room.

        A video missing from a test set that is still there was taken out on purpose.
        """
        holding = self._holding()
        kept = {
            name: held
            for name, held in holding.videos.items()
            if name in self.labelled
            or held.part == "train"
            or held.part not in present
            or not self._wants(name, held.part)
        }
        for name, held in kept.items():
            is_needed = name not in self.claimed and self._wants(name, held.part)
            if is_needed and (record := self.store.find(held.key)):
                source = Source(name, held.part, Path(held.file), held.file, held.key)
                self.claimed[name], self.found[name] = source, (source, record)
        for name, (source, _) in self.found.items():
            kept[name] = Held(key=source.key, part=source.part, file=str(source.file))
        if not self.problems and self.found.keys() & set(self.labelled):
            others = [other for other in self.store.holdings if other is not holding]
            self.store.save_holdings([Holding(data=str(self.data.resolve()), videos=kept), *others])

    def _folder(self, path: Path) -> Path:
        """The folder under the data that a file lies in, or that an archive stands for."""
        inside = path.relative_to(self.data)
        unpacked = inside.with_name(folders.ARCHIVE_SUFFIX.sub("", path.name))
        return inside.parent if unpacked == inside else unpacked

    def _part(self, path: Path) -> str:
        return folders.part_of(self._folder(path))

    def _source(self, path: Path, member: str = "", key: str | None = None) -> Source:
        folders.require_readable_name(member)
        part = folders.part_of(self._folder(path) / str(PurePosixPath(member).parent).lstrip("/"))
        file = self.data.resolve() / path.relative_to(self.data)
        origin = f"{path}: {member}" if member else str(path)
        key = key or self._key(path, file_key(path, member), version_1_key(path, member, None))
        return Source(video_name(member or path.name), part, file, origin, key)

    def _key(self, path: Path, key: str, earlier_key: str) -> str:
        """`key`, unless an earlier release packed the file, and it is untouched since."""
        return earlier_key if self.store.is_newer(f"{earlier_key}.json", path) else key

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
        try:
            features = load()
            packed = Packed.of(features.values, source.origin)
        except UserError as error:
            self.problems.append(str(error))
            return
        self.found[source.name] = source, self.store.add(source.key, packed, features, copies)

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

        key = self._key(path, file_key(path), version_1_key(path))
        known, seen = self.store.listing(key), []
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
            self.store.add_listing(key, seen)

    def _add_videos(
        self, paths: list[Path], settings: Localizing, fps: float, load_extractor: ExtractorLoader
    ) -> None:
        extract = settings.extract.model_copy(update={"size": settings.extract.side})
        model_files = _model_files(extract)
        design = extract.model_dump(exclude={"model"} | ({"weights"} if model_files else set()))
        method = self.store.content_key(model_files, design, float(fps))
        earlier_method = [extract.model_dump(), list(map(version_1_key, model_files)), float(fps)]
        sources = {}
        for path in paths:
            if self._wants(video_name(path.name), self._part(path)):
                # Extraction is slow, so a video that was only moved or copied is not done again.
                key = self.store.content_key([path], method)
                key = self._key(path, key, version_1_key(path, "", earlier_method))
                sources[path] = self._source(path, key=key)
        self.store.save_digests()
        if unread := [path for path, source in sources.items() if self._needs_reading(source)]:
            runtime.start(settings.device)
            extractor = load_extractor(extract)
            for path in progress(unread, "extracting"):
                self._pack(sources[path], partial(extractor.features, path, fps))


def _model_files(settings: Extract) -> list[Path]:
    """The local files that an extractor is made from, so that new weights count."""
    named = [settings.weights, settings.model]
    beside = [f"{settings.model}{end}" for end in (".pdiparams", f"/{CARD}", f"/export/{CARD}")]
    if settings.model and settings.model.is_file():  # the program, whose weights lie beside it
        beside.append(str(settings.model.with_suffix(".pdiparams")))
    return [Path(path) for path in [*named, *beside] if path and Path(path).is_file()]
