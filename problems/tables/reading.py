"""Reading a whole file or workbook as a `Table`."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from problems.errors import BadInput
from problems.model import Array
from problems.tables.layout import HEAD_ROWS, Layout, head_of, layout_of, layout_of_records
from problems.tables.names import lines_named, loose
from problems.tables.numbers import Unreadable
from problems.tables.records import as_text
from problems.tables.rows import Rows, rows_before_totals
from problems.tables.table import Table
from problems.tables.workbook import sheet_records

MAX_BYTES = 2 * 10**9
MAX_CELLS = 10**8
_MAX_LINE = 10**7
_LONGEST_WORD = 200
_PADDING = re.compile(r'(?<=[^\W\d])\0+(?=[\s,;"]|$)')
_ZIP = b"PK\3\4"


def _text_lines(file: io.BufferedReader) -> Iterator[str]:
    with as_text(file) as text:
        while line := text.readline(_MAX_LINE):
            # Fixed-width exports pad their words with NUL.
            if "\0" in line and "\0" in (line := _PADDING.sub("", line)):
                raise Unreadable("this is not a text file. Save the table as CSV or .xlsx")
            if len(line) == _MAX_LINE:
                raise Unreadable(f"a line is longer than {_MAX_LINE:,} characters")
            yield line.removeprefix("\ufeff")


def _rows(layout: Layout, names: Sequence[str]) -> Rows:
    """A reader of the rows, with the caller's names in place of the header's if there are any."""
    if names and layout.names[:1] == [""] and len(names) == len(layout.names) - 1:
        names = ["", *names]  # pandas' index needs no name.
    if names and len(names) != len(layout.names):
        raise Unreadable(f"there are {len(layout.names)} columns, but {len(names)} names were given")
    return Rows(replace(layout, names=list(names), has_header=True) if names else layout)


def _table(path: Path, rows: Rows, blocks: Iterator[Array], notes: list[str]) -> Table:
    layout, finite = rows.layout, []
    for block in blocks:
        finite.append(np.where(np.isfinite(block), block, np.nan))
        if len(rows.lines) * len(layout.names) > MAX_CELLS:
            raise Unreadable(f"a table may have at most {MAX_CELLS:,} cells")
    if not rows.lines:
        raise Unreadable("there is no row of numbers")
    values = np.concatenate(finite)
    count = rows_before_totals(values)
    if summaries := sorted([*rows.summaries, *rows.lines[count:]]):
        notes.append(f"totals or other statistics are left out: {lines_named(summaries)}")
    if rows.incomplete:
        notes.append(f"rows with too few cells are read as empty: {lines_named(rows.incomplete)}")
    words = {
        at: np.array([cell[:_LONGEST_WORD] for cell in cells[:count]]) for at, cells in rows.words.items()
    }
    kept = np.array(rows.lines)[:count]
    return Table(path, layout.names, kept, values[:count], rows.faults, notes, layout.has_header, words)


def read_table(path: str | Path, expected: Sequence[str] = (), names: Sequence[str] = ()) -> Table:
    """Read a user's table from a text file or an Excel workbook.

    Args:
        path: The file. Text may also come from a pipe.
        expected: Names that the header is likely to hold. They tell it from titles, and choose the sheet.
        names: A name for each column, in place of the header's.

    Raises:
        BadInput: If the file cannot be read as a table. The message names the file and the cause.
    """
    path, wanted = Path(path), set(map(loose, expected))
    in_header = set() if names else wanted
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Unreadable(f"a table may take at most {MAX_BYTES / 1e9:g} GB")
        with path.open("rb") as file:
            notes: list[str] = []
            if file.peek(4).startswith(_ZIP):
                top = list(islice(sheet := sheet_records(file, wanted, notes), HEAD_ROWS))
                rows = _rows(layout_of_records(top, in_header), names)
                return _table(path, rows, rows.of_sheet(chain(top, sheet)), notes)
            head = head_of(lines := _text_lines(file))
            rows = _rows(layout_of(head, in_header), names)
            return _table(path, rows, rows.of_text(chain(head, lines)), notes)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except Unreadable as error:
        raise BadInput(f"{path}: {error}") from None
