"""Tables as spreadsheets save them: CSV, tab-separated text and workbooks."""

import csv
import datetime
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pipeline.core.errors import UserError
from pipeline.formats.files import read_bytes, read_text, refuse_oversize, write_text
from pipeline.formats.names import clean_text

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")  # the last two only to name the remedy
MAX_WORKBOOK_BYTES = 2**26
MAX_CELLS = 5 * 10**6
_DAY_S = 86_400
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
                raise UserError(
                    f"{where}: a cell holds a line break; remove it, or check its quotes"
                )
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
    import openpyxl

    content = io.BytesIO(read_bytes(path, MAX_WORKBOOK_BYTES))
    try:
        with zipfile.ZipFile(content) as archive:
            unpacked = sum(own.file_size for own in archive.infolist() if "sheet" in own.filename)
        refuse_oversize(path, unpacked, MAX_WORKBOOK_BYTES)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # about drop-down lists and styles
            workbook = openpyxl.load_workbook(content, data_only=True)
    except UserError:
        raise
    except Exception as error:  # a damaged workbook can raise nearly anything
        raise UserError(
            f"{path}: cannot read this workbook ({error}); save it as .xlsx, without a password"
        ) from error
    sheets = {}
    for sheet in workbook.worksheets:
        if sheet.max_row * sheet.max_column > MAX_CELLS:
            raise UserError(
                f"{path}: the sheet '{sheet.title}' spans over {MAX_CELLS:,} cells; save it as CSV"
            )
        rows = [[_cell_text(cell) for cell in row] for row in sheet.iter_rows()]
        # A cell that is merged downwards shows its value beside every row that it spans.
        for merged in sheet.merged_cells.ranges:
            for row in rows[merged.min_row : merged.max_row]:
                row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
        sheets[sheet.title] = list(enumerate(rows, start=1))
    return sheets


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        seconds = value.total_seconds()
        # Typed as 1:02, a time is kept as an hour and two minutes; 24:00 becomes 24:00:00.
        if "s" not in cell.number_format.lower() or (seconds >= _DAY_S and not seconds % 60):
            seconds /= 60
        return f"{seconds // 60:.0f}:{seconds % 60:09.6f}"
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # the video or the class 7 may be kept as 7.0
    return "" if value is None else str(value)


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
