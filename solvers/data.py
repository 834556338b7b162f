"""The runs that a solver fits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from solvers.arrays import Array, Integers, Mask
from solvers.basis.index_sets import IndexSet
from solvers.inputs.space import InputSpace
from solvers.statistics.moments import ROUNDING, standardise

# Five folds fit on so few runs that they can overstate the error twofold.
FOLDS = 10
# These only rank a solver's options, and each of the ten folds repeats them, so they can be fewer.
TUNING_FOLDS = 5


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The successful runs of one output. Indexing it gives a subset of the runs.

    Attributes:
        space: The inputs' distribution.
        points: N × D, in standard coordinates.
        values: N values, or N × C for a field.
        drawn: Which runs follow the inputs' distribution, as opposed to being chosen by a solver.
        rounding: The size of the rounding errors in standardised values.
    """

    space: InputSpace
    points: Array
    values: Array
    drawn: Mask
    rounding: float = 0.0

    @classmethod
    def of(cls, space: InputSpace, points: Array, values: Array) -> Self:
        """Runs that were all drawn."""
        return cls(space, points, values, np.ones(len(values), bool))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Mask | Integers) -> Self:
        return type(self)(self.space, self.points[rows], self.values[rows], self.drawn[rows], self.rounding)

    def standardised(self) -> tuple[float, float, Self]:
        """The values' mean and spread, and the runs in those units. A constant has the spread 0."""
        mean, spread, values = standardise(self.values)
        rounding = 1e-12 + ROUNDING * abs(mean) / spread if spread else math.inf
        return mean, spread, replace(self, values=values, rounding=rounding)

    @property
    def rounding_norm(self) -> float:
        """The norm of a residual that is all rounding."""
        return self.rounding * math.sqrt(len(self))

    def polynomials(self, terms: IndexSet) -> Array:
        """The univariate polynomials that the terms are made of, as (degree + 1) × D × N."""
        return self.space.polynomials(self.points, terms.max_power)

    def term_values(self, terms: IndexSet) -> Array:
        """The P terms at the N points, P × N: the transpose of the design matrix Ψ."""
        return terms.evaluate(self.polynomials(terms))

    def folds(self, count: int = FOLDS) -> Iterator[Mask]:
        """The held-out runs of each fold: scattered at random, and the same for any order of the rows."""
        fold = np.empty(len(self), int)
        fold[np.lexsort(self.points.T)] = np.random.default_rng(0).permutation(len(self)) % count
        return (fold == number for number in range(min(count, len(self))))

    @cached_property
    def tuning_splits(self) -> list[tuple[Self, Self]]:
        """The kept and the held-out runs of each tuning fold in which the kept values vary."""
        pairs = [(self[~held_out], self[held_out]) for held_out in self.folds(TUNING_FOLDS)]
        return [(kept, held_out) for kept, held_out in pairs if kept.values.std() > self.rounding]
