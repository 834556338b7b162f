"""The greedy step of matching pursuit: which candidate term correlates best with a residual.

See Petrou (2025), Eq. 3.2, and Eq. 3.5 for the pool. The values of a large pool are never formed. Each term
is a *head* (its first factors) times a *tail* (the rest). There are far fewer heads and tails than terms, so
all the inner products with a residual r take a few matrix products, heads @ (tails · r)ᵀ.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from solvers.arrays import Array, Integers
from solvers.basis.index_sets import IndexSet

_MAX_DENSE_VALUES = 2**18
_HEADS_PER_BLOCK = 64


class CandidatePool(Protocol):
    """Candidate terms at the N points of a design."""

    def best(self, residual: Array) -> tuple[int, Array, float]:
        """The index of the term with the largest |ψ·r| / ‖ψ‖, its values at the N points, and that ratio."""


def reciprocal(norms: NDArray[np.floating]) -> Array:
    """1 / norms, but 0 where a norm is 0."""
    return np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)


class DensePool:
    """A pool that holds the values of all its terms, P × N. The arguments are those of `candidate_pool`."""

    def __init__(self, terms: IndexSet, polynomials: Array) -> None:
        self.values = terms.evaluate(polynomials)
        self.inverse_norms = reciprocal(np.sqrt(np.einsum("ij,ij->i", self.values, self.values)))

    def best(self, residual: Array) -> tuple[int, Array, float]:
        scores = np.abs(self.values.dot(residual))
        scores *= self.inverse_norms
        term = int(scores.argmax())
        return term, self.values[term], float(scores[term])


@dataclass(frozen=True)
class Factorisation:
    """A set of terms as products of heads and tails. It does not depend on the points.

    Attributes:
        heads: The distinct heads.
        tails: The distinct tails.
        blocks: For each matrix product, its heads, its tails, and its start in a flat array of all products.
        term_at: The term at each position of that array, or −1 where a head times a tail is not in the set.
    """

    heads: IndexSet
    tails: IndexSet
    blocks: list[tuple[slice, slice, int]]
    term_at: Integers


def _distinct(part: IndexSet, *sort_keys: Integers) -> tuple[IndexSet, Integers, Integers]:
    """The distinct terms of `part` sorted by the keys, as `np.unique` gives them with index and inverse."""
    key = np.zeros(len(part), np.int64)
    for digits in [*sort_keys, *part.factors]:
        base = int(digits.max()) + 1
        if int(key.max()) >= 2**62 // base:
            key = np.unique(key, return_inverse=True)[1]
        key = key * base + digits
    values, ranks = np.unique(key, return_inverse=True)
    rows = np.empty(len(values), np.intp)
    rows[ranks] = np.arange(len(part))
    return part[rows], rows, ranks


def _trimmed(dimension: int, inputs: Integers, powers: Integers) -> IndexSet:
    """The index set without the columns that are all padding."""
    width = max(1, int(powers.any(axis=0).sum()))
    return IndexSet(dimension, inputs[:, :width], powers[:, :width])


@lru_cache(maxsize=4)
def factorise(terms: IndexSet) -> Factorisation:
    """Split each term into a head and a tail, and group their products into blocks."""
    width, dimension = terms.powers.shape[1], terms.dimension
    # A head ends once its degree reaches half the most factors of any term, to balance heads against tails.
    degree_before = terms.powers.cumsum(axis=1, dtype=np.int16) - terms.powers
    in_head = (degree_before < (width + 1) // 2) & (terms.powers > 0)
    head = _trimmed(dimension, terms.inputs * in_head, terms.powers * in_head)
    lengths = in_head.sum(axis=1)
    tail_inputs, tail_powers = np.zeros_like(terms.inputs), np.zeros_like(terms.powers)
    for length in range(1, width):
        rows = lengths == length
        tail_inputs[rows, :-length] = terms.inputs[rows, length:]
        tail_powers[rows, :-length] = terms.powers[rows, length:]
    tail = _trimmed(dimension, tail_inputs, tail_powers)

    # A tail's inputs all follow its head's. With heads ordered by last input and tails by first, the
    # tails of neighbouring heads are nearly the same range, so few of the products are wasted.
    degree = head.degrees
    heads, head_rows, row = _distinct(head, degree, head.inputs.max(axis=1))
    first_input = np.where(tail.powers[:, 0] > 0, tail.inputs[:, 0], dimension)
    tails, tail_rows, column = _distinct(tail, degree, first_input)
    first_column = np.full(len(heads), len(tails))
    np.minimum.at(first_column, row, column)

    blocks, row_start, size = [], np.empty(len(heads), np.int64), 0
    for value in np.unique(degree[head_rows]):
        first, end = np.searchsorted(degree[head_rows], [value, value + 1])
        last_column = int(np.searchsorted(degree[tail_rows], value + 1))
        while first < end:
            columns = slice(int(first_column[first:end].min()), last_column)
            breadth = columns.stop - columns.start
            count = min(int(end - first), max(_HEADS_PER_BLOCK, 4096 // int(breadth)))
            blocks.append((slice(first, first + count), columns, size))
            row_start[first : first + count] = size + breadth * np.arange(count) - columns.start
            first, size = first + count, size + breadth * count
    term_at = np.full(size, -1, np.int32)
    term_at[row_start[row] + column] = np.arange(len(terms))
    return Factorisation(heads, tails, blocks, term_at)


def _unit_rows(terms: IndexSet, polynomials: Array) -> NDArray[np.float32]:
    """The terms' values, scaled to unit norm and in single precision."""
    rows = np.empty((len(terms), polynomials.shape[-1]), np.float32)
    for start in range(0, len(terms), 1024):
        block = slice(start, start + 1024)
        pool = DensePool(terms[block], polynomials)
        np.multiply(pool.values, pool.inverse_norms[:, None], out=rows[block], casting="unsafe")
    return rows


class FactoredPool:
    """A pool that holds only the values of heads and tails. The arguments are those of `candidate_pool`.

    Single precision makes a shortlist and double precision chooses from it, so it agrees with `DensePool`.
    """

    def __init__(self, terms: IndexSet, polynomials: Array) -> None:
        self.terms, self.polynomials = terms, polynomials
        self.flat = polynomials.reshape(-1, polynomials.shape[-1])
        parts = factorise(terms)
        self.term_at = parts.term_at
        heads, self.tails = _unit_rows(parts.heads, polynomials), _unit_rows(parts.tails, polynomials)
        self.weighted_tails = self.tails**2
        self.scores = np.empty(len(self.term_at), np.float32)
        self.products = []
        for rows, columns, start in parts.blocks:
            left, right = heads[rows], self.weighted_tails[columns].T
            out = self.scores[start : start + len(left) * right.shape[1]].reshape(len(left), -1)
            np.dot(left**2, right, out=out)
            self.products.append((left, right, out))
        self.inverse_norms = reciprocal(np.sqrt(self.scores) * (self.term_at >= 0))
        # A bound on the rounding of two cosines, each a sum of N products.
        self.margin = 2 * (polynomials.shape[-1] + 8) * float(np.finfo(np.float32).eps)

    def best(self, residual: Array) -> tuple[int, Array, float]:
        direction = (residual / np.sqrt(residual.dot(residual))).astype(np.float32)
        np.multiply(self.tails, direction, out=self.weighted_tails)
        for left, right, out in self.products:
            np.matmul(left, right, out=out)
        scores = np.abs(self.scores, out=self.scores)
        scores *= self.inverse_norms
        shortlist = self.term_at[(scores >= scores.max() - self.margin).nonzero()[0]]
        if len(shortlist) == 1:
            term = int(shortlist[0])
            values = self.flat[self.terms.factors[:, term]].prod(axis=0)
            return term, values, float(abs(values.dot(residual)) / np.sqrt(values.dot(values)))
        shortlist = np.sort(shortlist[shortlist >= 0])
        winners = []
        for part in np.array_split(shortlist, 1 + len(shortlist) // 4096):
            place, values, score = DensePool(self.terms[part], self.polynomials).best(residual)
            winners.append((int(part[place]), values.copy(), score))
        return max(winners, key=lambda winner: winner[2])


def is_small(terms: IndexSet, polynomials: Array) -> bool:
    """Whether a pool is too small, or has too few interactions, to gain from being factorised."""
    return bool(len(terms) * polynomials.shape[-1] <= _MAX_DENSE_VALUES or terms.powers.shape[1] == 1)


def candidate_pool(terms: IndexSet, polynomials: Array) -> CandidatePool:
    """The faster kind of pool for these terms.

    Args:
        terms: The candidates.
        polynomials: The univariate polynomials at the points, as `InputSpace.polynomials` gives them.
    """
    return DensePool(terms, polynomials) if is_small(terms, polynomials) else FactoredPool(terms, polynomials)
