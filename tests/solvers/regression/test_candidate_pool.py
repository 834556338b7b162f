import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from solvers.basis.index_sets import truncation
from solvers.inputs.space import InputSpace
from solvers.regression.candidate_pool import DensePool, FactoredPool


def normal_space(dimension):
    return InputSpace(dict.fromkeys(map(str, range(dimension)), stats.norm()))


@given(
    st.integers(0, 10**6),
    st.integers(2, 14),
    st.integers(2, 5),
    st.sampled_from([1.0, 0.7]),
    st.sampled_from([None, 2, 3]),
)
def test_the_factored_pool_picks_what_the_dense_pool_picks(seed, dimension, degree, q, interaction):
    rng = np.random.default_rng(seed)
    terms, polynomials = (
        truncation(dimension, degree, q, interaction),
        normal_space(dimension).polynomials(rng.normal(size=(30, dimension)), degree),
    )
    dense, factored = DensePool(terms, polynomials), FactoredPool(terms, polynomials)
    first, second = dense.values[rng.choice(len(terms), 2, replace=False)]
    first, second = first / np.linalg.norm(first), second / np.linalg.norm(second)
    # The last two differ by less than single precision can see.
    for residual in (rng.normal(size=30), first, first + (1 + 1e-9) * second, first + (1 - 1e-9) * second):
        expected, found = dense.best(residual), factored.best(residual)
        assert found[0] == expected[0]
        assert found[1] == pytest.approx(expected[1]) and found[2] == pytest.approx(expected[2])
