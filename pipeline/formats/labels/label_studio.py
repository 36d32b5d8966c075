"""Label Studio's exports (JSON, JSON-MIN and CSV) of timeline labels, or of spans in seconds."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from pipeline.core.errors import UserError
from pipeline.formats.files import parse_json
from pipeline.formats.labels.context import Reading
from pipeline.formats.labels.core import Row, Video, number
from pipeline.formats.names import VIDEO_SUFFIXES, clean_text, video_name
from pipeline.formats.tables import Table
from pipeline.segments.timeline import to_seconds

Task = dict[str, Any]


def recognises(content: Any) -> bool:
    """A list of tasks: whole, or with each annotation's fields spread out, as in JSON-MIN."""
    return isinstance(content, list) and any(
        isinstance(task, dict)
        and ({"data", "annotations"} <= task.keys() or task.keys() & {"annotation_id", "annotator"})
        for task in content
    )


def is_header(headings: list[str]) -> bool:
    return {"annotationid", "annotator", "leadtime"} <= set(headings)


def tasks_of(table: Table) -> list[Task]:
    """The CSV export is JSON-MIN with a row for each task."""
    return [
        {
            key: parse_json(cell.encode(), table.where) if re.match(r"\[\s*\{", cell) else cell
            for key, cell in zip(table.header, cells, strict=False)
        }
        for _, cells in table.lines
    ]


def _video(data: Task, reading: Reading) -> str:
    paths = {}
    for key, value in data.items():
        if isinstance(value, str):
            url = urlsplit(value.replace("#", "%23"))  # local storage puts the path in the query
            paths[key] = parse_qs(url.query).get("d", [unquote(url.path)])[0]
    videos = [path for path in paths.values() if path.lower().endswith(VIDEO_SUFFIXES)]
    path = videos[0] if videos else paths.get("video_url") or paths["video"]
    if "upload/" in path and not reading.footage.find(path):
        return re.sub(r"^[0-9a-f]{8}-", "", video_name(path))  # added to each upload's name
    return video_name(path)


def _annotations(task: Task) -> list[Task]:
    """Those that were not skipped, each with the `values` of its regions."""
    if "data" in task and "annotations" in task:
        return [
            own | {"values": [region["value"] for region in own["result"] if "value" in region]}
            for own in task["annotations"]
            if not own.get("was_cancelled")
        ]
    lists = (value for value in task.values() if isinstance(value, list))
    values = [value for own in lists for value in own if isinstance(value, dict)]
    return [task | {"values": values}] if values or task.get("annotation_id") else []


def _rows(values: list[Task], video: str, data: Task, reading: Reading) -> list[Row]:
    where, rows = f"{reading.path}: video {video}", []
    for value in values:
        labels = [
            clean_text(own) for own in value.get("timelinelabels") or value.get("labels") or [""]
        ]
        if "ranges" in value:
            stated = data.get("fps") or data.get("frameRate") or data.get("framerate")
            fps = reading.fps(video, number(stated, f"{where}: its fps") if stated else None)
            reading.remark(
                "Label Studio counts frames at its Video tag's frameRate, 24 unless set, and does "
                "not export it; if that was another rate, give it with "
                + reading.footage.fps_option
            )
            for span in value["ranges"]:  # frames count from 1, and the last one is included
                first, last = (number(span[key], f"{where}: a frame") for key in ("start", "end"))
                rows += [
                    Row(to_seconds(first - 1, fps), to_seconds(last, fps), own) for own in labels
                ]
        elif "start" in value and "labels" in value:
            rows += [Row(value["start"], value["end"], label) for label in labels]
    if rows or not values:
        return rows
    # Choices for the whole video say which classes occur.
    if choices := [choice for value in values for choice in value.get("choices", ())]:
        return [Row(None, None, clean_text(choice)) for choice in choices]
    raise UserError(
        f"{where} has only boxes or other regions without a span of time; label it with the "
        "TimelineLabels tag"
    )


def read(tasks: list[Task], reading: Reading) -> Iterator[Video]:
    annotated: dict[str, list[tuple[Task, Task]]] = {}
    for task in tasks:
        data = task["data"] if isinstance(task.get("data"), dict) else task
        if annotations := _annotations(task):
            annotated.setdefault(_video(data, reading), []).extend(
                (own, data) for own in annotations
            )
        else:
            reading.labels.notes["tasks skipped because nobody has annotated them"] += 1
    for video, found in annotated.items():
        if len(found) > 1:
            note = "videos annotated more than once, read from the ground truth or else the latest"
            reading.labels.notes[note] += 1
        annotation, data = max(
            reversed(found),
            key=lambda own: (own[0].get("ground_truth") is True, own[0].get("updated_at") or ""),
        )
        yield reading.video(video, _rows(annotation["values"], video, data, reading))
