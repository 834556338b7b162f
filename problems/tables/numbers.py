"""Numbers as programs print them, Fortran's included."""

import math
import re
from collections.abc import Iterable
from itertools import islice

# Fortran drops the letter from an exponent of three digits: 1.25-123.
EXPONENT = r"(?:[eEdDqQ][-+]?\d+|[-+]\d{3}(?!\.?\d))"
NUMBER = rf"[-+]?(?:\d+\.\d*|\.\d+|\d+(?![-+])){EXPONENT}?"
FAILED_NUMBER = r"(?i:\*+|[-+]?(?:nan\w*|inf|infinity)(?:\(\w*\))?)"
MAX_ITEMS = 2_000_000
_NUMBER, _NUMERIC = re.compile(NUMBER), re.compile(rf"{NUMBER}|{FAILED_NUMBER}")


class Unreadable(ValueError):
    """A table cannot be read, or an output is missing or is not a finite number."""


def limited[Item](items: Iterable[Item], kind: str) -> list[Item]:
    """The items as a list. Too many are refused, so that a flood of output cannot take all the memory."""
    if len(listed := list(islice(items, MAX_ITEMS + 1))) > MAX_ITEMS:
        raise Unreadable(f"it has over {MAX_ITEMS:,} {kind}. Write what counts to a smaller file")
    return listed


def looks_numeric(word: str) -> bool:
    """Whether a program meant `word` as a number, even if it could not print one."""
    return bool(_NUMERIC.fullmatch(word.replace(",", ".")))


def to_number(word: str, decimal: str = ".") -> float:
    """The finite number that `word` spells with this decimal mark. Raises `Unreadable` if there is none."""
    word = word.strip()
    plain = word.replace(decimal, ".")
    if not _NUMBER.fullmatch(plain) or (decimal != "." and "." in word):
        if word and not word.strip("*"):
            raise Unreadable(f"found {word}, a number too wide for its field")
        comma = decimal == "." and "," in word and looks_numeric(word)
        hint = '. If the comma is a decimal mark, add decimal = ","' if comma else ""
        raise Unreadable(f"expected a finite number, found {word[:60]!r}{hint}")
    value = float(re.sub(r"[dDqQ]|(?<=[\d.])(?=[-+])", "e", plain))
    if not math.isfinite(value):
        raise Unreadable(f"{word} is too large for a float")
    return value
