"""Stage 6: run the export over each test video, and decode its proposals and detections."""

from pipeline.formats.files import digests
from pipeline.formats.model_card import CARD
from pipeline.localizing.cache import (
    cached_candidates,
    load_listing,
    save_listing,
    write_predictions,
)
from pipeline.runs.steps import Made
from pipeline.stages.job import Job


def reads(job: Job) -> object:
    card, tests = digests([job.paths.export / CARD]), job.index.digests(job.index.test_videos)
    validated = load_listing(job.paths, job.paths.validation)
    stored = {name: path.name for name, path in validated.items()}
    return [card, tests or [stored, job.index.digests(job.index.cut)]]


def make(job: Job) -> Made:
    paths, index, card = job.paths, job.index, job.family.card.load(job.paths.export)
    # A recording that was cut has unlabelled time, which is what its owner wants predicted.
    unseen, scan = index.test_videos or index.cut, job.scan(card.members)
    candidates = cached_candidates(index, unseen, paths.test.candidates, card.members, scan)
    which = f"the {len(candidates)} videos of test set {index.test_set}"
    if not index.test_videos:  # stage 5 ran these, each through the model that never saw it
        validated = load_listing(paths, paths.validation)
        candidates = {n: path for n, path in validated.items() if not index.is_part(n)} | candidates
        which = f"{len(candidates)} labelled videos, since no test set is in use"
        if index.cut:
            which += "; a video that was cut into parts is predicted whole, also where it trained"
    found = {
        name: own.clipped(index.videos[name].timeline.duration_s)
        for name, own in card.decode_all(candidates).items()
    }
    outputs = [*write_predictions(paths.test, found), save_listing(paths, paths.test, candidates)]
    summary = f"proposals and detections for {which}, in {paths.test.folder}"
    return Made([*outputs, *candidates.values()], summary)
