"""Match a data folder's labels with its features, and name whatever does not fit."""

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.dataset.collect import Collector, Source
from pipeline.dataset.index import Entry, Index
from pipeline.dataset.settings import Localizing
from pipeline.dataset.store import Record, Store
from pipeline.formats.labels import Labels, Video, for_training, labels_in
from pipeline.segments import Segments
from pipeline.segments.timeline import to_frames
from pipeline.video.settings import ExtractorLoader

VIDEO_FPS = 25.0
Found = dict[str, tuple[Source, Record]]


class NoFeaturesError(UserError):
    """No labelled video has features. The first two stages can do without them."""


def load_labels(data: Path, settings: Localizing) -> Labels:
    """The folder's labels, with lengths counted at the `fps` setting if there is one."""
    labels = for_training(labels_in(data, settings.labels).sound())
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
    contents: dict[str, str]  # equal for copies of a video; blank videos are left out

    def sound(self) -> "Survey":
        if self.problems:
            more = len(self.problems) - 1
            raise UserError(
                self.problems[0] + (f". `tal check` lists {more} more problems" if more else "")
            )
        return self


def _common_fps(labels: Labels) -> float | None:
    rates = {video.fps for video in labels.videos.values()}
    return rates.pop() if len(rates) == 1 else None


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
    if video.duration_s and video.duration_s > video.actions.ends.max(initial=0) + 1:
        # A rough length, unless it is only the last action's end rounded up.
        expected = round(to_frames(video.duration_s, fps))
        slack = max(10, 0.1 * expected)
    if abs(record.frames - expected) > slack:
        if abs(record.width - expected) <= slack:
            raise UserError(_transposed(source, record))
        raise UserError(
            f"{source.origin}: it has {record.frames} frames, but {labels} gives {video.name} a "
            f"length of {expected} frames at {fps:g} fps; correct that length or the file, or "
            "give the features' rate with --set fps=N"
        )
    return replace(video, fps=fps, frames=video.frames or record.frames)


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


def _measure_labelled(labels: Labels, collector: Collector, skip_missing: bool) -> Labels:
    measured, notes, problems = [], labels.notes.copy(), collector.problems
    for name, video in labels.videos.items():
        source = collector.claimed.get(name)
        if source is None and (skip_missing or video.subset == "test"):
            notes["labelled videos skipped for lack of features"] += 1
        elif source is None:
            problems.append(
                f"{labels.path}: the features of {name} are missing; put {name}.pkl (or .npy, "
                f".npz, or the video) under {collector.data}, or leave such videos out with --set "
                "skip_missing=true"
            )
        elif source.part != "train" and video.subset not in ("validation", "test"):
            problems.append(
                f"{source.origin}: {labels.path} would train on this test video; move it, or its "
                "labels"
            )
        elif name in collector.found:
            with _noting(problems):
                measured.append(_measured(video, *collector.found[name], labels.path))
    return replace(labels.having(measured), notes=notes)


@contextlib.contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        problems.append(str(error))


def survey(
    data: Path, labels: Labels, settings: Localizing, store: Store, load_extractor: ExtractorLoader
) -> Survey:
    """Check every wanted video, and pack it into the store."""
    collector = Collector(data, labels.videos, store)
    collector.collect(settings, settings.fps or _common_fps(labels) or VIDEO_FPS, load_extractor)
    found, problems = collector.found, collector.problems
    labels_alone = not (problems or collector.claimed.keys() & labels.videos.keys())
    measured = _measure_labelled(labels, collector, settings.skip_missing)
    if not measured.videos:
        nothing = f"{data}: no labelled video has features here; check the folder"
        raise (NoFeaturesError if labels_alone else UserError)(problems[0] if problems else nothing)

    kinds = Counter((found[name][1].width, found[name][1].extractor) for name in measured.videos)
    (width, extractor), fps = kinds.most_common(1)[0][0], _common_fps(measured)
    problems += [
        problem for problem in _misfits(found, width, extractor) if problem not in problems
    ]
    videos = dict(measured.videos)
    for name in sorted(found.keys() - labels.videos.keys()):
        with _noting(problems):
            videos[name] = _measured(Video(name, Segments.of(), fps=fps), *found[name], labels.path)

    entries, parts = {}, defaultdict(list)
    for name, video in sorted(videos.items()):
        source, record = found[name]
        entries[name] = Entry(
            key=record.key,
            part=source.part,
            file=str(source.file),
            digest=record.digest,
            frames=record.frames,
            fps=video.timeline.fps,
        )
        parts[video.subset or source.part].append(name)
    test_set: str = settings.test_set or next(
        (p for p in ("B", "A", "test") if p in parts), "validation"
    )
    testing = () if test_set == "validation" else tuple(parts[test_set])
    if test_set != "validation" and not testing:
        problems.append(
            f"{data}: test set {test_set} is missing; add Features_competition_test_{test_set}, "
            "or unset test_set"
        )
    index = Index(
        width=width,
        fps=fps,
        extractor=extractor,
        test_set=test_set,
        test_videos=testing,
        videos=entries,
    )
    contents = {name: record.digest for name, (_, record) in found.items() if not record.is_blank}
    return Survey(measured, index, problems, contents)
