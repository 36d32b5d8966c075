"""From a data folder to training and held-out clips, each with its flow."""

import threading
from pathlib import Path

from pipeline.core.console import progress, say
from pipeline.core.errors import UserError, attempt, import_extra, raise_all
from pipeline.core.parallel import in_parallel
from pipeline.dataset.cache import Cache, version_1_key
from pipeline.formats import folders
from pipeline.formats.clip_frames import Clip, jpegs_in
from pipeline.formats.clip_lists import FLOW_FOLDER, RGB_FOLDER, ListedClip, list_clips
from pipeline.runs.folder import Run
from pipeline.two_stream.clips import ClipSet, Example, from_folders, make_clip
from pipeline.two_stream.holding_out import divide
from pipeline.two_stream.sampling import PAPER_SIDE
from pipeline.two_stream.settings import Flow, TwoStreamSettings

_SAVING = threading.Lock()
PAPERS_FLOW = Flow(method="tvl1", side=PAPER_SIDE)


def _example(clip: ListedClip, key: str, earlier_key: str | None, *own_folders: str) -> Example:
    listed = {"name": clip.name, "label": clip.label, "subset": clip.subset}
    return Example(**listed, key=key, version_1_key=earlier_key, own_folders=own_folders)


def _own_example(clip: ListedClip, source: Path, cache: Cache) -> Example:
    if clip.flow is None:
        raise UserError(f"{clip.name}: its folders in {FLOW_FOLDER} are missing")
    jpegs = from_folders(source, *clip.flow).jpegs  # a bad folder is named now, not in training
    key = cache.content_key([Path(str(path)) for part in jpegs.values() for path in part])
    own_folders = (str(folder.resolve()) for folder in (source, *clip.flow))
    return _example(clip, key, version_1_key(source, clip.flow), *own_folders)


def _cached_example(
    clip: ListedClip, source: Path, cache: Cache, fps: float | None, flow: Flow
) -> Example:
    method = fps and float(fps), flow.model_dump()
    key = cache.content_key(jpegs_in(source) if source.is_dir() else [source], *method)
    earlier, path = version_1_key(source, *method), Path(cache.folder or "", f"{key}.npz")
    is_earlier = cache.is_newer(f"{earlier}.npz", source)
    if not cache.adopt([path.name]):
        cache.require_space(0)
        made = Clip.load(path.with_stem(earlier)) if is_earlier else make_clip(source, fps, flow)
        with _SAVING:  # two threads may hold copies of one clip
            made.save(path)
    return _example(clip, key, earlier if is_earlier else None)


def _examples(run: Run[TwoStreamSettings], clips: list[ListedClip]) -> ClipSet:
    """Compute whatever flow the cache lacks. A bad clip stops the run only after all the rest."""
    import_extra("cv2", "video")  # once here, or every clip would be blamed for its absence
    settings, cache = run.settings, Cache(run.paths.features)
    has_own_flow = any(clip.flow for clip in clips)
    in_frames = any(clip.source and clip.source.is_dir() for clip in clips)
    fps, flow = None if in_frames else settings.fps, PAPERS_FLOW if has_own_flow else settings.flow

    def example(clip: ListedClip) -> Example:
        if clip.source is None:
            raise UserError(f"{clip.name}: it is listed, but its video or frames are missing")
        if has_own_flow:
            return _own_example(clip, clip.source, cache)
        return _cached_example(clip, clip.source, cache, fps, flow)

    made = list(progress(in_parallel(attempt(example), clips), "flow", len(clips)))
    cache.save_digests()
    if not settings.skip_missing:
        raise_all(
            made, "The other clips' flow is kept; --set skip_missing=true goes on without these"
        )
    for problem in made:
        if isinstance(problem, UserError):
            say(f"flow: skipped {problem}")
    videos = {own.name: own for own in made if isinstance(own, Example)}
    return ClipSet(
        data=str(run.data.resolve()), videos=videos, fps=fps, flow=flow, split=settings.split
    ).cached_in(run.paths)


def has_clips(data: Path) -> bool:
    paths = folders.walk(data, closed=[RGB_FOLDER]) if data.is_dir() else ()
    return any(folders.is_video(path) or path.name == RGB_FOLDER for path in paths)


def _cached_clips(run: Run[TwoStreamSettings]) -> ClipSet | None:
    """The stored clips, if their files were deleted and the settings ask for the same flow."""
    if has_clips(run.data) or not run.paths.clips.is_file():
        return None
    clips, settings = ClipSet.load(run.paths), run.settings
    is_same_folder = clips.data == str(run.data.resolve()) or not Path(clips.data).exists()
    is_same_flow = all(getattr(clips, k) == getattr(settings, k) for k in ("fps", "flow", "split"))
    return clips if is_same_folder and is_same_flow else None


def prepare(run: Run[TwoStreamSettings]) -> ClipSet:
    """The data folder's clips, each with its flow, divided into training and held-out ones."""
    clips = _cached_clips(run) or _examples(run, list_clips(run.data, run.settings.split))
    train, held_out = divide(clips, run.settings)
    classes = {clip.label for clip in train}
    if untaught := sorted({clip.label for clip in held_out} - classes):
        raise UserError(
            f"{run.data}: the class {untaught[0]} has held-out clips and none to train on; add "
            "some, or check its spelling and group_pattern"
        )
    if len(classes) < 2:
        raise UserError(f"{run.data}: a classifier needs training clips of two classes or more")
    names = [tuple(clip.name for clip in part) for part in (train, held_out)]
    return clips.model_copy(update={"train_names": names[0], "held_out_names": names[1]})
