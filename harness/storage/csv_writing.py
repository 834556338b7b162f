"""Writing CSV in which a user's text stays text."""

import csv
import io
from collections.abc import Iterable

_FORMULA_STARTS = ("=", "+", "-", "@")


def defused(value: object) -> object:
    """The value, after an apostrophe if it is text that a spreadsheet would run as a formula."""
    risky = isinstance(value, str) and (
        value.lstrip().startswith(_FORMULA_STARTS) or value[:1] in ("\t", "\r")
    )
    return f"'{value}" if risky else value


def csv_rows(columns: Iterable[Iterable[object]]) -> str:
    """Lines of CSV in which every number reads back bit for bit.

    They end without a carriage return, which a shell loop would add to the last cell.
    """
    lines = []
    for row in zip(*columns, strict=True):
        csv.writer(line := io.StringIO()).writerow(map(defused, row))
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    return "".join(lines)


def header_line(names: Iterable[str]) -> str:
    return csv_rows([name] for name in names)
