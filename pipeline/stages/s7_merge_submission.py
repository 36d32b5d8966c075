"""Stage 7: merge every video's proposals into the checked submission."""

from pipeline.bmn.settings import Settings
from pipeline.dataset.folds import folds_of, held_out_truth
from pipeline.dataset.index import Index
from pipeline.formats import files
from pipeline.formats.submission import check_submission, read_submission, write_submission
from pipeline.runs.folder import Run, Stage


def execute(run: Run[Settings]) -> None:
    stage = Stage(run, "submission", ())
    sources = [run.folder / "infer" / name for name in ("proposals.json", "detections.json")]
    if stage.is_current([files.file_fingerprint(path) for path in sources]):
        return

    index = Index.load(run.folder)
    videos = index.test_videos or held_out_truth(folds_of(run.folder, run.settings.folds))
    durations_s = {name: index.videos[name].timeline.duration_s for name in videos}
    proposals, detections = map(read_submission, sources)
    for source, results in zip(sources, (proposals, detections), strict=True):
        check_submission(source, results, durations_s)
    outputs = [
        write_submission(run.folder / "detections.json", detections),
        write_submission(run.folder / "submission.json", proposals),
        write_submission(run.folder / "submission.zip", proposals),
    ]
    kind = "test" if index.test_videos else "validation (not test)"
    rows = sum(map(len, proposals.values()))
    stage.finish(
        outputs,
        f"{rows} proposals for {len(proposals)} {kind} videos in {outputs[2]}; one row an action "
        f"in {outputs[0]}",
    )
