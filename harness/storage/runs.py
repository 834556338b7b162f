"""Model runs of one stream, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solvers.arrays import Array, Integers, Mask

CRASHED = "crashed"
"""How the reason begins when the model took its process down."""


def missing_output(name: str) -> str:
    return f"no value for the output {name!r}, which other runs have"


@dataclass(frozen=True)
class Runs:
    index: Integers
    """Places in the stream."""
    x: Array
    """Physical inputs, N × D."""
    values: dict[str, Array]
    """By output name; NaN for failed runs."""
    seconds: Array
    failures: dict[int, str]
    """Reasons, by place in the stream."""

    def __len__(self) -> int:
        return len(self.index)

    @property
    def failed(self) -> Mask:
        return np.isin(self.index, list(self.failures)) if self.failures else np.zeros(len(self), bool)

    @property
    def any_crashed(self) -> bool:
        return any(reason.startswith(CRASHED) for reason in self.failures.values())

    def __getitem__(self, rows: Integers | Mask) -> "Runs":
        index = self.index[rows]
        failures = (
            {i: self.failures[i] for i in index.tolist() if i in self.failures} if self.failures else {}
        )
        values = {name: column[rows] for name, column in self.values.items()}
        return Runs(index, self.x[rows], values, self.seconds[rows], failures)

    def successes(self) -> "Runs":
        return self[~self.failed] if self.failures else self

    def with_outputs(self, names: Sequence[str]) -> "Runs":
        """With a column for each of these outputs. A run that lacks one has failed."""
        if list(self.values) == list(names):
            return self
        failures = self.failures
        for name in names:
            if name not in self.values:
                failures = dict.fromkeys(self.index.tolist(), missing_output(name)) | failures
        values = {name: self.values.get(name, np.full(len(self), np.nan)) for name in names}
        return Runs(self.index, self.x, values, self.seconds, failures)


def output_names(parts: Sequence[Runs]) -> list[str]:
    return list(dict.fromkeys(name for part in parts for name in part.values))


def joined(parts: Sequence[Runs]) -> Runs:
    """Each run once, in stream order. A success takes the place of a failure."""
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
