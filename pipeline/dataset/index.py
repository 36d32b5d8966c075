"""The index of a run's packed features."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import PrivateAttr

from pipeline.core.settings import Section
from pipeline.dataset.parts import Part
from pipeline.formats import files
from pipeline.formats.packed import Packed
from pipeline.segments.timeline import Timeline


class Entry(Section):
    key: str
    part: str
    file: str  # where it came from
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
    channels_first: bool = False  # as the user's files are stored
    cut: tuple[str, ...] = ()  # recordings whose parts are among the videos

    _folder: Path = PrivateAttr()  # of a loaded index

    @staticmethod
    def path(folder: Path) -> Path:
        return folder / "index.json"

    @classmethod
    def load(cls, folder: Path) -> "Index":
        index = cls(**files.load_json(cls.path(folder), "features"))
        index._folder = folder
        return index

    def save(self, folder: Path) -> Path:
        return files.store_json(self.path(folder), "features", self.model_dump())

    def is_part(self, video: str) -> bool:
        part = Part.named(video)
        return part is not None and part.recording in self.cut

    def open(self, video: str) -> Packed:
        return Packed.open(self._folder / self.videos[video].key)

    def digests(self, videos: Iterable[str]) -> list[tuple[str, str, float]]:
        return [(name, self.videos[name].digest, self.videos[name].fps) for name in videos]
