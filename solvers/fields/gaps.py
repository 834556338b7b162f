"""Outputs that some runs lack, or whose length varies. They are fitted apart, and fail alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from solvers.arrays import Array, Integers, Mask
from solvers.fields.common_axis import Along
from solvers.requests import Evaluations
from solvers.solver import MIN_SAMPLES, SolverError

STAND_IN = "\0stand-in"
"""The output that the solver is shown if no real one is in every run."""
_LEAST_SHARE = 0.5
_LEAST_SHARE_OF_LENGTH = 0.9
"""A field's rows mean the same in every run only if nearly all runs have as many, or the rest fall short."""


class FoundGap(Exception):
    """An output that the solver has been shown is lacking in a later run, so the solver must start again."""


def lengths(y: Array) -> Integers:
    """How many values each run has. NaN pads those that fall short."""
    counts: Integers = np.isfinite(y).reshape(len(y), y.size // (len(y) or 1)).sum(axis=1)
    return counts


def cut_to(y: Array, length: int) -> Array:
    """The first so many values of each run. One value is a number, and not a field."""
    return y if y.ndim == 1 else y[:, :length] if length > 1 else y[:, 0]


@dataclass
class Gaps:
    """Keeps the outputs that have gaps from a solver. It outlives the solver's restarts.

    Attributes:
        apart: Those outputs, and any others that must not steer it.
        axes: For the curves that are to be put on a common axis.
        failures: Why an output has no result.
    """

    apart: set[str] = field(default_factory=set)
    axes: dict[str, Along] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    _shown: dict[str, int] | None = None
    """The length of each output that the solver sees."""

    def whole(self, runs: Evaluations) -> Evaluations:
        """The runs with only the outputs that all runs so far have. Raises `FoundGap` if one is lost."""
        if not len(runs.points):
            return replace(runs, spare=self._spare(runs))
        counts = {name: lengths(y) for name, y in runs.values.items() if name not in self.apart}
        even = {name: int(own[0]) for name, own in counts.items() if own[0] and (own == own[0]).all()}
        self._shown = even if self._shown is None else self._shown
        if lost := {name for name, length in self._shown.items() if even.get(name) != length}:
            self.apart, self._shown = self.apart | lost, None
            raise FoundGap
        self.apart |= {name for name, own in counts.items() if name not in self._shown and own.any()}
        values = {name: cut_to(runs.values[name], length) for name, length in self._shown.items()}
        return replace(runs, values=values or {STAND_IN: _stand_in(runs)}, spare=self._spare(runs))

    def _spare(self, runs: Evaluations) -> Evaluations | None:
        if not (runs.spare and self._shown and self._shown.keys() <= runs.spare.values.keys()):
            return None
        given = runs.spare.values
        rows = np.all([lengths(given[name]) == length for name, length in self._shown.items()], axis=0)
        values = {name: cut_to(given[name][rows], length) for name, length in self._shown.items()}
        return Evaluations(runs.spare.points[rows], values) if rows.any() else None


def _stand_in(runs: Evaluations) -> Array:
    """The average of the first output's values in each run, or of all runs where one has none."""
    y = next((y for y in runs.values.values() if np.isfinite(y).any()), np.zeros(len(runs.points)))
    counts = lengths(y)
    means = np.nansum(y.reshape(len(y), -1), axis=1) / np.maximum(counts, 1)
    return np.where(counts > 0, means, means[counts > 0].mean())


def usable_runs(name: str, parts: Sequence[Evaluations]) -> tuple[Mask, Array]:
    """Which runs of these parts have the output at its usual length, and their values.

    Raises:
        SolverError: If too few have.
    """
    columns = [part.values.get(name, np.full(len(part.points), np.nan)) for part in parts]
    counts = np.concatenate(list(map(lengths, columns)))
    given = counts[counts > 0]
    if len(given) < max(_LEAST_SHARE * len(counts), MIN_SAMPLES):
        raise SolverError(f"only {len(given):,} of {len(counts):,} runs gave it")
    ((usual, runs),) = Counter(given.tolist()).most_common(1)
    if runs < (_LEAST_SHARE if usual == given.max() else _LEAST_SHARE_OF_LENGTH) * len(given):
        raise SolverError(
            f"it has from {given.min():,} to {given.max():,} values, so its rows differ in meaning from run "
            "to run. Name the output that holds its positions with outputs.NAME.along"
        )
    rows = [cut_to(y[own], usual) for y in columns if (own := lengths(y) == usual).any()]
    return counts == usual, np.concatenate(rows)


def is_usable(name: str, parts: Sequence[Evaluations]) -> bool:
    """Whether enough runs have the output at one length."""
    try:
        usable_runs(name, parts)
    except SolverError:
        return False
    return True
