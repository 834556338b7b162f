"""The inner products Ψᵀv of all candidates with a vector, for solvers that need more than the largest."""

import numpy as np

from solvers.arrays import Array, Integers
from solvers.basis.index_sets import IndexSet
from solvers.regression.candidate_pool import factorise, is_small


class InnerProducts:
    """The map from N values v to Ψᵀv, in double precision and in the order of the terms.

    It takes the arguments of `candidate_pool`, and factorises a large set of terms in the same way.
    """

    def __init__(self, terms: IndexSet, polynomials: Array) -> None:
        self._terms, self._polynomials = terms, polynomials
        self._dense = terms.evaluate(polynomials) if is_small(terms, polynomials) else None
        if self._dense is None:
            parts = factorise(terms)
            self._heads, self._tails = parts.heads.evaluate(polynomials), parts.tails.evaluate(polynomials)
            self._blocks, self._products = parts.blocks, np.empty(len(parts.term_at))
            places = np.flatnonzero(parts.term_at >= 0)
            self._place = np.empty(len(terms), np.intp)
            self._place[parts.term_at[places]] = places

    def __call__(self, vector: Array) -> Array:
        """The inner product of each of the P terms with `vector`."""
        if self._dense is not None:
            products: Array = self._dense.dot(vector)
            return products
        tails = self._tails * vector
        for rows, columns, start in self._blocks:
            left, right = self._heads[rows], tails[columns].T
            out = self._products[start : start + len(left) * right.shape[1]]
            np.matmul(left, right, out=out.reshape(len(left), -1))
        return self._products.take(self._place)

    def values(self, terms: int | Integers) -> Array:
        """The values at the N points of the term with this index, or a row for each of several."""
        if self._dense is not None:
            return self._dense[terms]
        flat = self._polynomials.reshape(-1, self._polynomials.shape[-1])
        return flat[self._terms.factors[:, terms]].prod(axis=0)
