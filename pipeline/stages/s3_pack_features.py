"""Stage 3: pack features into .npy files, and index how each video is padded and split."""

from pathlib import Path

from pipeline.dataset.index import Index
from pipeline.formats.packed import Packed
from pipeline.runs.steps import Made
from pipeline.stages.job import Job


def _index(job: Job) -> Index:
    index, entries = job.survey.index, {}
    for name, entry in index.videos.items():
        starts, padding = job.instances.test_windows(job.settings, entry.frames)
        entries[name] = entry.model_copy(
            update={"window_starts": starts, "padding_frames": padding}
        )
    return index.model_copy(update={"videos": entries})


def reads(job: Job) -> object:
    return _index(job)


def make(job: Job) -> Made:
    index, folder = _index(job), job.paths.features
    packed = {path for entry in index.videos.values() for path in Packed.paths(folder / entry.key)}
    megabytes = sum(path.stat().st_size for path in packed) / 1e6
    testing = "there is no test set"
    if index.test_videos:
        testing = f"test set {index.test_set} has {len(index.test_videos)}"
    summary = f"{len(index.videos)} videos of width {index.width} ({testing}), "
    summary += f"{megabytes:,.0f} MB in {folder}"
    if gone := sum(not Path(entry.file).exists() for entry in index.videos.values()):
        summary += f"\n  {gone} are read from their packed copies, since their files are gone"
    return Made([index.save(folder)], summary)
