import json
import pickle
import subprocess
import sys

import numpy as np
from hypothesis import strategies as st

from pipeline.segments import Segments

FPS, WIDTH = 10, 6
TINY = {
    "max_proposals": 20,
    "validation_share": 0.25,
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

intervals = st.tuples(st.integers(0, 60), st.integers(1, 20)).map(lambda p: (p[0], p[0] + p[1]))
scored = st.lists(st.tuples(intervals, st.floats(0.01, 1)), max_size=25).map(
    lambda rows: Segments.of([row[0] for row in rows], [row[1] for row in rows])
)


def plain_iou(a, b):
    shared = max(min(a[1], b[1]) - max(a[0], b[0]), 0)
    return shared / ((a[1] - a[0]) + (b[1] - b[0]) - shared)


def easy_video(seed, frames=200):
    """Actions that light up their class's channel, and the label entry's rows for them."""
    rng = np.random.default_rng(seed)
    values, actions = rng.normal(0, 0.2, (frames, WIDTH)).astype(np.float32), []
    for slot in range(5, frames - 30, 40):
        start = slot + int(rng.integers(12))
        end, label = start + int(rng.integers(6, 14)), int(rng.integers(2))
        values[start:end, [label, 2]] += 2
        names = {"label_ids": [label], "label_names": [("拉", "serve")[label]]}
        actions.append(names | {"start_id": start / FPS, "end_id": end / FPS})
    return values, actions


def write_pickle(path, values, **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pickle.dumps({"image_feature": values, **fields}))
    return path


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def write_data(folder, videos=8):
    for part, label_file, seeds in (
        ("train", "label_cls14_train.json", range(videos)),
        ("test_A", "answers.json", range(100, 103)),
    ):
        entries = []
        for seed in seeds:
            name = f"比赛 {seed}_v1.2"
            values, actions = easy_video(seed)
            write_pickle(folder / f"Features_competition_{part}" / f"{name}.pkl", values)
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


def write_video(path, pictures, fps=10, times_ms=None, rotation=None, codec="libx264"):
    from fractions import Fraction

    import av

    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=fps)
        stream.height, stream.width = pictures[0].shape[:2]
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
