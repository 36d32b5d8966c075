"""The index of a run's packed features."""

from pathlib import Path

from pipeline.core.settings import Section
from pipeline.formats import files
from pipeline.formats.packed import Packed
from pipeline.segments.timeline import Timeline

FOLDER = "features"


class Entry(Section):
    key: str
    part: str
    file: Path  # where it came from
    digest: str
    frames: int
    fps: float
    # The views that the network reads at test time. No frame is copied for them.
    window_starts: tuple[float, ...] = ()
    padding_frames: float = 0

    @property
    def timeline(self) -> Timeline:
        return Timeline(self.frames, self.fps)


class Index(Section):
    width: int
    fps: float | None  # None where each video has a rate of its own
    extractor: str | None
    test_set: str  # "A", "B", "test" or "validation"
    test_videos: tuple[str, ...]
    videos: dict[str, Entry]

    @staticmethod
    def path(run: Path) -> Path:
        return run / FOLDER / "index.json"

    @classmethod
    def load(cls, run: Path) -> "Index":
        return cls(**files.load_json(cls.path(run), "features"))

    def save(self, run: Path) -> Path:
        return files.store_json(self.path(run), "features", self.model_dump(mode="json"))

    def open(self, run: Path, video: str) -> Packed:
        return Packed.open(run / FOLDER / self.videos[video].key)

    def digests(self, videos: list[str]) -> list[tuple[str, str, float]]:
        return [(name, self.videos[name].digest, self.videos[name].fps) for name in videos]
