"""Stage 6: run the export over each test video, and decode its proposals and detections."""

from pipeline.bmn.card import Card
from pipeline.bmn.settings import Settings
from pipeline.core import runtime
from pipeline.dataset.index import Index
from pipeline.formats.submission import write_submission
from pipeline.localizing.cache import Scan, cached_candidates, load_listing, save_listing
from pipeline.runs.folder import Run, Stage


def execute(run: Run[Settings]) -> None:
    stage = Stage(run, "infer", ())
    index, card = Index.load(run.folder), Card.load(run.folder / "export")
    if stage.is_current(card.model_dump(), index.digests(list(index.test_videos))):
        return

    def open_model() -> Scan:
        runtime.start(run.settings.device)
        from pipeline.bmn.model import ExportedBMN

        return ExportedBMN(run.folder / "export").candidates

    if index.test_videos:
        paths = cached_candidates(
            run.folder,
            index,
            index.test_videos,
            stage.folder / "candidates",
            card.members,
            open_model,
        )
        which = f"the {len(paths)} videos of test set {index.test_set}"
    else:  # stage 5 ran the export on these, each through the model that never saw it
        paths = load_listing(run.folder, "export")
        which = f"the {len(paths)} validation videos, since no test set is in use"
    proposals, detections = card.decode_all(paths)
    outputs = [
        write_submission(stage.folder / "proposals.json", proposals),
        write_submission(stage.folder / "detections.json", detections),
        save_listing(run.folder, "infer", paths),
    ]
    stage.finish(outputs, f"proposals and detections for {which}, in {stage.folder}")
