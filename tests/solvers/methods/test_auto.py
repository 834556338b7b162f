import math

import numpy as np
import pytest
from counted_study import calls, counted_study
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

import harness
from solvers.basis.index_sets import truncation
from solvers.data import TrainingData
from solvers.inputs.space import InputSpace
from solvers.methods.auto.acquisition import simplex
from solvers.methods.auto.evidence import Process, _derivatives
from solvers.methods.auto.newton import NOISE, log_likelihood
from solvers.methods.auto.prior import Prior
from solvers.methods.auto.solver import Auto
from solvers.methods.auto.warping import warps
from support import assert_same, mpirun, pce, records, write

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def cube(dimension):
    return dict.fromkeys((f"x{d}" for d in range(dimension)), stats.uniform(-1, 2))


def uniform(seed, count, dimension):
    return np.random.default_rng(seed).uniform(-1, 1, (count, dimension))


def error(result, function, dimension):
    x = uniform(999, 5000, dimension)
    return np.mean((result.predict(x) - function(x)) ** 2) / function(x).var()


def covers(result, name, truth):
    low, high = result.interval(name)
    return low <= truth <= high


def test_the_gradient_of_the_evidence_is_its_finite_difference():
    rng, prior, basis = np.random.default_rng(0), Prior(2), truncation(2, 3)[1:]
    values, design, t = (
        basis.evaluate(InputSpace(cube(2)).polynomials(uniform(0, 8, 2), 3)),
        prior.design([prior.of_terms(basis)]),
        rng.normal(size=8),
    )
    theta = rng.normal(size=len(prior.mean)) / 3 - 2 * (np.arange(len(prior.mean)) == NOISE)

    def process(theta):
        return Process.of(values, np.exp(design @ theta), math.exp(theta[NOISE]))

    gradient, _ = _derivatives(
        values,
        process(theta).variances,
        process(theta).noise,
        np.linalg.inv(process(theta).factor),
        t,
        design.T,
    )
    assert gradient == pytest.approx(
        optimize.approx_fprime(theta, lambda at: -log_likelihood(process(at).factor, t), 1e-6), abs=1e-4
    )


@given(st.integers(0, 10**6))
def test_the_search_finds_the_terms_of_most_prior_variance(seed):
    prior, every = Prior(3), truncation(3, 12)[1:]
    theta = prior.mean + np.random.default_rng(seed).normal(size=len(prior.mean)) * prior.spread / 5
    scores = dict(zip(every, prior.design([prior.of_terms(every)]) @ theta, strict=True))
    expected = sorted((term for term in scores if sum(p for _, p in term) > 1), key=scores.get)[-15:]
    assert set(expected) <= set(prior.likeliest_terms(theta, 30, np.full(3, 40)))


@given(st.integers(0, 10**6), st.sampled_from([-3.0, 0.0, 5.0]))
def test_every_warp_is_monotonic_finite_and_invertible_far_beyond_the_data(seed, zero):
    y, t = np.random.default_rng(seed).uniform(-1.7, 1.7, 20), np.linspace(-60, 60, 41)
    for warp in warps(y, zero).choices:
        outputs, slopes = warp.outputs(t)
        assert (np.diff(outputs) * slopes[1:] > 0).all() and warp.latent(outputs) == pytest.approx(
            t, abs=1e-6
        )


@settings(max_examples=5)
@given(st.integers(0, 10**6), st.sampled_from([1, -1e-100, 1e100]), st.sampled_from([0, -1e4]))
def test_a_sparse_polynomial_is_recovered_exactly(seed, scale, shift):
    x = uniform(seed, 90, 10)
    result = harness.fit(
        x, scale * (shift + 3 * x[:, 2] + x[:, 0] * x[:, 5] * x[:, 9] + x[:, 7] ** 2), cube(10)
    )
    assert result.terms == 4 and result.mean / scale == pytest.approx(shift + 1 / 3)
    assert result.std / abs(scale) == pytest.approx(math.sqrt(3 + 1 / 27 + 4 / 45))


def test_the_scale_of_the_output_and_the_order_of_rows_change_nothing():
    x = uniform(0, 40, 4)
    y = 3 + np.sin(x @ [1, 0.7, 0.4, 0.2]) + x[:, 0] ** 2
    plain, changed = harness.fit(x, y, cube(4)), harness.fit(x[::-1], 1e-30 * y[::-1], cube(4))
    assert changed.predict(x / 2) * 1e30 == pytest.approx(plain.predict(x / 2), rel=1e-6)


def test_statistics_are_those_of_the_physical_output_though_its_logarithm_is_fitted():
    a = np.array([0.5, 0.3, 0.2, 0.1, 0.05])
    result = harness.propagate(lambda x: np.exp(x @ a), dict.fromkeys("abcde", stats.norm()), budget=30)
    variance = np.expm1(a @ a)
    assert (result.mean, result.std) == pytest.approx(
        np.exp(a @ a / 2) * np.array([1, variance**0.5]), rel=5e-3
    )
    assert list(result.sobol_first.values()) == pytest.approx(np.expm1(a**2) / variance, abs=3e-3)
    assert np.isfinite(result.predict([[9, 9, 9, 9, 9], [-9, -9, -9, -9, -9]])).all()


def test_an_output_that_levels_off_is_not_extrapolated_wildly():
    """Unrestrained polynomials miss 15% of the variance here, in the median."""
    x = np.random.default_rng(0).normal(size=(50_000, 3))
    y, inputs = np.tanh(x[:, 0] + x[:, 1] / 2) + 0.3 * x[:, 2], dict.fromkeys("abc", stats.norm())
    results = [
        harness.fit(x[start : start + 80], y[start : start + 80], inputs) for start in range(0, 400, 80)
    ]
    assert np.median([result.std for result in results]) == pytest.approx(y.std(), rel=0.05)
    assert np.median([np.mean((result.predict(x) - y) ** 2) for result in results]) < 0.03 * y.var()


WEIGHTS = np.cos(np.arange(6))
FUNCTIONS = {
    "negative": (lambda x: -np.exp(x[:, :4].sum(axis=1) / 2), 6, 40),
    "either sign": (lambda x: np.sin(2 * x[:, 0]) * x[:, 1] + x[:, 2] / (2 + x[:, 3]), 6, 70),
    "ridge": (lambda x: np.cos(x @ WEIGHTS * 0.7 + 0.5), 6, 60),
    "kink": (lambda x: np.maximum(x[:, 0] + x[:, 1] / 2, 0), 4, 60),
    "step": (lambda x: (x[:, 0] > 0.2) + x[:, 1], 4, 80),
    "fewer runs than inputs": (lambda x: np.exp(x[:, 3] - x[:, 17] / 2 + x[:, 30] / 4), 60, 35),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_it_is_no_worse_than_lars_with_its_degree_chosen(name):
    function, dimension, count = FUNCTIONS[name]
    errors = []
    for seed in range(3):
        x = uniform(seed, count, dimension)
        fits = (
            harness.fit(x, function(x), cube(dimension)),
            harness.fit(x, function(x), cube(dimension), "lars", degree="cv", max_candidates=500),
        )
        errors.append([error(fit, function, dimension) for fit in fits])
    ours, theirs = np.median(errors, axis=0)
    assert ours < theirs


@pytest.mark.parametrize("count", [80, 1500])
def test_noise_is_not_fitted_but_counts_in_the_std(count):
    x = uniform(0, count, 3)
    result = harness.fit(x, np.sin(2 * x[:, 0]) + 0.3 * np.random.default_rng(1).normal(size=count), cube(3))
    assert error(result, lambda x: np.sin(2 * x[:, 0]), 3) < 3 / count
    assert result.std == pytest.approx(math.sqrt(0.5 - math.sin(4) / 8 + 0.09), abs=0.8 / math.sqrt(count))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_degenerate_runs_give_finite_answers():
    x = uniform(0, 8, 3)
    for rows, y in [
        (x[:3], x[:3, 0] ** 2),
        (x, np.eye(8)[0]),
        (x, np.full(8, 2.5)),
        (x * [1, 0, 1], np.sin(x[:, 0])),
        (np.tile(x[:3], (3, 1)), np.arange(9.0)),
        (0 * x, np.arange(8.0)),
        (x, np.exp(40 * x[:, 0])),
    ]:
        result = Auto().fit(TrainingData.of(InputSpace(cube(3)), rows, y))
        assert np.isfinite([result.mean, result.std, *result.interval("mean"), *result.interval("std")]).all()


def test_pure_noise_is_called_a_poor_fit():
    assert (
        harness.fit(uniform(0, 50, 10), np.random.default_rng(1).normal(size=50), cube(10)).verdict == "poor"
    )


@given(st.integers(1, 30), st.integers(0, 10**6))
def test_a_simplex_has_the_mean_and_covariance_of_normal_scores(dimension, seed):
    corners = simplex(dimension, seed)
    assert corners.mean(axis=0) == pytest.approx(0, abs=1e-10)
    assert corners.T @ corners / (dimension + 1) == pytest.approx(np.eye(dimension), abs=1e-10)


def test_its_own_points_give_better_moments_than_twice_as_many_random_ones():
    rng, inputs = np.random.default_rng(0), dict.fromkeys("abcdefghijkl", stats.norm())
    slopes, curvature = rng.normal(size=12), rng.normal(size=(12, 12)) / 100
    truth = np.trace(curvature), math.sqrt(slopes @ slopes + np.sum((curvature + curvature.T) ** 2) / 2)

    def model(x):
        return x @ slopes + np.sum(x @ curvature * x, axis=-1)

    own = [harness.propagate(model, inputs, budget=23, seed=seed) for seed in range(12)]
    given = [harness.fit(x, model(x), inputs) for x in rng.normal(size=(12, 46, 12))]
    ours, theirs = (np.abs(np.subtract([(r.mean, r.std) for r in rs], truth)) for rs in (own, given))
    assert (np.median(ours, axis=0) < np.median(theirs, axis=0)).all()


def test_cv_error_is_that_of_the_fit_though_a_few_runs_fewer_would_spoil_it():
    def ishigami(x):
        x = math.pi * x
        return np.sin(x[:, 0]) * (1 + 0.1 * x[:, 2] ** 4) + 7 * np.sin(x[:, 1]) ** 2

    results = [harness.fit(x, ishigami(x), cube(3)) for x in (uniform(seed, 50, 3) for seed in range(7))]
    assert 1 / 4 < np.median([one.cv_error / error(one, ishigami, 3) for one in results]) < 4


def test_a_lone_outlier_is_a_poor_fit_of_bounded_error():
    x = uniform(0, 30, 3)
    result = harness.fit(x, x[:, 0] + 20 * np.eye(30)[0], cube(3))
    assert result.verdict == "poor" and result.cv_error < 10


def bumpy(x):
    return 3 + np.sin(2 * x[..., 0] + x[..., 1]) + np.abs(x[..., 2])


BUMPY_MEAN, BUMPY_STD = 3.5, math.sqrt(0.5 - math.sin(4) * math.sin(2) / 16 + 1 / 12)


@pytest.mark.parametrize(("solver", "seeds"), [("auto", 12), ("omp", 60), ("lars", 60), ("monte_carlo", 60)])
def test_intervals_hold_the_truth(solver, seeds):
    """At a true rate of 95%, fewer than four in five has a chance of 2% for 12 seeds, and none for 60."""
    options = {"degree": 4} if solver in ("omp", "lars") else {}
    results = [
        harness.propagate(bumpy, cube(3), solver, seed=seed, samples=40, design="random", **options)
        for seed in range(seeds)
    ]
    assert np.mean([covers(result, "mean", BUMPY_MEAN) for result in results]) > 0.8
    assert np.mean([covers(result, "std", BUMPY_STD) for result in results]) > 0.8
    if solver != "monte_carlo":
        sampling_width = 2 * 1.96 * BUMPY_STD / math.sqrt(40)
        assert np.median([np.ptp(result.interval("mean")) for result in results]) < sampling_width / 2
        assert np.median([np.ptp(result.interval("std")) for result in results]) < sampling_width
        x, share = uniform(999, 500, 3), 1 / 12 / BUMPY_STD**2
        assert (
            np.mean(
                [low <= share <= high for low, high in (one.interval("sobol_total")["x2"] for one in results)]
            )
            > 0.8
        )
        ends = np.array([result.interval("prediction", x=x) for result in results])
        assert 0.9 < np.mean((ends[:, 0] <= bumpy(x)) & (bumpy(x) <= ends[:, 1])) < 0.995


def test_it_says_what_stopped_it():
    met = harness.propagate(bumpy, cube(3), tolerance=0.03)
    assert (
        met.stopped_by == "tolerance" and np.ptp(met.interval("std")) / 2 <= 0.03 * met.std and met.runs < 400
    )
    cut = harness.propagate(bumpy, cube(3), tolerance=1e-6, budget=25)
    assert (cut.stopped_by, cut.runs) == ("budget", 25) and "before the tolerance" in str(cut)
    assert "default budget of 40 runs" in str(harness.propagate(bumpy, cube(3)))


def test_a_region_that_fails_does_not_eat_the_budget():
    with pytest.warns(UserWarning, match="runs failed"):
        result = harness.propagate(lambda x: math.nan if x[0] > 0.7 else bumpy(x), cube(3), budget=60)
    assert result.runs - result.failed_runs >= 45 and result.verdict != "poor"


def test_raising_the_budget_repeats_no_run_and_ranks_change_nothing(tmp_path):
    solver = '[[solver]]\nname = "auto"\nbatch = 6\nbudget = {}'.format
    records(counted_study(tmp_path / "raised", "", solver(19)))
    raised = records(counted_study(tmp_path / "raised", "", solver(31)))
    assert calls(tmp_path / "raised").total() == len(calls(tmp_path / "raised")) == raised[0]["runs"]
    assert_same(records(counted_study(tmp_path / "at_once", "", solver(31)), launcher=mpirun(4)), raised)
    assert {one["stopped_by"] for one in raised} == {"budget"}


def test_it_is_the_default_and_its_intervals_reach_the_table_and_the_report(tmp_path):
    said = pce("run", write(tmp_path, study='[[problem]]\nname = "otl_circuit"')).stdout
    assert "auto" in said and "95% interval" in said and "default budget" in said
    assert pce("report", tmp_path / "study.results").returncode == 0
    page = next((tmp_path / "study.results").rglob("*.html")).read_text()
    assert "Total, 95% interval" in page and "predicts 95% of new runs" in page


@pytest.mark.parametrize("seed", [0, 1])
def test_a_power_law_is_followed_far_beyond_the_largest_run(seed):
    sigmas, powers = np.array([0.6, 0.4, 0.3]), np.array([1, 2, -2])
    inputs = {name: stats.lognorm(sigma) for name, sigma in zip("abc", sigmas, strict=True)}
    result = harness.propagate(lambda x: np.prod(x**powers), inputs, budget=30, seed=seed)
    variance = np.sum((sigmas * powers) ** 2)
    low, high = result.interval("std")
    assert low < np.sqrt(np.exp(variance) * np.expm1(variance)) < high < 1.01 * low


def test_the_interval_of_the_std_allows_for_a_tail_that_no_run_has_reached():
    # The argument u has std 0.9, so E[cosh u] = exp(0.405), and cosh²u = (1 + cosh 2u) / 2.
    std = math.sqrt((1 + math.exp(1.62)) / 2 - math.exp(0.81) + 0.25)
    inputs = dict.fromkeys("abc", stats.norm())
    results = [
        harness.propagate(
            lambda a, b, c: math.cosh(0.72 * a + 0.54 * b) + c / 2, inputs, seed=seed, budget=40
        )
        for seed in range(6)
    ]
    low, high = np.array([result.interval("std") for result in results]).T
    assert np.sum((low < std) & (std < high)) >= 5 and np.median(high - low) < 0.2 * std
