"""The worked examples of Petrou (2025), from the samples that it prints to four decimals."""

import numpy as np
import pytest
from scipy import stats

from solvers.basis.index_sets import IndexSet, admissible_neighbours
from solvers.data import TrainingData
from solvers.inputs.space import InputSpace
from solvers.methods.escape import Escape
from solvers.methods.ols import Ols
from solvers.methods.omp import Omp
from solvers.regression.candidate_pool import DensePool
from solvers.regression.least_squares import GrowingFit
from solvers.requests import Evaluations

SPACE = InputSpace({"x1": stats.norm(1, 2), "x2": stats.norm(0, 1)})
# Table 3.8; Tables 3.4 and 3.6 are its first five and six rows.
Z = np.array(
    [
        [1.1679, -1.1579, -1.1050, 0.3224, 1.0111, 0.7779, -1.2157, 1.0665],
        [0.4803, 0.4344, -1.3101, -0.1619, 0.3828, 0.7266, -0.0938, 0.5372],
    ]
).T
Y = SPACE.to_physical(Z).sum(axis=1)
TABLE_3_3 = IndexSet.from_dense([[0, 0], [0, 1], [1, 0], [0, 2], [1, 1], [2, 0]])


def printed(values):
    """Equal to the printed digits, allowing for the rounding of the samples."""
    return pytest.approx(values, abs=2e-4)


def terms_of(result):
    expansion = result.expansion
    return dict(zip(map(tuple, expansion.basis.dense().tolist()), expansion.coefficients[:, 0], strict=True))


def test_table_2_2():
    space = InputSpace({"x1": stats.norm(), "x2": stats.norm()})
    z = np.random.default_rng(0).normal(size=(250, 2))
    result = Ols(degree=2).fit(
        TrainingData.of(space, z, 10 * z[:, 0] ** 2 + 0.1 * z[:, 1] + 0.5 * z[:, 0] * z[:, 1])
    )
    table = {(0, 0): 10, (1, 0): 0, (0, 1): 0.1, (2, 0): 14.1421, (1, 1): 0.5, (0, 2): 0}
    assert terms_of(result) == pytest.approx(table, abs=5e-5)
    assert (result.mean, result.std) == pytest.approx((10, 14.1513250263), abs=1e-10)
    # The thesis misprints the first of these as 0.99995.
    assert result.sobol_first == pytest.approx({"x1": 0.998702, "x2": 0.00005}, abs=1e-6)
    assert result.sobol_total == pytest.approx({"x1": 0.99995, "x2": 0.00130}, abs=5e-6)


def test_omp_step_by_step():
    pool, fit = DensePool(TABLE_3_3, SPACE.polynomials(Z[:5], 2)), GrowingFit(Y[:5], 3)

    def correlations():
        return np.abs(pool.values @ fit.residual) * pool.inverse_norms / np.linalg.norm(fit.residual)

    assert pool.values[:, 0] == printed([1, 0.4803, 1.1679, -0.5440, 0.5610, 0.2574])
    assert fit.coefficients(1) == printed([1.0605])
    assert correlations() == printed([0, 0.7227, 0.9713, 0.5448, 0.1937, 0.1354])
    term, values, _ = pool.best(fit.residual)
    assert term == 2 and fit.add(values)
    assert fit.coefficients(2) == printed([0.9476, 2.3668])
    assert fit.loo_error() == printed(0.1952)
    assert fit.residual == printed([0.1044, 0.9115, -0.8524, -0.2278, 0.0643])
    assert correlations() == printed([0, 0.8388, 0, 0.5346, 0.7468, 0.2735])
    term, values, _ = pool.best(fit.residual)
    assert term == 1 and fit.add(values)
    assert fit.loo_error() < 1e-25


def test_omp_result():
    result = Omp(degree=2).fit(TrainingData.of(SPACE, Z[:5], Y[:5]))
    assert list(terms_of(result)) == [(0, 0), (1, 0), (0, 1)]
    assert list(terms_of(result).values()) == pytest.approx([1, 2, 1])
    assert (result.mean, result.std) == pytest.approx((1, 2.2360679775))
    assert result.compression_ratio == 0.5


def run_escape(degree):
    solving, draws = Escape(degree=degree, m=2).solve(SPACE), []
    try:
        request = next(solving)
        while True:
            draws.append(request.count)
            request = solving.send(Evaluations(Z[: request.count], {"y": Y[: request.count]}))
    except StopIteration as finished:
        return draws, finished.value["y"]


def test_escape_first_iteration():
    draws, result = run_escape(1)
    assert draws == [6]
    assert terms_of(result) == printed({(0, 0): 1.0206, (1, 0): 2.4216})
    assert result.loo_error == printed(0.1794)


def test_escape_grows_from_six_to_eight_samples():
    draws, result = run_escape(2)
    assert draws == [6, 8]
    assert list(terms_of(result)) == [(0, 0), (1, 0), (0, 1)]
    assert list(terms_of(result).values()) == pytest.approx([1, 2, 1])
    assert result.loo_error < 1e-25


@pytest.mark.parametrize(
    ("active", "admissible"), [([0, 1], {(1, 0), (0, 2)}), ([1, 0], {(2, 0), (0, 1)})], ids=["3.3", "3.6"]
)
def test_admissible_sets_of_the_figures(active, admissible):
    found = admissible_neighbours(IndexSet.from_dense([[0, 0], active]), 2)
    assert set(map(tuple, IndexSet.from_terms(2, found).dense().tolist())) == admissible
