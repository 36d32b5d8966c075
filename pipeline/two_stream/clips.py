"""A run's clips: how one is made from a video, and the list of them that the run stores."""

from functools import cached_property
from pathlib import Path

from pydantic import PrivateAttr

from pipeline.core.errors import UserError
from pipeline.core.settings import Section
from pipeline.formats import clip_frames, files
from pipeline.formats.clip_frames import Clip, jpegs_in
from pipeline.runs.paths import RunPaths
from pipeline.two_stream.sampling import PAPER_SIDE
from pipeline.two_stream.settings import Flow
from pipeline.video.flow import with_flow
from pipeline.video.reader import read_frames, shorter_side

MOST_CLIP_S = 600


class Example(Section):
    name: str
    label: str
    key: str  # changes with the clip's content and with how it is read; names its cached file
    subset: str
    own_folders: tuple[str, ...] = ()  # the user's frames, u and v; else it is cached
    version_1_key: str | None = None


class ClipSet(Section):
    """Stored with the run, so that the clips may be deleted once their flow is cached."""

    data: str
    split: int
    videos: dict[str, Example]
    train_names: tuple[str, ...] = ()
    held_out_names: tuple[str, ...] = ()
    # How the clips were made, so that new videos can be made alike.
    fps: float | None
    flow: Flow
    _folder: Path = PrivateAttr()

    @classmethod
    def load(cls, run: RunPaths) -> "ClipSet":
        return cls(**files.load_json(run.clips, "features")).cached_in(run)

    def cached_in(self, run: RunPaths) -> "ClipSet":
        self._folder = run.features
        return self

    @property
    def train(self) -> list[Example]:
        return [self.videos[name] for name in self.train_names]

    @property
    def held_out(self) -> list[Example]:
        return [self.videos[name] for name in self.held_out_names]

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({example.label for example in self.train}))

    def open(self, example: Example) -> Clip:
        if example.own_folders:
            return from_folders(*map(Path, example.own_folders))
        return Clip.load(self._folder / f"{example.key}.npz")


def make_clip(source: Path, fps: float | None, flow: Flow) -> Clip:
    """Compute the flow of a video, or of a folder of frames."""
    if source.is_dir():
        pictures = (clip_frames.decode(path, colour=True) for path in jpegs_in(source))
        return Clip.of(with_flow(pictures, flow.method, flow.side))
    frames = read_frames(source, shorter_side(PAPER_SIDE), fps, MOST_CLIP_S)
    return Clip.of(with_flow(frames, flow.method, flow.side))


def from_folders(rgb: Path, u: Path, v: Path) -> Clip:
    jpegs = [jpegs_in(folder) for folder in (rgb, u, v)]
    counts = list(map(len, jpegs))
    if max(counts) - min(counts) > 2:
        raise UserError(
            f"{rgb}: it has {counts[0]} frames, but its flow has {counts[1]} in u and {counts[2]} "
            "in v; copy them again"
        )
    return Clip(*jpegs)
