"""After `scripts.scale`: the rate of .tar.gz, a longer video's cost, and packing's effect."""

import argparse
import tarfile
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline import api
from pipeline.bmn.settings import Settings
from pipeline.core import runtime
from pipeline.dataset import demo
from pipeline.dataset.collect import collect
from pipeline.dataset.collector import Collector
from pipeline.dataset.store import Store
from pipeline.families import load_extractor
from pipeline.formats.features import read_features
from pipeline.formats.labels import read_labels
from pipeline.formats.packed import Packed
from pipeline.segments import Array
from pipeline.segments.recall import measure_recall
from scripts.scale import TEST


@dataclass(frozen=True, eq=False)
class Unrounded(Packed):
    """Holds the original floats in place of codes."""

    def read(self, frames: Array, centre: Array | float = 0.0, scale: Array | float = 1.0) -> Array:
        inside = (frames >= 0) & (frames < self.frames)
        return (self.codes.take(frames, axis=0, mode="clip") - centre) / scale * inside[:, None]


def archive_rate(paths: list[Path], folder: Path) -> float:
    """Megabytes of pickles a second, from .tar.gz to packed files."""
    (folder / "data").mkdir()
    with tarfile.open(folder / "data" / f"{TEST}.tar.gz", "w:gz", compresslevel=1) as archive:
        for path in paths:
            archive.add(path, path.name)
    started = time.perf_counter()
    collector = Collector(folder / "data", {}, Store(folder / "run" / "features"))
    collect(collector, Settings(), 25, load_extractor)
    return sum(path.stat().st_size for path in paths) / 1e6 / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/scale"))
    parser.add_argument("--videos", type=int, default=729, help="as scripts.scale was given")
    arguments = parser.parse_args()
    out = arguments.out
    paths, run = sorted((out / "pool" / TEST).iterdir())[:10], out / str(arguments.videos) / "run"
    runtime.start()
    with tempfile.TemporaryDirectory() as scratch:
        print(f".tar.gz: {archive_rate(paths[:3], Path(scratch)):.0f} MB of pickles a second")

    videos = {path.stem: read_features(path).values for path in paths}
    model, labels = api.load_model(run), read_labels(out / "pool" / demo.TEST_LABELS)
    truth = {name: labels.videos[name].actions for name in videos}
    for kind in (Packed, Unrounded):
        rows = {}
        for name, values in videos.items():
            packed = Packed.of(values, name)
            video = packed if kind is Packed else kind(values, packed.ranges)
            rows[name] = model.card.decode(model.candidates(video, demo.FPS)).proposals
        recall = measure_recall(truth, rows, 100, Settings().thresholds)
        print(f"{kind.__name__}: AUC {recall.auc:.2f}")

    joined = np.concatenate(list(videos.values()), dtype=np.float16)
    model.predict(joined[:9000])
    for frames in (9000, 50_000, 500_000):
        features, started = np.resize(joined, (frames, joined.shape[1])), time.process_time()
        model.predict(features)
        print(f"{frames} frames: {time.process_time() - started:.2f} processor seconds")


if __name__ == "__main__":
    main()
