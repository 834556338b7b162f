"""The labels and units of inputs and outputs. They are text for people, and part of no key."""

from collections.abc import Mapping
from typing import Any, Literal

from harness.errors import BadInput
from harness.study.settings import take

type Role = Literal["input", "output"]

_LONGEST = 200


class Captions(dict[str, dict[str, str]]):
    """A `label`, a `unit` or both, under keys such as "input width"."""

    def taken(self, role: Role, name: str, section: Mapping[str, Any], place: str) -> dict[str, Any]:
        """Keep a section's label and unit, and return the rest of it."""
        rest = dict(section)
        for key in ("label", "unit"):
            text, rest = take(rest, key)
            if text is not None and not (
                isinstance(text, str) and text.isprintable() and len(text) <= _LONGEST
            ):
                raise BadInput(f"{place}.{key}: it must be one line of text, of up to {_LONGEST} characters")
            if text:
                self.setdefault(f"{role} {name}", {})[key] = text
        return rest

    def unit(self, role: Role, name: str) -> str | None:
        return self.get(f"{role} {name}", {}).get("unit")

    def label(self, role: Role, name: str) -> str:
        """By default, the name."""
        return self.get(f"{role} {name}", {}).get("label", name)

    def full(self, role: Role, name: str) -> str:
        """As in "Inlet speed [m/s]"."""
        return self.label(role, name) + (f" [{unit}]" if (unit := self.unit(role, name)) else "")
