"""Writing CSV in which a user's text stays text."""

import csv
import io
from collections.abc import Iterable

_FORMULA_STARTS = ("=", "+", "-", "@")


def defused(value: object) -> object:
    """A spreadsheet would run a cell that begins like a formula, unless an apostrophe leads it."""
    risky = isinstance(value, str) and (
        value.lstrip().startswith(_FORMULA_STARTS) or value[:1] in ("\t", "\r")
    )
    return f"'{value}" if risky else value


def header_line(names: Iterable[str]) -> str:
    """Without a carriage return, which a shell loop would take for a part of the last cell."""
    line = io.StringIO()
    csv.writer(line).writerow(map(defused, names))
    return line.getvalue().removesuffix("\r\n") + "\n"
