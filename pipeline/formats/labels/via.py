"""The VGG Image Annotator's video labels: either of its CSV exports, or a saved project."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pipeline.core.errors import UserError
from pipeline.formats.files import parse_json, read_text
from pipeline.formats.labels.columns import suggests_class
from pipeline.formats.labels.context import Reading
from pipeline.formats.labels.core import Row, Video
from pipeline.formats.names import clean_text, video_name
from pipeline.formats.tables import TEXT_SUFFIXES, Table, plain_heading

_UNSET = ("", "_DEFAULT", "default")


@dataclass(frozen=True)
class _Region:
    where: str
    file: str
    times: list[Any]  # two for a span, one for a frame, none for the whole file
    is_drawn: bool  # a shape on the picture
    values: dict[str, Any]  # by attribute


def is_header(headings: list[str]) -> bool:
    return {"filelist", "metadata"} <= set(headings)


def recognises(content: dict[str, Any]) -> bool:
    return {"attribute", "file", "view", "metadata"} <= content.keys()


def read_table(table: Table, reading: Reading) -> Iterator[Video]:
    rows = table.rows(
        files=table.place("filelist"),
        values=table.place("metadata"),
        start=table.place("temporalsegmentstart"),
        end=table.place("temporalsegmentend"),
        times=table.place("temporalcoordinates"),
        shape=table.place("spatialcoordinates"),
    )
    regions = []
    for where, cells in (row for row in rows if row[1]["files"]):
        files, values, times, shape = (
            parse_json(cells[key].encode(), where) if cells[key] else None
            for key in ("files", "values", "times", "shape")
        )
        if times is None:  # a spreadsheet may have saved these two with decimal commas
            typed = (unicodedata.normalize("NFKC", cells[key]) for key in ("start", "end"))
            times = [time.replace(",", ".") or None for time in typed]
        regions.append(_Region(where, (files or [""])[0], times, bool(shape), values or {}))
    text = read_text(reading.path) if reading.path.suffix.lower() in TEXT_SUFFIXES else ""
    comment = re.search(r"^# ATTRIBUTE = (\{.*\})", text, re.MULTILINE)
    attributes = parse_json(comment[1].encode(), reading.path) if comment else {}
    return _videos(regions, attributes, reading)


def read_project(project: dict[str, Any], reading: Reading) -> Iterator[Video]:
    regions = []
    for key, own in project["metadata"].items():
        file = project["file"][str(project["view"][str(own["vid"])]["fid_list"][0])]["fname"]
        where = f"{reading.path}: entry {key}"
        regions.append(_Region(where, file, own["z"], bool(own["xy"]), own["av"]))
    return _videos(regions, project["attribute"], reading)


def _class_attribute(regions: list[_Region], attributes: dict[str, Any], reading: Reading) -> str:
    used = {
        key: attributes.get(key, {}).get("aname", key)
        for region in regions
        for key, value in region.values.items()
        if value not in _UNSET
    }
    likely = (
        [key for key, name in used.items() if plain_heading(name) == "label"]
        or [key for key, name in used.items() if suggests_class(plain_heading(name))]
        or [key for key, name in used.items() if name == "TEMPORAL-SEGMENTS"]
        or list(used)
    )
    if len(likely) > 1:
        raise UserError(
            f"{reading.path}: the attributes {' and '.join(used[key] for key in likely)} could "
            "each hold the classes; in VIA, call the right one label, and export again"
        )
    if likely:
        reading.remark(f"the classes are in the VIA attribute '{used[likely[0]]}'")
    return likely[0] if likely else ""


def _videos(
    regions: list[_Region], attributes: dict[str, Any], reading: Reading
) -> Iterator[Video]:
    timed = [region for region in regions if region.times and not region.is_drawn]
    if not timed:
        raise UserError(f"{reading.path}: it has no temporal segments; add them on VIA's timeline")
    reading.labels.notes["shapes and whole-file entries skipped"] += len(regions) - len(timed)
    key = _class_attribute(timed, attributes, reading)
    options = attributes.get(key, {}).get("options") or {}
    rows = defaultdict(list)
    for region in timed:
        value = region.values.get(key, "")
        label = "" if value in _UNSET else clean_text(options.get(str(value), value))
        rows[video_name(region.file)].append(
            Row(region.times[0], region.times[-1], label, region.where)
        )
    return reading.videos(rows)
