"""The solution path of least angle regression and of the LASSO (Efron et al., 2004).

The LASSO minimises ½‖y − Ψc‖² + λ‖c‖₁. Its coefficients are piecewise linear in the penalty λ.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from solvers.arrays import Array
from solvers.regression.inner_products import InnerProducts
from solvers.regression.revisable_fit import RevisableFit

# Below this share of the first penalty, the terms' correlations with the residual are rounding error.
_SMALLEST_PENALTY = 1e-14
_TINY = 1e-300


class Segment(NamedTuple):
    """A part of the path on which the active terms stay the same.

    Attributes:
        start: The penalty λ at which it starts.
        end: The lower penalty at which it ends.
        direction: N values. The residual is that of least squares on the active terms, plus λ·direction.
        shrinkage: One for each active term. The coefficients are those of least squares, minus λ·shrinkage.
    """

    start: float
    end: float
    direction: Array
    shrinkage: Array


def path(pool: InnerProducts, fit: RevisableFit, most_added: int, lasso: bool) -> Iterator[Segment]:
    """Follow the path from the constant fit towards λ = 0. The constant is not penalised.

    The terms are not scaled to unit norm at the points. They have unit norm under the inputs' distribution,
    and scaling would favour those of high degree that happen to be small at the points.

    Args:
        pool: The candidate terms, with the constant first.
        fit: A fit of the constant alone. It is changed in place: as each segment is yielded, it is the
            least-squares fit on that segment's active terms.
        most_added: The most active terms, besides the constant.
        lasso: Whether a term leaves when its coefficient reaches 0. If not, this is least angle regression.
    """
    correlations = pool(fit.residual)
    excluded = np.zeros(len(correlations), bool)
    excluded[0] = True
    joining: int | None = int(np.abs(correlations[1:]).argmax()) + 1
    penalty = float(abs(correlations[joining]))
    floor = _SMALLEST_PENALTY * penalty
    signs = np.zeros(most_added + 1)
    # The LASSO path can in theory have exponentially many segments; in practice it has under 2 N.
    for _ in range(20 * most_added):
        if penalty <= floor:
            return
        if joining is not None:
            if fit.size > most_added:
                return
            excluded[joining] = True
            if fit.join(joining, pool.values(joining)):
                signs[fit.size - 1] = 1 if correlations[joining] > 0 else -1
        direction, shrinkage = fit.with_products(signs[: fit.size])
        slopes = pool(direction)
        # After a step γ a correlation is c − γ·slope, and its term joins when that reaches ±(λ − γ).
        # The side that it reaches is that of its value at λ = 0.
        final = correlations - penalty * slopes
        sizes = np.abs(final)
        sizes[excluded] = 0
        room = 1 - np.sign(final) * slopes
        joins_at = sizes / np.maximum(room, sizes / penalty + _TINY)
        joining = int(joins_at.argmax())
        end = float(joins_at[joining]) if fit.size < len(direction) else 0.0
        leaving = 0
        if lasso:
            # A coefficient passes zero if least squares gives it the wrong sign.
            solution = fit.solution()
            wrong = np.flatnonzero(solution * signs[: fit.size] < 0)
            if len(wrong) and (zeros := np.minimum(solution[wrong] / shrinkage[wrong], penalty)).max() > end:
                leaving, end = int(wrong[zeros.argmax()]), float(zeros.max())
        yield Segment(penalty, end, direction, shrinkage)
        correlations, penalty = final + end * slopes, end
        if leaving:
            excluded[fit.terms[leaving]], joining = False, None
            signs[leaving] = signs[fit.size - 1]
            fit.leave(leaving)
