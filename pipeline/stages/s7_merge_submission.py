"""Stage 7: merge every video's proposals into the checked submission."""

from pipeline.formats.files import digests
from pipeline.formats.submission import check_submission, read_submission, write_submission
from pipeline.localizing.cache import load_listing
from pipeline.runs.steps import Made
from pipeline.stages.job import Job


def reads(job: Job) -> object:
    return digests(job.paths.test.lists)


def make(job: Job) -> Made:
    paths, index = job.paths, job.index
    videos = index.test_videos or load_listing(paths, paths.test)
    durations_s = {name: index.videos[name].timeline.duration_s for name in videos}
    proposals, detections, ranked = lists = list(map(read_submission, paths.test.lists))
    for source, results in zip(paths.test.lists, lists, strict=True):
        check_submission(source, results, durations_s, instants=results is not proposals)
    outputs = [
        write_submission(paths.detections, detections),
        write_submission(paths.ranked, ranked),
        write_submission(paths.submission_json, proposals),
        write_submission(paths.submission_zip, proposals),
    ]
    kind = "test" if index.test_videos else "labelled (not test)"
    return Made(
        outputs,
        f"{sum(map(len, proposals.values()))} proposals for {len(proposals)} {kind} videos in "
        f"{paths.submission_zip}; one row an action in {paths.detections}; the list for mAP "
        f"in {paths.ranked}",
    )
