import math
from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from solvers.basis.index_sets import IndexSet, admissible_neighbours, count_terms, truncation


def as_set(index_set):
    return set(map(tuple, index_set.dense().tolist()))


@given(
    st.integers(1, 4),
    st.integers(1, 6),
    st.sampled_from([1.0, 0.75, 0.5, 0.3]),
    st.sampled_from([None, 1, 2]),
)
def test_truncation_is_its_definition(dimension, degree, q, interaction):
    expected = {
        index
        for index in product(range(degree + 1), repeat=dimension)
        if sum(p**q for p in index) ** (1 / q) <= degree + 1e-9
        and np.count_nonzero(index) <= (interaction or 9)
    }
    found = truncation(dimension, degree, q, interaction)
    assert as_set(found) == expected
    assert len(found) == len(expected) == count_terms(dimension, degree, q, interaction)
    assert (np.diff(found.degrees) >= 0).all()


@given(st.sets(st.tuples(*[st.integers(0, 2)] * 3), max_size=20))
def test_admissible_neighbours_are_their_definition(indices):
    indices |= {(0, 0, 0)}
    expected = {
        index
        for index in product(range(4), repeat=3)
        if index not in indices
        and all(tuple(p - (d == k) for d, p in enumerate(index)) in indices for k in range(3) if index[k])
    }
    assert (
        as_set(IndexSet.from_terms(3, admissible_neighbours(IndexSet.from_dense(list(indices)), 3)))
        == expected
    )


def test_compact_with_500_inputs():
    terms = truncation(500, 2)
    assert len(terms) == math.comb(502, 2)
    assert terms.inputs.nbytes + terms.powers.nbytes <= 6 * len(terms)
    assert len(admissible_neighbours([(), ((3, 1),), ((400, 1),)], 500)) == 498 + 3
