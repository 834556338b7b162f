"""LARS, ℓ1 minimisation and the greedy solvers, against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

import harness
from solvers.basis.index_sets import truncation
from solvers.data import TrainingData
from solvers.inputs.space import InputSpace
from solvers.methods.bpdn import Bpdn
from solvers.methods.forward_backward import ForwardBackward
from solvers.methods.lars import Lars
from solvers.methods.omp import Omp
from solvers.methods.subspace_pursuit import SubspacePursuit
from solvers.regression.homotopy import path
from solvers.regression.inner_products import InnerProducts
from solvers.regression.least_squares import least_squares, solve
from solvers.regression.revisable_fit import RevisableFit

seeds = st.integers(0, 10**6)


class Case:
    def __init__(self, seed, dimension=5, degree=3, count=25):
        self.space = InputSpace(dict.fromkeys(map(str, range(dimension)), stats.norm()))
        self.z = np.random.default_rng(seed).normal(size=(count, dimension))
        self.y = np.exp(self.z @ (0.4 / np.arange(1, dimension + 1)))
        self.terms, self.polynomials = truncation(dimension, degree), self.space.polynomials(self.z, degree)
        self.matrix = self.terms.evaluate(self.polynomials)

    def coefficients(self, solver):
        expansion = solver.fit(TrainingData.of(self.space, self.z, self.y)).expansion
        found = dict(zip(expansion.basis, expansion.coefficients[:, 0], strict=True))
        return np.array([found.get(term, 0) for term in self.terms])

    def path(self, lasso):
        fit = RevisableFit(self.y, len(self.y))
        for stretch in path(InnerProducts(self.terms, self.polynomials), fit, len(self.y) - 1, lasso):
            yield fit, stretch


def test_factored_correlations_are_those_of_the_whole_matrix():
    case = Case(0, dimension=14, degree=4, count=100)
    pool = InnerProducts(case.terms, case.polynomials)
    assert pool(case.y) == pytest.approx(case.matrix @ case.y, rel=1e-10)
    assert pool.values(np.array([7, 3000])) == pytest.approx(case.matrix[[7, 3000]])


@given(seeds, st.lists(st.integers(0, 100), min_size=1, max_size=40))
def test_a_revised_fit_is_the_fit_of_its_terms(seed, moves):
    case = Case(seed)
    fit = RevisableFit(case.y, 13)
    for term, move in enumerate(moves, 1):
        if fit.size == 13 or (move % 3 == 0 and fit.size > 1):
            fit.leave(1 + move % (fit.size - 1))
        else:
            assert fit.join(term, case.matrix[term])
    values = case.matrix[fit.terms]
    coefficients, error = least_squares(values, case.y)
    assert fit.solution() == pytest.approx(coefficients) == solve(values, case.y)
    assert fit.loo_error() == pytest.approx(error)
    assert fit.correction() == pytest.approx(
        25 / (25 - fit.size) * (1 + np.linalg.inv(values @ values.T).trace())
    )
    if fit.size > 1:
        without = np.linalg.lstsq(values[:-1].T, case.y)[1][0]
        assert fit.losses()[-1] == pytest.approx(without - fit.residual @ fit.residual, abs=1e-10)


@given(seeds, st.booleans())
def test_the_path_meets_the_optimality_conditions(seed, lasso):
    case = Case(seed)
    for fit, stretch in case.path(lasso):
        for penalty in stretch.start, stretch.end:
            coefficients = fit.solution() - penalty * stretch.shrinkage
            correlations = case.matrix @ (case.y - coefficients @ case.matrix[fit.terms])
            active = correlations[fit.terms[1:]]
            assert correlations[0] == pytest.approx(0, abs=1e-8)
            assert np.abs(active) == pytest.approx(penalty, abs=1e-8)
            assert np.abs(correlations).max() <= penalty + 1e-8
            assert not lasso or (active * coefficients[1:] > -1e-9).all()
    assert fit.size == 25 and stretch.end < 1e-8


@pytest.mark.parametrize("lasso", [False, True])
def test_lars_keeps_the_refit_with_the_least_corrected_loo(lasso):
    case, refits = Case(0, degree=2, count=60), []
    for fit, _ in case.path(lasso):
        values = case.matrix[fit.terms]
        coefficients, error = least_squares(values, case.y)
        corrected = error * 60 / (60 - len(values)) * (1 + np.linalg.inv(values @ values.T).trace())
        refits.append((corrected, fit.terms.copy(), coefficients))
    _, terms, coefficients = min(refits)
    found = case.coefficients(Lars(lasso=lasso))
    assert found[terms] == pytest.approx(coefficients) and np.count_nonzero(found) == len(terms)


@given(seeds, st.sampled_from([0.9, 0.3, 0.05, 1e-3]))
def test_bpdn_meets_its_tolerance_with_no_duality_gap(seed, tolerance):
    case = Case(seed)
    found = case.coefficients(Bpdn(degree=3, tolerance=tolerance))
    residual = case.y - found @ case.matrix
    assert np.sqrt(np.mean(residual**2)) == pytest.approx(tolerance * case.y.std())
    dual = residual / np.abs(case.matrix @ residual).max()
    assert np.abs(found[1:]).sum() == pytest.approx(
        dual @ case.y - np.linalg.norm(residual) * np.linalg.norm(dual)
    )


@given(seeds)
def test_bpdn_with_no_tolerance_is_the_linear_programme(seed):
    case = Case(seed)
    costs = np.tile(np.arange(len(case.terms)) > 0, 2)
    solution = optimize.linprog(costs, A_eq=np.hstack([case.matrix.T, -case.matrix.T]), b_eq=case.y).x
    expected = np.subtract(*np.split(solution, 2))
    assert case.coefficients(Bpdn(degree=3, tolerance=0)) == pytest.approx(expected, abs=1e-7)


def test_bpdn_falls_back_on_least_squares_where_the_tolerance_is_out_of_reach():
    case = Case(0, degree=1)
    assert case.coefficients(Bpdn(degree=1, tolerance=1e-3)) == pytest.approx(
        np.linalg.lstsq(case.matrix.T, case.y)[0]
    )


def test_cross_validation_puts_the_tolerance_near_the_noise():
    case = Case(0, count=100, dimension=8)
    case.y = case.z[:, 0] * case.z[:, 1] + case.z[:, 2] + 0.1 * np.random.default_rng(1).normal(size=100)
    assert 0.05 < np.std(case.y - case.coefficients(Bpdn(degree=3)) @ case.matrix) < 0.2


def test_subspace_pursuit_keeps_as_many_terms_as_it_is_told():
    case = Case(0)
    found = case.coefficients(SubspacePursuit(degree=3, sparsity=6))
    assert np.count_nonzero(found) == 7
    assert case.matrix[found != 0] @ (case.y - found @ case.matrix) == pytest.approx(0, abs=1e-10)
    with pytest.raises(ValueError, match=r"takes 26 runs, and there are 25\. Lower sparsity"):
        case.coefficients(SubspacePursuit(degree=3, sparsity=12))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_backward_elimination_drops_a_decoy_that_omp_keeps():
    rng = np.random.default_rng(0)
    case = Case(0, dimension=3, degree=1, count=9)
    case.z[:, 2] = (case.z[:, 0] + case.z[:, 1]) * 0.9 + 0.2 * rng.normal(size=9)
    case.y = case.z[:, 0] + case.z[:, 1] + 1e-3 * rng.normal(size=9)
    assert list(case.coefficients(ForwardBackward(degree=1))[1:]) == [pytest.approx(1, abs=0.01)] * 2 + [0]
    assert case.coefficients(Omp(degree=1))[3] != 0


@pytest.mark.parametrize(
    ("solver", "settings", "message"),
    [
        ("lars", {"degree": "auto"}, "lars.degree: expected a number or \"cv\", not 'auto'"),
        ("omp", {"degree": True}, "omp.degree: expected a number"),
        ("omp", {"q_norm": 1.5}, "omp.q_norm: should be less than or equal to 1"),
        ("omp", {"q_norm": float("nan")}, "omp.q_norm: should be"),
        ("bpdn", {"tolerance": -1}, "bpdn.tolerance: should be greater than or equal to 0"),
        ("ols", {"degree": "cv"}, "give samples or max_degree"),
        ("basis_selection", {"inner": "lasr"}, "Did you mean 'lars'"),
    ],
)
def test_bad_settings_are_refused_before_any_run(solver, settings, message):
    with pytest.raises(harness.BadInput, match=message):
        harness.propagate(lambda a: pytest.fail("it ran"), {"a": stats.norm()}, solver, **settings)
