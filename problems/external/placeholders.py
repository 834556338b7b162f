"""`{{ name }}` and `{{ name:10.4f }}` in files and arguments.

This is a pattern over bytes and not a template language, because input files are full of the marks that
those reserve, come in any encoding, and must otherwise stay as they are.
"""

import os
import re
from collections.abc import Collection, Mapping

from problems.model import ModelError, did_you_mean

BRACES = re.compile(rb"\{\{([^{}\r\n]*)\}\}")


def _name_and_format(match: re.Match[bytes], names: Collection[str]) -> tuple[str, str]:
    inside = os.fsdecode(match[1]).strip()
    name, _, style = (inside, "", "") if inside in names else inside.partition(":")
    return name.strip(), style.strip()


def _fault(name: str, style: str, names: Collection[str]) -> str | None:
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
    """The inputs that `text` uses. Anything that looks like a mistaken placeholder is an error."""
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


def fill(text: bytes, values: Mapping[str, float]) -> bytes:
    """Without a format, a value is written with the fewest digits that read back bit for bit."""

    def value(match: re.Match[bytes]) -> bytes:
        name, style = _name_and_format(match, values)
        return format(float(values[name]), style).encode() if name in values else match[0]

    return BRACES.sub(value, text)


def fill_text(text: str, values: Mapping[str, float]) -> str:
    return os.fsdecode(fill(os.fsencode(text), values))
