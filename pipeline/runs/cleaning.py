"""Delete what a run keeps only in case it is needed again."""

import shutil
from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.dataset.index import Index
from pipeline.formats import files
from pipeline.runs.folder import locked
from pipeline.runs.paths import RunPaths


def clean(folder: Path) -> int:
    """Delete shelved models, and cached videos that the run does not use. Returns their bytes."""
    run = RunPaths(folder)
    if not run.mark.is_file():
        raise UserError(f"{folder}: this is not a run folder; check the path")
    with locked(run):
        unused = [path for path in run.shelf.rglob("*") if path.is_file()]
        for listing in (Index.path(run.features), run.clips):
            if listing.is_file():
                videos = files.load_json(listing, "features")["videos"]
                used, cached = {own["key"] for own in videos.values()}, run.features.glob("*.np?")
                unused += [path for path in cached if path.name.split(".")[0] not in used]
        size = sum(path.stat().st_size for path in unused)
        for path in unused:
            path.unlink()
        shutil.rmtree(run.shelf, ignore_errors=True)
    return size
