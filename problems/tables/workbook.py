"""The cells of an Excel workbook, read by openpyxl."""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from zipfile import ZipFile

from problems.tables.cells import Cell
from problems.tables.layout import names_found
from problems.tables.numbers import Unreadable
from problems.tables.records import Record, trimmed

MAX_UNPACKED_BYTES = 3 * 10**8
_HEAD_ROWS = 30


def _cell(value: object) -> Cell:
    """A number stays one. Dates and truth values become text."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    return "" if value is None else " ".join(str(value).splitlines()).strip()


def _merit(rows: Iterable[Sequence[object]], expected: set[str]) -> tuple[int, bool]:
    cells = [_cell(value) for row in islice(rows, _HEAD_ROWS) for value in row]
    return names_found(cells, expected), not all(isinstance(cell, str) for cell in cells)


def sheet_records(file: io.BufferedReader, expected: set[str], notes: list[str]) -> Iterator[Record]:
    """The filled rows of the first sheet with most of the `expected` names. `notes` is told which that is."""
    from openpyxl import load_workbook

    if not file.seekable():
        raise Unreadable("a workbook cannot be read from a pipe. Give the file's name")
    try:
        if sum(part.file_size for part in ZipFile(file).infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB")
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = load_workbook(file, read_only=True, data_only=True)
        sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        for sheet in sheets:
            sheet.reset_dimensions()  # Some programs state a size that leaves rows out.
        best = max(sheets, key=lambda sheet: _merit(sheet.values, expected))
        if len(sheets) > 1:
            notes.append(f"only the sheet {best.title!r} is read")
        for line, row in enumerate(best.values, 1):
            cells = list(map(_cell, row))
            if trimmed(cells):
                if comment := str(cells[0]).startswith("# "):
                    cells[0] = str(cells[0])[1:].strip()
                yield Record(line, cells, comment)
    except Exception as error:  # openpyxl lets through whatever its parsers raise.
        raise Unreadable(
            f"this cannot be read as an Excel workbook ({error}). Save the table as CSV"
        ) from None
