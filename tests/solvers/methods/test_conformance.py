"""What every regression solver must do, whatever its settings."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import harness
import support
from harness.api.fitting import named_solver
from solvers.basis.index_sets import IndexSet
from solvers.catalog import SOLVERS, solver_type
from solvers.data import TrainingData
from solvers.inputs.space import InputSpace
from solvers.regression.solver import RegressionSolver
from solvers.regression.truncated import SparseSolver, TruncatedSolver

REGRESSIONS = [name for name in SOLVERS if issubclass(solver_type(name), RegressionSolver)]
TRUNCATED = [name for name in REGRESSIONS if issubclass(solver_type(name), TruncatedSolver)]
SPARSE = [name for name in REGRESSIONS if issubclass(solver_type(name), SparseSolver)]
WITH_DEGREE = [name for name in REGRESSIONS if "degree" in solver_type(name).model_fields]
SETTINGS = [
    *((name, {"degree": 3} if name in WITH_DEGREE else {}) for name in REGRESSIONS),
    *((name, {"max_degree": 4} | ({"q_norm": "cv"} if name in TRUNCATED else {})) for name in WITH_DEGREE),
    *(("basis_selection", {"inner": name, "max_degree": 4}) for name in SPARSE),
    ("basis_selection", {"start": "slides"}),
    ("lars", {"degree": 3, "lasso": True}),
    ("bpdn", {"degree": 3, "tolerance": 0}),
    ("subspace_pursuit", {"degree": 3, "sparsity": 8}),
]
every_solver = pytest.mark.parametrize(("solver", "options"), SETTINGS, ids=str)

INPUTS = {"a": stats.norm(3, 2), "b": stats.uniform(-1, 5), "c": stats.beta(2, 3), "d": stats.uniform()}
SPACE = InputSpace(INPUTS)
# Downward closed, since ESCAPE can find nothing else.
PLANTED = {(): 5.0, ((0, 1),): 3.0, ((1, 1),): -2.5, ((0, 1), (1, 1)): 1.0, ((1, 2),): 1.2, ((1, 3),): -0.4}


def points(seed, count):
    return SPACE.quantiles(np.random.default_rng(seed).random((count, 4)))


def planted_values(planted, space, z):
    basis = IndexSet.from_terms(space.dimension, planted)
    return np.array(list(planted.values())) @ basis.evaluate(space.polynomials(z, basis.max_power))


def coefficients(result, scale=1, offset=0):
    found = dict(zip(result.expansion.basis, result.expansion.coefficients[:, 0], strict=True))
    found[()] -= offset
    return {term: value / scale for term, value in found.items()}


@every_solver
@settings(max_examples=4)
@given(
    seed=st.integers(0, 10**6), scale=st.sampled_from([1, -1e-100, 1e100]), shift=st.sampled_from([0, -1e4])
)
def test_a_planted_expansion_is_recovered(solver, options, seed, scale, shift):
    z = points(seed, 100)
    y = scale * (planted_values(PLANTED, SPACE, z) + shift)
    result = harness.fit(SPACE.to_physical(z), y, INPUTS, solver, **options)
    found = coefficients(result, scale, scale * shift)
    assert {term: value for term, value in found.items() if abs(value) > 1e-8} == pytest.approx(PLANTED)
    if solver in SPARSE:
        assert found.keys() == PLANTED.keys()


@every_solver
def test_scale_offset_and_order_change_nothing_in_an_inexact_fit(solver, options):
    z = points(0, 50)
    x, y = SPACE.to_physical(z), np.exp(z @ [0.3, 0.5, 0.2, 0.1])
    order = np.random.default_rng(1).permutation(50)
    plain = harness.fit(x, y, INPUTS, solver, **options)
    changed = harness.fit(x[order], 7e-9 - 1e-12 * y[order], INPUTS, solver, **options)
    assert coefficients(changed, -1e-12, 7e-9) == pytest.approx(coefficients(plain), abs=1e-7)
    assert changed.loo_error == pytest.approx(plain.loo_error, rel=1e-5)


@pytest.mark.parametrize("solver", SPARSE)
def test_a_few_terms_are_found_among_far_more_candidates_than_runs(solver):
    inputs = dict.fromkeys(map(str, range(20)), stats.uniform(-1, 2))
    planted = {
        (): 1.0,
        ((3, 3),): 1.0,
        ((0, 1), (7, 1), (19, 1)): -2.0,
        ((5, 2), (6, 1)): 0.7,
        ((9, 1),): 0.1,
    }
    z = np.random.default_rng(0).uniform(-1, 1, (160, 20))
    result = harness.fit(z, planted_values(planted, InputSpace(inputs), z), inputs, solver, degree=3)
    assert coefficients(result) == pytest.approx(planted)


@pytest.mark.parametrize(("solver", "options"), [pair for pair in SETTINGS if pair[0] != "ols"], ids=str)
@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")
def test_degenerate_runs_give_finite_answers(solver, options):
    options = {key: value for key, value in options.items() if key != "sparsity"}
    z = points(0, 8)
    frozen = z * [1, 0, 1, 0]
    for rows, y in [
        (z[:3], z[:3, 0] ** 2),
        (z, np.eye(8)[0]),
        (frozen, np.sin(z[:, 0])),
        (np.tile(z[:3], (3, 1)), np.arange(9.0)),
        (0 * z, np.arange(8.0)),
    ]:
        result = named_solver(solver, options).fit(TrainingData.of(SPACE, rows, y))
        assert np.isfinite([result.mean, result.std, result.cv_error]).all()


@pytest.mark.parametrize("solver", REGRESSIONS)
def test_noise_is_called_a_poor_fit_though_the_basis_is_chosen_on_it(solver):
    x, y = SPACE.to_physical(points(0, 30)), np.random.default_rng(1).normal(size=30)
    assert harness.fit(x, y, INPUTS, solver, max_degree=3).cv_error > 0.5


def test_every_solver_gives_under_mpi_what_it_gives_alone(tmp_path):
    study = support.write(
        tmp_path,
        study=f"""
        seeds = 2
        validation = 100
        [[problem]]
        name = "corner_peak"
        dimension = [2, 3]
        [[solver]]
        name = {TRUNCATED}
        degree = [2, "cv"]
        max_degree = 2
        samples = 20
        [[solver]]
        name = "escape"
        max_degree = 3
        [[solver]]
        name = "sparse_grid"
        grid = ["smolyak", "tensor"]
        [[solver]]
        name = {list(SOLVERS)}
        """,
    )
    alone = support.records(study, "--out", tmp_path / "alone", "--workers", 1)
    together = support.records(study, "--out", tmp_path / "mpi", launcher=support.mpirun(3))
    support.assert_same(together, alone)
    assert {record["solver"] for record in alone} == set(SOLVERS)
    assert all(record["true_error"] < 0.1 for record in alone if record.get("samples") == 20)
