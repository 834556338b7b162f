"""A table that has been read, and its columns by name."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from problems.errors import BadInput
from problems.model import Array, did_you_mean
from problems.tables.names import listed, search_keys, spellings, without_unit

_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Table:
    """A user's table of numbers. Names match in any case, and with or without a unit."""

    path: Path
    names: list[str]
    """Without a header, the columns are called 1, 2 and so on."""
    lines: NDArray[np.int64]
    """Each row's line in the file, from 1."""
    values: Array = field(repr=False)
    """Rows × columns, with NaN where a value is missing."""
    faults: dict[int, str]
    """By position, why a column is not one of numbers. That matters only once it is asked for."""
    notes: list[str]
    """What was left out, for the user to see."""
    has_header: bool
    words: dict[int, NDArray[np.str_]] = field(default_factory=dict, repr=False)
    """By position, the cells of each column that has text in its first rows."""

    @property
    def is_numbered(self) -> bool:
        """Whether the columns have only numbers for names: ours from 1, or pandas' from 0."""
        names = self.names[1:] if self.names[:1] == [""] else self.names
        return not self.has_header or names == [str(at) for at in range(len(names))]

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def _spellings(self) -> dict[tuple[int, str], list[int]]:
        found = defaultdict(list)
        for at, name in enumerate(self.names):
            for spelling in enumerate(spellings(name)):
                found[spelling].append(at)
        return dict(found)

    def _positions(self, name: str) -> list[int]:
        """The columns that match most strictly."""
        return next(
            (self._spellings[one] for one in enumerate(search_keys(name)) if one in self._spellings), []
        )

    def __contains__(self, name: str) -> bool:
        return bool(self._positions(name))

    def position(self, name: str) -> int:
        """A column's index from 0. Raises `BadInput` unless exactly one column matches best."""
        found = self._positions(name)
        if len(found) > 1:
            numbers = " and ".join(str(at + 1) for at in found[:_SHOWN])
            raise BadInput(f"{self.path}: columns {numbers} could each be {name!r}. Rename all but one")
        if found:
            return found[0]
        if not self.has_header:
            raise BadInput(f"{self.path} has no header, so no column {name!r}. Add a line of names above it")
        raise BadInput(f"{self.path} has no column {name!r}.{did_you_mean(name, self.names)} {self.listing}")

    @property
    def listing(self) -> str:
        """A sentence for messages, which names the columns."""
        return f"The table's columns are {listed([name for name in self.names if name], _SHOWN)}"

    def matching(self, pattern: str) -> list[str]:
        """The names that fit a pattern with * and ?, in any case, from left to right."""
        pattern = pattern.casefold().replace("[", "[[]")
        return [
            name
            for name in self.names
            if name and any(fnmatchcase(one.casefold(), pattern) for one in (name, without_unit(name)))
        ]

    def columns(self, names: Sequence[str]) -> Array:
        """The named columns, as rows × names, with NaN where a value is missing or infinite."""
        taken: dict[int, str] = {}
        for name in names:
            at = self.position(name)
            if at in self.faults:
                raise BadInput(f"{self.path}, {self.faults[at]}")
            if taken.setdefault(at, name) != name:
                raise BadInput(f"{self.path} has one column, {self.names[at]!r}, for {taken[at]} and {name}")
        return self.values[:, [self.position(name) for name in names]]

    def text(self, name: str) -> NDArray[np.str_]:
        """A column of words, with an empty one where a value is missing."""
        if (at := self.position(name)) in self.words:
            return self.words[at]
        return np.array(["" if np.isnan(one) else f"{one:.15g}" for one in self.column(name)])

    def column(self, name: str) -> Array:
        """One column, with a value for each row."""
        return self.columns([name])[:, 0]
