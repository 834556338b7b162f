"""The columns of a table of predictions, and their numbers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from solvers.arrays import Array, Mask, finite_rows
from solvers.fields.result import AnyResult, FieldResult
from solvers.inputs.extrapolation import far_from_runs, outside_support

FLAGS = ("outside_support", "far_from_runs")
_BLOCK_VALUES = 2**16


class Column(NamedTuple):
    """An input, an output, an end of its interval or one of its derivatives."""

    name: str
    components: int | None
    """The size of a field, or None for a number. In CSV, each component takes a column."""


def _is_fixed(result: AnyResult) -> bool:
    """Whether this is a field that is the same in every run, and so needs no interval or gradient."""
    return isinstance(result, FieldResult) and not (np.subtract(*result.held_out).any() or result.std.any())


class Predictions:
    """The predictions of `results` at the points `x` (rows × inputs), computed a block of rows at a time."""

    def __init__(self, results: dict[str, AnyResult], x: Array, level: float, gradient: bool) -> None:
        self.results, self.x, self._level, self._gradient = results, x, level, gradient
        self.space = next(iter(results.values())).space
        self.missing = ~finite_rows(x)
        runs = min(result.runs - result.failed_runs for result in results.values())
        self.flags = np.column_stack([outside_support(self.space, x), far_from_runs(self.space, runs, x)])
        self._fixed = {name for name, result in results.items() if _is_fixed(result)}
        self.columns = list(self._columns())
        self.width = sum(column.components or 1 for column in self.columns)

    def _columns(self) -> Iterator[Column]:
        wanted = [Column(name, None) for name in self.space.names]
        for name, result in self.results.items():
            slopes = [f"d({name})/d({one})" for one in self.space.names] if self._gradient else []
            components = getattr(result, "components", None)
            others = [] if name in self._fixed else [f"{name}_low", f"{name}_high", *slopes]
            wanted += [Column(one, components) for one in (name, *others)]
        taken = set(FLAGS)
        for name, components in wanted:
            # A model may give an output the name of an input.
            while name in taken:
                name += "_"
            taken.add(name)
            yield Column(name, components)

    def _numbers(self, x: Array) -> Iterator[Array]:
        for name, result in self.results.items():
            yield result.predict(x)
            if name in self._fixed:
                continue
            yield from result.interval("prediction", self._level, x=x)
            if self._gradient:
                yield result.gradient(x)

    def blocks(self) -> Iterator[tuple[Array, Mask]]:
        """The numbers, rows × `width`, and the flags. What is undefined is NaN."""
        step = max(_BLOCK_VALUES // self.width, 1)
        for start in range(0, len(self.x), step):
            rows = slice(start, start + step)
            x = self.x[rows]
            with np.errstate(all="ignore"):
                numbers = np.hstack([x, *(part.reshape(len(x), -1) for part in self._numbers(x))])
            numbers[self.missing[rows], self.space.dimension :] = np.nan
            yield numbers, self.flags[rows]
