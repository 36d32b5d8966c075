"""The contest's JSON, which is also what a run's split files hold."""

from pathlib import Path
from typing import Any

from pipeline.formats.files import write_json
from pipeline.formats.labels.core import Labels


def write_labels(path: Path, labels: Labels) -> Path:
    """Write measured labels in the contest's schema. A video at another rate gets its own fps."""
    ids = dict(labels.class_ids)
    for label in labels.classes:
        ids.setdefault(label, max(ids.values(), default=-1) + 1)

    def named(label: str) -> dict[str, Any]:
        return {"label_ids": [ids[label]] if label else [], "label_names": [label] if label else []}

    fps = next((video.fps for video in labels.videos.values()), None)
    entries = []
    for video in labels.videos.values():
        timed = zip(video.actions.bounds.tolist(), video.actions.labels.tolist(), strict=True)
        actions = [named(label) | {"start_id": s, "end_id": e} for (s, e), label in timed]
        entry: dict[str, Any] = {"url": f"{video.name}.mp4", "total_frames": video.frames}
        entry |= {} if video.fps == fps else {"fps": video.fps}
        entry |= {"model_made": True} if video.model_made else {}
        entries.append(entry | {"actions": actions + [named(tag) for tag in video.tags]})
    return write_json(path, {"fps": fps, "gts": entries}, indent=1)
