"""Candidates kept on disk, so that no network sees a video twice."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from pipeline.core.console import progress
from pipeline.dataset.index import Index
from pipeline.formats import files
from pipeline.formats.packed import Packed
from pipeline.localizing.candidates import Candidates

Scan = Callable[[Packed, float], Candidates]
LISTING = "candidates.json"


def cached_candidates(
    run: Path,
    index: Index,
    videos: Iterable[str],
    folder: Path,
    model_key: object,
    open_model: Callable[[], Scan],
) -> dict[str, Path]:
    """Each video's candidates file. The model is opened only if one is missing."""
    open_once, paths = cache(open_model), {}
    for name in progress(list(videos), "scanning"):
        entry = index.videos[name]
        paths[name] = folder / f"{files.fingerprint([model_key, entry.digest, entry.fps])}.npz"
        if not paths[name].is_file():
            open_once()(index.open(run, name), entry.fps).save(paths[name])
    return paths


def save_listing(run: Path, stage: str, paths: dict[str, Path]) -> Path:
    """Record which files are a stage's candidates, and delete the stage's others."""
    for stale in set((run / stage / "candidates").glob("*.npz")) - set(paths.values()):
        stale.unlink()
    videos = {name: str(path.relative_to(run)) for name, path in paths.items()}
    return files.store_json(run / stage / "candidates" / LISTING, "candidates", {"videos": videos})


def load_listing(run: Path, stage: str) -> dict[str, Path]:
    videos = files.load_json(run / stage / "candidates" / LISTING, "candidates")["videos"]
    return {name: run / path for name, path in videos.items()}
