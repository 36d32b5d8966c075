import json
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import strategies as st

from pipeline import api
from pipeline.commands import main
from pipeline.segments import Segments

FPS, WIDTH = 10, 6
LABELS = "label_cls14_train.json"
TRAIN, TEST = "Features_competition_train", "Features_competition_test_A"
# Settings that learn `easy_video` in a second or two.
TINY = {
    "max_proposals": 20,
    "validation_share": 0.25,
    "refit": False,
    "windows.length": 32,
    "network.hidden": 16,
    "network.dilations": "1,2",
    "network.match_channels": 8,
    "network.match_samples": 4,
    "network.match_hidden": 8,
    "network.map_channels": 8,
    "train.weight_decay": 1e-4,
    "train.epochs": 2,
    "train.steps_per_epoch": 25,
    "train.batch_size": 4,
    "train.learning_rate": 0.02,
}

# For tests of the stages' bookkeeping, where the model need not learn.
BRIEF = TINY | {"train.epochs": 1, "train.steps_per_epoch": 2}

_STREAM = {"backbone": "resnet18", "weights": "scratch", "depth": 2, "size": 32, "samples": 1}
_SCHEDULE = {"epochs": 2, "steps_per_epoch": 20, "batch_size": 8, "learning_rate": 0.01}
TINY_STREAMS = {
    "flow.side": 32,
    "hold_out": "last",
    "validation_share": 0.34,
    "fusion.steps_per_epoch": 2,
}
for _name in ("spatial", "temporal"):
    TINY_STREAMS |= {f"{_name}.{key}": value for key, value in (_STREAM | _SCHEDULE).items()}

intervals = st.tuples(st.integers(0, 60), st.integers(1, 20)).map(lambda p: (p[0], p[0] + p[1]))
scored = st.lists(st.tuples(intervals, st.floats(0.01, 1)), max_size=25).map(
    lambda rows: Segments.of([row[0] for row in rows], [row[1] for row in rows])
)


def plain_iou(a, b):
    shared = max(min(a[1], b[1]) - max(a[0], b[0]), 0)
    return shared / ((a[1] - a[0]) + (b[1] - b[0]) - shared)


def easy_video(seed, frames=200, one_class=False):
    """Actions that light up their class's channel, and the label entry's rows for them."""
    rng = np.random.default_rng(seed)
    values, actions = rng.normal(0, 0.2, (frames, WIDTH)).astype(np.float32), []
    for slot in range(5, frames - 30, 40):
        start = slot + int(rng.integers(12))
        end, label = start + int(rng.integers(6, 14)), int(rng.integers(2))
        label = seed % 2 if one_class else label
        values[start:end, [label, 2]] += 2
        names = {"label_ids": [label], "label_names": [("拉", "serve")[label]]}
        actions.append(names | {"start_id": start / FPS, "end_id": end / FPS})
    return values, actions


def assert_gradient_is_slope(loss, weight, tolerance):
    """`weight.grad` is as steep as two values of `loss()` along it say."""
    start, slope, step, losses = weight.numpy(), weight.grad.numpy(), 2e-3, []
    steepness = np.linalg.norm(slope)
    for sign in (1, -1):
        weight.set_value(start + sign * step * slope / steepness)
        losses.append(float(loss()))
    assert (losses[0] - losses[1]) / (2 * step) == pytest.approx(steepness, rel=tolerance)


def write_pickle(path, values, **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps({"image_feature": values, **fields}))
    return path


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def write_data(folder, videos=8, one_class=False):
    """A contest's download, with the test videos' labels beside it as answers.json."""
    for part, label_file, seeds in (
        (TRAIN, LABELS, range(videos)),
        (TEST, "answers.json", range(100, 103)),
    ):
        entries = []
        for seed in seeds:
            name = f"比赛 {seed}_v1.2"
            values, actions = easy_video(seed, one_class=one_class)
            write_pickle(folder / part / f"{name}.pkl", values)
            entries.append(
                {"url": f"{name}.mp4", "total_frames": len(values) + 3, "actions": actions}
            )
        write_json(folder / label_file, {"fps": FPS, "gts": entries})
    return folder


def flags(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def python(*words):
    return subprocess.run(
        [sys.executable, *map(str, words)], capture_output=True, text=True, timeout=240
    )


def write_video(path, pictures, fps=10, times_ms=None, rotation=None, codec="libx264", pixels=None):
    from fractions import Fraction

    import av

    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=fps)
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        stream.codec_context.pix_fmt = pixels or "yuv420p"
        stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for position, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame.pts = times_ms[position] if times_ms else position * 1000 // fps
            frame.time_base = Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def moving_square(seed, colour, direction):
    """14 frames of a textured square, tinted in one channel, that moves down (1) or up (-1)."""
    rng = np.random.default_rng(seed)
    scene = rng.integers(60, 90, (12, 12, 1), np.uint8).repeat(4, 0).repeat(4, 1).repeat(3, 2)
    square = rng.integers(0, 120, (5, 5, 1), np.uint8).repeat(4, 0).repeat(4, 1).repeat(3, 2)
    square[..., colour] += 130
    pictures, left = [scene.copy() for _ in range(14)], rng.integers(28)
    for frame, picture in enumerate(pictures):
        picture[2 * frame : 2 * frame + 20, left : left + 20] = square
    return pictures[::direction]


def write_clips(folder, count=6):
    for colour, colour_name in ((0, "<b>红"), (2, "blue")):
        for direction, direction_name in ((1, "down"), (-1, "up")):
            for number in range(6, 6 + count):
                path = folder / f"{colour_name} {direction_name}" / f"{number}.mp4"
                write_video(path, moving_square(number, colour, direction))
    return folder


def train_weak(data, folder, config=None, changes=None):
    return api.run(data, folder, config, changes, "weak")


def tal(*words, **settings):
    """Run a command in this process, and return its exit status."""
    return main([*map(str, words), *flags(settings)])


def delete_downloads(data):
    for folder in data.glob("Features_competition_*"):
        shutil.rmtree(folder)


def swap_unnoticeably(first, second):
    """Exchange the contents of two files of one size, and leave their dates as they were."""
    contents = first.read_bytes(), second.read_bytes()
    assert len(contents[0]) == len(contents[1])
    for path, content in zip((second, first), contents, strict=True):
        status = path.stat()
        path.write_bytes(content)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
