"""The path of least angle regression, and of the LASSO, as its penalty λ falls from where the fit is flat."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from solvers.arrays import Array
from solvers.regression.inner_products import InnerProducts
from solvers.regression.revisable_fit import RevisableFit

# Below this share of the first penalty, the correlations that steer the path are rounding.
_SMALLEST_PENALTY = 1e-14
_TINY = 1e-300


class Stretch(NamedTuple):
    """A part of the path on which the terms stay the same. At a penalty λ between `start` and `end`,

    the residual is that of least squares + λ·`direction`, and the coefficients are its own − λ·`shrinkage`.
    """

    start: float
    end: float
    direction: Array
    shrinkage: Array


def path(pool: InnerProducts, fit: RevisableFit, most_added: int, lasso: bool) -> Iterator[Stretch]:
    """Moves `fit` along the path. The constant bears no penalty.

    The terms are not scaled to unit norm at the points: they have that under the input distribution, and
    scaling would favour those of high degree that happen to be small at the points.
    """
    correlations = pool(fit.residual)
    closed = np.zeros(len(correlations), bool)
    closed[0] = True
    joining: int | None = int(np.abs(correlations[1:]).argmax()) + 1
    penalty = float(abs(correlations[joining]))
    floor = _SMALLEST_PENALTY * penalty
    signs = np.zeros(most_added + 1)
    # The LASSO path can in theory have exponentially many stretches; in practice it has under 2 N.
    for _ in range(20 * most_added):
        if penalty <= floor:
            return
        if joining is not None:
            if fit.size > most_added:
                return
            closed[joining] = True
            if fit.join(joining, pool.values(joining)):
                signs[fit.size - 1] = 1 if correlations[joining] > 0 else -1
        direction, shrinkage = fit.with_products(signs[: fit.size])
        slopes = pool(direction)
        # After a step γ a correlation is c − γ·slope, and its term joins when that reaches ±(λ − γ).
        # The side that it reaches is that of its value at λ = 0.
        final = correlations - penalty * slopes
        sizes = np.abs(final)
        sizes[closed] = 0
        room = 1 - np.sign(final) * slopes
        meets = sizes / np.maximum(room, sizes / penalty + _TINY)
        joining = int(meets.argmax())
        end = float(meets[joining]) if fit.size < len(direction) else 0.0
        leaving = 0
        if lasso:
            # A coefficient passes zero if least squares gives it the wrong sign.
            solution = fit.solution()
            wrong = np.flatnonzero(solution * signs[: fit.size] < 0)
            if len(wrong) and (zeros := np.minimum(solution[wrong] / shrinkage[wrong], penalty)).max() > end:
                leaving, end = int(wrong[zeros.argmax()]), float(zeros.max())
        yield Stretch(penalty, end, direction, shrinkage)
        correlations, penalty = final + end * slopes, end
        if leaving:
            closed[fit.terms[leaving]], joining = False, None
            signs[leaving] = signs[fit.size - 1]
            fit.leave(leaving)
