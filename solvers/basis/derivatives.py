"""The gradient of an expansion. A polynomial's derivative is a sum of lower polynomials, so it is exact."""

from functools import cache

import numpy as np
from scipy import sparse

from solvers.arrays import Array
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import Term, with_power
from solvers.basis.predictor import Predictor, cached_predictor
from solvers.inputs.points import Points, blocks
from solvers.inputs.space import InputSpace


@cached_predictor
def _standard_gradient(expansion: Expansion, space: InputSpace) -> Predictor:
    """The derivatives by the standard coordinates. Output d·K + k is that of component k by input d."""

    @cache
    def lower_powers(d: int, power: int) -> list[tuple[int, float]]:
        weights = space.marginals[d].family.derivatives(power)[power]
        return [(lower, weight) for lower, weight in enumerate(weights.tolist()) if weight]

    terms: dict[Term, int] = {}
    entries = []
    for source, term in enumerate(expansion.basis):
        for place, (d, power) in enumerate(term):
            for lower, weight in lower_powers(d, power):
                lowered = with_power(term, place, lower)
                entries.append((terms.setdefault(lowered, len(terms)), d, source, weight))
    links, components = np.array(entries).reshape(-1, 4), expansion.coefficients.shape[1]
    rows, inputs, sources = links[:, :3].astype(int).T
    places = rows.repeat(components), (inputs[:, None] * components + np.arange(components)).ravel()
    values = (links[:, 3:] * expansion.coefficients[sources]).ravel()
    shape = len(terms), space.dimension * components
    return Predictor(space, list(terms), sparse.coo_array((values, places), shape=shape))


def gradient(space: InputSpace, expansion: Expansion, x: Points) -> Array:
    """The derivatives of an expansion's K components by the physical inputs.

    Args:
        space: The inputs' distribution.
        expansion: The expansion.
        x: Physical points, N × D.

    Returns:
        N × D × K derivatives. They are NaN at a point where the expansion has no value.
    """
    predictor = _standard_gradient(expansion, space)
    gradients = predictor(x, physical=True).reshape(len(x), space.dimension, expansion.coefficients.shape[1])
    for rows, block in blocks(x, predictor.step):
        part = gradients[rows]
        # The chain rule. For an input that the expansion ignores, 0 stays 0 even where dz/dx is not finite.
        np.multiply(part, space.slopes(block)[:, :, None], out=part, where=part != 0)
        if (undefined := ~np.isfinite(space.to_standard(block))).any():
            involved = expansion.basis.inputs[expansion.basis.powers > 0]
            part[undefined[:, np.unique(involved)].any(axis=1)] = np.nan
    return gradients
