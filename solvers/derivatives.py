"""Derivatives of an expansion by the physical inputs."""

import math

import numpy as np
from scipy import sparse

from solvers.arrays import Array
from solvers.expansion import Expansion
from solvers.polynomials import HERMITE, derivative_table
from solvers.space import InputSpace

_BLOCK_VALUES = 2**16


def _slope(space: InputSpace, d: int, x: Array, z: Array) -> Array | float:
    """dz/dx, which for a warp is the ratio of the two densities."""
    marginal = space.marginals[d]
    if marginal.warp is None:
        return 1 / marginal.scale
    standard = -(z**2 + math.log(2 * math.pi)) / 2 if marginal.family is HERMITE else -math.log(2)
    slope: Array = np.exp(space.distributions[space.names[d]].logpdf(x) - standard)
    return slope


def gradient(space: InputSpace, expansion: Expansion, x: Array) -> Array:
    """At N × D physical points, as N × D × components."""
    basis, components = expansion.basis, expansion.coefficients.shape[1]
    gradients = np.zeros((len(x), space.dimension, components))
    # The product rule gives one summand for each factor of each term.
    terms, places = np.nonzero(basis.powers)
    used, owners = np.unique(basis.inputs[terms, places], return_inverse=True)
    if not len(used):
        return gradients
    rows = basis.powers[terms].astype(np.intp) * len(used) + used.searchsorted(basis.inputs[terms])
    rows[np.arange(len(terms)), places] += (basis.max_power + 1) * len(used)
    targets = owners[:, None] * components + np.arange(components)
    sums = sparse.csr_array(
        (expansion.coefficients[terms].ravel(), (targets.ravel(), np.arange(len(terms)).repeat(components)))
    )
    families = [space.marginals[d].family for d in used]
    a, b = np.array([(family.a, family.b) for family in families]).transpose(1, 2, 0)[..., None]
    step = max(256, _BLOCK_VALUES // max(len(terms), space.dimension))
    for start in range(0, len(x), step):
        block = x[start : start + step]
        z = space.to_standard(block)
        table = space.table(z, basis.max_power, used)
        slopes = derivative_table(a, b, z.T[used], table)
        for place, d in enumerate(used):
            slopes[:, place] *= _slope(space, d, block[:, d], z[:, d])
        both = np.concatenate([table, slopes]).reshape(-1, len(block))
        summands = both[rows[:, 0]]
        for factor in rows.T[1:]:
            summands *= both[factor]
        gradients[start : start + step, used] = (sums @ summands).T.reshape(len(block), -1, components)
    return gradients
