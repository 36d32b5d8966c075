"""Match a data folder's labels with its features, and name whatever does not fit."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.config import DataSettings
from pipeline.dataset.collect import Collector, Source, archive_folder
from pipeline.dataset.index import FOLDER, Entry, Index
from pipeline.errors import UserError
from pipeline.formats import archives, folders
from pipeline.formats.label_files import read_labels
from pipeline.formats.labels import Labels, Video
from pipeline.formats.store import Record, Store
from pipeline.segments import Segments
from pipeline.segments.timeline import to_frames

VIDEO_FPS = 25.0
Found = dict[str, tuple[Source, Record]]


def load_labels(data: Path, settings: DataSettings) -> Labels:
    """The folder's labels, with lengths counted at the `fps` setting if there is one."""
    labels = read_labels(folders.find_labels(data, settings.labels))
    videos = []
    for video in labels.videos.values():
        if settings.fps and video.is_measured:
            frames = math.ceil(to_frames(video.timeline.duration_s, settings.fps))
            video = replace(video, frames=frames)
        videos.append(replace(video, fps=settings.fps or video.fps))
    return labels.having(videos)


@dataclass(frozen=True)
class Survey:
    labels: Labels  # those with features, all measured
    index: Index
    problems: list[str]
    store: Store

    def sound(self) -> "Survey":
        if self.problems:
            more = len(self.problems) - 1
            raise UserError(
                self.problems[0] + (f". `tal check` lists {more} more problems" if more else "")
            )
        return self


def _common_fps(videos: list[Video]) -> float | None:
    rates = {video.fps for video in videos}
    return rates.pop() if len(rates) == 1 else None


def _collect(
    data: Path, labels: Labels, settings: DataSettings, store: Store, before: Index | None
) -> Collector:
    paths = list(folders.walk(data))
    bundles = {
        path: folders.part_of(archive_folder(data, path))
        for path in paths
        if archives.is_archive(path)
    }
    loose = [path for path in paths if folders.is_features(path) and path not in bundles]
    videos = [path for path in paths if folders.is_video(path)]
    parts = {folders.part_of(path.parent.relative_to(data)) for path in loose + videos} | set(
        bundles.values()
    )
    # Entrants delete their downloads to make room; the packed copy then stands in for them.
    kept = {} if before is None else {n: e for n, e in before.videos.items() if e.part not in parts}
    parts |= {entry.part for entry in kept.values()}
    letter = settings.test_set or ("B" if "B" in parts else None)

    def wanted(name: str, part: str) -> bool:
        if part in ("A", "B"):
            return letter in (None, part)
        return name in labels.videos or (part == "test" and letter is None)

    collector = Collector(store, wanted)
    collector.add_files(data, loose)
    for path, part in bundles.items():
        redundant = (
            part == "train"
            and "train" in path.name.lower()
            and labels.videos.keys() <= collector.claimed.keys()
        )
        if not redundant and (part == "train" or wanted("", part)):
            collector.add_archive(data, path)
    for name, entry in kept.items():
        # Kept even when another test set is in use, since this may be the only copy.
        if name not in collector.claimed and (record := store.find(entry.key)):
            collector.claimed[name] = Source(name, entry.part, entry.origin, entry.key)
            collector.found[name] = collector.claimed[name], record
    fps = settings.fps or _common_fps(list(labels.videos.values())) or VIDEO_FPS
    collector.add_videos(data, videos, settings, fps)
    return collector


def _measured(video: Video, source: Source, record: Record, labels: Path) -> Video:
    """The video with its length and rate, which labels and features must agree on."""
    fps = video.fps or record.fps or (video.duration_s and record.frames / video.duration_s)
    if not fps:
        raise UserError(
            f"{labels}: it gives no fps, nor do the features; give their rate with --set fps=N"
        )
    if record.fps and not math.isclose(fps, record.fps, rel_tol=1e-3):
        raise UserError(
            f"{source.origin}: these features are at {record.fps:g} fps, but {labels} or the fps "
            f"setting says {fps:g}; use --set fps={record.fps:g}, or extract them again"
        )
    expected = video.frames or record.frames
    slack = max(10, 0.02 * expected)  # the contest's own features are up to 9 frames short
    if abs(record.frames - expected) > slack:
        if abs(record.width - expected) <= slack:
            raise UserError(_transposed(source, record))
        raise UserError(
            f"{source.origin}: it has {record.frames} frames, but {labels} gives {video.name} a "
            f"length of {expected} frames at {fps:g} fps; correct total_frames or the file, or "
            "give the features' rate with --set fps=N"
        )
    return replace(video, fps=fps, frames=expected)


def _transposed(source: Source, record: Record) -> str:
    shape = record.frames, record.width
    return f"{source.origin}: its shape {shape} looks transposed; save it as (frames, width)"


def _misfits(found: Found, width: int, extractor: str | None) -> list[str]:
    problems = []
    for source, record in found.values():
        if record.width != width:
            mixed = (
                f"{source.origin}: its width is {record.width}, but the others' is {width}; "
                "use one extractor for all"
            )
            problems.append(_transposed(source, record) if record.frames == width else mixed)
        elif record.extractor != extractor:
            problems.append(
                f"{source.origin}: its extractor is {record.extractor or 'unknown'}, but the "
                f"others' is {extractor or 'unknown'}; use one extractor for all"
            )
    return problems


def survey(data: Path, labels: Labels, settings: DataSettings, run: Path | None) -> Survey:
    """Check every wanted video, packing it into `run` if there is one."""
    store = Store(None if run is None else run / FOLDER)
    before = Index.load(run) if run is not None and Index.path(run).is_file() else None
    collector = _collect(data, labels, settings, store, before)
    found, problems, notes = collector.found, collector.problems, labels.notes.copy()

    measured = {}
    for name, video in labels.videos.items():
        if name in found and (
            found[name][0].part == "train" or video.subset in ("validation", "test")
        ):
            try:
                measured[name] = _measured(video, *found[name], labels.path)
            except UserError as error:
                problems.append(str(error))
        elif name in found:
            problems.append(
                f"{found[name][0].origin}: {labels.path} would train on this test video; move it, "
                "or its labels"
            )
        elif settings.skip_missing or video.subset == "test":
            notes["labelled videos skipped for lack of features"] += 1
        elif name not in collector.claimed:
            problems.append(
                f"{labels.path}: the features of {name} are missing; put {name}.pkl (or .npy, "
                f".npz, or the video) under {data}, or leave such videos out with --set "
                "skip_missing=true"
            )
    if not measured:
        raise UserError(
            problems[0]
            if problems
            else f"{data}: no labelled video has features here; check the folder"
        )

    [((width, extractor), _)] = Counter(
        (found[n][1].width, found[n][1].extractor) for n in measured
    ).most_common(1)
    problems += [
        problem for problem in _misfits(found, width, extractor) if problem not in problems
    ]
    fps, entries = _common_fps(list(measured.values())), {}
    for name, (source, record) in sorted(found.items()):
        if name in labels.videos and name not in measured:
            continue
        try:
            video = measured.get(name) or _measured(
                Video(name, Segments.of(), fps=fps), source, record, labels.path
            )
        except UserError as error:
            problems.append(str(error))
            continue
        entries[name] = Entry(
            key=record.key,
            part=source.part,
            origin=source.origin,
            digest=record.digest,
            frames=record.frames,
            fps=video.timeline.fps,
        )

    test_sets: dict[str, list[str]] = {"B": [], "A": [], "test": []}
    for name, entry in entries.items():
        role = (measured[name].subset if name in measured else entry.part) or "train"
        test_sets.get(role, []).append(name)
    test_set: str = settings.test_set or next(
        (part for part, names in test_sets.items() if names), "validation"
    )
    if test_set != "validation" and not test_sets[test_set]:
        problems.append(
            f"{data}: test set {test_set} is missing; add Features_competition_test_{test_set}, "
            "or unset test_set"
        )
    index = Index(
        width=width,
        fps=fps,
        extractor=extractor,
        test_set=test_set,
        test_videos=tuple(test_sets.get(test_set, ())),
        videos=entries,
    )
    return Survey(replace(labels, videos=measured, notes=notes), index, problems, store)
