"""Derivatives of an expansion by the physical inputs. Each is itself a sum of terms, so it is exact."""

from functools import cache

import numpy as np
from scipy import sparse

from solvers.arrays import Array
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import Term
from solvers.basis.predictor import Predictor, remembered
from solvers.inputs.points import Points, blocks
from solvers.inputs.space import InputSpace


@remembered
def _by_standard_inputs(expansion: Expansion, space: InputSpace) -> Predictor:
    """Its components are the inputs × the expansion's components."""

    @cache
    def lower_powers(d: int, power: int) -> list[tuple[int, float]]:
        weights = space.marginals[d].family.derivatives(power)[power]
        return [(lower, weight) for lower, weight in enumerate(weights.tolist()) if weight]

    terms: dict[Term, int] = {}
    entries = []
    for source, term in enumerate(expansion.basis):
        for place, (d, power) in enumerate(term):
            for lower, weight in lower_powers(d, power):
                lowered = term[:place] + ((d, lower),) * (lower > 0) + term[place + 1 :]
                entries.append((terms.setdefault(lowered, len(terms)), d, source, weight))
    table, components = np.array(entries).reshape(-1, 4), expansion.coefficients.shape[1]
    rows, inputs, sources = table[:, :3].astype(int).T
    places = rows.repeat(components), (inputs[:, None] * components + np.arange(components)).ravel()
    values = (table[:, 3:] * expansion.coefficients[sources]).ravel()
    shape = len(terms), space.dimension * components
    return Predictor(space, list(terms), sparse.coo_array((values, places), shape=shape))


def gradient(space: InputSpace, expansion: Expansion, x: Points) -> Array:
    """At N × D physical points, as N × D × components. It is NaN where the expansion has no value."""
    predictor = _by_standard_inputs(expansion, space)
    gradients = predictor(x, physical=True).reshape(len(x), space.dimension, expansion.coefficients.shape[1])
    for rows, block in blocks(x, predictor.step):
        part = gradients[rows]
        # An input that the expansion ignores has no effect, even where it has no slope.
        np.multiply(part, space.slopes(block)[:, :, None], out=part, where=part != 0)
        if (undefined := ~np.isfinite(space.to_standard(block))).any():
            involved = expansion.basis.inputs[expansion.basis.powers > 0]
            part[undefined[:, np.unique(involved)].any(axis=1)] = np.nan
    return gradients
