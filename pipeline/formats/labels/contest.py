"""The contest's JSON, which is also what a run's split files hold."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pipeline.core.errors import UserError
from pipeline.formats.files import write_json
from pipeline.formats.labels.context import Reading
from pipeline.formats.labels.core import IGNORE, Labels, Row, Video, number
from pipeline.formats.labels.subsets import subset_named
from pipeline.formats.names import clean_text


def _listed(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if value in (None, "") else [value]


def _rows(action: dict[str, Any], reading: Reading) -> list[Row]:
    path, labels = reading.path, reading.labels
    ids = [round(number(i, f"{path}: a label id")) for i in _listed(action.get("label_ids"))]
    names = [clean_text(name) for name in _listed(action.get("label_names")) or ids]
    labels.class_ids.update(zip(names, ids, strict=False))
    start, end = action.get("start_id"), action.get("end_id")
    unknown = sorted({"start", "end", "segment"} & set(action))
    if start is None and unknown:
        raise UserError(
            f"{path}: an action has '{unknown[0]}'; this schema's times are start_id and end_id"
        )
    if start is not None and len(names) > 1:
        labels.notes["actions with several classes, named by their first"] += 1
        names = names[:1]
    return [Row(start, end, name) for name in names or [""]]


def read(content: dict[str, Any], reading: Reading) -> Iterator[Video]:
    for entry in content["gts"]:
        rows = [row for action in entry["actions"] or [] for row in _rows(action, reading)]
        yield reading.video(
            entry["url"],
            rows,
            fps=entry.get("fps", content.get("fps")),
            frames=entry.get("total_frames"),
            subset=subset_named(entry.get("subset"), reading.path),
            model_made=entry.get("model_made") is True,
        )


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
        actions += [
            {"label_ids": [], "label_names": [IGNORE], "start_id": start, "end_id": end}
            for start, end in video.ignored.bounds.tolist()
        ]
        entry: dict[str, Any] = {"url": f"{video.name}.mp4", "total_frames": video.frames}
        entry |= {} if video.fps == fps else {"fps": video.fps}
        entry |= {"model_made": True} if video.model_made else {}
        entries.append(entry | {"actions": actions + [named(tag) for tag in video.tags]})
    return write_json(path, {"fps": fps, "gts": entries}, indent=1)
