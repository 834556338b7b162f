"""Model runs of one stream, as columns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from solvers.arrays import Array, Integers, Mask

type Shape = tuple[int, ...]
"""The shape of an output in one run: empty for a number, and the count of components for a field."""

CRASHED = "crashed"
"""How the reason for a failure begins if the model ended its process."""


def _too_short(name: str, count: int, longest: int) -> str:
    """The reason for a short field. Failures are grouped by their first line, so the counts follow it."""
    return (
        f"the output {name!r} has fewer values than in other runs. Give it at the same positions in each\n"
        f"It has {count:,} of the {longest:,} values"
    )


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
    """By output name: N values, or N × C for a field. A failed run has NaN in at least one place."""
    seconds: Array
    failures: dict[int, str]
    """The reason for each failed run, by its index in the stream."""

    def __len__(self) -> int:
        return len(self.index)

    @property
    def failed(self) -> Mask:
        return np.isin(self.index, list(self.failures)) if self.failures else np.zeros(len(self), bool)

    @property
    def any_crashed(self) -> bool:
        return any(reason.startswith(CRASHED) for reason in self.failures.values())

    def __getitem__(self, rows: Integers | Mask) -> Runs:
        index, reasons = self.index[rows], self.failures
        failures = {i: reasons[i] for i in index.tolist() if i in reasons} if reasons else {}
        values = {name: column[rows] for name, column in self.values.items()}
        return Runs(index, self.x[rows], values, self.seconds[rows], failures)

    def successes(self) -> Runs:
        return self[~self.failed] if self.failures else self

    def with_outputs(self, shapes: Mapping[str, Shape]) -> Runs:
        """These runs with a column for each given output. A run that lacks any of its values has failed."""
        if [(name, column.shape[1:]) for name, column in self.values.items()] == list(shapes.items()):
            return self
        failures, values = self.failures, {}
        for name, shape in shapes.items():
            if (column := self.values.get(name)) is None:
                values[name] = np.full((len(self), *shape), np.nan)
                reason = f"no value for the output {name!r}, which other runs have"
            elif column.shape[1:] != shape:
                values[name] = _padded(column, shape)
                reason = _too_short(name, math.prod(column.shape[1:]), shape[0])
            else:
                values[name] = column
                continue
            failures = dict.fromkeys(self.index.tolist(), reason) | failures
        return Runs(self.index, self.x, values, self.seconds, failures)


def output_names(parts: Sequence[Runs]) -> dict[str, Shape]:
    """Each output's longest shape in any part, which does not depend on the order in which runs ended."""
    shapes: dict[str, Shape] = {}
    for part in parts:
        for name, column in part.values.items():
            shapes[name] = max(shapes.get(name, ()), column.shape[1:])
    return shapes


def joined(parts: Sequence[Runs]) -> Runs:
    """The parts as one, with each run once and in stream order. A success takes the place of a failure."""
    if len(parts) == 1:
        return parts[0]
    names = output_names(parts)
    parts = [part.with_outputs(names) for part in parts]
    index, failed = np.concatenate([p.index for p in parts]), np.concatenate([p.failed for p in parts])
    order = np.lexsort((failed, index))
    rows = order[np.diff(index[order], prepend=-1) > 0]
    reasons = {i: reason for part in parts for i, reason in part.failures.items()}
    return Runs(
        index[rows],
        np.concatenate([part.x for part in parts])[rows],
        {name: np.concatenate([part.values[name] for part in parts])[rows] for name in names},
        np.concatenate([part.seconds for part in parts])[rows],
        {i: reasons[i] for i in index[rows[failed[rows]]].tolist()},
    )
