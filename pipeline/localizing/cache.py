"""Candidates kept on disk, so that no network sees a video twice."""

import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from pipeline.core.console import progress
from pipeline.dataset.index import Index
from pipeline.formats import files
from pipeline.formats.submission import write_submission
from pipeline.localizing.candidates import Scan
from pipeline.localizing.card import Prediction
from pipeline.runs.paths import ResultPaths, RunPaths

_LISTING = "candidates.json"


def cached_candidates(
    index: Index, videos: Iterable[str], folder: Path, model_key: object, scan: Scan
) -> dict[str, Path]:
    """Each video's candidates file."""
    paths = {}
    for name in progress(list(videos), "scanning"):
        entry = index.videos[name]
        paths[name] = folder / f"{files.fingerprint([model_key, entry.digest, entry.fps])}.npz"
        if not zipfile.is_zipfile(paths[name]):  # missing, or cut short in a copy of the run
            scan(index.open(name), entry.fps).save(paths[name])
    return paths


def save_listing(run: RunPaths, results: ResultPaths, paths: dict[str, Path]) -> Path:
    """Record which files are the candidates behind some results, and delete the others."""
    for stale in set(results.candidates.glob("*.npz")) - set(paths.values()):
        stale.unlink()
    videos = {name: path.relative_to(run.root).as_posix() for name, path in paths.items()}
    return files.store_json(results.candidates / _LISTING, "candidates", {"videos": videos})


def load_listing(run: RunPaths, results: ResultPaths) -> dict[str, Path]:
    videos = files.load_json(results.candidates / _LISTING, "candidates")["videos"]
    return {name: run.root / path for name, path in videos.items()}


def write_predictions(results: ResultPaths, found: Mapping[str, Prediction]) -> list[Path]:
    return [
        write_submission(path, {name: getattr(own, path.stem) for name, own in found.items()})
        for path in results.lists
    ]
