"""Tables as spreadsheets save them: CSV, tab-separated text and workbooks."""

import csv
import datetime
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pipeline.core.errors import UserError
from pipeline.formats.files import read_bytes, read_text, write_text
from pipeline.formats.names import clean_text

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_WORKBOOK_BYTES = 2**26
MAX_TITLE_ROWS = 200
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*\s*[=+\-@]")

Line = tuple[int, list[str]]  # its number in the file, and its cells


def plain_heading(cell: str) -> str:
    """'Start time (s)' and 'start_time_s' are both 'starttimes'."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", cell).lower())


@dataclass(frozen=True)
class Table:
    where: str  # the file, and the sheet if it has several
    sheet: str  # a workbook's name for it
    titles: list[list[str]]  # the rows above the header
    header: list[str]
    lines: list[Line]  # the rows below it that are not empty, each at least as long as the header

    @cached_property
    def headings(self) -> list[str]:
        return [plain_heading(cell) for cell in self.header]

    def place(self, *headings: str) -> int | None:
        """The position of the column under the first of these headings that the table has."""
        found = next((heading for heading in headings if heading in self.headings), None)
        if found is not None and self.headings.count(found) > 1:
            name = self.header[self.headings.index(found)]
            raise UserError(f"{self.where}: two columns are called '{name}'; remove one")
        return None if found is None else self.headings.index(found)

    def column(self, place: int) -> list[str]:
        return [cells[place] for _, cells in self.lines]

    def rows(self, **places: int | None) -> Iterator[tuple[str, dict[str, str]]]:
        """Where each row is, and its cells in these columns. A missing column reads as blank."""
        for number, cells in self.lines:
            where = f"{self.where}: line {number}"
            if any(cells[len(self.header) :]):
                raise UserError(
                    f"{where} has more cells than the header; quote cells that hold commas"
                )
            row = {key: "" if place is None else cells[place] for key, place in places.items()}
            if any("\n" in cell for cell in row.values()):
                raise UserError(f"{where} ends a row with a line break in a cell; check its quotes")
            yield where, row


def read_tables(path: Path, is_header: Callable[[list[str]], bool]) -> list[Table]:
    """The table of each sheet in which `is_header` accepts some row's plain headings."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        sheets = _worksheets(path)
        found = (
            _table(
                f"{path}, sheet '{name}'" if len(sheets) > 1 else str(path), name, own, is_header
            )
            for name, own in sheets.items()
        )
        return [table for table in found if table is not None]
    text = read_text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True
        )
        try:
            table = _table(str(path), "", ((reader.line_num, row) for row in reader), is_header)
        except csv.Error as error:
            raise UserError(f"{path}: line {reader.line_num}: {error}; check its quotes") from error
        if table is not None:
            return [table]
    return []


def _table(
    where: str, sheet: str, lines: Iterable[Line], is_header: Callable[[list[str]], bool]
) -> Table | None:
    remaining = ((number, [_unguarded(cell) for cell in cells]) for number, cells in lines)
    titles: list[list[str]] = []
    for _, header in remaining:
        if is_header([plain_heading(cell) for cell in header]):
            body = [
                (number, cells + [""] * (len(header) - len(cells)))
                for number, cells in remaining
                if cells != header and any(char.isalnum() for cell in cells for char in cell)
            ]
            return Table(where, sheet, titles, header, body)
        titles.append(header)
        if len(titles) > MAX_TITLE_ROWS:
            break
    return None


def _unguarded(cell: str) -> str:
    text = clean_text(cell)
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _worksheets(path: Path) -> dict[str, list[Line]]:
    from python_calamine import CalamineError, CalamineWorkbook

    sheets = {}
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path, MAX_WORKBOOK_BYTES)))
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name)
            rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
            # A cell that is merged downwards shows its value beside every row that it spans.
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
                for row in rows[top + 1 : bottom + 1]:
                    row[left : left + 1] = rows[top][left : left + 1]
            sheets[name] = list(enumerate(rows, start=1))
    except CalamineError as error:
        raise UserError(
            f"{path}: cannot read this workbook ({error}); save it again, without a password"
        ) from error
    return sheets


def _cell_text(value: object) -> str:
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes:.0f}:{seconds:09.6f}"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))  # a workbook keeps the video or the class 7 as 7.0
    return str(value)


def write_table(path: Path, rows: Iterable[Sequence[object]]) -> Path:
    """With a byte-order mark, for Excel, and with no cell that it would take for a formula.

    `read_tables` takes the guarding apostrophe off again.
    """
    text = io.StringIO()
    csv.writer(text).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )
    return write_text(path, text.getvalue(), "utf-8-sig")
