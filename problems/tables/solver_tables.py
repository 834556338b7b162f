"""One column of a text table, whatever separates its cells and whatever is printed around it."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from problems.model import did_you_mean
from problems.tables.numbers import Unreadable, limited, looks_numeric

_COMMENT_MARKS = ("#", "%", "!")
_CELL = re.compile(r'"[^"]*"|(?:[^\s()]++|\([^()]*+\))++')
_LONGEST_LINE = 2_000_000
_LINES_UNDER_A_HEADER = 5
"""Units, rules and blank lines may come before the first row."""


class NoSuchColumn(Unreadable):
    pass


def _lines(text: str) -> list[str]:
    return limited((line for part in re.finditer(r".*\n|.+", text) for line in part[0].splitlines()), "lines")


def _cells(line: str, separator: str) -> list[str]:
    if len(line) > _LONGEST_LINE:
        raise Unreadable(f"a line has over {_LONGEST_LINE:,} characters, so it is no table")
    line = line.strip(" ").lstrip("".join(_COMMENT_MARKS)).removeprefix("|")
    if separator == " ":
        return [cell.strip('"') for cell in _CELL.findall(line)]
    try:
        cells = list(map(str.strip, next(csv.reader([line], delimiter=separator, skipinitialspace=True))))
    except csv.Error:  # One cell would be very long, so this is not the separator.
        return [line]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _components(cell: str) -> list[str]:
    return cell[1:-1].split() or [cell] if cell.startswith("(") and cell.endswith(")") else [cell]


def _numeric(cell: str) -> bool:
    return looks_numeric(_components(cell)[0])


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(_COMMENT_MARKS)


def _holds_numbers(line: str, separator: str) -> bool:
    return not _is_comment(line) and any(map(_numeric, _cells(line, separator)))


def _separators(decimal: str) -> str:
    return ";|\t " if decimal == "," else ";|\t, "


@dataclass(frozen=True)
class _Header:
    """A line that names the column. OpenFOAM may group a vector's names in brackets, as its values are."""

    names: list[str]
    separator: str
    places: list[tuple[int, int | None]]
    """The cells that have the name, and the component if it is in a group."""
    first_row: int
    first_cells: list[str]

    @property
    def fits(self) -> bool:
        extra = len(self.first_cells) - len(self.names)
        return extra == 0 or (extra < 0 and self.separator != " " and len(self.first_cells) > 1)

    @property
    def numbered(self) -> bool:
        """Whether rows start with a number, which tells them from what else a program prints."""
        return _numeric(self.first_cells[0])


def _headers(lines: list[str], name: str, decimal: str, spelling: Callable[[str], str]) -> Iterator[_Header]:
    name = spelling(name)
    for number, line in enumerate(lines):
        for separator in _separators(decimal) if name in spelling(line) else "":
            names = _cells(line, separator)
            groups = [list(map(spelling, _components(cell))) for cell in names]
            places = [
                (at, group.index(name) if group[1:] else None)
                for at, group in enumerate(groups)
                if name in group
            ]
            below = range(number + 1, min(number + 1 + _LINES_UNDER_A_HEADER, len(lines)))
            if places and (row := next((n for n in below if _holds_numbers(lines[n], separator)), None)):
                yield _Header(names, separator, places, row, _cells(lines[row], separator))
                break


def _header(lines: list[str], name: str, decimal: str) -> _Header:
    found = list(_headers(lines, name, decimal, str)) or list(_headers(lines, name, decimal, str.casefold))
    if not found:
        first_row = next((n for n, line in enumerate(lines) if re.match(r"\s*[-+.]?\d", line)), len(lines))
        names = re.findall(r"[^\s,;|#%\"]+", lines[first_row - 1][:10_000]) if first_row else []
        if name in names:
            raise Unreadable(f"there is no row under the column {name!r}")
        listed = f" The columns are {', '.join(names[:30]):.500}" if names else ""
        raise NoSuchColumn(f"there is no column {name!r}.{did_you_mean(name, names)}{listed}".rstrip("."))
    # A title may hold the name too, so of the lines above one row the nearest counts.
    nearest = list({header.first_row: header for header in found}.values())
    fitting = [header for header in nearest if header.fits]
    first, *others = [header for header in fitting if header.numbered] or fitting or nearest[-1:]
    if any(other.names != first.names for other in others):
        raise Unreadable(f"several tables have a column {name!r}. Write the one that counts to a file")
    if len(first.places) > 1:
        raise Unreadable(f"{len(first.places)} columns are called {name!r}. Give the column's number")
    return first


def _starts_another_table(lines: list[str], number: int, header: _Header) -> bool:
    """Whether a line of words heads the row under it, as opposed to a message between two rows."""
    names, row = (_cells(line, header.separator) for line in [*lines[number : number + 2], ""][:2])
    if names == header.names or len(names) != len(row) or not row or not _numeric(row[0]):
        return False
    if len(names) != len(header.names) or not lines[number - 1].strip() or set(names) & set(header.names):
        return True
    if _is_comment(lines[number]):
        return False
    raise Unreadable(f"line {number + 1} may be a message or the header of another table")


def _rows_under(header: _Header, lines: list[str]) -> Iterator[list[str]]:
    for number in range(header.first_row, len(lines)):
        cells = _cells(lines[number], header.separator)
        if header.numbered and (_is_comment(lines[number]) or not (cells and _numeric(cells[0]))):
            if _starts_another_table(lines, number, header):
                return
        elif not header.numbered and (_is_comment(lines[number]) or not cells or cells == header.names):
            continue
        elif len(cells) == len(header.names) or (
            len(cells) < len(header.names) and header.separator in lines[number].replace(" ", "")
        ):
            yield cells
        elif header.numbered or number == header.first_row:
            raise Unreadable(
                f"line {number + 1} has {len(cells)} cells, and the header {len(header.names)}. "
                "If its names hold spaces, give the column's number"
            )
        else:
            return


def _rows_without_header(lines: list[str], decimal: str) -> Iterator[list[str]]:
    lines = [line for line in lines if not _is_comment(line)]
    numbered = [line for line in lines if re.match(r'(?i)[\s|"]*([-+]?(\.?\d|nan\b|inf\b)|\*\*)', line)]
    if not (lines := numbered or [line for line in lines if re.search(r"[\s,;|][-+.]?\d", line)]):
        raise Unreadable("there is no row of numbers")
    # Where spaces separate numbers, a comma is a decimal mark.
    marks = _separators("," if re.search(r"\d +[-+]?\d", lines[-1]) and ", " not in lines[-1] else decimal)
    separator = next((mark for mark in marks if mark in lines[-1] and mark != "\t"), " ")
    if separator == " " and len(_cells(lines[-1], " ")) < len(_cells(lines[-2:][0], " ")):
        raise Unreadable("the last row is shorter than the one before it")
    return (_cells(line, separator) for line in lines)


def column_cells(text: str, column: str | int, decimal: str = ".") -> list[str]:
    """A column's cells from top to bottom, by its name or by its number from 1."""
    lines = _lines(text)
    if isinstance(column, str):
        header = _header(lines, column, decimal)
        rows, (position, component) = _rows_under(header, lines), header.places[0]
    else:
        rows, position, component = _rows_without_header(lines, decimal), column - 1, None
    cells = [row[position] if position < len(row) else "" for row in rows]
    return cells if component is None else [component_of(cell, component + 1) for cell in cells]


def every_word(text: str, decimal: str = ".") -> list[str]:
    """Row by row, without comments and the brackets of a printed list."""
    text = re.sub(r"[;\[\]]", " ", "\n".join(line for line in _lines(text) if not _is_comment(line)))
    if re.search(r",\s*,", text):
        raise Unreadable("a value between two commas is missing")
    # Where every comma could be a decimal mark, as in 1,5 2,5, it stays and is refused.
    if decimal == "." and re.search(r"\.|,\s|,\S+,", text):
        text = text.replace(",", " ")
    if not (words := limited((cell[0] for cell in _CELL.finditer(text)), "values")):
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
