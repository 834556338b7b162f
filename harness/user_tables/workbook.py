"""The first sheet of an Excel workbook, as the lines of a CSV file."""

import io
import warnings
from collections.abc import Iterator
from zipfile import ZipFile

from problems.external.numbers import Unreadable

MAX_UNPACKED_BYTES = 3 * 10**8


def _cell(value: object) -> str:
    if isinstance(value, str):
        return '"' + " ".join(value.replace('"', '""').split()) + '"'
    return "" if value is None else str(value)


def sheet_lines(file: io.BufferedReader, notes: list[str]) -> Iterator[str]:
    from openpyxl import load_workbook

    try:
        if sum(part.file_size for part in ZipFile(file).infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB")
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = load_workbook(file, read_only=True, data_only=True)
        first, *others = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        notes += [f"only the first sheet, {first.title}, is read"] * bool(others)
        # Some programs state a size that leaves rows out.
        first.reset_dimensions()
        for row in first.iter_rows(values_only=True):
            line = ",".join(map(_cell, row)) + "\n"
            yield line.replace('"', "") if line.startswith('"# ') else line
    except Exception as error:  # openpyxl lets through whatever its parsers raise.
        raise Unreadable(
            f"this cannot be read as an Excel workbook ({error}). Save the table as CSV"
        ) from None
