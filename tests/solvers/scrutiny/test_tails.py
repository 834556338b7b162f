"""Skewness, kurtosis, quantiles and probabilities: within bounds, and with intervals."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import harness
from problems.catalog import built_in
from solvers.inputs.marginals import marginal
from solvers.scrutiny.bounds import bounds
from support import pce, records, write

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def holds(interval, truth):
    return np.all((interval[0] <= truth) & (truth <= interval[1]))


@pytest.mark.parametrize("seed", range(3))
def test_the_shape_of_the_wing_weight_is_that_of_the_model(seed):
    problem = built_in("wing_weight")().build()
    inputs = {name: one.frozen() for name, one in problem.inputs.items()}

    def model(x):
        y = problem.model.run(x, "")
        return next(iter(y.values())) if isinstance(y, dict) else y

    y = model(np.column_stack([one.rvs(10**6, random_state=d) for d, one in enumerate(inputs.values())]))
    result = harness.propagate(model, inputs, budget=30, seed=seed, vectorised=True)
    assert result.kurtosis == pytest.approx(stats.kurtosis(y[np.isfinite(y)], fisher=False), rel=0.15)
    assert result.skewness == pytest.approx(stats.skew(y[np.isfinite(y)]), abs=0.1)


@pytest.mark.parametrize(
    ("solver", "options"), [("auto", {"budget": 7}), ("omp", {"degree": 8, "samples": 40})]
)
def test_the_far_tails_of_a_polynomial_do_not_set_the_shape(solver, options):
    def drag(angle, speed):
        return 0.03 + 0.004 * math.hypot(angle + 1.5, 1) + 0.001 * math.tanh(speed)

    inputs = dict.fromkeys(["angle", "speed"], stats.norm())
    for seed in range(4):
        result = harness.propagate(drag, inputs, solver, seed=seed, **options)
        assert (abs(result.skewness) < 5 and result.kurtosis < 50) or result.verdict == "poor"
        assert holds(result.interval("skewness"), result.skewness)


def test_an_exact_polynomial_keeps_its_far_tails_and_has_tight_intervals():
    result = harness.propagate(lambda a, b: a**2 + b**2, dict.fromkeys("ab", stats.norm()))
    truth = stats.chi2(2)
    assert (result.skewness, result.kurtosis) == pytest.approx((2, 9))
    low, high = result.interval("quantile", at=[0.01, 0.5, 0.99])
    assert holds((low, high), truth.ppf([0.01, 0.5, 0.99])) and (high - low).max() < 0.1
    assert holds(result.interval("exceedance", at=[1, 10, 40]), truth.sf([1, 10, 40]))


def test_intervals_of_the_distribution_hold_a_lognormal_output():
    def model(a, b, c):
        return math.exp(0.3 * a + 0.2 * b + 0.1 * c) + 0.05 * math.sin(7 * a * b)

    inputs, x = dict.fromkeys("abc", stats.norm()), np.random.default_rng(0).normal(size=(3, 10**6))
    y = np.exp([0.3, 0.2, 0.1] @ x) + 0.05 * np.sin(7 * x[0] * x[1])
    truths = {
        ("skewness", None): stats.skew(y),
        ("kurtosis", None): stats.kurtosis(y, fisher=False),
        ("quantile", 0.99): np.quantile(y, 0.99),
        ("exceedance", 1.8): np.mean(y > 1.8),
        ("density", 1.0): np.mean(np.abs(y - 1) < 0.02) / 0.04,
    }
    results = [harness.propagate(model, inputs, budget=40, seed=seed) for seed in range(5)]
    for (name, at), truth in truths.items():
        ends = np.array([result.interval(name, at=at) for result in results])
        assert sum(holds(one, truth) for one in ends) >= 4, name
        assert np.median(np.ptp(ends, axis=1)) < 1.5 * truth, name


@pytest.mark.parametrize("solver", ["auto", "omp"])
def test_a_quantity_that_spans_eight_decades_stays_positive(solver):
    inputs = {"k": stats.loguniform(1e-14, 1e-6), "m": stats.uniform(1, 1)}
    result = harness.propagate(lambda k, m: k / m, inputs, solver, samples=40)
    assert result.quantile(0.001) > 0 and result.exceedance(0) == 1
    assert holds(result.interval("quantile", at=0.05), 1.7e-14)
    assert solver != "auto" or result.quantile(0.05) == pytest.approx(1.7e-14, rel=0.03)


def test_a_floor_and_a_ceiling_are_kept():
    inputs = dict.fromkeys("ab", stats.norm())
    result = harness.propagate(lambda a, b: min(max(a + b / 2, -0.3), 0.7), inputs, "omp", samples=60)
    assert result.quantile([0, 0.1, 0.9, 1]).tolist()[::3] == [-0.3, 0.7]
    assert (
        result.predict([[9, 9], [-9, -9]]).clip(-0.3, 0.7).tolist()
        == result.predict([[9, 9], [-9, -9]]).tolist()
    )


def test_a_field_that_is_plainly_positive_stays_so():
    inputs = {"k": stats.loguniform(1e-6, 1), "m": stats.uniform(1, 1)}
    result = harness.propagate(lambda k, m: k / (m + np.arange(30)), inputs, "omp", samples=40)
    assert (result.quantile(0.01) > 0).all() and (result.predict([[1e-4, 1], [1e-2, 2]]) > 0).all()


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(10, 300))
def test_a_margin_that_no_run_has_lost_is_not_taken_to_be_positive(seed, count):
    z = np.random.default_rng(seed).normal(size=(count, 2))
    assert bounds(z[:, 0] + 3.5, z)[0] != pytest.approx(0, abs=1e-3)
    assert bounds(np.round(z[:, 0] + 30, 1), z) == (-math.inf, math.inf) or count < 60


def test_runs_that_only_look_near_a_bound_beside_an_outlier_do_not_set_one():
    z = np.random.default_rng(0).normal(size=(40, 2))
    assert bounds(np.append(z[1:, 0], -3000), z) == (-math.inf, math.inf)


def test_a_sum_of_heavy_tails_has_the_moments_that_they_have():
    result = harness.propagate(lambda a, b: a + b, dict.fromkeys("ab", stats.t(3)), "omp", samples=40)
    assert result.interval("std")[1] < math.inf == result.kurtosis and math.isnan(result.skewness)


def test_a_probability_below_the_samplers_reach_is_an_upper_bound(tmp_path):
    study = write(
        tmp_path,
        model="def model(r, s): return s - r",
        study='[[problem]]\nmodel.python = "model.py:model"\n'
        'inputs.r = { distribution = "normal", mean = 10, std = 1 }\n'
        'inputs.s = { distribution = "normal", mean = 3, std = 1 }',
    )
    records(study)
    result, truth = harness.load_surrogate(tmp_path / "study.results"), stats.norm.sf(7 / math.sqrt(2))
    assert truth < result.exceedance(0) < 2e-5 and holds(result.interval("exceedance", at=0), truth)
    pce("export", tmp_path / "study.results", "--threshold", 0)
    exported = pd.read_csv(tmp_path / "study.results/export/distribution.csv").iloc[-1]
    assert exported["low"] < truth < exported["value"] <= exported["high"] < 2e-5


@pytest.mark.parametrize(
    ("distribution", "orders"),
    [
        (stats.pareto(1.5), (math.inf, 1.5)),
        (stats.t(3, 5, 2), (3, 3)),
        (stats.cauchy(), (1, 1)),
        (stats.invgamma(2), (math.inf, 2)),
        (stats.weibull_min(0.3), (math.inf, math.inf)),
        (stats.johnsonsu(0, 0.5), (math.inf, math.inf)),
    ],
)
def test_the_order_at_which_an_inputs_moments_end(distribution, orders):
    assert marginal(distribution).tail_orders == pytest.approx(orders)


@pytest.mark.parametrize("solver", ["auto", "omp", "monte_carlo"])
def test_a_std_that_does_not_exist(solver):
    inputs = {"a": stats.pareto(1.5), "b": stats.uniform(0.9, 0.2)}
    result = harness.propagate(lambda a, b: a * b, inputs, solver, samples=60)
    assert result.interval("std")[1] == math.inf and result.verdict in ("poor", None)
    assert "no finite std: it grows with a" in str(result)
    assert solver != "auto" or result.quantile(0.9) == pytest.approx(10 ** (2 / 3), rel=0.02)


@pytest.mark.parametrize("model", [lambda a, b: b * math.log(a), lambda a, b: b / a, lambda a, b: b])
def test_an_output_that_tames_a_heavy_tail_has_a_std(model):
    result = harness.propagate(model, {"a": stats.pareto(1.5), "b": stats.uniform(0.9, 0.2)})
    assert result.verdict == "good" and result.interval("std")[1] < 1.1 * result.std


def test_a_std_that_does_not_exist_reaches_the_summary_and_the_report(tmp_path):
    study = write(
        tmp_path,
        model="def model(a, b): return a * b",
        study='seeds = 1\n[[problem]]\nmodel.python = "model.py:model"\n'
        'inputs.a = { distribution = "pareto", b = 1.5 }\n'
        'inputs.b = { distribution = "uniform", low = 0.9, high = 1.1 }',
    )
    assert "no bound" in pce("run", study).stdout and records(study)[0]["std_high"] is None
    assert pce("report", tmp_path / "study.results").returncode == 0
    assert "the true one does not exist" in (tmp_path / "study.results/report.html").read_text()


def test_a_table_whose_fit_is_the_constant_alone_has_a_report(tmp_path):
    rows = (f"{a},{y}\n" for a, y in zip(np.linspace(0, 1, 12), [1, -1] * 6, strict=True))
    (tmp_path / "t.csv").write_text("a,y\n" + "".join(rows))
    (tmp_path / "inputs.toml").write_text('inputs.a = { distribution = "uniform", low = 0, high = 1 }')
    done = pce("fit", tmp_path / "t.csv", "--inputs", tmp_path / "inputs.toml")
    assert done.returncode == 0 and "poor" in (tmp_path / "t.results/report.html").read_text()
