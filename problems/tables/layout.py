"""From a table's first lines: what separates its cells, what its columns are called, and where rows begin."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from problems.tables.cells import Marks, is_missing, is_number, is_text, marks_of
from problems.tables.names import loose, without_unit
from problems.tables.numbers import Unreadable
from problems.tables.records import BLANKS, Record, is_comment, records

MAX_COLUMNS = 2 * 10**6
_HEAD_ROWS = 200
_HEAD_CHARACTERS = 50_000
_MAX_LINES_ABOVE, _MAX_HEAD_CHARACTERS = 10_000, 10**8
_UNIT = re.compile(
    r"[\[(].*[\])]|.*[/^°%²³].*|[-–1]?|[kMGcmµun]?(m|g|s|N|Pa|J|W|K|V|A|Hz|Nm|bar)\d?|deg\w*|rad|rpm|psi|in|ft|lbf?"
)
_QUANTITY = re.compile(r"(?!1(/.*)?$)[-+]?\.?\d")


@dataclass(frozen=True)
class Layout:
    separator: str
    marks: Marks
    names: list[str]
    has_header: bool
    first_line: int


def head_of(lines: Iterator[str]) -> list[str]:
    """Enough lines to see past the titles."""
    head, rows, characters, total = [], 0, 0, 0
    for line in lines:
        head.append(line)
        if (total := total + len(line)) > _MAX_HEAD_CHARACTERS:
            raise Unreadable(f"the rows do not begin within {_MAX_HEAD_CHARACTERS:,} characters")
        if not is_comment(line) and re.search(r"\d", line):
            rows, characters = rows + 1, characters + len(line)
        if rows > _HEAD_ROWS or (rows > 6 and characters > _HEAD_CHARACTERS) or len(head) > _MAX_LINES_ABOVE:
            break
    return head


def _several_numbers(cell: str) -> bool:
    parts = re.split(r",?\s+|,$", cell)
    return len(parts) > 1 and all(is_number(part) or is_missing(part) for part in parts)


def _vote(line: str) -> tuple[str, int]:
    """The first mark that sets a line's numbers apart, and how many they are."""
    doubtful = []
    for mark in (mark for mark in (";", "|", "\t", ",", BLANKS) if mark in line or mark == BLANKS):
        try:
            cells = next(records([(0, line)], mark)).trimmed().cells
        except Unreadable:
            continue
        if len(cells) > MAX_COLUMNS:
            raise Unreadable(f"a table may have at most {MAX_COLUMNS:,} columns")
        if numbers := sum(map(is_number, cells)):
            if mark in ";|" or not any(map(_several_numbers, cells)):
                return mark, numbers
            doubtful.append((mark, numbers))
    return doubtful[0] if doubtful else (BLANKS, 0)


def _separator(head: list[str]) -> str:
    votes = Counter({BLANKS: 0})
    for mark, numbers in (_vote(line) for line in head if not is_comment(line)):
        votes[mark] += numbers
    return max(votes, key=votes.__getitem__)


def _spaced_names(record: Record, line: str, width: int) -> list[str]:
    """Between blanks, names may hold single spaces or be followed by units."""
    line = line.strip().lstrip("#%!").strip()
    readings = (record.cells, re.split(r"\s+(?![\s\[(])", line), re.split(r"\s{2,}|\t", line))
    return next((names for names in readings if len(names) == width), record.cells)


def _hits(names: list[str], expected: set[str]) -> int:
    return len(expected.intersection(loose(without_unit(name)) for name in names if name[:1].isalpha()))


def _header(above: list[Record], numeric: list[int], width: int | None, expected: set[str]) -> Record | None:
    """Of the lines above the rows, the one that names most columns, and is no line of units."""

    def merit(record: Record) -> tuple[int, ...]:
        names = [record.cells[at] for at in numeric if at < len(record.cells)]
        units = all(map(_UNIT.fullmatch, names))
        return (
            width in (None, len(record.cells)),
            _hits(names, expected),
            len(set(filter(is_text, names))),
            not units,
            not record.comment,
            -record.line if units else record.line,
        )

    best = max(above, key=merit, default=None)
    fits = best and (len(best.cells) == width if width else len(best.cells) > numeric[-1])
    return best if best and (fits or not best.comment or _hits(best.cells, expected) > 1) else None


def _typical(rows: list[Record]) -> Record:
    """A row of the commonest shape, where a line with more numbers counts for more."""
    shapes: dict[tuple[bool, ...], list[Record]] = {}
    for row in reversed(rows):
        shapes.setdefault(tuple(map(is_number, row.cells)), []).append(row)
    return shapes[max(shapes, key=lambda shape: len(shapes[shape]) * sum(shape) ** 2)][-1]


def _layout(head: list[str], separator: str, expected: set[str]) -> Layout:
    filled = [
        record for record in map(Record.trimmed, records(enumerate(head, 1), separator)) if record.cells
    ]
    # Numbers above a line with the very names that are wanted belong to a title.
    named = next((one.line for one in filled if not one.comment and _hits(one.cells, expected) > 1), 0)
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
        above = [one._replace(cells=_spaced_names(one, head[one.line - 1], width)) for one in above]
    if header := _header(above, numeric, width if separator == BLANKS else None, expected):
        names = [" ".join(name.split()).removeprefix("'") for name in header.cells]
        if len(names) <= numeric[-1] or (separator == BLANKS and len(names) != width):
            raise Unreadable(
                f"line {header.line} has {len(names)} names, but line {typical.line} has {width} cells"
            )
        # A faulty first row must not pass for a line of units.
        below = (one for one in lines if header.line < one.line < first)
        first = next((one.line for one in below if any(map(_QUANTITY.match, one.cells))), first)
    else:
        names = [str(at + 1) for at in range(max(len(row.cells) for row in rows))]
    cells = (cell for row in rows if row.line >= first for cell in row.cells)
    return Layout(separator, marks_of(cells, separator), names, header is not None, first)


def layout_of(head: list[str], expected: Sequence[str]) -> Layout:
    separator, wanted = _separator(head), set(map(loose, expected))
    with suppress(Unreadable):
        if (layout := _layout(head, separator, wanted)).has_header:
            return layout
    # Tabs may only align the columns, and the commas of a single column are decimal marks.
    with suppress(Unreadable):
        if (layout := _layout(head, BLANKS, wanted)).has_header and separator not in "".join(layout.names):
            return layout
    return _layout(head, separator, wanted)
