"""Generated table-tennis matches in the contest's layout. Comparisons rely on them staying fixed.

Rallies follow the real labels' timing. The near player's strokes are the actions; the far
player's replies and practice swings look much like them, and marked boundaries are off by
a frame or two from what the features show.
"""

import pickle
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.core.console import progress
from pipeline.core.errors import UserError
from pipeline.formats import files, folders
from pipeline.formats.features import CONTEST_KEY
from pipeline.formats.labels import Labels, Video, write_labels
from pipeline.segments import Array, Segments
from pipeline.segments.timeline import to_seconds

FPS = 25
CLASSES = (
    "摆短",
    "拉",
    "控制",
    "侧身拉",
    "劈长",
    "拧",
    "挑",
    "侧旋",
    "转不转",
    "中性",
    "勾球",
    "普通",
    "逆旋转",
    "下蹲",
)
FIRST_SERVE = 7  # classes from here on open a rally
LATENT, PHASES = 48, 4
LIKENESS = 0.85  # of the far player's motion to the near player's
NOISE = 2.5
JITTER_FRAMES = 2.0
TRAIN_LABELS = "label_cls14_train.json"
TEST_LABELS = folders.DEMO_LABELS

_world = np.random.default_rng(2022)
_NEAR = _world.standard_normal((PHASES, LATENT)) / np.sqrt(LATENT) * 2
_FAR = (
    LIKENESS * _NEAR
    + np.sqrt(1 - LIKENESS**2) * _world.standard_normal((PHASES, LATENT)) / np.sqrt(LATENT) * 2
)
_STYLES = _world.standard_normal((len(CLASSES), LATENT)) / np.sqrt(LATENT) * 1.5


@dataclass(frozen=True)
class Swing:
    start: float  # frames
    end: float
    label: int
    near: bool


def _label(rng: np.random.Generator, serve: bool) -> int:
    rank = min(int(rng.geometric(0.4)) - 1, FIRST_SERVE - 1)  # a few classes dominate
    return FIRST_SERVE + rank if serve else (1, 0, 2, 3, 4, 5, 6)[rank]


def _swings(rng: np.random.Generator, frames: int) -> list[Swing]:
    swings, pause = [], 28 * FPS * rng.lognormal(0, 0.35)
    now = rng.uniform(0, min(pause, frames / 3))
    while now < frames:
        near, strokes = bool(rng.random() < 0.5), 1 + int(rng.geometric(0.24))
        for stroke in range(strokes):
            median = 27 if stroke == 0 else 14.5 if near else 13
            length = max(median * rng.lognormal(0, 0.33), 4)
            swings.append(Swing(now, now + length, _label(rng, stroke == 0), near))
            now, near = now + length + rng.uniform(0, 2), not near
        rest = pause * rng.lognormal(0, 0.45)
        for practice in now + rest * rng.uniform(0.1, 0.9, rng.poisson(1)):
            swings.append(
                Swing(practice, practice + 15 * rng.lognormal(0, 0.33), _label(rng, False), False)
            )
        now += rest
    return [swing for swing in swings if swing.end < frames - 12]


def _smooth_noise(rng: np.random.Generator, frames: int, every: int) -> Array:
    """(frames, LATENT) noise that drifts between fresh draws `every` frames apart."""
    knots = rng.standard_normal((frames // every + 2, LATENT))
    below, part = np.divmod(np.arange(frames), every)
    share = (part / every)[:, None]
    return (1 - share) * knots[below] + share * knots[below + 1]


def _motion(rng: np.random.Generator, swings: list[Swing], frames: int) -> Array:
    """(frames, LATENT): swings pass through phases, over a venue's look and the camera's noise."""
    motion = NOISE * (0.5 * _smooth_noise(rng, frames, 3) + 0.3 * _smooth_noise(rng, frames, 40))
    motion += 0.3 * rng.standard_normal(LATENT) + NOISE * 0.3 * rng.standard_normal(
        (frames, LATENT)
    )
    for swing in swings:
        seen = np.arange(max(int(swing.start) - 4, 0), min(int(swing.end) + 5, frames))
        phase = (seen + 0.5 - swing.start) / (swing.end - swing.start)
        pose = np.exp(-(((phase[:, None] - (np.arange(PHASES) + 0.5) / PHASES) * PHASES) ** 2))
        shape = (
            pose @ (_NEAR if swing.near else _FAR)
            + pose.sum(axis=1, keepdims=True) / 2 * _STYLES[swing.label]
        )
        motion[seen] += rng.lognormal(0, 0.3) * shape
    return motion


def generate_match(name: str, frames: int, width: int) -> tuple[Video, Array]:
    """A match's labels, and its (frames, width) features. The name is the seed."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    swings = _swings(rng, frames)
    strokes = [swing for swing in swings if swing.near]
    marked = np.array([(s.start, s.end) for s in strokes]).reshape(-1, 2)
    marked = np.round(marked + rng.normal(0, JITTER_FRAMES, marked.shape)).clip(0)
    marked[:, 1] = np.maximum(marked[:, 1], marked[:, 0] + 1)
    actions = Segments.of(to_seconds(marked, FPS), labels=[CLASSES[s.label] for s in strokes])

    stored = frames - int(rng.integers(1, 10))  # as in the contest, features stop a little early
    mixing = np.random.default_rng(width).standard_normal((LATENT, width), np.float32) / np.float32(
        LATENT**0.5
    )
    features = _motion(rng, swings, frames)[:stored].astype(np.float32) @ mixing
    features += 0.1 * rng.standard_normal(features.shape, np.float32) + 1
    return Video(name, actions, fps=FPS, frames=frames), np.maximum(features, 0, out=features)


def generate(folder: Path, train: int, test: int, frames: int = 9000, width: int = 128) -> Path:
    """Write a data folder, keeping what is already there. Returns the test set's labels."""
    ours = re.compile(rf"generated_\w+\.pkl|{TRAIN_LABELS}|{TEST_LABELS}")
    present = list(folders.walk(folder)) if folder.is_dir() else []
    is_begun = any(path.name.startswith("generated_") for path in present)
    if foreign := [path for path in present if not (is_begun and ours.fullmatch(path.name))]:
        raise UserError(
            f"{folder}: it holds {foreign[0].name}, and generated matches must not mix with your "
            "data; give the demo an empty folder"
        )
    for part, count, label_file in (
        ("train", train, TRAIN_LABELS),
        ("test_A", test, TEST_LABELS),
    ):
        if (folder / label_file).is_file():
            continue
        videos = {}
        for number in progress(range(count), f"generating {part}"):
            name = f"generated_{part}_{number:04}"
            videos[name], features = generate_match(name, frames, width)
            with files.atomic_file(folder / f"Features_competition_{part}" / f"{name}.pkl") as file:
                pickle.dump({CONTEST_KEY: features}, file, protocol=4)
        write_labels(
            folder / label_file,
            Labels(folder / label_file, videos, {c: i for i, c in enumerate(CLASSES)}),
        )
    return folder / TEST_LABELS
