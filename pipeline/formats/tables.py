"""CSV files as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.formats.files import read_text, write_text
from pipeline.formats.names import clean_text

Row = dict[str, str]


def _heading(cell: str) -> str:
    """'Start time (s)' and 'start_time' are both 'starttime'."""
    unitless = re.sub(r"[\s_(\[（]+(s|secs?|seconds?|秒)[)\]）]?$", "", clean_text(cell).lower())
    return re.sub(r"[\W_]", "", unitless)


def read_table(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> list[tuple[int, Row]]:
    """The non-empty rows under the header, with their line numbers.

    `columns` lists each column's headings, the surest first. Titles above the header are skipped.
    """
    text = read_text(path)
    for delimiter in ",;\t":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        try:
            lines = [(reader.line_num, cells) for cells in reader]
        except csv.Error as error:
            raise UserError(f"{path}: line {reader.line_num}: {error}; check its quotes") from error
        for position, (_, header) in enumerate(lines[:50]):
            headings = [_heading(cell) for cell in header]
            places = {}
            for column, names in columns.items():
                if found := next((name for name in names if name in headings), None):
                    if headings.count(found) > 1:
                        raise UserError(f"{path}: two columns are called {found}; remove one")
                    places[column] = headings.index(found)
            if all(column in places for column in required):
                return _rows(path, lines[position + 1 :], header, places)
    raise UserError(f"{path}: no header row was found; start with the columns {', '.join(columns)}")


def _rows(
    path: Path, lines: list[tuple[int, list[str]]], header: list[str], places: dict[str, int]
) -> list[tuple[int, Row]]:
    rows = []
    for line, cells in lines:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise UserError(
                f"{path}: line {line} has more cells than the header; quote cells that hold commas"
            )
        if any("\n" in cells[place] for place in places.values() if place < len(cells)):
            raise UserError(
                f"{path}: the row ending at line {line} has a line break in a cell; check its "
                "quotes"
            )
        if cells != header and any(char.isalnum() for cell in cells for char in cell):
            padded = cells + [""] * len(header)
            rows.append((line, {column: clean_text(padded[at]) for column, at in places.items()}))
    return rows


def write_table(path: Path, rows: Iterable[Sequence[object]]) -> Path:
    """With a byte-order mark, for Excel, and with no cell that it would take for a formula."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [
            f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]", cell) else cell
            for cell in row
        ]
        for row in rows
    )
    return write_text(path, text.getvalue(), "utf-8-sig")
