"""Sets of multi-indices: the terms of a basis, and the usual truncations.

A multi-index α gives each input a power, and names the term ψ_α(z) = Π p[α_d](z_d). Only the powers that are
not zero are stored, so that a term's size does not grow with the number of inputs.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np

from solvers.arrays import Array, Integers, Mask

type Term = tuple[tuple[int, int], ...]
"""The (input, power) pairs of one term, its factors, by increasing input. The constant is the empty tuple."""

_MAX_PATTERNS = 100_000


@dataclass(frozen=True, eq=False)
class IndexSet:
    """An ordered set of P terms. Indexing selects a subset, and iterating gives each `Term`.

    Term j is the product over f of the polynomial of degree `powers[j, f]` in input `inputs[j, f]`.

    Attributes:
        dimension: The number of inputs, D.
        inputs: P × F, where F is the most factors in a term. They increase along a row, padded with 0.
        powers: P × F, padded likewise. The constant's row is all 0.
    """

    dimension: int
    inputs: Integers
    powers: Integers

    @classmethod
    def from_terms(cls, dimension: int, terms: Iterable[Term]) -> IndexSet:
        """The set of these terms, in their order."""
        terms = list(terms)
        width = max([1, *map(len, terms)])
        padded = [term + ((0, 0),) * (width - len(term)) for term in terms]
        pairs = np.array(padded, np.int16).reshape(len(terms), width, 2)
        return cls(dimension, pairs[:, :, 0], pairs[:, :, 1].astype(np.int8))

    @classmethod
    def from_dense(cls, multi_indices: Integers) -> IndexSet:
        """The set of these multi-indices, P × D."""
        rows = np.asarray(multi_indices)
        width = max(1, int(np.count_nonzero(rows, axis=1).max()))
        inputs = np.argsort(rows == 0, axis=1, kind="stable")[:, :width]
        powers = np.take_along_axis(rows, inputs, axis=1)
        return cls(rows.shape[1], (inputs * (powers > 0)).astype(np.int16), powers.astype(np.int8))

    def __len__(self) -> int:
        return len(self.powers)

    def __getitem__(self, rows: Integers | Mask | slice | list[int]) -> IndexSet:
        return IndexSet(self.dimension, self.inputs[rows], self.powers[rows])

    def __iter__(self) -> Iterator[Term]:
        for inputs, powers in zip(self.inputs.tolist(), self.powers.tolist(), strict=True):
            yield tuple((d, p) for d, p in zip(inputs, powers, strict=True) if p)

    def dense(self) -> Integers:
        """The multi-indices as the papers print them, P × D."""
        multi_indices = np.zeros((len(self), self.dimension), np.int64)
        np.add.at(multi_indices, (np.arange(len(self))[:, None], self.inputs), self.powers)
        return multi_indices

    @property
    def degrees(self) -> Integers:
        """Each term's total degree."""
        return self.powers.sum(axis=1)

    @cached_property
    def max_power(self) -> int:
        """The highest degree in any one input."""
        return int(self.powers.max(initial=0))

    @cached_property
    def factors(self) -> Integers:
        """Each factor's row in `InputSpace.polynomials` with its first two axes merged, F × P."""
        rows: Integers = self.powers.T.astype(np.int32) * self.dimension + self.inputs.T
        return rows

    def evaluate(self, polynomials: Array) -> Array:
        """The values of the terms at N points.

        Args:
            polynomials: The univariate polynomials at the points, as `InputSpace.polynomials` gives them,
                up to at least `max_power`.

        Returns:
            P × N values: the transpose of the regression matrix Ψ.
        """
        flat = polynomials.reshape(-1, polynomials.shape[-1])
        values: Array = flat.take(self.factors[0], axis=0)
        for rows in self.factors[1:]:
            values *= flat.take(rows, axis=0)
        return values


def _patterns(degree: int, q_norm: float, longest: int) -> Iterator[tuple[int, ...]]:
    """The sequences of at most `longest` positive powers whose q-norm is at most `degree`."""
    pending: list[tuple[tuple[int, ...], float]] = [((), degree**q_norm * (1 + 1e-12))]
    while pending:
        pattern, room = pending.pop()
        yield pattern
        if len(pattern) < longest:
            pending += [((*pattern, p), room - p**q_norm) for p in range(1, degree + 1) if p**q_norm <= room]


@lru_cache(maxsize=256)
def count_terms(dimension: int, degree: int, q_norm: float = 1.0, interaction: int | None = None) -> int:
    """The number of terms in `truncation` with the same arguments, found without building it.

    For a total degree p it is (D + p)! / (D! p!): Petrou (2025), Eq. 2.2.
    """
    longest = min(dimension, degree, interaction or degree)
    if q_norm == 1:
        return sum(math.comb(dimension, n) * math.comb(degree, n) for n in range(longest + 1))
    patterns = list(islice(_patterns(degree, q_norm, longest), _MAX_PATTERNS + 1))
    if len(patterns) > _MAX_PATTERNS:
        raise ValueError(f"degree {degree} with q_norm {q_norm:g} gives too many terms; lower either")
    return sum(math.comb(dimension, len(pattern)) for pattern in patterns)


def _extend_subsets(subsets: Integers, dimension: int) -> Integers:
    """All increasing tuples of n + 1 inputs, from all those of n. Each tuple is a row."""
    first = subsets[:, -1].astype(np.int64) + 1 if subsets.shape[1] else np.zeros(1, np.int64)
    counts = dimension - first
    added = np.arange(counts.sum()) + np.repeat(first - (counts.cumsum() - counts), counts)
    return np.column_stack([np.repeat(subsets, counts, axis=0), added.astype(np.int16)])


@lru_cache(maxsize=8)
def truncation(dimension: int, degree: int, q_norm: float = 1.0, interaction: int | None = None) -> IndexSet:
    """The terms with ‖α‖_q ≤ degree, by increasing total degree and so with the constant first.

    Args:
        dimension: The number of inputs.
        degree: The bound on the norm.
        q_norm: The q of the norm. With 1 this is the total-degree set. Below 1 it is the hyperbolic set of
            Blatman and Sudret (2011), which has fewer interactions.
        interaction: The most inputs in one term. By default there is no limit.
    """
    longest = min(dimension, degree, interaction or degree)
    patterns = sorted(_patterns(degree, q_norm, longest), key=lambda pattern: (sum(pattern), len(pattern)))
    subsets: list[Integers] = [np.zeros((1, 0), np.int16)]
    for _ in range(max(map(len, patterns))):
        subsets.append(_extend_subsets(subsets[-1], dimension))
    shape = sum(len(subsets[len(pattern)]) for pattern in patterns), max(len(subsets) - 1, 1)
    inputs, powers = np.zeros(shape, np.int16), np.zeros(shape, np.int8)
    start = 0
    for pattern in patterns:
        block = subsets[len(pattern)]
        place = slice(start, start + len(block)), slice(len(pattern))
        inputs[place], powers[place] = block, pattern
        start += len(block)
    return IndexSet(dimension, inputs, powers)


def with_power(term: Term, factor: int, power: int) -> Term:
    """The term with another power in the factor at this position. A power of 0 removes the factor."""
    changed = ((term[factor][0], power),) if power else ()
    return term[:factor] + changed + term[factor + 1 :]


def _raised(term: Term, d: int) -> Term:
    """The term with one more power of input d, which must be its last input or a later one."""
    return (*term[:-1], (d, term[-1][1] + 1)) if term and term[-1][0] == d else (*term, (d, 1))


def admissible_neighbours(
    terms: Iterable[Term], dimension: int, max_degree: float = math.inf, most: float = math.inf
) -> list[Term]:
    """The terms outside a set whose backward neighbours are all in it, by increasing degree.

    A backward neighbour has one power lowered by 1. Adding an admissible term keeps a set downward closed
    (Gerstner and Griebel, 2003).

    Args:
        terms: The set.
        dimension: The number of inputs.
        max_degree: The highest total degree of a new term.
        most: If there are more new terms than this, none is returned.
    """
    present = {term: [with_power(term, f, p - 1) for f, (_, p) in enumerate(term)] for term in terms}
    # Raising a term along d needs all its backward neighbours raised along d, so only the directions
    # that lead from one of them into the set are worth trying. That keeps the cost free of D.
    directions: dict[Term, set[int]] = {}
    for term, lowered in present.items():
        for (d, _), lower in zip(term, lowered, strict=True):
            directions.setdefault(lower, set()).add(d)
    found: list[tuple[int, Term]] = []
    for term, lowered in present.items():
        if (degree := sum(p for _, p in term)) < max_degree:
            behind = [directions[lower] for lower in lowered]
            # Each new term is reached once, along its last input.
            ahead = (d for d in set.intersection(*behind) if d >= term[-1][0]) if term else range(dimension)
            found += [(degree, _raised(term, d)) for d in ahead if d not in directions.get(term, ())]
            if len(found) > most:
                return []
    return [term for _, term in sorted(found)]
