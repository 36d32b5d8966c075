"""Stage 3: pack features into .npy files, and index how each video is padded and split."""

from pathlib import Path

import numpy as np

from pipeline.dataset.index import Entry, Index
from pipeline.dataset.parts import Part
from pipeline.formats import files
from pipeline.formats.features import Features
from pipeline.formats.packed import Packed
from pipeline.runs.steps import Made
from pipeline.stages.job import Job


def _part_entry(job: Job, part: Part, whole: Entry) -> Entry:
    """A part is packed on its own, so that nothing of the rest reaches a model."""
    key = files.fingerprint([whole.digest, part.first, part.end])
    record = job.store.find(key)
    if record is None:
        # Labels may run a few frames past the features.
        frames = np.arange(part.first, min(part.end, max(whole.frames, part.first + 1)))
        values = Packed.open(job.paths.features / whole.key).read(frames)
        record = job.store.add(key, Packed.of(values, part.name), Features(values))
    facts = {"key": record.key, "digest": record.digest, "frames": record.frames}
    return whole.model_copy(update=facts)


def _index(job: Job) -> Index:
    index, entries = job.survey.index, {}
    assert index is not None, "a survey without problems has an index"
    names = (name for name in job.labelled.videos if name not in index.videos)
    parts = list(filter(None, map(Part.named, names)))
    cut = {part.name: _part_entry(job, part, index.videos[part.recording]) for part in parts}
    for name, entry in (index.videos | cut).items():
        starts, padding = job.instances.test_windows(job.settings, entry.frames)
        views = {"window_starts": starts, "padding_frames": padding}
        entries[name] = entry.model_copy(update=views)
    recordings = tuple(sorted({part.recording for part in parts}))
    return index.model_copy(update={"videos": entries, "cut": recordings})


def reads(job: Job) -> object:
    return _index(job)


def make(job: Job) -> Made:
    index, folder = _index(job), job.paths.features
    packed = {path for entry in index.videos.values() for path in Packed.paths(folder / entry.key)}
    megabytes = sum(path.stat().st_size for path in packed) / 1e6
    whole = [name for name in index.videos if not index.is_part(name)]
    testing = "there is no test set"
    if index.test_videos:
        testing = f"test set {index.test_set} has {len(index.test_videos)}"
    summary = f"{len(whole)} videos of width {index.width} ({testing}), "
    summary += f"{megabytes:,.0f} MB in {folder}"
    if gone := sum(not Path(index.videos[name].file).exists() for name in whole):
        summary += f"\n  {gone} are read from their packed copies, since their files are gone"
    return Made([index.save(folder)], summary)
