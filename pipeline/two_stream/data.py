"""From a data folder to training and held-out clips, each with its flow."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath

from pipeline.core.console import progress, say
from pipeline.core.errors import UserError, attempt, import_extra, raise_all
from pipeline.core.parallel import in_parallel
from pipeline.dataset import splits
from pipeline.dataset.index import FOLDER
from pipeline.formats import clip_frames, folders
from pipeline.formats.clip_frames import Clip, jpegs_in
from pipeline.formats.clip_lists import FLOW_FOLDER, ListedClip, list_clips
from pipeline.formats.store import Cache, source_key
from pipeline.runs.folder import Run
from pipeline.two_stream.sampling import PAPER_SIDE
from pipeline.two_stream.settings import Flow, TwoStreamSettings
from pipeline.video.flow import with_flow
from pipeline.video.reader import read_frames, shorter_side

MOST_CLIP_S = 600
PAPERS_FLOW = Flow(method="tvl1", side=PAPER_SIDE)


@dataclass(frozen=True)
class Example:
    name: str
    label: str
    key: str  # changes with the clip's files and with how they are read
    open: Callable[[], Clip]


@dataclass(frozen=True)
class ClipSet:
    train: list[Example]
    held_out: list[Example]
    classes: tuple[str, ...]
    # How the clips were made, so that new videos can be made alike.
    fps: float | None
    flow: Flow


def make_clip(source: Path, fps: float | None, flow: Flow) -> Clip:
    """Compute the flow of a video, or of a folder of frames."""
    if source.is_dir():
        pictures = (clip_frames.decode(path, colour=True) for path in jpegs_in(source))
        return Clip.of(with_flow(pictures, flow.method, flow.side))
    frames = read_frames(source, shorter_side(PAPER_SIDE), fps, MOST_CLIP_S)
    return Clip.of(with_flow(frames, flow.method, flow.side))


def _from_folders(rgb: Path, u: Path, v: Path) -> Clip:
    jpegs = [jpegs_in(folder) for folder in (rgb, u, v)]
    counts = list(map(len, jpegs))
    if max(counts) - min(counts) > 2:
        raise UserError(
            f"{rgb}: it has {counts[0]} frames, but its flow has {counts[1]} in u and {counts[2]} "
            "in v; copy them again"
        )
    return Clip(*jpegs)


def _last_of_each_class(clips: list[ListedClip], settings: TwoStreamSettings) -> set[str]:
    """Neighbouring clips often share footage, so a run of them is held out, not a scatter."""
    names = sorted((clip.name for clip in clips), key=lambda n: folders.natural_order(PurePath(n)))
    groups, labels = splits.group_videos(names, settings.group_pattern), defaultdict(set)
    for clip in clips:
        labels[clip.label].add(clip.name)
    chosen: set[str] = set()
    for members in labels.values():
        own = [group for group in groups if not members.isdisjoint(group)]
        chosen.update(splits.first_share(own[::-1], settings.validation_share, lambda _: True))
    return chosen


def _split(clips: list[ListedClip], settings: TwoStreamSettings) -> list[list[ListedClip]]:
    train, validation, test = (
        [clip for clip in clips if clip.subset == subset]
        for subset in ("train", "validation", "test")
    )
    held_out = validation if settings.test_set else test or validation
    if not held_out and settings.validation_share:
        names = _last_of_each_class(train, settings)
        return [[clip for clip in train if (clip.name in names) == held] for held in (False, True)]
    return [train, held_out]


def _example(
    clip: ListedClip, folder: Path, cache: Cache, fps: float | None, flow: Flow, own: bool
) -> Example:
    if clip.source is None:
        raise UserError(f"{clip.name}: it is listed, but its video or frames are missing")
    if own:
        if clip.flow is None:
            raise UserError(f"{clip.name}: its folders in {FLOW_FOLDER} are missing")
        opener = partial(_from_folders, clip.source, *clip.flow)
        opener()  # a bad folder is named now, not hours into training
        return Example(clip.name, clip.label, source_key(clip.source, clip.flow), opener)
    key = source_key(clip.source, fps and float(fps), flow.model_dump())
    path = folder / f"{key}.npz"
    if not cache.adopt([path.name]):
        made = make_clip(clip.source, fps, flow)
        cache.require_space(0)
        made.save(path)
    return Example(clip.name, clip.label, key, partial(Clip.load, path))


def prepare(run: Run[TwoStreamSettings]) -> ClipSet:
    """Compute whatever flow the cache lacks. A bad clip stops the run only after all the rest."""
    import_extra("cv2", "video")  # its absence is no fault of each clip
    settings, folder = run.settings, run.folder / FOLDER
    train, held_out = _split(list_clips(run.data, settings.split), settings)
    _check_classes(run.data, train, held_out)
    clips = train + held_out
    own = any(clip.flow for clip in clips)
    in_frames = any(clip.source and clip.source.is_dir() for clip in clips)
    fps, flow = None if in_frames else settings.fps, PAPERS_FLOW if own else settings.flow

    work = attempt(
        partial(_example, folder=folder, cache=Cache(folder), fps=fps, flow=flow, own=own)
    )
    made = list(progress(in_parallel(work, clips), "flow", len(clips)))
    problems = [result for result in made if isinstance(result, UserError)]
    if not settings.skip_missing:
        raise_all(
            problems, "The other clips' flow is kept; --set skip_missing=true goes on without these"
        )
    for problem in problems:
        say(f"flow: skipped {problem}")
    examples = [
        [result for result in part if isinstance(result, Example)]
        for part in (made[: len(train)], made[len(train) :])
    ]
    classes = _check_classes(run.data, *examples)
    say(
        f"flow: {len(examples[0])} clips of {len(classes)} classes to train on, "
        f"{len(examples[1])} held out"
    )
    return ClipSet(examples[0], examples[1], classes, fps, flow)


def _check_classes(
    data: Path, train: Sequence[ListedClip | Example], held_out: Sequence[ListedClip | Example]
) -> tuple[str, ...]:
    classes = tuple(sorted({clip.label for clip in train}))
    if untaught := sorted({clip.label for clip in held_out} - set(classes)):
        raise UserError(
            f"{data}: the class {untaught[0]} has held-out clips and none to train on; add some, "
            "or check its spelling and group_pattern"
        )
    if len(classes) < 2:
        raise UserError(f"{data}: a classifier needs training clips of two classes or more")
    return classes
