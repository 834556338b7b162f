"""The names of columns, which people spell a little differently each time, and of lines."""

import re
import unicodedata
from collections.abc import Sequence

_SHOWN = 5


def loose(name: str) -> str:
    """The same for `Pressure Ratio` and `pressure_ratio`, but not for `x1_2` and `x12`."""
    name = unicodedata.normalize("NFKC", name).casefold().strip()
    return re.sub(r"(?<!\d)[\s_]+|[\s_]+(?!\d)|(?<=\w)[-.](?=[^\W\d])", "", name)


def without_unit(name: str) -> str:
    return re.sub(r"(?<=\S)\s*(\([^()]*\)|\[[^\[\]]*\])$", "", name)


def is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def listed(items: Sequence[object], shown: int = _SHOWN) -> str:
    return ", ".join(map(str, items[:shown])) + f" and {len(items) - shown} more" * (len(items) > shown)


def lines_named(lines: Sequence[int]) -> str:
    return f"line{'s' * (len(lines) > 1)} {listed(lines)}"
