"""The rows of a table as numbers, without comments, repeated headers and totals."""

import re
import sys
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import batched, islice

import numpy as np

from problems.model import Array
from problems.tables.cells import Cell, is_number, is_text, plain_values, value_of
from problems.tables.layout import Layout
from problems.tables.numbers import Unreadable
from problems.tables.records import BLANKS, Line, Record, records, trimmed

_BLOCK_CELLS = 20_000
_SUMMARY_ROWS = 6
_SUMMARY = re.compile(
    r"((grand |sub-?)?totals?|sum(me)?|gesamt|mean|average|avg|mittelwert|median|min(imum)?|max(imum)?|count"
    r"|std?\.? ?(dev\w*)?|standard deviation|variance)[.:]?",
    re.IGNORECASE,
)


def _starts_a_row(cell: Cell) -> bool:
    """A quick test that a first cell is a number, and no label or remark."""
    return not isinstance(cell, str) or (cell[-1:].isdigit() and cell[0] <= "9")


class Rows:
    """A reader of rows. It works in blocks, so that the text of a large table is never held at once.

    It collects the line numbers of the rows (`lines`), of labelled totals (`summaries`) and of rows that lack
    a cell (`incomplete`), the first cell of each column that is not a number (`faults`), and the cells of the
    columns of words (`words`).
    """

    def __init__(self, layout: Layout) -> None:
        self.layout, self._names = layout, set(layout.names)
        self._block_rows = max(_BLOCK_CELLS // len(layout.names), 32)
        self.lines = array("q")
        self.faults: dict[int, str] = {}
        self.words: dict[int, list[str]] = {at: [] for at in layout.word_columns}
        self.summaries: list[int] = []
        self.incomplete: list[int] = []

    def _unusual(self, record: Record) -> Sequence[Cell] | None:
        """The cells of a line that is not plainly a row, or None if it is no row."""
        line, cells, names = record.line, trimmed(record.cells), self.layout.names
        filled = [cell for cell in cells if cell != ""]
        if len(filled) > 1 and self._names.issuperset(cells) and cells != names[: len(cells)]:
            raise Unreadable(f"line {line} is a second header, with the columns in another order")
        if record.comment or not filled or cells == names or str(filled[0]).startswith("```"):
            return None
        if _SUMMARY.fullmatch(str(filled[0])) and filled[0] not in self.layout.repeated_words:
            self.summaries.append(line)
            return None
        is_remark = len(filled) < len(names) and is_text(filled[0])
        if is_remark and not any(map(is_number, filled)):
            return None
        if len(cells) > len(names) and str(cells[len(names)])[:1] not in ("#", "!"):
            if cells == " ".join(names).split():  # The header again, with blanks in its names.
                return None
            raise Unreadable(f"line {line} has {len(cells)} cells, but there are {len(names)} columns")
        if len(cells) < len(names) and self.layout.separator == BLANKS:
            # Nothing tells which of the cells is the missing one.
            self.incomplete.append(line)
            cells = []
        return [*cells, *[""] * len(names)][: len(names)]

    def _cells(self, records: Iterable[Record]) -> Iterator[Sequence[Cell]]:
        width = len(self.layout.names)
        for record in records:
            line, cells, comment = record
            usual = len(cells) == width and not comment and _starts_a_row(cells[0])
            if row := cells if usual else self._unusual(record):
                self.lines.append(line)
                yield row

    def _column(self, at: int, cells: tuple[Cell, ...]) -> Array | float:
        if at in self.faults:
            return np.nan
        try:
            return plain_values(cells, self.layout.marks.decimal)
        except ValueError, TypeError:
            known = dict.fromkeys(cells, np.nan)
        for cell in known:
            try:
                known[cell] = value_of(cell, self.layout.marks)
            except Unreadable as fault:
                line = self.lines[cells.index(cell) - len(cells)]
                self.faults[at] = f"line {line}, column {self.layout.names[at]}: {fault}"
                return np.nan
        return np.array([known[cell] for cell in cells])

    def _clean(self, block: Sequence[Line]) -> Array | None:
        """The values of a block that holds only plain numbers, or else None. NumPy reads these fastest."""
        separator = None if self.layout.separator == BLANKS else self.layout.separator
        lines = [text for _, text in block]
        if self.layout.marks.decimal == ",":
            if separator == "," or any("." in line for line in lines):
                return None
            lines = [line.replace(",", ".") for line in lines]
        if lines[0].strip() and not self.words:
            with suppress(ValueError):
                values = np.loadtxt(lines, delimiter=separator, comments=None, ndmin=2)
                if values.shape == (len(block), len(self.layout.names)):
                    self.lines.extend(range(block[0][0], block[-1][0] + 1))
                    return values
        return None

    def _values(self, block: Iterable[Record]) -> Array:
        rows = list(self._cells(block))
        values = np.empty((len(rows), len(self.layout.names)))
        for at, cells in enumerate(zip(*rows, strict=True)):
            values[:, at] = self._column(at, cells)
            if at in self.words:
                self.words[at] += [
                    sys.intern(one) if isinstance(one, str) else f"{one:.15g}" for one in cells
                ]
        return values

    def of_text(self, lines: Iterable[str]) -> Iterator[Array]:
        """Blocks of rows × columns, from all the lines of a file."""
        numbered = islice(enumerate(lines, 1), self.layout.first_line - 1, None)
        for block in batched(numbered, self._block_rows, strict=False):
            clean = self._clean(block)
            yield self._values(records(block, self.layout.separator, numbered)) if clean is None else clean

    def of_sheet(self, sheet: Iterable[Record]) -> Iterator[Array]:
        """Blocks of rows × columns, from all the records of a sheet."""
        rows = (record for record in sheet if record.line >= self.layout.first_line)
        return map(self._values, batched(rows, self._block_rows, strict=False))


def rows_before_totals(values: Array) -> int:
    """The number of rows above a row of sums or means near the end, or of all rows if there is none."""
    for count in range(max(len(values) - _SUMMARY_ROWS, 5), len(values)):
        # A spreadsheet's formulas pass over empty cells.
        above = values[:count]
        low, high = np.fmin.reduce(above), np.fmax.reduce(above)
        varying = (low < high) & np.isfinite(values[count])
        if not varying.any():
            continue
        with np.errstate(all="ignore"):
            sums = above.sum(axis=0, where=~np.isnan(above))
            means = sums / np.isfinite(above).sum(axis=0)
            # Totals are rounded, but with few columns only a close match is no accident.
            tolerance = (high - low) * (1e-3 if varying.sum() > 2 else 1e-6)
            summed, averaged, central = (
                (np.abs(values[count] - total) <= tolerance)[varying].all()
                for total in (sums, means, (low + high) / 2)
            )
        # The centre of a symmetric design is the mean of the other points, and a run all the same.
        if (summed or averaged) and not central:
            return count
    return len(values)
