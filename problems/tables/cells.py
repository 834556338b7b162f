"""What one cell holds: a number in any usual spelling, the mark of a missing one, or text."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from problems.model import Array
from problems.tables.numbers import FAILED_NUMBER, NUMBER, Unreadable, to_number

_MISSING = re.compile(
    rf"{FAILED_NUMBER}|[-–—?.]*|#+|#(n/?[av]|[\w/]+[!?])|err:\d+|[-+]?1\.#\w+|<na>|n[./]?a\.?|null|none|missing"
    r"|fail(ed|ure)?|error|crash(ed)?|diverged|aborted|time[d ]*-?out",
    re.IGNORECASE,
)
_NUMBER = re.compile(NUMBER)
_TYPOGRAPHY = str.maketrans("−–", "--", "\u00a0\u2009\u202f'’")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def _plain(cell: str) -> str:
    """With a decimal point, and no marks between thousands."""
    cell = cell.translate(_TYPOGRAPHY)
    if (grouped := _THOUSANDS.fullmatch(cell)) and not _EITHER_WAY.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    return cell.replace(",", ".")


def is_number(cell: str) -> bool:
    return not cell.endswith(",") and bool(_NUMBER.fullmatch(_plain(cell)))


def is_text(cell: str) -> bool:
    return not is_number(cell) and not is_missing(cell)


class Marks(NamedTuple):
    decimal: str
    thousands: bool
    """Whether the other mark is known to set thousands apart."""


def marks_of(cells: Iterable[str], separator: str) -> Marks:
    """A decimal comma if some number can only be read so, or if semicolons suggest it and none objects."""
    numbers = [cell for cell in cells if is_number(cell)]
    decimals, groupers = set(), set()
    for cell in (cell for cell in numbers if not _EITHER_WAY.fullmatch(cell)):
        if grouped := _THOUSANDS.fullmatch(cell):
            groupers.add(grouped[1])
            decimals.add("." if grouped[1] == "," else ",")
        else:
            decimals.update(re.findall("[.,]", cell))
    suggested = separator == ";" and not decimals and any("," in cell for cell in numbers)
    if "," in decimals or suggested:
        return Marks(",", "." in groupers and "." not in decimals)
    return Marks(".", "," in groupers or (separator == "," and "." in decimals))


def value_of(cell: str, marks: Marks) -> float:
    cell = cell.strip().translate(_TYPOGRAPHY)
    if is_missing(cell):
        return math.nan
    if _EITHER_WAY.fullmatch(cell) and marks.decimal not in cell:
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


def plain_values(cells: Iterable[str], decimal: str) -> Array:
    """Many cells at once. A ValueError means that some need `value_of`."""
    if decimal == ",":
        if "." in (text := "\0".join(cells)):
            raise ValueError("a point among decimal commas")
        cells = text.replace(",", ".").split("\0")
    return np.fromiter(map(float, cells), float)
