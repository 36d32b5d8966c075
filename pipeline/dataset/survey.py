"""Match a data folder's labels with its features, and name whatever does not fit."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.core.errors import UserError, noting
from pipeline.dataset.collect import collect
from pipeline.dataset.collector import Collector, Source
from pipeline.dataset.description import counted
from pipeline.dataset.footage import footage_in
from pipeline.dataset.index import Entry, Index
from pipeline.dataset.rates import ends_early, refuse_better_rate, refuse_other_length
from pipeline.dataset.settings import Localizing
from pipeline.dataset.store import Record, Store
from pipeline.formats.labels import Labels, Video, find_labels, for_training
from pipeline.segments import Segments
from pipeline.segments.timeline import Timeline, to_frames
from pipeline.video.settings import ExtractorLoader

VIDEO_FPS = 25.0
MOST_PROBLEMS = 200
SAMPLED_VIDEOS = 4
Found = dict[str, tuple[Source, Record]]


def refuse(problems: list[str], data: Path) -> None:
    """One error that lists all the problems, if there are any."""
    lines = list(dict.fromkeys(problems))
    heading = f"{counted(len(lines), 'problem')} in {data}:"
    if len(lines) > MOST_PROBLEMS:
        lines[MOST_PROBLEMS:] = [f"and {len(lines) - MOST_PROBLEMS} more"]
    if lines:
        raise UserError("\n  ".join([heading, *lines]))


def load_labels(data: Path, settings: Localizing, store: Store) -> Labels:
    """The folder's labels, with lengths counted at the `fps` setting if there is one."""
    labels = for_training(find_labels(data, settings.labels, footage_in(data, settings, store)))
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
    index: Index | None  # None if there are no such labels
    problems: list[str]
    contents: dict[str, str]  # equal for copies of a video; blank videos are left out
    has_labels_alone: bool = False  # they are sound and measured, and no video has features yet


def _common_fps(labels: Labels) -> float | None:
    rates = {video.fps for video in labels.videos.values()}
    return rates.pop() if len(rates) == 1 else None


def _rate(video: Video, record: Record, played: Timeline | None, labels: Path) -> float:
    fps = video.fps or record.fps or (video.duration_s and record.frames / video.duration_s)
    if not fps and played and abs(record.frames - played.frames) <= 2:
        return played.fps
    if not fps:
        raise UserError(
            f"{labels}: it gives no fps, nor do the features; give their rate with --set fps=N"
        )
    return fps


def _measured(video: Video, collector: Collector, labels: Path) -> Video:
    """The video with its length and rate, which labels, features and footage must agree on."""
    (source, record), played = collector.found[video.name], collector.played.get(video.name)
    fps, labels = _rate(video, record, played, labels), Path(video.origin or labels)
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
    if played and not record.fps:
        refuse_other_length(source.origin, Timeline(record.frames, fps), played.duration_s)
    return replace(video, fps=fps, frames=video.frames or record.frames)


def _refuse_other_line_rate(labels: Labels) -> None:
    """Files with a line for each frame may stop early, but not all at the same share."""
    shares = {
        video.name: video.covered_s / video.timeline.duration_s
        for video in labels.videos.values()
        if video.covered_s
    }
    if not shares:
        return
    name = max(shares, key=shares.__getitem__)
    video, most = labels.videos[name], shares[name]
    is_off = abs(most - 1) * video.timeline.frames > max(10, 0.05 * video.timeline.frames)
    if is_off and (most > 1 or (len(shares) > 1 and min(shares.values()) > 0.97 * most)):
        raise UserError(
            f"{video.origin}: its lines, one a frame, last {video.covered_s:.1f} s, but the "
            f"features of {name} last {video.timeline.duration_s:.1f} s; give the lines' rate with "
            "--set label_fps=N, and the features' with --set fps=N"
        )


def _refuse_other_rate(measured: Labels, given: Labels, collector: Collector) -> None:
    """Where only the user's word gives the rate, see whether the features bear it out."""
    videos = [video for video in measured.videos.values() if video.actions.lengths.any()]
    sample = [(video, *collector.found[video.name]) for video in videos[:SAMPLED_VIDEOS]]
    is_unproved = all(
        source.streams
        and not (record.fps or video.name in collector.played)
        and not (given.videos[video.name].frames or video.duration_s)
        for video, source, record in sample
    )
    if sample and is_unproved and ends_early(videos):
        seen = [(video, collector.read(source).values) for video, source, _ in sample]
        refuse_better_rate(seen, videos[0].timeline.fps, collector.data)


def _transposed(source: Source, record: Record) -> str:
    shape, wanted = (record.frames, record.width), "(frames, width)"
    if record.channels_first:
        shape, wanted = (record.width, record.frames), "(channels, time), like the others"
    return f"{source.origin}: its shape {shape} looks transposed; save it as {wanted}"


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
                f"{video.origin}: the features of {name} are missing; put {name}.pkl (or .npy, "
                f".npz, or the video) under {collector.data}, or leave such videos out with --set "
                "skip_missing=true"
            )
        elif source.part != "train" and video.subset not in ("validation", "test"):
            problems.append(
                f"{source.origin}: {video.origin} would train on this test video; move it, or its "
                "labels"
            )
        elif name in collector.found:
            with noting(problems):
                measured.append(_measured(video, collector, labels.path))
    remarks = list(labels.remarks)
    # THUMOS14's arrays of labels lie among the features, with the same ending.
    arrays = labels.path.parent.iterdir() if labels.path.suffix == ".npy" else ()
    if unused := sorted(
        collector.unlabelled - collector.claimed.keys() - {path.stem for path in arrays}
    ):
        remarks.append(
            f"without labels, and not used: {counted(len(unused), 'video')}, such as {unused[0]}; "
            "a run predicts those in a folder called test"
        )
    return replace(labels.having(measured), notes=notes, remarks=remarks)


def survey(
    data: Path, labels: Labels, settings: Localizing, store: Store, load_extractor: ExtractorLoader
) -> Survey:
    """Check every wanted video, and pack it into the store."""
    collector = Collector(data, labels.videos, store)
    collect(collector, settings, settings.fps or _common_fps(labels) or VIDEO_FPS, load_extractor)
    found, problems = collector.found, collector.problems
    labels_alone = not (
        labels.problems or problems or collector.claimed.keys() & labels.videos.keys()
    )
    measured = _measure_labelled(labels, collector, settings.skip_missing)
    if not measured.videos:
        nothing = f"{data}: no labelled video has features here; check the folder"
        can_go_on = labels_alone and all(video.is_measured for video in labels.videos.values())
        problems = [*labels.problems, *(problems or [nothing])]
        return Survey(measured, None, problems, {}, can_go_on and not settings.skip_missing)

    kinds = Counter((found[name][1].width, found[name][1].extractor) for name in measured.videos)
    (width, extractor), fps = kinds.most_common(1)[0][0], _common_fps(measured)
    problems += [
        problem for problem in _misfits(found, width, extractor) if problem not in problems
    ]
    # The labels of a video with the wrong features would only add a second, misleading problem.
    fitting = (v for name, v in measured.videos.items() if found[name][1].width == width)
    measured = measured.having(fitting)
    with noting(problems):
        _refuse_other_line_rate(measured)
        if not problems:
            _refuse_other_rate(measured, labels, collector)
    videos = dict(measured.videos)
    for name in sorted(found.keys() - labels.videos.keys()):
        with noting(problems):
            videos[name] = _measured(Video(name, Segments.of(), fps=fps), collector, labels.path)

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
        channels_first=collector.channels_first,
    )
    contents = {name: record.digest for name, (_, record) in found.items() if not record.is_blank}
    return Survey(measured, index, labels.problems + problems, contents)
