"""Sets of multi-indices, stored by their non-zero entries so that size does not grow with dimension."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np

from solvers.arrays import Array, Integers, Mask

Term = tuple[tuple[int, int], ...]
"""The (input, power) pairs of one term, by rising input. The constant is the empty tuple."""

_MAX_PATTERNS = 100_000


@dataclass(frozen=True, eq=False)
class IndexSet:
    """Term j is the product over f of the polynomial of degree `powers[j, f]` in input `inputs[j, f]`.

    Inputs rise along a row, and rows are padded at the end with input 0 and power 0.
    """

    dimension: int
    inputs: Integers
    powers: Integers

    @classmethod
    def from_terms(cls, dimension: int, terms: Iterable[Term]) -> IndexSet:
        terms = list(terms)
        width = max([1, *map(len, terms)])
        padded = [term + ((0, 0),) * (width - len(term)) for term in terms]
        pairs = np.array(padded, np.int16).reshape(len(terms), width, 2)
        return cls(dimension, pairs[:, :, 0], pairs[:, :, 1].astype(np.int8))

    @classmethod
    def from_dense(cls, multi_indices: Integers) -> IndexSet:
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
        table = np.zeros((len(self), self.dimension), np.int64)
        np.add.at(table, (np.arange(len(self))[:, None], self.inputs), self.powers)
        return table

    @property
    def degrees(self) -> Integers:
        degrees: Integers = self.powers.sum(axis=1)
        return degrees

    @cached_property
    def max_power(self) -> int:
        return int(self.powers.max(initial=0))

    @cached_property
    def factors(self) -> Integers:
        """For each factor and term, its row in a table of univariate polynomials flattened to two axes."""
        rows: Integers = self.powers.T.astype(np.int32) * self.dimension + self.inputs.T
        return rows

    def evaluate(self, table: Array) -> Array:
        """The terms at N points, P × N (the transpose of the papers' Ψ), from `InputSpace.polynomials`."""
        flat = table.reshape(-1, table.shape[-1])
        values: Array = flat.take(self.factors[0], axis=0)
        for rows in self.factors[1:]:
            values *= flat.take(rows, axis=0)
        return values


def _patterns(degree: int, q_norm: float, longest: int) -> Iterator[tuple[int, ...]]:
    """The sequences of positive powers whose q-norm is within the degree."""
    pending: list[tuple[tuple[int, ...], float]] = [((), degree**q_norm * (1 + 1e-12))]
    while pending:
        pattern, room = pending.pop()
        yield pattern
        if len(pattern) < longest:
            pending += [((*pattern, p), room - p**q_norm) for p in range(1, degree + 1) if p**q_norm <= room]


@lru_cache(maxsize=256)
def count_terms(dimension: int, degree: int, q_norm: float = 1.0, interaction: int | None = None) -> int:
    """The size of `truncation(...)`, without building it. Eq. 2.2 for a total degree."""
    longest = min(dimension, degree, interaction or degree)
    if q_norm == 1:
        return sum(math.comb(dimension, n) * math.comb(degree, n) for n in range(longest + 1))
    patterns = list(islice(_patterns(degree, q_norm, longest), _MAX_PATTERNS + 1))
    if len(patterns) > _MAX_PATTERNS:
        raise ValueError(f"degree {degree} with q_norm {q_norm:g} gives too many terms; lower either")
    return sum(math.comb(dimension, len(pattern)) for pattern in patterns)


def _extend_subsets(subsets: Integers, dimension: int) -> Integers:
    """From all rising tuples of one length, all those that are one longer."""
    first = subsets[:, -1].astype(np.int64) + 1 if subsets.shape[1] else np.zeros(1, np.int64)
    counts = dimension - first
    added = np.arange(counts.sum()) + np.repeat(first - (counts.cumsum() - counts), counts)
    return np.column_stack([np.repeat(subsets, counts, axis=0), added.astype(np.int16)])


@lru_cache(maxsize=8)
def truncation(dimension: int, degree: int, q_norm: float = 1.0, interaction: int | None = None) -> IndexSet:
    """The terms with ‖α‖_q ≤ degree in at most `interaction` inputs, by rising degree, constant first.

    With the defaults this is the total-degree set; a `q_norm` under 1 makes it hyperbolic.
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


def _lowered(term: Term) -> list[Term]:
    """The backward neighbours, one for each factor."""
    return [term[:f] + ((d, p - 1),) * (p > 1) + term[f + 1 :] for f, (d, p) in enumerate(term)]


def _raised(term: Term, d: int) -> Term:
    """Along its last input or a later one."""
    return (*term[:-1], (d, term[-1][1] + 1)) if term and term[-1][0] == d else (*term, (d, 1))


def admissible_neighbours(
    terms: Iterable[Term], dimension: int, max_degree: float = math.inf, most: float = math.inf
) -> list[Term]:
    """The terms outside the set whose every backward neighbour is in it, by rising degree.

    There are taken to be none if there are more than `most`.
    """
    present = {term: _lowered(term) for term in terms}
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
