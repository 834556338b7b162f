"""One column of a run's output, in which the table may stand among messages and other tables."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from problems.model import did_you_mean
from problems.tables.cells import is_number
from problems.tables.names import search_keys, spellings
from problems.tables.numbers import Unreadable, limited, looks_numeric
from problems.tables.records import (
    BLANKS,
    COMMENT_MARKS,
    SEPARATORS,
    WORD,
    separator_of,
    spaced_names,
    split,
    trimmed,
)

_LONGEST_LINE = 2_000_000
_LINES_UNDER_A_HEADER = 5
"""Units, rules and blank lines may come before the first row."""
_STARTS_WITH_NUMBER = re.compile(r'(?i)[\s|"]*([-+]?(\.?\d|nan\b|inf\b)|\*\*)')


class NoSuchColumn(Unreadable):
    """No table in the text has a column of that name."""


class _Header(NamedTuple):
    """A line that names the column, and the first row under it."""

    words: Sequence[str]
    names: Sequence[str]
    """The same as `words`, unless blanks separate the cells and a name holds one too."""
    separator: str
    places: list[tuple[int, int | None]]
    first_row: int
    first_cells: Sequence[str]

    @property
    def fits(self) -> bool:
        """Whether the row has a cell for each name. Empty cells at its end do not show."""
        extra = len(self.first_cells) - len(self.names)
        return extra == 0 or (extra < 0 and self.separator != BLANKS and len(self.first_cells) > 1)

    @property
    def numbered(self) -> bool:
        """Whether rows start with a number, which tells them from what else a program prints."""
        return _numeric(self.first_cells[0])


def _lines(text: str) -> list[str]:
    # In pieces, so that a flood of short lines is refused before it fills the memory.
    pieces = re.finditer(r"(?s:.{1,65536}).*\n?", text)
    return limited((line for piece in pieces for line in piece[0].splitlines()), "lines")


def _cells(line: str, separator: str) -> Sequence[str]:
    if len(line) > _LONGEST_LINE:
        raise Unreadable(f"a line has over {_LONGEST_LINE:,} characters, so it is no table")
    return trimmed(split(line.strip(" ").lstrip(COMMENT_MARKS).removeprefix("|"), separator))


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "%", "!"))


def _components(cell: str) -> list[str]:
    return cell[1:-1].split() or [cell] if cell.startswith("(") and cell.endswith(")") else [cell]


def _numeric(cell: str) -> bool:
    return looks_numeric(_components(cell)[0])


def _places(names: Sequence[str], key: str, strictness: int) -> list[tuple[int, int | None]]:
    """The cells whose name has this key, and the component where OpenFOAM groups names as in (x y z)."""
    return [
        (at, component if len(group) > 1 else None)
        for at, group in enumerate(map(_components, names))
        for component, name in enumerate(group, 1)
        if spellings(name)[strictness] == key
    ]


def _header_at(lines: list[str], number: int, separators: str, key: str, strictness: int) -> _Header | None:
    """Line `number` as a header, with the first separator that gives the name and a row of numbers."""
    line, below = lines[number], range(number + 1, min(number + 1 + _LINES_UNDER_A_HEADER, len(lines)))
    for separator in separators:
        words = _cells(line, separator)
        if separator == BLANKS or _places(words, key, strictness):
            rows = ((row, _cells(lines[row], separator)) for row in below if not _is_comment(lines[row]))
            row, cells = next(((row, cells) for row, cells in rows if any(map(_numeric, cells))), (0, ()))
            spaced = separator == BLANKS and len(words) != len(cells)
            names = spaced_names(line, len(cells)) if spaced else words
            if row and (places := _places(names, key, strictness)):
                return _Header(words, names, separator, places, row, cells)
    return None


def _header(lines: list[str], name: str, separators: str) -> _Header:
    """The header that spells the name most closely."""
    for strictness, key in enumerate(search_keys(name)):
        if strictness == 0:
            mentions = [number for number, line in enumerate(lines) if name in line]
        elif strictness == 2:  # From here on, letter case and what joins words do not count.
            letters = re.compile(r"[\W_]*".join(map(re.escape, key)), re.IGNORECASE)
            mentions = [number for number, line in enumerate(lines) if letters.search(line)]
        headers = (_header_at(lines, number, separators, key, strictness) for number in mentions)
        # A title may hold the name too, so of the lines above one row the nearest counts.
        if found := list({header.first_row: header for header in headers if header}.values()):
            break
    else:
        raise _missing_column(lines, name)
    fitting = [header for header in found if header.fits]
    first, *others = [header for header in fitting if header.numbered] or fitting or found[-1:]
    if any(other.names != first.names for other in others):
        raise Unreadable(f"several tables have a column {name!r}. Write the one that counts to a file")
    if len(first.places) > 1:
        raise Unreadable(f"{len(first.places)} columns are called {name!r}. Give the column's number")
    return first


def _missing_column(lines: list[str], name: str) -> Unreadable:
    first_row = next((n for n, line in enumerate(lines) if re.match(r"\s*[-+.]?\d", line)), len(lines))
    names = re.findall(r"[^\s,;|#%\"]+", lines[first_row - 1][:10_000]) if first_row else []
    if name in names:
        return Unreadable(f"there is no row under the column {name!r}")
    listed = f" The columns are {', '.join(names[:30]):.500}" if names else ""
    return NoSuchColumn(f"there is no column {name!r}.{did_you_mean(name, names)}{listed}".rstrip("."))


def _starts_another_table(lines: list[str], number: int, header: _Header) -> bool:
    """Whether a line of words heads the row under it, as opposed to a message between two rows."""
    names, row = (_cells(line, header.separator) for line in [*lines[number : number + 2], ""][:2])
    if header.words != header.names:
        names = spaced_names(lines[number], len(row))
    if names == header.names or len(names) != len(row) or not row or not _numeric(row[0]):
        return False
    if len(names) != len(header.names) or not lines[number - 1].strip() or set(names) & set(header.names):
        return True
    if _is_comment(lines[number]):
        return False
    raise Unreadable(f"line {number + 1} may be a message or the header of another table")


def _rows_under(header: _Header, lines: list[str]) -> Iterator[Sequence[str]]:
    """The rows down to the end of the table. Comments, messages and repeated headers are passed over."""
    names, separator, numbered = header.names, header.separator, header.numbered
    for number in range(header.first_row, len(lines)):
        cells = _cells(line := lines[number], separator)
        if _is_comment(line) or not cells or (not _numeric(cells[0]) if numbered else cells == header.words):
            if numbered and _starts_another_table(lines, number, header):
                return
        elif len(cells) == len(names) or (len(cells) < len(names) and separator in line.replace(" ", "")):
            yield cells
        elif numbered or number == header.first_row:
            raise Unreadable(
                f"line {number + 1} has {len(cells)} cells, and the header {len(names)}. "
                "If its names hold spaces, give the column's number"
            )
        else:
            return


def _lines_of_numbers(lines: list[str]) -> list[str]:
    """The lines that start with a number or, if there are none, those that hold one."""
    found = list(filter(_STARTS_WITH_NUMBER.match, lines)) or [
        line for line in lines if re.search(r"[\s,;|][-+.]?\d", line) and not _is_comment(line)
    ]
    if not found:
        raise Unreadable("there is no row of numbers")
    return found


def column_cells(text: str, column: str | int, decimal: str = ".") -> list[str]:
    """A column's cells from top to bottom, as text.

    Args:
        text: What a program printed.
        column: The column's name, or its number from 1.
        decimal: The decimal mark. Decimal commas between semicolons need not be declared, and are then
            returned as points.

    Raises:
        NoSuchColumn: If no table has the name.
        Unreadable: If it is unclear which cells are meant, or a row is cut short.
    """
    lines, separators = _lines(text), SEPARATORS.replace(decimal, "")
    if isinstance(column, str):
        header = _header(lines, column, separators)
        position, component = header.places[0]
        rows, separator = _rows_under(header, lines), header.separator
    else:
        lines, position, component = _lines_of_numbers(lines), column - 1, None
        # Without a header, nothing tells an empty cell between tabs from tabs that only align.
        separator = separator_of(lines[-1:], separators.replace("\t", ""))
        if separator == BLANKS and len(_cells(lines[-1], BLANKS)) < len(_cells(lines[-2:][0], BLANKS)):
            raise Unreadable("the last row is shorter than the one before it")
        rows = (_cells(line, separator) for line in lines)
    cells = [row[position] if position < len(row) else "" for row in rows]
    if separator == ";" and decimal == "." and "," in "".join(cells):
        numbers = filter(is_number, (cell for line in lines for cell in _cells(line, separator)))
        if not any("." in number for number in numbers):
            cells = [cell.replace(",", ".") for cell in cells]
    return cells if component is None else [component_of(cell, component) for cell in cells]


def every_word(text: str, decimal: str = ".") -> list[str]:
    """All the words of a text, row by row, without comments and the brackets of a printed list."""
    text = re.sub(r"[;\[\]]", " ", "\n".join(line for line in _lines(text) if not _is_comment(line)))
    if re.search(r",\s*,", text):
        raise Unreadable("a value between two commas is missing")
    # Where every comma could be a decimal mark, as in 1,5 2,5, it stays and is refused.
    if decimal == "." and re.search(r"\.|,\s|,\S+,", text):
        text = text.replace(",", " ")
    if not (words := limited((cell[0] for cell in WORD.finditer(text)), "values")):
        raise Unreadable("expected numbers, found nothing")
    return words


def component_of(cell: str, component: int | None) -> str:
    """One part of a cell such as (1.5 0 0), by its number from 1."""
    parts = _components(cell)
    if component is None and len(parts) > 1:
        raise Unreadable(f"{cell} is a vector. Choose one of its parts, as in component = 1")
    if (component or 1) > len(parts):
        raise Unreadable(f"{cell!r} has no component {component}")
    return parts[(component or 1) - 1]
