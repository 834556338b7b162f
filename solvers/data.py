"""The runs that a solver fits."""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from solvers.arrays import Array, Integers, Mask
from solvers.basis.index_sets import IndexSet
from solvers.inputs.layout import Layout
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
        failed: The points of the runs that failed, in standard coordinates.
        failed_share: The share of the drawn runs that failed.
        given: Whether a user brought the points, so that they need not follow the inputs' distribution.
        scatter: Where values are averages of repeated runs, the std that the averaging has removed.
    """

    space: InputSpace
    points: Array
    values: Array
    drawn: Mask
    rounding: float = 0.0
    _: KW_ONLY
    failed: Array | None = None
    failed_share: float = 0.0
    given: bool = False
    scatter: float | Array = 0.0

    @classmethod
    def of(cls, space: InputSpace, points: Array, values: Array) -> Self:
        """Runs that were all drawn."""
        return cls(space, points, values, np.ones(len(values), bool))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Mask | Integers) -> Self:
        return type(self)(self.space, self.points[rows], self.values[rows], self.drawn[rows], self.rounding)

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.points, self.space.are_discrete)

    @property
    def independent_runs(self) -> int:
        """How many runs these are worth in an average. A block counts as the root of its size."""
        blocks = self.layout.blocks
        return len(self) if blocks is None else round(np.sqrt(np.bincount(blocks)).sum())

    def shows(self, terms: IndexSet) -> Mask:
        """Which terms the runs can tell from their own lower powers. Drawn runs can tell all."""
        return (
            self.layout.shows(terms.inputs, terms.powers)
            if self.layout.is_designed
            else np.ones(len(terms), bool)
        )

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
        """The held-out runs of each fold: scattered at random, and the same for any order of the rows.

        A block of related rows is held out whole, since one of them would give the others away.
        """
        ranks = np.empty(len(self), int)
        ranks[np.lexsort(self.points.T)] = np.arange(len(self))
        if (blocks := self.layout.blocks) is not None:
            first = np.full(blocks.max() + 1, len(self))
            np.minimum.at(first, blocks, ranks)
            ranks = first.argsort().argsort()[blocks]
        fold = np.random.default_rng(0).permutation(ranks.max() + 1)[ranks] % count
        return (fold == number for number in range(min(count, ranks.max() + 1)))

    @cached_property
    def tuning_splits(self) -> list[tuple[Self, Self]]:
        """The kept and the held-out runs of each tuning fold in which the kept values vary."""
        pairs = [(self[~held_out], self[held_out]) for held_out in self.folds(TUNING_FOLDS)]
        return [(kept, held_out) for kept, held_out in pairs if kept.values.std() > self.rounding]
