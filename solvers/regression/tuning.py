"""Choosing a setting by K-fold cross-validation: Eq. 1 of the slides of Jakeman et al."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter

from solvers.arrays import Array, Mask
from solvers.basis.index_sets import IndexSet
from solvers.inputs.space import InputSpace
from solvers.regression.cross_validation import folds
from solvers.solver import Degree, Fit

# These folds only rank the options, so they can be fewer than those of `cv_error`, which repeats them.
TUNING_FOLDS = 5
PATIENCE = 3
"""Rungs that may pass without a better score. An odd or even model gains only at every second degree."""
# Scores closer than this differ by rounding, which must not decide.
_GAIN = 1 - 1e-6


def number_or_cv(number: Any) -> BeforeValidator:
    """Checks a setting that is this kind of number or "cv", with one error in place of a union's two."""
    adapter: Callable[[], TypeAdapter[Any]] = cache(lambda: TypeAdapter(number))

    def check(value: object) -> object:
        if isinstance(value, str) and value.lower() == "cv":
            return "cv"
        if isinstance(value, bool) or (isinstance(value, str) and not value[:1].isdigit()):
            raise ValueError(f'expected a number or "cv", not {str(value).lower()!r}')
        return adapter().validate_python(value)

    return BeforeValidator(check)


DegreeOrCv = Annotated[int | Literal["cv"], number_or_cv(Degree)]
QNormOrCv = Annotated[float | Literal["cv"], number_or_cv(Annotated[float, Field(gt=0, le=1)])]


def with_degree_by_cv(settings: dict[str, Any]) -> dict[str, Any]:
    """A `max_degree` with no `degree` can only mean that the degree is to be chosen."""
    return {"degree": "cv", **settings} if settings.get("max_degree") else settings


@dataclass(frozen=True, eq=False)
class Runs:
    """Points and values of variance about 1, in which anything under `noise` is rounding."""

    space: InputSpace
    z: Array
    y: Array
    noise: float

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Mask) -> Self:
        return type(self)(self.space, self.z[rows], self.y[rows], self.noise)

    def polynomials(self, terms: IndexSet) -> Array:
        return self.space.polynomials(self.z, terms.max_power)

    def values(self, terms: IndexSet) -> Array:
        return terms.evaluate(self.polynomials(terms))

    @property
    def exact(self) -> float:
        """The norm of a residual that is all rounding."""
        return self.noise * math.sqrt(len(self))

    @cached_property
    def splits(self) -> list[tuple[Self, Self]]:
        """The kept and the held-out runs of each fold. Kept runs that do not vary can rank nothing."""
        pairs = [(self[~held_out], self[held_out]) for held_out in folds(self.z, TUNING_FOLDS)]
        return [(kept, held_out) for kept, held_out in pairs if kept.y.std() > self.noise]

    def score(self, fit: Callable[[Self], Fit], bound: float = math.inf) -> float:
        """The sum of squared errors over the folds, or any part of it that passes `bound`."""
        total = 0.0
        for kept, held_out in self.splits:
            found = fit(kept)
            total += float(np.sum((found.coefficients @ held_out.values(found.basis) - held_out.y) ** 2))
            if total > bound:
                break
        return total

    def improves(self, score: float, best: float) -> bool:
        """Whether a score beats the best so far by more than rounding."""
        return score < _GAIN * best and not self.is_exact(best)

    def is_exact(self, score: float) -> bool:
        # Predictions at new points magnify the rounding of the values.
        return score <= (100 * self.exact) ** 2


def climb[Option](
    runs: Runs,
    ladder: Iterable[Iterable[Option]],
    score: Callable[[Option, float], float],
    bound: float = math.inf,
) -> tuple[Option, float]:
    """The best option and its score. `ladder` has rungs of options, the simplest first, which wins ties.

    `score` also gets the least of `bound` and the best score so far, and may give up once it has passed that.
    """
    rungs: Iterator[Iterable[Option]] = iter(ladder)
    winners: list[Option] = []
    best, stale = math.inf, 0
    while stale < PATIENCE and not runs.is_exact(best) and (rung := next(rungs, None)) is not None:
        stale += 1
        for option in rung:
            if runs.improves(found := score(option, min(best, bound)), best) or not winners:
                winners.append(option)
                best, stale = found, 0
    return winners[-1], best
