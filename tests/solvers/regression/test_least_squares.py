import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from solvers.regression.least_squares import GrowingFit, least_squares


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
