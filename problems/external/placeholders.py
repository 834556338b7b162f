"""Placeholders, `{{ name }}` and `{{ name:10.4f }}`, in files and arguments.

They are found by a regular expression over bytes. A template language would not do: input files are full
of the characters that those reserve, come in any encoding, and must otherwise stay as they are.
"""

import os
import re
from collections.abc import Collection, Mapping
from typing import Any

from problems.model import ModelError, did_you_mean

type Values = Mapping[str, Any]
"""A point, as the value of each input by name: a number, or a word."""

BRACES = re.compile(rb"\{\{([^{}\r\n]*)\}\}")


def _name_and_format(match: re.Match[bytes], names: Collection[str]) -> tuple[str, str]:
    inside = os.fsdecode(match[1]).strip()
    name, _, style = (inside, "", "") if inside in names else inside.partition(":")
    return name.strip(), style.strip()


def _fault(name: str, style: str, names: Collection[str]) -> str | None:
    """What is wrong with a placeholder. None if it is valid, or is plainly not meant as one."""
    if name in names:
        try:
            format(1.0, style)
        except ValueError:
            return "has no valid number format. It should look like 10.4f or .6e"
    elif name.isidentifier() and not style:
        return f"is not an input.{did_you_mean(name, names)} The inputs are {', '.join(list(names)[:20])}"
    elif set(re.findall(r"\w+", name)) & set(names):
        return "is not a placeholder, which holds the name of one input and no arithmetic"
    return None


def used_inputs(text: bytes, names: Collection[str], place: str) -> set[str]:
    """The names of the inputs that `text` has placeholders for.

    Raises:
        ModelError: For anything that looks like a mistaken placeholder. The message starts with `place`.
    """
    used = set()
    for match in BRACES.finditer(text):
        name, style = _name_and_format(match, names)
        if fault := _fault(name, style, names):
            line = text.count(b"\n", 0, match.start()) + 1
            where = f"{place}, line {line}" if b"\n" in text else place
            raise ModelError(f"{where}: {os.fsdecode(match[0])} {fault}")
        if name in names:
            used.add(name)
    return used


def _written(value: float | str, style: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return format(value if isinstance(value, int | str) else float(value), style)


def fill(text: bytes, values: Values) -> bytes:
    """Replace the placeholders. With no format, a value gets the fewest digits that read back exactly."""

    def value(match: re.Match[bytes]) -> bytes:
        name, style = _name_and_format(match, values)
        return _written(values[name], style).encode() if name in values else match[0]

    return BRACES.sub(value, text)


def fill_text(text: str, values: Values) -> str:
    """As `fill`, for an argument or an environment variable."""
    return os.fsdecode(fill(os.fsencode(text), values))
