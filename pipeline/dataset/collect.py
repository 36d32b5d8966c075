"""Bring the wanted videos of a data folder into a store, reading only what is not there yet."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath

from pipeline.core.console import progress
from pipeline.core.errors import UserError
from pipeline.core.parallel import prefetch
from pipeline.dataset.cache import file_key, version_1_key
from pipeline.dataset.collector import Collector
from pipeline.dataset.deleted import add_deleted, find_holding
from pipeline.dataset.extracting import add_played, add_videos
from pipeline.dataset.layout import GLANCES, Glance, is_channels_first
from pipeline.dataset.settings import Localizing
from pipeline.formats import archives, folders, streams
from pipeline.formats.features import Features, read_stored
from pipeline.formats.labels import Video, video_name
from pipeline.formats.labels.finding import DEMO_VIDEO
from pipeline.video.settings import ExtractorLoader

ARCHIVE_SHARE = 0.25  # packed bytes for each of an archive's; less than float32 ever needs
Groups = dict[tuple[Path, ...], str]  # the feature files of each video, with its name


def _stream_groups(collector: Collector, loose: list[Path]) -> Groups:
    groups: Groups = {}
    for path in loose:
        # Labels may treat x_rgb as a video of its own.
        name = video_name(path.name)
        is_own = name in collector.labelled and name != streams.without_stream(name)
        group = (path,) if is_own else streams.stream_files(path)
        if not all(own.is_relative_to(collector.data) for own in group):
            group = (path,)  # the data folder is one stream's own
        groups[group] = streams.features_name(group)
    lone = {
        group: streams.without_stream(name)
        for group, name in groups.items()
        if len(group) == 1 and streams.stream_of(group[0].relative_to(collector.data))
    }
    if all(len(group) == 1 for group in groups):
        return groups if set(groups.values()) & set(collector.labelled) else groups | lone
    for (path,), name in lone.items():
        del groups[path,]
        if collector.wants(name, collector.part_of(path)):
            collector.claimed[name] = collector.source_of(path)
            other = "flow" if streams.stream_of(path) == "rgb" else "rgb"
            collector.problems.append(
                f"{path}: the {other} features of {name} are missing; add them, as for the "
                "other videos"
            )
    return groups


def _glances(
    collector: Collector, groups: Groups, bundles: list[Path]
) -> Iterator[tuple[Glance, Video]]:
    """At labelled videos' features, as they are stored. Damaged files are named later."""

    def at_file(path: Path) -> Glance:
        return Glance.at(read_stored(path))

    def at_members(path: Path) -> list[tuple[str, Glance]]:
        members = archives.members(path, lambda name: video_name(name) in collector.labelled)
        return [(video_name(name), Glance.at(load())) for name, load in islice(members, GLANCES)]

    for (path, *_), name in groups.items():
        if name in collector.labelled:
            with contextlib.suppress(UserError):
                seen = collector.store.remembered(file_key(path, "glance"), partial(at_file, path))
                yield Glance(*seen), collector.labelled[name]
    for path in bundles:
        if collector.part_of(path) == "train":
            with contextlib.suppress(UserError):
                key = file_key(path, "glance")
                for name, seen in collector.store.remembered(key, partial(at_members, path)):
                    if name in collector.labelled:
                        yield Glance(*seen), collector.labelled[name]


def _is_stored_channels_first(
    collector: Collector, groups: Groups, bundles: list[Path], fps: float | None
) -> bool:
    if seen := list(islice(_glances(collector, groups, bundles), GLANCES)):
        return is_channels_first(seen, fps, collector.data)
    held = (
        own for name, own in find_holding(collector).videos.items() if name in collector.labelled
    )
    records = filter(None, (collector.store.find(own.key) for own in held))
    return next((record.channels_first for record in records), False)


def _add_files(collector: Collector, groups: Groups) -> None:
    sizes = {}
    for group, name in groups.items():
        source = replace(collector.source_of(group[0]), name=name, streams=group)
        if len(group) > 1:
            source = replace(source, key=file_key(group[1], source.key))
        if collector.needs_reading(source):
            sizes[source] = sum(path.stat().st_size for path in group)
    largest = max(sizes, key=sizes.__getitem__, default=None)
    # The largest goes first: it tells best how much room all of them will need.
    for source in progress(sorted(sizes, key=lambda source: source != largest), "packing"):
        copies = sum(sizes.values()) / max(sizes[source], 1) if source == largest else 1
        collector.pack(source, partial(collector.read, source), copies)


def _add_archive(collector: Collector, path: Path) -> None:
    # A download is often kept beside its unpacked copy, which may be incomplete.
    twin, part = collector.folder_of(path).name, collector.part_of(path)
    unpacked = {
        n
        for n, source in collector.claimed.items()
        if twin in source.file.relative_to(collector.data.resolve()).parent.parts
    }
    if (unpacked >= set(collector.labelled) and "train" in twin) or (
        part != "train" and not collector.wants("", part)
    ):
        return

    def unread(member: str) -> bool:
        return video_name(member) not in unpacked and collector.needs_reading(
            collector.source_of(path, member)
        )

    key = collector.key_of(path, file_key(path), version_1_key(path))
    known, seen = collector.store.listing(key), []
    todo = None if known is None else set(filter(unread, known))
    if todo == set():
        return
    collector.store.require_space(ARCHIVE_SHARE * path.stat().st_size - collector.store.size())

    def wanted(member: str) -> bool:
        seen.append(member)
        return unread(member) if todo is None else member in todo

    def by_frame(load: Callable[[], Features], origin: str) -> Features:
        return load().by_frame(collector.channels_first, origin)

    try:
        for member, load in progress(prefetch(archives.members(path, wanted), 1), path.name):
            source = collector.source_of(path, member)
            collector.pack(source, partial(by_frame, load, source.origin))
    except UserError as error:
        collector.problems.append(str(error))
        return
    if {streams.stream_of(PurePosixPath(member)) for member in seen} >= {"rgb", "flow"}:
        collector.problems.append(
            f"{path}: it holds both rgb and flow files; unpack it, and move it away"
        )
    else:
        collector.store.add_listing(key, seen)


def collect(
    collector: Collector, settings: Localizing, fps: float, load_extractor: ExtractorLoader
) -> None:
    paths = list(folders.walk(collector.data))
    if not any(map(DEMO_VIDEO.fullmatch, collector.labelled)):  # its videos are no user's test set
        paths = [path for path in paths if not DEMO_VIDEO.fullmatch(path.stem)]
    bundles = [path for path in paths if archives.is_archive(path)]
    loose = [path for path in paths if folders.is_features(path) and path not in bundles]
    videos = [path for path in paths if folders.is_video(path)]
    present = {collector.part_of(path) for path in bundles + loose + videos}
    collector.test_set = settings.test_set or ("B" if "B" in present else None)
    collector.wants_unlabelled = settings.pseudo_label

    groups = _stream_groups(collector, loose)
    turned = settings.channels_first
    if turned is None:
        turned = _is_stored_channels_first(collector, groups, bundles, settings.fps)
    collector.channels_first = turned
    named = {path: video_name(path.name) for path in videos}
    named |= {group[0]: name for group, name in groups.items()}
    collector.unlabelled = {
        name
        for path, name in named.items()
        if name not in collector.labelled and collector.part_of(path) == "train"
    }
    _add_files(collector, groups)
    for path in bundles:
        _add_archive(collector, path)
    # Features that came with a video are used in its place, also after they are deleted.
    supplied = collector.claimed.keys() | {
        name
        for name, held in find_holding(collector).videos.items()
        if not folders.is_video(Path(held.file))
    }
    unsupplied = [path for path in videos if video_name(path.name) not in supplied]
    add_videos(collector, unsupplied, settings, fps, load_extractor)
    add_played(collector, videos)
    add_deleted(collector, present | {source.part for source in collector.claimed.values()})
