"""From bytes to text, and from lines of text to their cells."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from problems.tables.cells import Cell, is_missing, is_number
from problems.tables.numbers import Unreadable

MAX_COLUMNS = 2 * 10**6
BLANKS = " "
"""As a separator, any run of spaces and tabs."""
SEPARATORS = ";|\t, "
"""In the order in which they are tried. A comma comes late, because it may be a decimal mark."""
COMMENT_MARKS = "#%!"
WORD = re.compile(r'"[^"]*"|(?:[^\s()]++|\([^()]*+\))++')
"""A cell between blanks. Quotation marks hold it together, and so do the brackets of a vector."""

type Line = tuple[int, str]
"""A line's number from 1, and its text."""


class Record(NamedTuple):
    """The cells of a line of text, or of a row of a sheet."""

    line: int
    cells: Sequence[Cell]
    comment: bool


def as_text(file: io.BufferedReader) -> io.TextIOWrapper:
    """The file decoded as UTF-8, or as UTF-16 if its first character shows that."""
    start = file.peek(2)[:2]
    unmarked = {0: "utf-16-be", 1: "utf-16-le"}.get(start.find(0), "utf-8-sig")
    marked = start in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return io.TextIOWrapper(file, "utf-16" if marked else unmarked, errors="replace")


def is_comment(line: str) -> bool:
    """Whether a line is a comment. A spreadsheet's #N/A is none, nor is a first column called #."""
    line = line.lstrip()
    if not line or line[0] not in COMMENT_MARKS:
        return False
    first = re.split(r"[\s,;|]", line, maxsplit=1)[0]
    return not (is_missing(first) and (first.strip("#") or re.match(r"#+[,;]", line)))


def trimmed[C: Cell](cells: Sequence[C]) -> Sequence[C]:
    """The cells without the empty ones at the end."""
    end = len(cells)
    while end and cells[end - 1] == "":
        end -= 1
    return cells[:end]


def split(line: str, separator: str) -> list[str]:
    """A line's cells, without the blanks around them."""
    if separator == BLANKS:
        grouped = '"' in line or "(" in line or ")" in line
        return [cell.strip('"') for cell in WORD.findall(line)] if grouped else line.split()
    if '"' in line:
        with suppress(csv.Error):  # One cell would be very long, so this is not the separator.
            return list(map(str.strip, next(csv.reader([line], delimiter=separator, skipinitialspace=True))))
    return list(map(str.strip, line.split(separator)))


def _several_numbers(cell: str) -> bool:
    parts = re.split(r",?\s+|,$", cell)
    return len(parts) > 1 and all(is_number(part) or is_missing(part) for part in parts)


def _numbers_apart(line: str, separators: str) -> tuple[str, int]:
    """The first separator that sets a line's numbers apart, and how many numbers there are."""
    doubtful = []
    for separator in (one for one in separators if one in line or one == BLANKS):
        if len(cells := split(line, separator)) > MAX_COLUMNS:
            raise Unreadable(f"a table may have at most {MAX_COLUMNS:,} columns")
        if numbers := sum(map(is_number, cells)):
            if separator in ";|" or numbers == len(cells) or not any(map(_several_numbers, cells)):
                return separator, numbers
            doubtful.append((separator, numbers))
    return doubtful[0] if doubtful else (BLANKS, 0)


def separator_of(lines: Iterable[str], separators: str = SEPARATORS) -> str:
    """The separator that sets most numbers apart.

    `csv.Sniffer` will not do: it gives up on aligned columns, and on a short table under a title.
    """
    counts = {BLANKS: 0}
    for separator, numbers in (_numbers_apart(line, separators) for line in lines if not is_comment(line)):
        counts[separator] = counts.get(separator, 0) + numbers
    return max(counts, key=counts.__getitem__)


def spaced_names(line: str, width: int) -> list[str]:
    """The names in a header between blanks. They may hold spaces or units, if that makes `width` of them."""
    line = line.strip().lstrip(COMMENT_MARKS).strip()
    if len(words := split(line, BLANKS)) == width:
        return words
    readings = (re.split(r"\s+(?![\s\[(])", line), re.split(r"\s{2,}|\t", line))
    return next((names for names in readings if len(names) == width), words)


def _quoted(number: int, lines: Iterable[str], separator: str) -> list[str]:
    """The cells of one record, which takes as many lines as its quoted cells hold."""
    with suppress(csv.Error):
        cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        # A stray quotation mark would take the rows under it into one cell.
        inside = (line for cell in cells for line in cell.split("\n")[1:])
        if all(len(re.findall(rf"\d[{separator}]", line)) < max(len(cells) - 2, 1) for line in inside):
            return list(map(str.strip, cells))
    raise Unreadable(f"line {number} opens a quotation mark that it does not close")


def records(lines: Iterable[Line], separator: str, later: Iterable[Line] = ()) -> Iterator[Record]:
    """The lines split into cells. A quoted cell that the last line opens goes on into `later`."""
    numbered = iter(lines)
    for number, line in numbered:
        if is_comment(line):
            yield Record(number, split(line.lstrip().lstrip(COMMENT_MARKS), separator), True)
        elif '"' in line and separator != BLANKS:
            following = (text for _, text in chain(numbered, later))
            yield Record(number, _quoted(number, chain([line], following), separator), False)
        else:
            yield Record(number, split(line, separator), False)
