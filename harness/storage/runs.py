"""Model runs of one stream, as columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from solvers.arrays import Array, Integers, Mask

type Shape = tuple[int, ...]
"""The shape of an output in one run: empty for a number, and the count of components for a field."""

CRASHED = "crashed"
"""How the reason for a failure begins if the model ended its process."""


def _padded(column: Array, shape: Shape) -> Array:
    padded = np.full((len(column), *shape), np.nan)
    given = column if column.ndim > 1 else column[:, None]
    padded[:, : given.shape[1]] = given
    return padded


@dataclass(frozen=True)
class Runs:
    """N runs of one stream, failed runs included."""

    index: Integers
    """The index of each run in its stream."""
    x: Array
    """Physical inputs, N × D."""
    values: dict[str, Array]
    """By output name: N values, or N × C for a field. NaN stands for what a run did not give."""
    seconds: Array
    failures: dict[int, str]
    """The reason for each failed run, by its index in the stream."""
    unread: dict[int, dict[str, str]] = field(default_factory=dict)
    """For a run that succeeded, why any of its outputs could not be read, by the output's name."""
    origins: dict[int, str] = field(default_factory=dict)
    """For a run that was made for an earlier form of the study, that problem's key. It may be its own."""

    def __len__(self) -> int:
        return len(self.index)

    @property
    def failed(self) -> Mask:
        return np.isin(self.index, list(self.failures)) if self.failures else np.zeros(len(self), bool)

    @property
    def any_crashed(self) -> bool:
        return any(reason.startswith(CRASHED) for reason in self.failures.values())

    def __getitem__(self, rows: Integers | Mask) -> Runs:
        return self.renumbered(self.index[rows], rows)

    def renumbered(self, index: Integers, rows: Integers | Mask) -> Runs:
        """These rows, at other places of a stream."""
        remarks: list[Any] = [self.failures, self.unread, self.origins]
        if any(remarks):
            pairs = list(zip(self.index[rows].tolist(), index.tolist(), strict=True))
            remarks = [{new: one[old] for old, new in pairs if old in one} if one else {} for one in remarks]
        else:
            remarks = [{}, {}, {}]
        values = {name: column[rows] for name, column in self.values.items()}
        return Runs(index, self.x[rows], values, self.seconds[rows], *remarks)

    def successes(self) -> Runs:
        return self[~self.failed] if self.failures else self

    @property
    def incomplete(self) -> Mask:
        """The runs that failed, or have an output that could not be read."""
        return self.failed | np.isin(self.index, list(self.unread)) if self.unread else self.failed

    def with_outputs(self, shapes: Mapping[str, Shape]) -> Runs:
        """These runs with a column of each given shape."""
        if [(name, column.shape[1:]) for name, column in self.values.items()] == list(shapes.items()):
            return self
        values = {}
        for name, shape in shapes.items():
            if (column := self.values.get(name)) is None:
                values[name] = np.full((len(self), *shape), np.nan)
            else:
                values[name] = column if column.shape[1:] == shape else _padded(column, shape)
        return replace(self, values=values)


def output_names(parts: Sequence[Runs]) -> dict[str, Shape]:
    """Each output's longest shape in any part, which does not depend on the order in which runs ended."""
    shapes: dict[str, Shape] = {}
    for part in parts:
        for name, column in part.values.items():
            shapes[name] = max(shapes.get(name, ()), column.shape[1:])
    return shapes


def _chosen(parts: list[Array], rows: Integers) -> Array:
    """These rows of the parts joined. A field's are copied only once."""
    if parts[0].ndim == 1 or len(rows) > parts[0].shape[1]:
        return np.asarray(np.concatenate(parts)[rows])
    every = [row for part in parts for row in part]
    return np.array([every[row] for row in rows.tolist()]).reshape(len(rows), parts[0].shape[1])


def joined(parts: Sequence[Runs]) -> Runs:
    """The parts as one, with each run once and in stream order. Of two attempts, the better one stays."""
    if len(parts) == 1:
        return parts[0]
    names = output_names(parts)
    parts = [part.with_outputs(names) for part in parts]
    index = np.concatenate([part.index for part in parts])
    faults = np.concatenate([part.failed.astype(int) + part.incomplete for part in parts])
    order = np.lexsort((faults, index))
    rows = order[np.diff(index[order], prepend=-1) > 0]
    stays = np.zeros(len(index), bool)
    stays[rows] = True
    shares = np.split(stays, np.cumsum([len(part) for part in parts[:-1]]))
    remarked = [p[own] for p, own in zip(parts, shares, strict=True) if p.failures or p.unread or p.origins]
    return Runs(
        index[rows],
        np.concatenate([part.x for part in parts])[rows],
        {name: _chosen([part.values[name] for part in parts], rows) for name in names},
        np.concatenate([part.seconds for part in parts])[rows],
        dict(sorted(item for part in remarked for item in part.failures.items())),
        {i: reasons for part in remarked for i, reasons in part.unread.items()},
        {i: origin for part in remarked for i, origin in part.origins.items()},
    )
