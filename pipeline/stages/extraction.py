"""Extract features into a folder of the user's, as stage 3 does into a run."""

from collections.abc import Iterable
from pathlib import Path

from pipeline.core import runtime
from pipeline.core.console import say
from pipeline.core.errors import UserError, attempt, raise_all
from pipeline.families import load_extractor
from pipeline.formats import files, folders
from pipeline.formats.features import read_features, write_features
from pipeline.formats.inputs import list_inputs
from pipeline.video.settings import Extract


def extract(
    videos: Iterable[str | Path],
    out: str | Path,
    settings: Extract | None = None,
    fps: float = 25,
    device: str = "auto",
) -> list[Path]:
    """Write one contest-style .pkl for each video. Those already written are kept."""
    inputs = list_inputs(map(Path, videos), folders.is_video)
    if not 0 < fps <= 1000:
        raise UserError(f"fps is {fps:g}; it must be above 0 and at most 1000")
    runtime.start(device)

    extractor = load_extractor(settings or Extract())

    def write(name: str) -> Path:
        path, video = Path(out, f"{name}.pkl"), inputs[name]
        source = files.file_fingerprint(video)
        if path.is_file():
            there = read_features(path)
            if (there.extractor, there.fps) != (extractor.name, fps):
                raise UserError(
                    f"{path}: it holds features of another extractor or rate; choose another "
                    "folder, or delete it"
                )
            if there.source == source:
                return path
            # They may be another video's, and that video may be gone. Hidden, they are not read.
            aside = Path(out, ".replaced", f"{name}-{files.file_fingerprint(path)[:8]}.pkl")
            aside.parent.mkdir(exist_ok=True)
            path.replace(aside)
            say(f"extract: {path} did not come from this {video.name}, so it moved to {aside}")
        write_features(path, extractor.batches(video, fps), fps, extractor.name, source)
        return path

    results = list(map(attempt(write), inputs))
    paths = [result for result in results if isinstance(result, Path)]
    say(f"extract: features of {len(paths)} videos at {fps:g} fps, by {extractor.name}, in {out}")
    raise_all(results)
    return paths
