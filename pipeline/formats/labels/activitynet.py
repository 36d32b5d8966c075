"""ActivityNet's JSON, in which THUMOS14 is often kept too, and BSN's variant of it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pipeline.core.errors import UserError
from pipeline.formats.labels.context import Reading
from pipeline.formats.labels.core import Row, Video, number
from pipeline.formats.labels.subsets import subset_named
from pipeline.formats.names import clean_text

_OTHER_TIME_KEYS = {"start", "end", "segments", "start_time", "time", "timestamps", "result"}


def recognises(content: dict[str, Any]) -> bool:
    entries = (entry for entry in content.values() if isinstance(entry, dict))
    return "database" in content or any("annotations" in entry for entry in entries)


def _row(action: dict[str, Any], reading: Reading) -> Row:
    if "segment" not in action and (unknown := sorted(_OTHER_TIME_KEYS & set(action))):
        raise UserError(
            f"{reading.path}: an annotation has '{unknown[0]}'; this schema's times are "
            '"segment": [start, end]'
        )
    start, end = action.get("segment") or (None, None)
    label = action.get("label")
    return Row(start, end, "" if label is None else clean_text(label))


def read(content: dict[str, Any], reading: Reading) -> Iterator[Video]:
    if content.get("database") == {} and "review" in content:
        raise UserError(
            f"{reading.path}: nothing in it is checked yet; accept actions or confirm a view in "
            "tal review first"
        )
    for name, entry in content.get("database", content).items():
        duration_s = entry.get("duration", entry.get("duration_second"))
        if entry.get("feature_frame") and entry.get("duration_frame"):
            # BSN's features stop at the last whole snippet, a little before the video does.
            values = (duration_s, entry["feature_frame"], entry["duration_frame"])
            whole_s, covered, frames = (
                number(value, f"{reading.path}: a length of {name}") for value in values
            )
            duration_s = whole_s * covered / frames
            reading.labels = replace(reading.labels, needs_subsets=True)
        yield reading.video(
            name,
            [_row(action, reading) for action in entry["annotations"] or []],
            duration_s=duration_s,
            subset=subset_named(entry.get("subset"), reading.path),
        )
