import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from solvers.basis.index_sets import truncation
from solvers.inputs.space import InputSpace
from solvers.methods.omp import Omp
from solvers.regression.candidate_pool import DensePool, FactoredPool
from solvers.regression.least_squares import GrowingFit, least_squares


def normal_space(dimension):
    return InputSpace(dict.fromkeys(map(str, range(dimension)), stats.norm()))


def loo_by_refitting(matrix, y):
    rows = np.arange(len(y))
    errors = [y[i] - matrix[i] @ np.linalg.lstsq(matrix[rows != i], y[rows != i])[0] for i in rows]
    return np.mean(np.square(errors)) / y.var()


@given(st.integers(0, 10**6), st.integers(1, 8))
def test_loo_is_what_refitting_gives(seed, count):
    rng = np.random.default_rng(seed)
    terms, y = np.vstack([np.ones(15), rng.normal(size=(count, 15))]), rng.normal(size=15)
    growing = GrowingFit(y, count + 1)
    assert all(map(growing.add, terms[1:]))
    for coefficients, error in (
        least_squares(terms, y),
        (growing.coefficients(count + 1), growing.loo_error()),
    ):
        assert coefficients == pytest.approx(np.linalg.lstsq(terms.T, y)[0])
        assert error == pytest.approx(loo_by_refitting(terms.T, y))


def test_as_many_terms_as_samples_has_an_infinite_loo():
    rng = np.random.default_rng(0)
    assert least_squares(rng.normal(size=(6, 6)), rng.normal(size=6))[1] == math.inf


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


def literal_omp(pool, y):
    """Section 3.1.1 to the letter, with every quantity computed afresh."""
    most = min(pool.shape[1], (len(y) - 1) / 2)
    active, history = [0], []
    while True:
        matrix = pool[:, active]
        hat = matrix @ np.linalg.pinv(matrix)
        residual = y - hat @ y
        history.append(np.mean((residual / (1 - hat.diagonal())) ** 2) / y.var())
        cosines = np.abs(residual @ pool) / np.linalg.norm(pool, axis=0) / np.linalg.norm(residual)
        best = int(np.argmin(history))
        if len(active) > most or len(history) - 1 - best >= most / 10 or cosines.max() < 1e-3:
            return active[: best + 1], history[best]
        active.append(int(cosines.argmax()))


@pytest.mark.parametrize(
    ("dimension", "degree", "count", "noise"),
    [(10, 2, 50, 0), (3, 2, 200, 0.5), (4, 3, 61, 1), (22, 3, 120, 0)],
)
@pytest.mark.parametrize("seed", range(3))
def test_omp_is_the_algorithm_of_the_thesis(dimension, degree, count, noise, seed):
    rng, space = np.random.default_rng(seed), normal_space(dimension)
    z = rng.normal(size=(count, dimension))
    y = np.exp(z @ (0.4 / np.arange(1, dimension + 1))) + noise * rng.normal(size=count)
    candidates = truncation(dimension, degree)
    active, error = literal_omp(candidates.evaluate(space.polynomials(z, degree)).T, y)
    result = Omp(degree=degree).fit(space, z, y)
    assert list(result.expansion.basis) == list(candidates[active])
    assert result.loo_error == pytest.approx(error)
