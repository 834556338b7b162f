"""Matching the names of columns, which people spell a little differently each time, and listing them."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

_SHOWN = 5


def loose(name: str) -> str:
    """A key that is the same for `Pressure Ratio` and `pressure_ratio`, but not for `x1_2` and `x12`."""
    name = unicodedata.normalize("NFKC", name).casefold().strip()
    return re.sub(r"(?<!\d)[\s_]+|[\s_]+(?!\d)|(?<=\w)[-.](?=[^\W\d])", "", name)


def without_unit(name: str) -> str:
    """The name without a unit in brackets at its end."""
    return re.sub(r"(?<=\S)\s*(\([^()]*\)|\[[^\[\]]*\])$", "", name)


@lru_cache(1024)  # Every run prints the same header.
def spellings(column: str) -> tuple[str, ...]:
    """The keys by which a column is found, the strictest first. Each goes with one of `search_keys`."""
    return column, without_unit(column), loose(column), loose(without_unit(column))


def search_keys(name: str) -> tuple[str, ...]:
    """The keys to look for among `spellings`. A unit that is asked for must be there."""
    exact, _, relaxed, _ = spellings(name)
    return exact, exact, relaxed, relaxed


def is_pattern(name: str) -> bool:
    return "*" in name or "?" in name


def listed(items: Sequence[object], shown: int = _SHOWN) -> str:
    """The first few items for a message, as in "a, b and 3 more"."""
    first = ", ".join(map(str, items[:shown]))
    return f"{first} and {len(items) - shown} more" if len(items) > shown else first


def lines_named(lines: Sequence[int]) -> str:
    return f"lines {listed(lines)}" if len(lines) > 1 else f"line {listed(lines)}"
