"""A sheet of an Excel workbook as the lines of a CSV file."""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from zipfile import ZipFile

from problems.tables.names import loose, without_unit
from problems.tables.numbers import Unreadable

MAX_UNPACKED_BYTES = 3 * 10**8
_HEAD_ROWS = 30


def _cell(value: object) -> str:
    if isinstance(value, str):
        return '"' + " ".join(value.replace('"', '""').splitlines()) + '"'
    return "" if value is None else str(value)


def _merit(rows: Iterable[Sequence[object]], expected: Sequence[str]) -> tuple[int, bool]:
    cells = [value for row in islice(rows, _HEAD_ROWS) for value in row]
    names = {loose(without_unit(value)) for value in cells if isinstance(value, str)}
    return len(names & set(map(loose, expected))), any(isinstance(value, int | float) for value in cells)


def sheet_lines(file: io.BufferedReader, expected: Sequence[str], notes: list[str]) -> Iterator[str]:
    """Of the first sheet that has most of the names, and numbers."""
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
        notes += [f"only the sheet {best.title!r} is read"] * (len(sheets) > 1)
        for row in best.values:
            line = "|".join(map(_cell, row)) + "\n"
            yield line.replace('"', "") if line.startswith('"# ') else line
    except Exception as error:  # openpyxl lets through whatever its parsers raise.
        raise Unreadable(
            f"this cannot be read as an Excel workbook ({error}). Save the table as CSV"
        ) from None
