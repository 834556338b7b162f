"""The rows under a header as numbers, without the lines that are no rows."""

import re
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from problems.model import Array
from problems.tables.cells import is_number, is_text, plain_values, value_of
from problems.tables.layout import Layout
from problems.tables.numbers import Unreadable
from problems.tables.records import BLANKS, Line, Record, records

_BLOCK_CELLS = 20_000
_SUMMARY_ROWS = 6
_SUMMARY = re.compile(
    r"((grand |sub-?)?totals?|sum(me)?|gesamt|mean|average|avg|mittelwert|median|min(imum)?|max(imum)?|count"
    r"|std?\.? ?(dev\w*)?|standard deviation|variance)[.:]?",
    re.IGNORECASE,
)


class Rows:
    """Reads in blocks, so that only the numbers of a large table are ever held at once."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self._names = layout, set(layout.names)
        self.lines = array("q")
        self.faults: dict[int, str] = {}
        self.summaries: list[int] = []
        self.incomplete: list[int] = []

    def _unusual(self, record: Record) -> list[str] | None:
        """The cells of a line that is not plainly a row, or None if it is no row."""
        line, cells, comment = record.trimmed()
        names, filled = self.layout.names, [cell for cell in cells if cell]
        if len(filled) > 1 and self._names.issuperset(cells) and cells != names[: len(cells)]:
            raise Unreadable(f"line {line} is a second header, with the columns in another order")
        if comment or not filled or cells == names or filled[0].startswith("```"):
            return None
        if _SUMMARY.fullmatch(filled[0]):
            self.summaries.append(line)
            return None
        is_remark = len(filled) < len(names) and is_text(filled[0])
        if is_remark and not any(map(is_number, filled)):
            return None
        if len(cells) > len(names) and cells[len(names)][:1] not in ("#", "!"):
            raise Unreadable(f"line {line} has {len(cells)} cells, but there are {len(names)} columns")
        if len(cells) < len(names) and self.layout.separator == BLANKS:
            # Nothing tells which of the cells is the missing one.
            self.incomplete.append(line)
            cells = []
        return (cells + [""] * len(names))[: len(names)]

    def _cells(self, records: Iterable[Record]) -> Iterator[list[str]]:
        width = len(self.layout.names)
        for record in records:
            line, cells, comment = record
            usual = len(cells) == width and not comment and cells[0][-1:].isdigit() and cells[0][0] <= "9"
            if row := cells if usual else self._unusual(record):
                self.lines.append(line)
                yield row

    def _column(self, at: int, cells: tuple[str, ...]) -> Array | float:
        if at in self.faults:
            return np.nan
        try:
            return plain_values(cells, self.layout.marks.decimal)
        except ValueError:
            known = dict.fromkeys(cells, np.nan)
        for cell in known:
            try:
                known[cell] = value_of(cell, self.layout.marks)
            except Unreadable as fault:
                line = self.lines[cells.index(cell) - len(cells)]
                self.faults[at] = f"line {line}, column {self.layout.names[at]}: {fault}"
                return np.nan
        return np.array([known[cell] for cell in cells])

    def _clean(self, block: list[Line]) -> Array | None:
        """The fast way, for lines of nothing but plain numbers."""
        separator = None if self.layout.separator == BLANKS else self.layout.separator
        if self.layout.marks.decimal == "." and block[0][1].strip():
            with suppress(ValueError):
                values = np.loadtxt([text for _, text in block], delimiter=separator, comments=None, ndmin=2)
                if values.shape == (len(block), len(self.layout.names)):
                    self.lines.extend(range(block[0][0], block[-1][0] + 1))
                    return values
        return None

    def blocks(self, lines: Iterable[str]) -> Iterator[Array]:
        numbered, width = (
            islice(enumerate(lines, 1), self.layout.first_line - 1, None),
            len(self.layout.names),
        )
        while block := list(islice(numbered, max(_BLOCK_CELLS // width, 32))):
            if (values := self._clean(block)) is None:
                rows = list(self._cells(records(block, self.layout.separator, numbered)))
                values = np.empty((len(rows), width))
                for at, cells in enumerate(zip(*rows, strict=True)):
                    values[:, at] = self._column(at, cells)
            yield np.where(np.isfinite(values), values, np.nan)


def rows_before_totals(values: Array) -> int:
    """How many rows come before one near the end that holds the sums or the means of the rest."""
    for count in range(max(len(values) - _SUMMARY_ROWS, 5), len(values)):
        # A spreadsheet's formulas pass over empty cells.
        above = values[:count]
        low, high = np.fmin.reduce(above), np.fmax.reduce(above)
        telling = (low < high) & np.isfinite(values[count])
        if not telling.any():
            continue
        with np.errstate(all="ignore"):
            sums = above.sum(axis=0, where=~np.isnan(above))
            means = sums / np.isfinite(above).sum(axis=0)
            # Totals are rounded, but with few columns only a close match is no accident.
            tolerance = (high - low) * (1e-3 if telling.sum() > 2 else 1e-6)
            summed, averaged, central = (
                (np.abs(values[count] - total) <= tolerance)[telling].all()
                for total in (sums, means, (low + high) / 2)
            )
        # The centre of a symmetric design is the mean of the other points, and a run all the same.
        if (summed or averaged) and not central:
            return count
    return len(values)
