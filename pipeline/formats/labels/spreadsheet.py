"""A user's own table, with a row for each action."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pipeline.core.errors import UserError, noting
from pipeline.formats.labels import frame_classes
from pipeline.formats.labels.columns import Columns, TimeColumn, find_columns
from pipeline.formats.labels.context import Reading
from pipeline.formats.labels.core import NotLabels, Row, Video, number
from pipeline.formats.labels.subsets import Subsets
from pipeline.formats.labels.times import (
    FRAMES,
    has_decimal_commas,
    has_thousands_marks,
    parse_time,
    unit_named,
)
from pipeline.formats.names import video_name
from pipeline.formats.tables import Table, plain_heading

_TOTALS = ("total", "totals", "grandtotal", "sum", "合计", "总计")


def _without_margins(table: Table, columns: Columns) -> tuple[Table, Columns]:
    """Take off a total in the last row, and take in a row of units under the header."""
    lines, times = list(table.lines), columns.times
    if lines:
        last = lines[-1][1]
        is_total = plain_heading(next(filter(None, last))) in _TOTALS
        if is_total and (not columns.label or plain_heading(last[columns.label]) in ("", *_TOTALS)):
            lines.pop()
    if lines and times and not re.search(r"\d", "".join(lines[0][1])):
        first = lines[0][1]
        units = {role: unit_named(plain_heading(first[own.place])) for role, own in times.items()}
        if any(units.values()) or (columns.video is not None and not first[columns.video]):
            times = {
                role: TimeColumn(own.place, units[role] or own.unit) for role, own in times.items()
            }
            lines.pop(0)
    return replace(table, lines=lines), replace(columns, times=times)


def _is_a_row_a_frame(table: Table, columns: Columns) -> bool:
    instant = columns.times.get("instant")
    if instant is None or instant.unit != FRAMES or len(table.lines) < 10:
        return False
    frames = [int(cell) for cell in table.column(instant.place) if cell.isdecimal()]
    return bool(np.sum(np.diff(frames) == 1) > len(table.lines) / 2)


class _Sheet:
    """Reads the rows of one table."""

    def __init__(self, table: Table, reading: Reading) -> None:
        self.reading = reading
        self.table, self.columns = _without_margins(table, find_columns(table, reading))
        times = self.columns.times
        if not times and (self.columns.label is None or self.columns.video is None):
            raise NotLabels(
                f"{table.where}: its columns ({', '.join(table.header)}) give no times; expected "
                "video, start, end and label"
            )
        cells = [cell for column in times.values() for cell in self.table.column(column.place)]
        self.decimal_comma = has_decimal_commas(cells)
        self.grouped = [role for role, own in times.items() if has_thousands_marks(cells, own.unit)]
        for column in times.values():
            is_clock = any(":" in cell for cell in self.table.column(column.place))
            unit = "holds clock times" if is_clock else f"is in {column.unit}"
            reading.remark(f"'{table.header[column.place]}' {unit}")

    def cells(self) -> Iterator[tuple[str, dict[str, str]]]:
        columns = self.columns
        return self.table.rows(
            video=columns.video,
            label=columns.label,
            subset=columns.subset,
            fps=self.table.place("fps", "framerate"),
            **{role: column.place for role, column in columns.times.items()},
        )

    def row(self, video: str, cells: dict[str, str], where: str) -> Row:
        def fps() -> float:
            stated = cells["fps"].replace(",", ".")
            return self.reading.fps(video, number(stated, f"{where}: the fps") if stated else None)

        cells = cells | {role: re.sub("[.,]", "", cells[role]) for role in self.grouped}
        seconds = partial(parse_time, decimal_comma=self.decimal_comma, fps=fps)
        times = {
            role: seconds(cells[role], column.unit, what=f"{where}: the {role}")
            for role, column in self.columns.times.items()
        }
        start = times.get("start", times.get("instant"))
        end = times.get("end", times.get("instant"))
        if start is not None and (duration := times.get("duration")) is not None:
            end = round(start + duration, 9)
        if (start is None or end is None) and any(time is not None for time in times.values()):
            blank = next(role for role, time in times.items() if time is None)
            raise UserError(
                f"{where}: the {blank} is blank; fill it in (an instant ends where it starts)"
            )
        return Row(start, end, cells["label"], where)


def _sheets(tables: list[Table], reading: Reading) -> list[_Sheet]:
    sheets, others = [], []
    for table in tables:
        try:
            sheets.append(_Sheet(table, reading))
        except NotLabels as error:
            others.append(error)
            reading.remark(f"the sheet '{table.sheet}' holds no labels")
    if not sheets:
        raise others[0]
    # Beside sheets with times, one that lists videos and classes is a summary.
    return [sheet for sheet in sheets if sheet.columns.times] or sheets


def read(tables: list[Table], reading: Reading) -> Iterator[Video]:
    rows: dict[str, list[Row]] = defaultdict(list)
    subsets, homes = Subsets(), dict[str, Table]()
    sheets = _sheets(tables, reading)
    for sheet in sheets:
        table, implied = sheet.table, ""
        if sheet.columns.video is None:
            is_titled = len(sheets) > 1 or reading.footage.find_within(table.sheet)
            implied = reading.implied_video(*([table.sheet] if is_titled else []))
        own: dict[str, list[Row]] = {implied: []} if implied else {}
        for where, cells in sheet.cells():
            with noting(reading.labels.problems):
                if not (name := implied or video_name(cells["video"])):
                    raise UserError(f"{where} names no video; fill in that cell")
                own.setdefault(name, [])  # a row with only a name is a video without actions
                subsets.add(name, cells["subset"], where)
                row = sheet.row(name, cells, where)
                if row.start is not None or row.label:
                    own[name].append(row)
        for name, found in own.items():
            if homes.setdefault(name, table) is not table and _repeats(found, rows[name]):
                raise UserError(
                    f"{table.where}: it repeats actions of {name} from the sheet "
                    f"'{homes[name].sheet}'; keep one of the two"
                )
            rows[name] += found
        if _is_a_row_a_frame(table, sheet.columns):
            rows |= {n: frame_classes.joined(rows[n], reading.fps(n)) for n in own}
    for name, found in rows.items():
        yield reading.video(name, found, subset=subsets.of(name))


def _repeats(rows: list[Row], earlier: list[Row]) -> bool:
    return not {row[:3] for row in rows}.isdisjoint(row[:3] for row in earlier)
