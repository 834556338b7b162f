"""Lines split into cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from problems.tables.cells import is_missing
from problems.tables.numbers import Unreadable

BLANKS = " "
"""As a separator, any run of spaces and tabs."""

Line = tuple[int, str]
"""Its number from 1, and its text."""

_COMMENT_MARKS = "#%!"
_WORD = re.compile(r'"([^"]*)"|(\S+)')


class Record(NamedTuple):
    line: int
    cells: list[str]
    comment: bool

    def trimmed(self) -> Record:
        """Without spaces around the cells, and without empty cells at the end."""
        cells = [cell.strip() for cell in self.cells]
        while cells and not cells[-1]:
            cells.pop()
        return Record(self.line, cells, self.comment)


def is_comment(line: str) -> bool:
    """A spreadsheet's #N/A starts like a comment, and so does a column that is called #."""
    line = line.lstrip()
    if not line or line[0] not in _COMMENT_MARKS:
        return False
    first = re.split(r"[\s,;|]", line, maxsplit=1)[0]
    return not (is_missing(first) and (first.strip("#") or re.match(r"#+[,;]", line)))


def _quoted(number: int, lines: Iterable[str], separator: str) -> list[str]:
    """One record, which takes as many lines as its quoted cells hold."""
    unclosed = Unreadable(f"line {number} opens a quotation mark that it does not close")
    try:
        cells = next(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        raise unclosed from None
    swallowed = (line for cell in cells for line in cell.split("\n")[1:])
    if any(
        len(re.findall(rf"\d{re.escape(separator)}", line)) >= max(len(cells) - 2, 1) for line in swallowed
    ):
        raise unclosed
    return cells


def records(lines: Iterable[Line], separator: str, later: Iterable[Line] = ()) -> Iterator[Record]:
    """A quoted cell may go on into `later`."""
    numbered = iter(lines)
    for number, line in numbered:
        if comment := is_comment(line):
            line = line.lstrip().lstrip(_COMMENT_MARKS)
        if '"' not in line:
            cells = line.removesuffix("\n").split(None if separator == BLANKS else separator)
        elif separator == BLANKS:
            cells = [quoted or bare for quoted, bare in _WORD.findall(line)]
        else:
            following = () if comment else (text for _, text in chain(numbered, later))
            cells = _quoted(number, chain([line], following), separator)
        yield Record(number, cells, comment)
