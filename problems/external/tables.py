"""One column of a text table, whatever separates its cells and whatever is printed around it."""

import csv
import re
from itertools import zip_longest

from problems.external.numbers import Unreadable, looks_numeric
from problems.model import did_you_mean

_COMMENT_MARKS = "#%!"
_CELL = re.compile(r'"[^"]*"|(?:[^\s()]|\([^()]*\))+')


class NoSuchColumn(Unreadable):
    pass


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip(" ").lstrip(_COMMENT_MARKS)
    if separator == " ":
        return [cell.strip('"') for cell in _CELL.findall(line)]
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(tuple(_COMMENT_MARKS))


def _separators(decimal: str) -> str:
    return ";|\t " if decimal == "," else ";|\t, "


def _components(cell: str) -> list[str]:
    return cell[1:-1].split() if cell.startswith("(") and cell.endswith(")") else [cell]


def _header(lines: list[str], name: str, decimal: str) -> tuple[int, str, int, int | None]:
    """The last line that names the column above rows of numbers; its separator; the cell; the component.

    OpenFOAM may group the names of a vector's components in brackets, as it does their values.
    """
    for spelling in (str, str.casefold):
        below = None
        for number in reversed(range(len(lines))):
            line = lines[number]
            if below is not None and spelling(name) in spelling(line):
                for separator in _separators(decimal):
                    cells = _cells(line, separator)
                    if not any(map(_has_numbers, _cells(below, separator))):
                        continue
                    for position, cell in enumerate(cells):
                        parts = [spelling(part) for part in _components(cell)]
                        if spelling(name) in parts:
                            return (
                                number,
                                separator,
                                position,
                                parts.index(spelling(name)) if parts[1:] else None,
                            )
            if not _is_comment(line) and re.search(r"(?i)(?<![\w.])(\.?\d|nan\b|inf\b)|\*\*", line):
                below = line
    first_row = next((n for n, line in enumerate(lines) if re.match(r"\s*[-+.]?\d", line)), len(lines))
    names = re.findall(r"[^\s,;|#%\"]+", lines[first_row - 1]) if first_row else []
    if name in names:
        raise Unreadable(f"there is no row under the column {name!r}")
    listed = f" The columns are {', '.join(names[:30])}" if names else ""
    raise NoSuchColumn(f"there is no column {name!r}.{did_you_mean(name, names)}{listed}".rstrip("."))


def _has_numbers(cell: str) -> bool:
    return looks_numeric(next(iter(_components(cell)), ""))


def _rows(lines: list[str], separator: str) -> list[list[str]]:
    """The lines that are shaped like the first row. One that starts like it and ends early is kept."""
    rows: list[list[str]] = []
    for line in lines:
        cells = [] if _is_comment(line) else _cells(line, separator)
        shape = [_has_numbers(cell) for cell in cells]
        if not any(shape):
            continue
        if not rows:
            first_shape = shape
        numbered = first_shape[0] and shape[0]
        if (
            numbered
            or all(a == b for a, b in zip_longest(shape, first_shape))
            or (separator != " " and shape[1:])
        ):
            rows.append(cells)
    return rows


def column_cells(text: str, column: str | int, decimal: str = ".") -> list[str]:
    """A column's cells from top to bottom, by its name or by its number from 1."""
    lines = [line for line in text.splitlines() if line.strip()]
    component = None
    if isinstance(column, str):
        start, separator, position, component = _header(lines, column, decimal)
        rows = _rows(lines[start + 1 :], separator)
        width = len(_cells(lines[start], separator))
        if separator == " " and rows and len(rows[0]) != width:
            raise Unreadable(
                f"the header has {width} words and the first row {len(rows[0])}. Give the column's number"
            )
    else:
        lines = [line for line in lines if re.match(r'\s*"?[-+.]?(\d|\*\*|nan\b|inf\b)', line, re.IGNORECASE)]
        separator = next((mark for mark in _separators(decimal) if lines and mark in lines[-1]), " ")
        rows, position = _rows(lines, " " if separator == "\t" else separator), column - 1
    if not rows:
        raise Unreadable("there is no row of numbers")
    cells = [row[position] if position < len(row) else "" for row in rows]
    return cells if component is None else ["".join(_components(cell)[component:][:1]) for cell in cells]


def component_of(cell: str, component: int | None) -> str:
    """One part of a cell such as (1.5 0 0), by its number from 1."""
    parts = _components(cell)
    if component is None and len(parts) > 1:
        raise Unreadable(f"{cell} is a vector. Choose one of its parts, as in component = 1")
    if (component or 1) > len(parts):
        raise Unreadable(f"{cell!r} has no component {component}")
    return parts[(component or 1) - 1]
