import numpy as np

from tests.helpers import FPS, easy_video


def write_rows(data, videos, *more):
    """labels.csv from {name: `easy_video`'s actions}."""
    rows = [
        f"{name},{action['start_id']},{action['end_id']},{action['label_names'][0]}"
        for name, actions in videos.items()
        for action in actions
    ]
    (data / "labels.csv").write_text("\n".join(["video,start,end,label", *rows, *more]), "utf-8")


def save(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, values)


def write_set(data, lengths, store=lambda data, name, values: save(data / name, values)):
    """A video of each length, stored by `store`. Returns each one's (frames, width) values."""
    made = {f"v{seed}": easy_video(seed, frames) for seed, frames in enumerate(lengths)}
    for name, (values, _) in made.items():
        store(data, name, values)
    write_rows(data, {name: actions for name, (_, actions) in made.items()})
    return {name: values for name, (values, _) in made.items()}


def write_recording(data, frames, labelled_frames, *more):
    """One recording, labelled so far. Returns its values and all its actions."""
    values, actions = easy_video(0, frames)
    save(data / "match", values)
    write_rows(data, {"match": [a for a in actions if a["end_id"] * FPS <= labelled_frames]}, *more)
    return values, actions
