"""The exact skewness and kurtosis of an expansion, from the expansion of its square."""

import numpy as np

from solvers.arrays import Array
from solvers.basis.expansion import Expansion
from solvers.inputs.polynomials import MAX_DEGREE, Family
from solvers.inputs.space import InputSpace

_MAX_POWERS = 50_000_000
"""The most bytes that the multi-indices of the square may take."""
_MAX_PRODUCTS = 1_000_000


def _triple_products(family: Family, degree: int) -> Array:
    """E[pᵢ·pⱼ·pₖ] for i, j ≤ degree and k ≤ 2·degree, by running the recurrence on the Jacobi matrix."""
    size = 2 * degree + 1
    times_z = family.jacobi_matrix(size)
    products = [np.zeros((degree + 1, size)), np.eye(degree + 1, size)]
    for n in range(degree):
        following = products[-1] @ times_z - family.a[n] * products[-1] - family.b[n] * products[-2]
        products.append(following / family.b[n + 1])
    return np.array(products[1:])


def skewness_and_kurtosis(space: InputSpace, expansion: Expansion) -> tuple[float, float] | None:
    """The third and fourth standardised moments of an expansion's first component, for independent inputs.

    The result is None for a constant, or if the square has too many terms to build.
    """
    varying = expansion.basis.degrees > 0
    if not expansion.std[0]:
        return None
    coefficients = expansion.coefficients[varying, 0] / expansion.std[0]
    dense = expansion.basis[varying].dense()
    used = np.flatnonzero(dense.any(axis=0))
    powers = dense[:, used].astype(np.int8)
    limit = min(_MAX_PRODUCTS, _MAX_POWERS // len(used))
    if 2 * expansion.basis.max_power > MAX_DEGREE or len(powers) ** 2 > 2 * limit:
        return None

    left, right = np.triu_indices(len(powers))
    weights = coefficients[left] * coefficients[right] * np.where(left == right, 1, 2)
    square = powers[left] + powers[right]
    for column, d in enumerate(used):
        # p_i·p_j is a sum of the degrees i + j down to |i − j|, so each product splits into that many.
        i, j = powers[left, column], powers[right, column]
        counts = 2 * np.minimum(i, j).astype(np.int64) + 1
        if counts.sum() > 4 * limit:
            return None
        rows = np.repeat(np.arange(len(counts)), counts)
        degrees = square[rows, column] - (np.arange(len(rows)) - (counts.cumsum() - counts)[rows])
        triples = _triple_products(space.marginals[d].family, int(powers[:, column].max()))
        factors = triples[i[rows], j[rows], degrees]
        kept = factors != 0
        rows = rows[kept]
        left, right, square, weights = left[rows], right[rows], square[rows], weights[rows] * factors[kept]
        square[:, column] = degrees[kept]

    terms = np.ascontiguousarray(np.concatenate([powers, square])).view(f"V{len(used)}").ravel()
    place = np.unique(terms, return_inverse=True)[1]
    squared = np.bincount(place[len(powers) :], weights, minlength=place.max() + 1)
    # By orthonormality, E[y³] = ⟨y², y⟩ and E[y⁴] = ⟨y², y²⟩.
    return float(squared[place[: len(powers)]] @ coefficients), float(squared @ squared)
