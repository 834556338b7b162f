"""Placeholders, `{{ name }}`, `{{ name:10.4f }}` and `{{ 2 * name }}`, in files and arguments.

They are found by a regular expression over bytes. A template language would not do: input files are full
of the characters that those reserve, come in any encoding, and must otherwise stay as they are.
"""

import math
import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from problems.expressions import parsed
from problems.model import ModelError, RunFailed, did_you_mean

type Values = Mapping[str, Any]
"""A point, as the value of each input by name: a number, a word, or a random field's array."""

BRACES = re.compile(rb"(?!(?<=\$)\{\{[^{}\r\n]*\$)\{\{([^{}\r\n]*)\}\}")
"""It leaves out OpenFOAM's own expressions, such as ${{ 2 * $speed }}."""


def _name_and_format(match: re.Match[bytes], names: Collection[str]) -> tuple[str, str]:
    inside = os.fsdecode(match[1]).strip()
    name, _, style = (inside, "", "") if inside in names else inside.partition(":")
    return name.strip(), style.strip()


def _suits(style: str) -> bool:
    for value in (1.0, 1, ""):
        with suppress(ValueError):
            format(value, style)
            return True
    return False


def _uses(name: str, style: str, names: Collection[str]) -> list[str]:
    """The inputs that a placeholder uses: none if it is plainly not meant as one. Raises `ValueError`."""
    if name in names:
        used = [name]
    elif name.isidentifier() and not style:
        listed = ", ".join(list(names)[:20])
        raise ValueError(f"is not an input.{did_you_mean(name, names)} The inputs are {listed}")
    elif set(re.findall(r"\w+", name)) & set(names):
        try:
            expression = parsed(name)
        except ValueError as error:
            raise ValueError(f"is not a placeholder: {error}") from None
        for unknown in expression.unknown(names):
            raise ValueError(f"uses {unknown}, which is not an input.{did_you_mean(unknown, names)}")
        used = [one for one in expression.names if one in names]
    else:
        return []
    if not _suits(style):
        raise ValueError("has no valid number format. It should look like 10.4f or .6e")
    return used


def used_inputs(text: bytes, names: Collection[str], place: str) -> set[str]:
    """The names of the inputs that `text` has placeholders for.

    Raises:
        ModelError: For anything that looks like a mistaken placeholder. The message starts with `place`.
    """
    used = set()
    for match in BRACES.finditer(text):
        try:
            used.update(_uses(*_name_and_format(match, names), names))
        except ValueError as fault:
            line = text.count(b"\n", 0, match.start()) + 1
            where = f"{place}, line {line}" if b"\n" in text else place
            raise ModelError(f"{where}: {os.fsdecode(match[0])} {fault}") from None
    return used


def _written(value: Any, style: str, separator: str) -> str:
    if isinstance(value, np.ndarray):
        return separator.join(_written(one, style, separator) for one in value.ravel().tolist())
    if isinstance(value, float) and not math.isfinite(value):
        raise RunFailed(f"a placeholder's value is {value}")
    return format(str(value).lower() if isinstance(value, bool) and not style.endswith("d") else value, style)


def fill(text: bytes, values: Values, separator: str = "\n") -> bytes:
    """Replace the placeholders. With no format, a number gets the fewest digits that read back exactly.

    Args:
        separator: What stands between the values of a random field.
    """

    def value(match: re.Match[bytes]) -> bytes:
        name, style = _name_and_format(match, values)
        if name not in values and values.keys().isdisjoint(re.findall(r"\w+", name)):
            return match[0]
        try:
            return _written(
                values[name] if name in values else parsed(name)(values), style, separator
            ).encode()
        except ValueError as error:
            raise ModelError(f"cannot fill in {os.fsdecode(match[0])}: {error}") from None

    return BRACES.sub(value, text)


def fill_text(text: str, values: Values) -> str:
    """As `fill`, for an argument or an environment variable."""
    return os.fsdecode(fill(os.fsencode(text), values, " "))
