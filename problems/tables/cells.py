"""What one cell holds: a number in any usual spelling, the mark of a missing one, or text."""

import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from problems.model import Array
from problems.tables.numbers import FAILED_NUMBER, NUMBER, Unreadable, to_number

type Cell = str | float
"""Text, or a number that a workbook stores as one."""

_MISSING = re.compile(
    rf"{FAILED_NUMBER}|[-–—?.]*|#+|#(n/?[av]|[\w/]+[!?])|err:\d+|[-+]?1\.#\w+|<na>|n[./]?a\.?|null|none|missing"
    r"|fail(ed|ure)?|error|crash(ed)?|diverged|aborted|time[d ]*-?out",
    re.IGNORECASE,
)
_NUMBER = re.compile(NUMBER)
_TYPOGRAPHY = str.maketrans("−–", "--", "\u00a0\u2009\u202f'’")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
"""Such as 1,500, which may be 1.5 or 1500."""


def is_missing(cell: Cell) -> bool:
    """Whether a cell is empty, or marks a failure as NaN, #N/A and "failed" do."""
    return isinstance(cell, str) and bool(_MISSING.fullmatch(cell))


def _plain(cell: str) -> str:
    """The number with a decimal point, and no marks between thousands."""
    cell = cell.translate(_TYPOGRAPHY)
    if (grouped := _THOUSANDS.fullmatch(cell)) and not _AMBIGUOUS.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    return cell.replace(",", ".")


def is_number(cell: Cell) -> bool:
    """Whether a cell is a number, with either decimal mark and with or without marks between thousands."""
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return True
    return not cell.endswith(",") and bool(_NUMBER.fullmatch(_plain(cell)))


def is_text(cell: Cell) -> bool:
    return not is_number(cell) and not is_missing(cell)


class Marks(NamedTuple):
    """What the point and the comma mean in a table's numbers."""

    decimal: str
    thousands: bool
    """Whether the other mark is known to set thousands apart."""


def marks_of(cells: Iterable[Cell], separator: str) -> Marks:
    """The marks that the cells show. Between semicolons, a comma is decimal unless a number has a point."""
    numbers = [cell for cell in cells if isinstance(cell, str) and is_number(cell)]
    decimals, groupers = set(), set()
    for cell in (cell for cell in numbers if not _AMBIGUOUS.fullmatch(cell)):
        if grouped := _THOUSANDS.fullmatch(cell):
            groupers.add(grouped[1])
            decimals.add("." if grouped[1] == "," else ",")
        else:
            decimals.update(re.findall("[.,]", cell))
    suggested = separator == ";" and not decimals and any("," in cell for cell in numbers)
    if "," in decimals or suggested:
        return Marks(",", "." in groupers and "." not in decimals)
    return Marks(".", "," in groupers or (separator == "," and "." in decimals))


def value_of(cell: Cell, marks: Marks) -> float:
    """A cell's number, or NaN if it is missing. Raises `Unreadable` for text and for an ambiguous number."""
    if not isinstance(cell, str):
        return cell
    cell = cell.translate(_TYPOGRAPHY)
    if is_missing(cell):
        return math.nan
    if _AMBIGUOUS.fullmatch(cell) and marks.decimal not in cell:
        whole = re.sub("[.,]", "", cell)
        if marks.thousands:
            return float(whole)
        raise Unreadable(
            f"{cell} may be {_plain(cell)} or {whole}. "
            "Save the table with one decimal mark, and no mark between thousands"
        )
    if not is_number(cell):
        raise Unreadable(f"{cell[:60]!r} is not a plain number. For a missing value, write NaN")
    return to_number(_plain(cell))


def plain_values(cells: Iterable[Any], decimal: str) -> Array:
    """The numbers of many cells at once. A ValueError or TypeError means that some need `value_of`."""
    if decimal == ",":
        if "." in (text := "\0".join(cells)):
            raise ValueError("a point among decimal commas")
        cells = text.replace(",", ".").split("\0")
    return np.fromiter(map(float, cells), float)
