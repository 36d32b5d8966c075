"""Bring the wanted videos of a data folder into a store, reading only what is not there yet."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from more_itertools import ilen

from pipeline.core import runtime
from pipeline.core.console import progress
from pipeline.core.errors import UserError
from pipeline.core.parallel import prefetch
from pipeline.dataset.cache import file_key, version_1_key
from pipeline.dataset.footage import played_timeline
from pipeline.dataset.layout import GLANCES, Glance, is_channels_first
from pipeline.dataset.settings import Localizing
from pipeline.dataset.store import Held, Holding, Record, Store
from pipeline.formats import archives, folders, streams
from pipeline.formats.features import Features, read_features, read_stored
from pipeline.formats.labels import Video, video_name
from pipeline.formats.labels.core import noting
from pipeline.formats.labels.finding import DEMO_VIDEO
from pipeline.formats.model_card import CARD
from pipeline.formats.packed import Packed
from pipeline.segments.timeline import Timeline
from pipeline.video.reader import read_frames
from pipeline.video.settings import Extract, ExtractorLoader

if TYPE_CHECKING:
    from pipeline.video.extract import Extractor

ARCHIVE_SHARE = 0.25  # packed bytes for each of an archive's; less than float32 ever needs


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
        self._test_set: str | None = None
        self._wants_unlabelled = False

    def collect(self, settings: Localizing, fps: float, load_extractor: ExtractorLoader) -> None:
        paths = list(folders.walk(self.data))
        if not any(map(DEMO_VIDEO.fullmatch, self.labelled)):  # its videos are no user's test set
            paths = [path for path in paths if not DEMO_VIDEO.fullmatch(path.stem)]
        bundles = [path for path in paths if archives.is_archive(path)]
        loose = [path for path in paths if folders.is_features(path) and path not in bundles]
        videos = [path for path in paths if folders.is_video(path)]
        present = {self._part(path) for path in bundles + loose + videos}
        self._test_set = settings.test_set or ("B" if "B" in present else None)
        self._wants_unlabelled = settings.pseudo_label

        groups = self._stream_groups(loose)
        if settings.channels_first is None:
            self.channels_first = self._is_channels_first(groups, bundles, settings.fps)
        else:
            self.channels_first = settings.channels_first
        named = {path: video_name(path.name) for path in videos}
        named |= {group[0]: name for group, name in groups.items()}
        self.unlabelled = {
            name
            for path, name in named.items()
            if name not in self.labelled and self._part(path) == "train"
        }
        self._add_files(groups)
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
        self._add_played(videos)
        self._add_deleted(present | {source.part for source in self.claimed.values()})

    def _holding(self) -> Holding:
        """What was packed earlier from this data folder, perhaps before it was renamed."""
        for holding in self.store.holdings_for(self.data):
            labelled = holding.videos.keys() & set(self.labelled)
            changed = [name for name in labelled if self._differs(name, holding.videos[name])]
            if 2 * len(changed) < len(labelled):  # otherwise it was another data set
                return holding
        return Holding(data=str(self.data.resolve()), videos={})

    def _add_played(self, videos: list[Path]) -> None:
        for path in videos:
            if video_name(path.name) in self.found:
                # Features need no video, so one that cannot be opened only goes uncompared.
                with contextlib.suppress(UserError):
                    self.played[video_name(path.name)] = played_timeline(path, self.store)

    def _stream_groups(self, loose: list[Path]) -> dict[tuple[Path, ...], str]:
        """The files of each video, with its name."""
        groups: dict[tuple[Path, ...], str] = {}
        for path in loose:
            # Labels may treat x_rgb as a video of its own.
            name = video_name(path.name)
            is_own = name in self.labelled and name != streams.without_stream(name)
            group = (path,) if is_own else streams.stream_files(path)
            if not all(own.is_relative_to(self.data) for own in group):
                group = (path,)  # the data folder is one stream's own
            groups[group] = streams.features_name(group)
        lone = {
            group: streams.without_stream(name)
            for group, name in groups.items()
            if len(group) == 1 and streams.stream_of(group[0].relative_to(self.data))
        }
        if all(len(group) == 1 for group in groups):
            return groups if set(groups.values()) & set(self.labelled) else groups | lone
        for (path,), name in lone.items():
            del groups[path,]
            if self._wants(name, self._part(path)):
                self.claimed[name] = self._source(path)
                other = "flow" if streams.stream_of(path) == "rgb" else "rgb"
                self.problems.append(
                    f"{path}: the {other} features of {name} are missing; add them, as for the "
                    "other videos"
                )
        return groups

    def _glances(
        self, groups: dict[tuple[Path, ...], str], bundles: list[Path]
    ) -> Iterator[tuple[Glance, Video]]:
        """At labelled videos' features, as they are stored. Damaged files are named later."""

        def at_file(path: Path) -> Glance:
            return Glance.at(read_stored(path))

        def at_members(path: Path) -> list[tuple[str, Glance]]:
            members = archives.members(path, lambda name: video_name(name) in self.labelled)
            return [
                (video_name(name), Glance.at(load())) for name, load in islice(members, GLANCES)
            ]

        for (path, *_), name in groups.items():
            if name in self.labelled:
                with contextlib.suppress(UserError):
                    seen = self.store.remembered(file_key(path, "glance"), partial(at_file, path))
                    yield Glance(*seen), self.labelled[name]
        for path in bundles:
            if self._part(path) == "train":
                with contextlib.suppress(UserError):
                    found = self.store.remembered(
                        file_key(path, "glance"), partial(at_members, path)
                    )
                    yield from (
                        (Glance(*own), self.labelled[n]) for n, own in found if n in self.labelled
                    )

    def _is_channels_first(
        self, groups: dict[tuple[Path, ...], str], bundles: list[Path], fps: float | None
    ) -> bool:
        if seen := list(islice(self._glances(groups, bundles), GLANCES)):
            return is_channels_first(seen, fps, self.data)
        held = (own for name, own in self._holding().videos.items() if name in self.labelled)
        records = filter(None, (self.store.find(own.key) for own in held))
        return next((record.channels_first for record in records), False)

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
            before = holding.videos.get(name)
            if before and before.played and before.key == source.key:  # the video may be gone
                self.played.setdefault(name, before.played)
            played = self.played.get(name)
            kept[name] = Held(
                key=source.key, part=source.part, file=str(source.file), played=played
            )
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
        if key is None and self.channels_first:
            key = file_key(path, member, "channels first")
        key = key or self._key(path, file_key(path, member), version_1_key(path, member, None))
        return Source(video_name(member or path.name), part, file, origin, key)

    def _key(self, path: Path, key: str, earlier_key: str) -> str:
        """`key`, unless an earlier release packed the file, and it is untouched since."""
        return earlier_key if self.store.is_newer(f"{earlier_key}.json", path) else key

    def _wants(self, name: str, part: str) -> bool:
        if part in ("A", "B"):
            return self._test_set in (None, part)
        is_wanted = self._test_set is None if part == "test" else self._wants_unlabelled
        return is_wanted or name in self.labelled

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
        self.found[source.name] = (
            source,
            self.store.add(source.key, packed, features, copies, self.channels_first),
        )

    def _add_files(self, groups: dict[tuple[Path, ...], str]) -> None:
        sizes = {}
        for group, name in groups.items():
            source = replace(self._source(group[0]), name=name, streams=group)
            if len(group) > 1:
                source = replace(source, key=file_key(group[1], source.key))
            if self._needs_reading(source):
                sizes[source] = sum(path.stat().st_size for path in group)
        largest = max(sizes, key=sizes.__getitem__, default=None)
        # The largest goes first: it tells best how much room all of them will need.
        for source in progress(sorted(sizes, key=lambda source: source != largest), "packing"):
            copies = sum(sizes.values()) / max(sizes[source], 1) if source == largest else 1
            self._pack(source, partial(self.read, source), copies)

    def read(self, source: Source) -> Features:
        return read_features(*source.streams, channels_first=self.channels_first)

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

        def by_frame(load: Callable[[], Features], origin: str) -> Features:
            return load().by_frame(self.channels_first, origin)

        try:
            for member, load in progress(prefetch(archives.members(path, wanted), 1), path.name):
                source = self._source(path, member)
                self._pack(source, partial(by_frame, load, source.origin))
        except UserError as error:
            self.problems.append(str(error))
            return
        if {streams.stream_of(PurePosixPath(member)) for member in seen} >= {"rgb", "flow"}:
            self.problems.append(
                f"{path}: it holds both rgb and flow files; unpack it, and move it away"
            )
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
            if self.store.folder is None:
                self._play_through({path: sources[path] for path in unread}, extractor, fps)
                return
            for path in progress(unread, "extracting"):
                self._pack(sources[path], partial(extractor.features, path, fps))

    def _play_through(
        self, sources: dict[Path, Source], extractor: "Extractor", fps: float
    ) -> None:
        """With nowhere to keep features, decode the videos and extract only their first frames."""
        width = 0
        for path, source in progress(sources.items(), "decoding"):
            with noting(self.problems):
                frames = ilen(read_frames(path, lambda *_: (16, 16), fps))
                width = width or next(extractor.batches(path, fps)).shape[1]
                record = Record(source.key, frames, width, source.key, fps, extractor.name)
                self.found[source.name] = source, record


def _model_files(settings: Extract) -> list[Path]:
    """The local files that an extractor is made from, so that new weights count."""
    named = [settings.weights, settings.model]
    beside = [f"{settings.model}{end}" for end in (".pdiparams", f"/{CARD}", f"/export/{CARD}")]
    if settings.model and settings.model.is_file():  # the program, whose weights lie beside it
        beside.append(str(settings.model.with_suffix(".pdiparams")))
    return [Path(path) for path in [*named, *beside] if path and Path(path).is_file()]
