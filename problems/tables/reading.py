"""From a file to a `Table`."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from problems.errors import BadInput
from problems.tables.layout import head_of, layout_of
from problems.tables.names import lines_named
from problems.tables.numbers import Unreadable
from problems.tables.rows import Rows, rows_before_totals
from problems.tables.table import Table
from problems.tables.workbook import sheet_lines

MAX_BYTES = 2 * 10**9
MAX_CELLS = 10**8
_MAX_LINE = 10**7
_PADDING = re.compile(r'(?<=[^\W\d])\0+(?=[\s,;"]|$)')
_ZIP = b"PK\3\4"


def _text_lines(file: io.BufferedReader) -> Iterator[str]:
    with io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors="replace") as text:
        while line := text.readline(_MAX_LINE):
            # Fixed-width exports pad their words with NUL.
            if "\0" in line and "\0" in (line := _PADDING.sub("", line)):
                raise Unreadable("this is not a text file. Save the table as CSV or .xlsx")
            if len(line) == _MAX_LINE:
                raise Unreadable(f"a line is longer than {_MAX_LINE:,} characters")
            yield line.removeprefix("\ufeff")


def _parse(path: Path, lines: Iterator[str], expected: Sequence[str], names: Sequence[str]) -> Table:
    head = head_of(lines)
    layout = layout_of(head, () if names else expected)
    if names:
        if len(names) != len(layout.names):
            raise Unreadable(f"there are {len(layout.names)} columns, but {len(names)} names were given")
        layout = replace(layout, names=list(names), has_header=True)
    rows, blocks = Rows(layout), []
    for block in rows.blocks(chain(head, lines)):
        blocks.append(block)
        if len(rows.lines) * len(layout.names) > MAX_CELLS:
            raise Unreadable(f"a table may have at most {MAX_CELLS:,} cells")
    if not rows.lines:
        raise Unreadable("there is no row of numbers")
    values = np.concatenate(blocks)
    count, notes = rows_before_totals(values), []
    if summaries := sorted([*rows.summaries, *rows.lines[count:]]):
        notes.append(f"totals or other statistics are left out: {lines_named(summaries)}")
    if rows.incomplete:
        notes.append(f"rows with too few cells are read as empty: {lines_named(rows.incomplete)}")
    kept = np.array(rows.lines)[:count]
    return Table(path, layout.names, kept, values[:count], rows.faults, notes, layout.has_header)


def read_table(path: str | Path, expected: Sequence[str] = (), names: Sequence[str] = ()) -> Table:
    """`expected` are names that help to tell the header from other lines. `names` replace the header's."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise Unreadable(f"a table may take at most {MAX_BYTES / 1e9:g} GB")
        with path.open("rb") as file:
            notes: list[str] = []
            lines = sheet_lines(file, expected, notes) if file.peek(4).startswith(_ZIP) else _text_lines(file)
            table = _parse(path, lines, expected, names)
            return replace(table, notes=notes + table.notes)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except Unreadable as error:
        raise BadInput(f"{path}: {error}") from None
