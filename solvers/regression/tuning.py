"""Choosing a solver's setting by K-fold cross-validation: Eq. 1 of the slides of Jakeman et al."""

import math
from collections.abc import Callable, Iterable
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter

from solvers.data import TrainingData
from solvers.inputs.polynomials import MAX_DEGREE
from solvers.regression.fit import Fit

PATIENCE = 3
"""The levels that may pass without a better score. An odd or even model gains only at every second degree."""
# Scores closer than this differ by rounding, which must not decide.
_GAIN = 1 - 1e-6


def number_or_cv(number: Any) -> BeforeValidator:
    """A validator for a setting that is this type of number or "cv". A union would give two errors."""
    adapter: Callable[[], TypeAdapter[Any]] = cache(lambda: TypeAdapter(number))

    def check(value: object) -> object:
        if isinstance(value, str) and value.lower() == "cv":
            return "cv"
        if isinstance(value, bool) or (isinstance(value, str) and not value[:1].isdigit()):
            raise ValueError(f'expected a number or "cv", not {str(value).lower()!r}')
        return adapter().validate_python(value)

    return BeforeValidator(check)


Degree = Annotated[int, Field(ge=1, le=MAX_DEGREE)]
DegreeOrCv = Annotated[int | Literal["cv"], number_or_cv(Degree)]
QNormOrCv = Annotated[float | Literal["cv"], number_or_cv(Annotated[float, Field(gt=0, le=1)])]


def with_degree_by_cv(settings: dict[str, Any]) -> dict[str, Any]:
    """A `max_degree` with no `degree` can only mean that the degree is to be chosen."""
    return {"degree": "cv", **settings} if settings.get("max_degree") else settings


def tuning_score(data: TrainingData, fit: Callable[[TrainingData], Fit], bound: float = math.inf) -> float:
    """The sum of squared errors on the held-out runs. The sum stops once it has passed `bound`."""
    total = 0.0
    for kept, held_out in data.tuning_splits:
        found = fit(kept)
        predicted = found.coefficients @ held_out.term_values(found.basis)
        if (total := total + float(np.sum((predicted - held_out.values) ** 2))) > bound:
            break
    return total


def is_exact(data: TrainingData, score: float) -> bool:
    """Whether a score is all rounding, which predictions at new points magnify."""
    return score <= (100 * data.rounding_norm) ** 2


def improves(data: TrainingData, score: float, best: float) -> bool:
    """Whether a score beats the best so far by more than rounding."""
    return score < _GAIN * best and not is_exact(data, best)


def best_option[Option](
    data: TrainingData,
    levels: Iterable[Iterable[Option]],
    score: Callable[[Option, float], float],
    bound: float = math.inf,
) -> tuple[Option, float]:
    """The option with the least score, and that score. The search ends when `PATIENCE` levels gain nothing.

    Args:
        levels: Groups of options, the simplest first. The simpler option wins a tie.
        score: Gets an option and the score to beat, and may give up once it has passed that.
        bound: A score to beat from the start.
    """
    winners: list[Option] = []
    best, stale = math.inf, 0
    for level in levels:
        stale += 1
        for option in level:
            if improves(data, found := score(option, min(best, bound)), best) or not winners:
                winners.append(option)
                best, stale = found, 0
        if stale >= PATIENCE or is_exact(data, best):
            break
    return winners[-1], best
