"""The terms that a space has, where some inputs are discrete.

An input of k values has no polynomial past the degree k − 1. And words have no order, so all their
polynomials count as being of degree 1. Index sets are so made in *nominal* powers, and then `spelt_out`.
"""

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from solvers.arrays import Integers, Mask
from solvers.basis.index_sets import IndexSet, Term, admissible_neighbours, count_terms, truncation
from solvers.inputs.space import InputSpace

_MOST_COUNTED = 1_000_000


def exist(space: InputSpace, terms: IndexSet) -> Mask:
    """Which terms have no power past those of their inputs."""
    found: Mask = (terms.powers <= space.highest_powers[terms.inputs]).all(axis=1)
    return found


def nominal(space: InputSpace, terms: IndexSet) -> IndexSet:
    """The terms with the power 1 for each polynomial of a word."""
    if not space.are_words.any():
        return terms
    powers = np.where(space.are_words[terms.inputs], np.minimum(terms.powers, 1), terms.powers)
    return IndexSet(terms.dimension, terms.inputs, powers.astype(np.int8))


def highest_nominal_powers(space: InputSpace) -> Integers:
    return np.where(space.are_words, 1, space.highest_powers)


def _choices(space: InputSpace, terms: IndexSet) -> Integers:
    """How many polynomials each nominal factor stands for."""
    words = space.are_words[terms.inputs] & (terms.powers > 0)
    allowed = terms.powers <= highest_nominal_powers(space)[terms.inputs]
    return np.where(words, space.highest_powers[terms.inputs], 1) * allowed


def spelt_out_count(space: InputSpace, terms: IndexSet) -> int:
    """The size of `spelt_out`, found without building it."""
    return int(_choices(space, terms).prod(axis=1, dtype=float).sum())


def spelt_out(space: InputSpace, terms: IndexSet) -> IndexSet:
    """All the terms that these nominal ones stand for, in their order."""
    if not space.are_discrete.any():
        return terms
    choices = _choices(space, terms)
    counts = choices.prod(axis=1)
    rows = np.repeat(np.arange(len(terms)), counts)
    number, powers = np.arange(len(rows)) - (counts.cumsum() - counts)[rows], terms.powers[rows]
    for factor in range(powers.shape[1]):
        number, digit = np.divmod(number, choices[rows, factor])
        powers[:, factor] += digit.astype(np.int8)
    return IndexSet(terms.dimension, terms.inputs[rows], powers)


@lru_cache(maxsize=8)
def _discrete_truncation(space: InputSpace, degree: int, q_norm: float, interaction: int | None) -> IndexSet:
    return spelt_out(space, truncation(space.dimension, degree, q_norm, interaction))


def truncated(
    space: InputSpace, degree: int, q_norm: float = 1.0, interaction: int | None = None
) -> IndexSet:
    """As `index_sets.truncation`, for any inputs."""
    if space.are_discrete.any():
        return _discrete_truncation(space, degree, q_norm, interaction)
    return truncation(space.dimension, degree, q_norm, interaction)


@lru_cache(maxsize=256)
def _discrete_count(space: InputSpace, degree: int, q_norm: float, interaction: int | None) -> int:
    return spelt_out_count(space, truncation(space.dimension, degree, q_norm, interaction))


def truncated_count(
    space: InputSpace, degree: int, q_norm: float = 1.0, interaction: int | None = None
) -> int:
    """The size of `truncated`. Past a million nominal terms, it is their number."""
    count = count_terms(space.dimension, degree, q_norm, interaction)
    if space.are_discrete.any() and count <= _MOST_COUNTED:
        return _discrete_count(space, degree, q_norm, interaction)
    return count


def neighbours(
    space: InputSpace, terms: Iterable[Term], max_degree: float = math.inf, most: float = math.inf
) -> list[Term]:
    """As `index_sets.admissible_neighbours`. A word's other polynomials are neighbours of each of its own."""
    if not space.are_discrete.any():
        return admissible_neighbours(terms, space.dimension, max_degree, most)
    present = dict.fromkeys(terms)
    plain = list(dict.fromkeys(nominal(space, IndexSet.from_terms(space.dimension, present))))
    wider = IndexSet.from_terms(
        space.dimension, plain + admissible_neighbours(plain, space.dimension, max_degree)
    )
    if spelt_out_count(space, wider) - len(present) > most:
        return []
    return [term for term in spelt_out(space, wider) if term not in present]
