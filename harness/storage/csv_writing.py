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


def header_line(names: Iterable[str]) -> str:
    """A CSV header. It ends without a carriage return, which a shell loop would add to the last cell."""
    line = io.StringIO()
    csv.writer(line).writerow(map(defused, names))
    return line.getvalue().removesuffix("\r\n") + "\n"
