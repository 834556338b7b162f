"""Smolyak's pseudo-spectral projection on Gauss rules, with no internal aliasing.

Each tensor rule projects onto just the polynomials whose products it integrates exactly, and Smolyak's
formula combines the projections. One sparse quadrature for all coefficients would get the high ones wrong.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import groupby
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import AliasChoices, Field
from scipy import linalg

from solvers.arrays import Array, Integers
from solvers.basis.index_sets import IndexSet, truncation
from solvers.data import TrainingData
from solvers.inputs.polynomials import MAX_DEGREE, Family
from solvers.inputs.space import InputSpace
from solvers.regression.fit import Fit
from solvers.requests import Evaluate
from solvers.result import Result
from solvers.solver import Solver, SolverError, Solving
from solvers.statistics.intervals import CrossValidation
from solvers.surrogate import PolynomialSurrogate

MAX_NODES = 250_000
MAX_COORDINATES = 20_000_000


@lru_cache(maxsize=4096)
def _gauss(family: Family, level: int) -> tuple[Array, Array]:
    """The level + 1 nodes, and the matrix that takes values there to coefficients up to that degree."""
    nodes = linalg.eigvalsh_tridiagonal(family.a[: level + 1], family.b[1 : level + 1])
    # All odd rules of a symmetric family share the mean, which is then run once.
    nodes[np.abs(nodes - family.a[0]) < 1e-12 * family.b[1]] = family.a[0]
    values = family(nodes, level)
    return nodes, values / (values**2).sum(axis=0)


def _distinct_rows(rows: Array | Integers) -> tuple[Integers, Integers]:
    """Where each distinct row first appears, and for every row which of those it is."""
    seen: dict[bytes, int] = {}
    which = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in rows])
    return np.unique(which, return_index=True)[1], which


@dataclass(frozen=True)
class _Rules:
    """Tensor rules that have the same levels, each in other inputs. Its other inputs are at their means."""

    weight: int
    levels: tuple[int, ...]
    inputs: Integers
    """Rules × levels."""

    def along(self, space: InputSpace, axis: int, part: int) -> Array:
        """For each rule, that part of what `_gauss` gives."""
        used, which = np.unique(self.inputs[:, axis], return_inverse=True)
        return np.array([_gauss(space.marginals[d].family, self.levels[axis])[part] for d in used])[which]

    def places(self) -> Integers:
        """Nodes × levels: the number of each node along each axis, which is also a term's power there."""
        sizes = [level + 1 for level in self.levels]
        return np.indices(sizes, np.int8).reshape(len(sizes), math.prod(sizes)).T

    def spread(self, background: NDArray[Any], axes: list[NDArray[Any]]) -> NDArray[Any]:
        """A row for each rule and node: `background`, with each axis' rules × nodes values in its input."""
        rows = np.tile(background, (len(self.inputs), len(self.places()), 1))
        for inputs, values in zip(self.inputs.T, axes, strict=True):
            rows[np.arange(len(rows)), :, inputs] = values
        return rows.reshape(-1, len(background))

    def points(self, space: InputSpace, centre: Array) -> Array:
        return self.spread(
            centre, [self.along(space, a, 0)[:, place] for a, place in enumerate(self.places().T)]
        )

    def project(self, space: InputSpace, values: Array) -> Array:
        """The weighted coefficients, in the order of the nodes."""
        for axis, level in enumerate(self.levels):
            # Each axis in turn comes first, and goes last once it is projected.
            values = (self.along(space, axis, 1) @ values.reshape(len(self.inputs), level + 1, -1)).mT
        return self.weight * values.ravel()


class _Grid:
    def __init__(self, space: InputSpace, rules: list[_Rules]) -> None:
        self.space, self.rules = space, rules
        centre = np.array([marginal.family.a[0] for marginal in space.marginals])
        parts = [rule.points(space, centre) for rule in rules]
        points = np.concatenate(parts)
        first, node = _distinct_rows(points)
        self.points, self.nodes = (
            points[first],
            np.split(node, np.cumsum([len(part) for part in parts[:-1]], dtype=int)),
        )

    def result(self, data: TrainingData) -> Result:
        zero = np.zeros(self.space.dimension, np.int8)
        powers = np.concatenate([rule.spread(zero, list(rule.places().T)) for rule in self.rules])
        first, term = _distinct_rows(powers)
        mean, spread, standard = data.standardised()
        parts = [
            rule.project(self.space, standard.values[nodes])
            for rule, nodes in zip(self.rules, self.nodes, strict=True)
        ]
        fit = Fit(
            IndexSet.from_dense(powers[first]),
            np.bincount(term, np.concatenate(parts)).astype(float),
            math.nan,
        )
        expansion = fit.without_rounding(standard.rounding).rescaled(mean, spread)
        none = partial(CrossValidation.none, self.space.dimension)
        surrogate = PolynomialSurrogate(self.space, expansion)
        return Result(self.space, len(data), surrogate, candidates=len(first), cross_validate=none)


class SparseGrid(Solver):
    """Projection on a Smolyak or tensor grid of Gauss nodes: exact on polynomials, at a cost in runs."""

    seeded = False
    chooses_points = True

    level: int = Field(2, ge=1, lt=MAX_DEGREE, validation_alias=AliasChoices("level", "degree"))
    """Exact up to this total degree; on a tensor grid, up to this degree in each input."""
    grid: Literal["smolyak", "tensor"] = "smolyak"

    def rules(self, dimension: int) -> Iterator[_Rules]:
        if self.grid == "tensor" or dimension == 1:
            yield _Rules(1, (self.level,) * dimension, np.arange(dimension)[None])
            return
        levels, start = truncation(dimension, self.level), 0
        for pattern, same in groupby(levels.powers.tolist()):
            count, below = len(list(same)), self.level - sum(pattern)
            if weight := (-1) ** below * math.comb(dimension - 1, below):
                raised = tuple(filter(None, pattern))
                yield _Rules(weight, raised, levels.inputs[start : start + count, : len(raised)])
            start += count

    def check(self, space: InputSpace) -> None:
        for d in space.levels:
            raise SolverError(
                f"sparse_grid would run the model between the values of {space.names[d]}, which is discrete. "
                "Use another solver"
            )
        dimension, level = space.dimension, self.level
        nodes = (level + 1) ** dimension
        if self.grid == "smolyak":
            # Those of all rules, which share a few.
            totals = range(max(0, level - dimension + 1), level + 1)
            nodes = sum(math.comb(2 * dimension + total - 1, total) for total in totals)
        if nodes > (most := min(MAX_NODES, MAX_COORDINATES // dimension)):
            count = f"{nodes:,}" if nodes < 10**15 else f"10^{math.log10(nodes):.0f}"
            raise SolverError(
                f"a {self.grid} grid of level {level} in {dimension} inputs has about {count} nodes, and the "
                f"limit is {most:,}. Lower level, or use a regression solver"
            )

    def most_runs(self, space: InputSpace) -> int:
        return len(_grid(self, space).points)

    def solve(self, space: InputSpace) -> Solving:
        grid = _grid(self, space)
        samples = yield Evaluate(grid.points)
        if samples.failed is not None and samples.failed.any():
            first = space.to_physical(grid.points[samples.failed][:1])[0]
            shown = [f"{name} = {value:g}" for name, value in zip(space.names, first, strict=True)]
            raise SolverError(
                f"{samples.failed.sum():,} of {len(grid.points):,} nodes failed, the first at "
                f"{', '.join(shown[:10])}{', …' if shown[10:] else ''}. A grid needs every node: "
                "lower level, or use a regression solver, which replaces failed runs"
            )
        return {
            name: grid.result(TrainingData.of(space, grid.points, y)) for name, y in samples.values.items()
        }

    def fit(self, data: TrainingData) -> Result:
        if data.drawn.any():
            raise SolverError(
                "sparse_grid chooses its own points, so it cannot fit given runs. Use another solver"
            )
        return _grid(self, data.space).result(data)


@lru_cache(maxsize=2)
def _grid(settings: SparseGrid, space: InputSpace) -> _Grid:
    settings.check(space)
    return _Grid(space, list(settings.rules(space.dimension)))
