"""The layout of a table: what separates its cells, what its columns are called, and where its rows begin."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from problems.tables.cells import Cell, Marks, is_number, is_text, marks_of
from problems.tables.names import spellings
from problems.tables.numbers import Unreadable
from problems.tables.records import BLANKS, Record, is_comment, records, separator_of, spaced_names, trimmed

HEAD_ROWS = 200
_HEAD_CHARACTERS = 50_000
_MAX_LINES_ABOVE, _MAX_HEAD_CHARACTERS = 10_000, 10**8
_UNIT = re.compile(
    r"[\[(].*[\])]|.*[/^°%²³].*|[-–1]?|[kMGcmµun]?(m|g|s|N|Pa|J|W|K|V|A|Hz|Nm|bar)\d?|deg\w*|rad|rpm|psi|in|ft|lbf?"
)
_QUANTITY = re.compile(r"(?!1(/.*)?$)[-+]?\.?\d")


@dataclass(frozen=True)
class Layout:
    """How a table's rows are to be read. They begin at `first_line`, which counts from 1."""

    separator: str
    marks: Marks
    names: list[str]
    has_header: bool
    first_line: int
    word_columns: tuple[int, ...] = ()
    repeated_words: frozenset[Cell] = frozenset()
    """Those that start several rows, and so label no total, even if they are "mean" or "max"."""


def head_of(lines: Iterator[str]) -> list[str]:
    """The first lines: any titles, and enough rows to show the layout."""
    head, rows, characters, total = [], 0, 0, 0
    for line in lines:
        head.append(line)
        if (total := total + len(line)) > _MAX_HEAD_CHARACTERS:
            raise Unreadable(f"the rows do not begin within {_MAX_HEAD_CHARACTERS:,} characters")
        if not is_comment(line) and re.search(r"\d", line):
            rows, characters = rows + 1, characters + len(line)
        if rows > HEAD_ROWS or (rows > 6 and characters > _HEAD_CHARACTERS) or len(head) > _MAX_LINES_ABOVE:
            break
    return head


def names_found(cells: Iterable[Cell], expected: set[str]) -> int:
    """How many of the expected names, given as `loose` keys, are among the cells."""
    names = (cell for cell in cells if isinstance(cell, str) and cell[:1].isalpha())
    return len(expected.intersection(spellings(name)[-1] for name in names))


def _header(above: list[Record], numeric: list[int], width: int | None, expected: set[str]) -> Record | None:
    """Of the lines above the rows, the one that names most columns, and is no line of units."""

    def merit(record: Record) -> tuple[int, ...]:
        names = [str(record.cells[at]) for at in numeric if at < len(record.cells)]
        units = all(map(_UNIT.fullmatch, names))
        return (
            width in (None, len(record.cells)),
            names_found(names, expected),
            len(set(filter(is_text, names))),
            not units,
            not record.comment,
            -record.line if units else record.line,
        )

    best = max(above, key=merit, default=None)
    fits = best and (len(best.cells) == width if width else len(best.cells) > numeric[-1])
    return best if best and (fits or not best.comment or names_found(best.cells, expected) > 1) else None


def _typical(rows: list[Record]) -> Record:
    """A row of the commonest shape, where a line with more numbers counts for more."""
    shapes: dict[tuple[bool, ...], list[Record]] = {}
    for row in reversed(rows):
        shapes.setdefault(tuple(map(is_number, row.cells)), []).append(row)
    return shapes[max(shapes, key=lambda shape: len(shapes[shape]) * sum(shape) ** 2)][-1]


def _is_pandas_header(record: Record, below: list[Record]) -> bool:
    """pandas calls unnamed columns 0, 1, 2 and so on, after an empty cell if it writes its index."""
    has_index = record.cells[0] == ""
    names = record.cells[has_index:]
    if record.comment or not all(cell in (at, str(at)) for at, cell in enumerate(names)):
        return False
    # Without the index, it could be a row. But then other rows would have whole numbers too.
    others = (cell for one in below for cell in one.cells if is_number(cell))
    whole = [
        str(cell).removesuffix(".0").isdigit() if not isinstance(cell, str) else cell.isdigit()
        for cell in others
    ]
    return has_index or (len(names) > 2 and sum(whole) < len(whole) / 2)


def _with_body(names: list[str], has_header: bool, first: int, rows: list[Record], separator: str) -> Layout:
    body = [row.cells for row in rows if row.line >= first and not row.comment]
    words = {at for cells in body for at, cell in enumerate(cells[: len(names)]) if is_text(cell)}
    starts = Counter(cells[0] for cells in body if is_text(cells[0]))
    repeated = frozenset(word for word, count in starts.items() if count > 1)
    marks = marks_of((cell for cells in body for cell in cells), separator)
    return Layout(separator, marks, names, has_header, first, tuple(sorted(words)), repeated)


def layout_of_records(
    head: Iterable[Record], expected: set[str], separator: str = "", text: Sequence[str] = ()
) -> Layout:
    """The layout of the first records. Those of a text file come with its separator and its lines."""
    filled = [one._replace(cells=cells) for one in head if (cells := trimmed(one.cells))]
    if len(filled) > 1 and _is_pandas_header(filled[0], filled[1:]):
        names = [cell if isinstance(cell, str) else f"{cell:g}" for cell in filled[0].cells]
        return _with_body(names, True, filled[1].line, filled[1:], separator)
    # Numbers above a line with several of the expected names belong to a title.
    named = next((one.line for one in filled if not one.comment and names_found(one.cells, expected) > 1), 0)
    lines = [record for record in filled if not record.comment and record.line > named]
    if not (rows := [record for record in lines if any(map(is_number, record.cells))]):
        raise Unreadable("there is no row of numbers")
    typical = _typical(rows)
    width, numeric = len(typical.cells), [at for at, cell in enumerate(typical.cells) if is_number(cell)]

    def is_clean(row: Record) -> bool:
        cells = [row.cells[at] for at in numeric if at < len(row.cells)]
        return len(row.cells) >= min(width, 2) and any(map(is_number, cells)) and not any(map(is_text, cells))

    first = next(filter(is_clean, rows)).line
    above = [record for record in filled if record.line < first and any(map(is_text, record.cells))]
    if separator == BLANKS:
        above = [one._replace(cells=spaced_names(text[one.line - 1], width)) for one in above]
    if header := _header(above, numeric, width if separator == BLANKS else None, expected):
        names = [" ".join(str(name).split()).removeprefix("'") for name in header.cells]
        if len(names) <= numeric[-1] or (separator == BLANKS and len(names) != width):
            raise Unreadable(
                f"line {header.line} has {len(names)} names, but line {typical.line} has {width} cells"
            )
        # A faulty first row must not pass for a line of units.
        below = ((one.line, cell) for one in lines if header.line < one.line < first for cell in one.cells)
        first = next((line for line, cell in below if _QUANTITY.match(str(cell))), first)
    else:
        names = [str(at + 1) for at in range(max(len(row.cells) for row in rows))]
    return _with_body(names, header is not None, first, rows, separator)


def layout_of(head: list[str], expected: set[str]) -> Layout:
    """The layout of a text file's first lines. `expected` are `loose` keys of names in its header."""

    def layout_with(separator: str) -> Layout:
        return layout_of_records(records(enumerate(head, 1), separator), expected, separator, head)

    separator = separator_of(head)
    with suppress(Unreadable):
        if (layout := layout_with(separator)).has_header:
            return layout
    # Tabs may only align the columns, and the commas of a single column are decimal marks.
    with suppress(Unreadable):
        if (layout := layout_with(BLANKS)).has_header and separator not in "".join(layout.names):
            return layout
    return layout_with(separator)
