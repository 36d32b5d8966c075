"""BORIS's exports: aggregated events with a row an action, or tabular START and STOP events."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, pairwise
from math import inf

from pipeline.core.errors import UserError, noting
from pipeline.formats.labels.context import Reading
from pipeline.formats.labels.core import Row, Video, number
from pipeline.formats.labels.times import SECONDS, parse_time
from pipeline.formats.names import class_key, video_name
from pipeline.formats.tables import Table, plain_heading

# The headings of version 8 and later come first, then those of version 7.
_COLUMNS = {
    "observation": ("observationid",),
    "source": ("source",),
    "media": ("mediafilename", "mediafilepath", "mediafile"),
    "durations": ("mediadurations", "mediaduration"),
    "offset": ("timeoffsets", "timeoffset"),
    "subject": ("subject",),
    "behavior": ("behavior",),
    "kind": ("behaviortype", "status"),
    "start": ("starts", "start", "time", "times"),
    "stop": ("stops", "stop"),
}
_NO_VALUE = ("", "NA", "Not found")
Event = tuple[str, dict[str, str]]  # where it is, and its cells


def is_header(headings: list[str]) -> bool:
    def has(*keys: str) -> bool:
        return any(heading in headings for key in keys for heading in _COLUMNS[key])

    return has("behavior") and has("kind") and has("start") and has("observation", "media")


def _events(table: Table) -> Iterator[Event]:
    places = {key: table.place(*headings) for key, headings in _COLUMNS.items()}
    modifiers = {own: table.place(own) for own in table.headings if own.startswith("modifier")}
    # Version 7's tabular export has the observation's facts above the header.
    titles = [(plain_heading(cells[0]), cells[1]) for cells in table.titles if len(cells) > 1]
    above = {
        "observation": dict(titles).get("observationid", table.where),
        "offset": dict(titles).get("timeoffsets", ""),
        "source": ";".join(value for key, value in titles if key == "player1"),
    }
    for where, cells in table.rows(**places, **modifiers):
        cells["modifiers"] = "|".join(cells.pop(key) for key in modifiers)
        if cells["behavior"] or cells["kind"]:  # otherwise it is a total that someone added
            yield where, cells | {key: value for key, value in above.items() if not cells[key]}


def _actions(events: list[Event], reading: Reading) -> list[Row]:
    """One observation's actions, in seconds since its first media file began."""
    # BORIS never marks thousands, so a comma is a spreadsheet's decimal mark.
    decimal_comma = any("," in cells["start"] for _, cells in events)

    def seconds(cells: dict[str, str], key: str, where: str) -> float:
        text, what = "" if cells[key] in _NO_VALUE else cells[key], f"{where}: the {key}"
        time = parse_time(text, SECONDS, decimal_comma, lambda: reading.fps(cells["media"]), what)
        return time or 0 if key == "offset" else number(time, what)

    rows, begun = [], dict[tuple[str, ...], Row]()
    for where, cells in events:
        with noting(reading.labels.problems):
            offset, kind = seconds(cells, "offset", where), cells["kind"].upper()
            time = round(seconds(cells, "start", where) - offset, 9)
            row = Row(time, time, cells["behavior"], where)
            key = cells["subject"], class_key(cells["behavior"]), cells["modifiers"]
            if kind.startswith("POINT"):
                rows.append(row)
            elif kind.startswith("STATE"):
                rows.append(row._replace(end=round(seconds(cells, "stop", where) - offset, 9)))
            elif kind == "START" and key not in begun:
                begun[key] = row
            elif kind == "STOP" and key in begun:
                rows.append(begun.pop(key)._replace(end=time))
            else:
                raise UserError(_unpaired(row, kind))
    reading.labels.problems.extend(_unpaired(row, "START") for row in begun.values())
    return rows


def _unpaired(row: Row, kind: str) -> str:
    return (
        f"{row.where}: this {kind or 'event'} of '{row.label}' has no partner; in BORIS, use Fix "
        "unpaired events, and export again"
    )


def _playlist(events: list[Event], reading: Reading) -> list[str]:
    """The first player's media files, which play one after another."""
    first = events[0][1]
    players = re.split(r"(?i)[|;\s]*player #\d+:\s*", first["source"])
    listed = next(filter(None, players), "").split("|")[0].split(";")
    named = [own for _, cells in events for own in cells["media"].split(";")]
    for files in (listed, named):
        if videos := [video_name(file) for file in files if file.strip() not in _NO_VALUE]:
            return list(dict.fromkeys(videos))
    return [reading.implied_video(first["observation"])]  # a live observation


def _beginnings(playlist: list[str], event: Event, reading: Reading) -> list[float]:
    where, cells = event
    stated = cells["durations"].split("|")[0].split(";")
    lengths = []
    for position, video in enumerate(playlist[:-1]):
        if len(stated) >= len(playlist) and stated[position].strip() not in _NO_VALUE:
            lengths.append(number(stated[position], f"{where}: the media duration"))
        elif timeline := reading.timeline(video):
            lengths.append(timeline.duration_s)
        else:
            raise UserError(
                f"{where}: times run on from {video} into the next media file, but its length is "
                "not given; export from BORIS 8 or later, which writes Media duration (s)"
            )
    return list(accumulate(lengths, initial=0.0))


def _by_video(events: list[Event], reading: Reading) -> Iterator[tuple[str, list[Row]]]:
    playlist, actions = _playlist(events, reading), _actions(events, reading)
    edges = pairwise([*_beginnings(playlist, events[0], reading), inf])
    for video, (begin, end) in zip(playlist, edges, strict=True):
        earliest = begin or -inf  # a time before the first file is clipped later, with a note
        own = []
        for row in actions:
            if earliest <= row.start < end or row.start < earliest < row.end:
                start, stop = max(row.start, earliest) - begin, min(row.end, end) - begin
                own.append(row._replace(start=round(start, 9), end=round(stop, 9)))
        yield video, own


def _coded_twice(rows: list[Row], earlier: list[Row]) -> bool:
    return any(
        a.label == b.label and a.start <= b.end and b.start <= a.end for a in rows for b in earlier
    )


def read(tables: list[Table], reading: Reading) -> Iterator[Video]:
    observations = defaultdict(list)
    for table in tables:
        for where, cells in _events(table):
            observations[cells["observation"]].append((where, cells))
    rows: dict[str, list[Row]] = defaultdict(list)
    for observation, events in observations.items():
        for video, own in _by_video(events, reading):
            if _coded_twice(own, rows[video]):
                raise UserError(
                    f"{reading.path}: the observation '{observation}' codes actions of {video} "
                    "that another has coded too; export one observation for each video"
                )
            rows[video] += own
    reading.remark("a BORIS export, in seconds")
    return reading.videos(rows)
