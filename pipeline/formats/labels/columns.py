"""Work out which column of a user's own table holds what."""

import re
from dataclasses import dataclass

from pipeline.core.errors import UserError
from pipeline.formats.labels.context import Reading
from pipeline.formats.labels.times import SECONDS, UNIT_PATTERN, UNITS, unit_named
from pipeline.formats.names import VIDEO_SUFFIXES
from pipeline.formats.tables import Table

# Each list of headings starts with the surest.
VIDEO = ("video", "videoid", "videoname", "videofile", "filename", "file", "url", "clip", "视频")
MAYBE_VIDEO = ("name", "id")
CLASS = ("label", "labelname", "labels", "class", "action", "stroke", "category", "标签", "类别")
SUBSET = ("subset", "split")
_TIME_WORDS = {
    "start": ("start", "begin", "onset", "from", "in", "first", "开始", "起始"),
    "end": ("end", "stop", "offset", "finish", "to", "out", "last", "结束", "终止"),
    "duration": ("duration", "length", "dur", "时长", "持续"),
    "instant": ("time", "timestamp", "timecode", "frame", "时间", "时刻", "帧", "帧号"),
}
_CLOCK = r"(?:h+)?m+ss?(?:ms|f+|s+|0+)?|ssmsec|timecode|tc"  # as in "Start (mm:ss)"
_TIME_HEADINGS = {
    role: re.compile(
        rf"(?P<before>frame|t|time|timestamp|segment|action|event)??(?P<word>{'|'.join(words)})"
        rf"(?:time|timestamp|point|时间)?(?:in)?(?:(?P<unit>{UNIT_PATTERN})|{_CLOCK})?"
        r"(?:id|idx|index|no|num|number)?"
    )
    for role, words in _TIME_WORDS.items()
}
_CLASS_WORDS = re.compile(
    "label|class|type|kind|categor|action|activit|behavio|stroke|shot|event|gesture|phase|类|动作"
)
_NO_CLASS = re.compile(
    r"(notes?|comments?|remarks?|备注|score|confidence|fps|date|annotator|coder|id|no|nr|index|row"
    r"|序号|unnamed\d*)"
)


@dataclass(frozen=True)
class TimeColumn:
    place: int
    unit: str


@dataclass(frozen=True)
class Columns:
    video: int | None
    label: int | None
    subset: int | None
    times: dict[str, TimeColumn]  # start with end or duration, or instant alone, or none


def _roles(headings: list[str]) -> set[str]:
    return {role for role, form in _TIME_HEADINGS.items() if any(map(form.fullmatch, headings))}


def is_header(headings: list[str]) -> bool:
    roles = _roles(headings)
    has_video, has_class = (not set(headings).isdisjoint(own) for own in (VIDEO, CLASS))
    if "start" in roles and roles & {"end", "duration"}:
        return True
    if roles - {"duration"}:
        return has_video or has_class or any(map(suggests_class, headings))
    return (has_video and sum(map(bool, headings)) > 1) or (
        has_class and not set(headings).isdisjoint(MAYBE_VIDEO)
    )


def suggests_class(heading: str) -> bool:
    return bool(_CLASS_WORDS.search(heading)) and not _roles([heading])


def _time_column(table: Table, role: str) -> TimeColumn | None:
    ranked = []
    for heading in table.headings:
        if match := _TIME_HEADINGS[role].fullmatch(heading):
            named = (unit_named(match[part] or "") for part in ("unit", "before", "word"))
            unit = next(filter(None, named), SECONDS)
            rank = UNITS.index(unit), _TIME_WORDS[role].index(match["word"]), len(heading)
            ranked.append((rank, heading, unit))
    if not ranked:
        return None
    _, heading, unit = min(ranked)
    place = table.place(heading)
    assert place is not None
    return TimeColumn(place, unit)


def _time_columns(table: Table) -> dict[str, TimeColumn]:
    found = {role: own for role in _TIME_WORDS if (own := _time_column(table, role))}
    for first, second in (("start", "end"), ("start", "duration"), ("instant", "end")):
        if first in found and second in found:
            return {"start": found[first], second: found[second]}
    if found.keys() & {"start", "end"}:
        raise UserError(
            f"{table.where}: of its columns ({', '.join(table.header)}), only one gives a time; "
            "call them start and end, or start and duration, or time for instants"
        )
    if "instant" in found and "duration" in found:
        return {"start": found["instant"], "duration": found["duration"]}
    return {"instant": found["instant"]} if "instant" in found else {}


def _video_column(table: Table, reading: Reading, taken: set[int | None]) -> int | None:
    if (place := table.place(*VIDEO)) is not None:
        return place
    titled = any(map(reading.footage.find_within, (table.sheet, reading.path.stem)))
    for place in range(len(table.header)):
        names = set(table.column(place)) - {""}
        is_file = any(name.lower().endswith(VIDEO_SUFFIXES) for name in names)
        # Row numbers may happen to be videos' names too.
        is_known = not titled and any(map(reading.footage.find, names))
        if place not in taken and (is_file or is_known):
            return place
    return None if titled or len(reading.footage.names) == 1 else table.place(*MAYBE_VIDEO)


def _could_hold_classes(heading: str, cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    if not filled or _NO_CLASS.fullmatch(heading) or _roles([heading]):
        return False
    if all(re.fullmatch(r"[-+\d.,: ]+", cell) for cell in filled):
        # Codes for classes are whole and repeat, unlike measurements and row numbers.
        repeat = len(set(filled)) < len(filled)
        return all(map(str.isdigit, filled)) and (repeat or suggests_class(heading))
    return True


def _unfamiliar_class_column(table: Table, reading: Reading, taken: set[int | None]) -> int | None:
    possible = [
        place
        for place, heading in enumerate(table.headings)
        if place not in taken and _could_hold_classes(heading, table.column(place))
    ]
    likely = [place for place in possible if suggests_class(table.headings[place])] or possible
    if len(likely) > 1:
        names = " and ".join(f"'{table.header[place]}'" for place in likely)
        raise UserError(
            f"{table.where}: the columns {names} could each hold the classes; call the right one "
            "label, or add an empty column label if there are no classes"
        )
    if likely:
        reading.remark(f"the classes are in the column '{table.header[likely[0]]}'")
    return likely[0] if likely else None


def find_columns(table: Table, reading: Reading) -> Columns:
    times, label, subset = _time_columns(table), table.place(*CLASS), table.place(*SUBSET)
    taken = {label, subset, *(column.place for column in times.values())}
    video = _video_column(table, reading, taken)
    if label is None and times:
        label = _unfamiliar_class_column(table, reading, taken | {video})
    elif label is None:
        label = table.place(*filter(suggests_class, table.headings))
    unread = [
        f"'{name}'"
        for place, name in enumerate(table.header)
        if place not in taken | {video, label} and any(table.column(place))
    ]
    if unread:
        reading.remark(f"columns that are not used: {', '.join(unread)}")
    return Columns(video, label, subset, times)
