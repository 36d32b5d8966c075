"""Stage 3: pack features into .npy files, and index how each video is padded and split."""

from pipeline.bmn.instances import Instances
from pipeline.bmn.settings import Settings
from pipeline.bmn.windows import inference_starts
from pipeline.core.errors import UserError
from pipeline.dataset.survey import load_labels, survey
from pipeline.formats.packed import Packed
from pipeline.runs.folder import Run, Stage

SETTINGS = ("test_set", "extract", "windows.test_stride")


def execute(run: Run[Settings]) -> None:
    stage, settings = Stage(run, "features", SETTINGS), run.settings
    found = survey(run.data, load_labels(run.data, settings), settings, run.folder).sound()
    instances = Instances.load(run.folder)
    if missing := sorted(instances.videos.keys() - found.index.videos.keys()):
        raise UserError(
            f"{run.data}: {missing[0]} is in the split, but no longer in the data; run `tal "
            "split` again"
        )

    layout, entries = instances.layout, {}
    for name, entry in found.index.videos.items():
        starts = inference_starts(layout, settings.windows.test_stride, entry.frames).tolist()
        padding = starts[-1] + layout.window * layout.step_frames(entry.frames) - entry.frames
        entries[name] = entry.model_copy(
            update={"window_starts": tuple(starts), "padding_frames": round(padding, 6)}
        )
    index = found.index.model_copy(update={"videos": entries})
    if stage.is_current(index.model_dump()):
        return

    packed = [path for entry in entries.values() for path in Packed.paths(stage.folder / entry.key)]
    outputs = [index.save(run.folder), *packed]
    found.store.drop_unused()
    testing = (
        f"test set {index.test_set} has {len(index.test_videos)}"
        if index.test_videos
        else "there is no test set"
    )
    megabytes = sum(path.stat().st_size for path in packed) / 1e6
    stage.finish(
        outputs,
        f"{len(entries)} videos of width {index.width} ({testing}), {megabytes:,.0f} MB in "
        f"{stage.folder}",
    )
