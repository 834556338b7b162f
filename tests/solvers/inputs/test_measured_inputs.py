"""Inputs that are given by measured samples."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import harness
from harness import Smoothed
from harness.errors import BadInput
from solvers.catalog import SOLVERS
from solvers.inputs.designs import design
from solvers.inputs.space import InputSpace

RANDOM = np.random.default_rng(0)
SKEWED = RANDOM.gamma(3, 2, 300)
SAMPLES = {
    "skewed": SKEWED,
    "three": np.array([1.0, 2.0, 4.0]),
    "rounded": RANDOM.normal(10, 1, 500).round(),
    "two values": np.array([3.0] * 7 + [5.0] * 3),
    "a rare value": np.array([0.0] * 999 + [1.0]),
    "mostly zero": np.append(np.zeros(900), RANDOM.exponential(size=100)),
    "two modes": np.append(RANDOM.normal(0, 1, 100), RANDOM.normal(30, 1, 100)),
    "outlier": np.append(RANDOM.normal(1, 0.1, 200), 1e3),
    "decades": 10 ** RANDOM.uniform(-9, -3, 200),
    "cauchy": RANDOM.standard_cauchy(5000),
    "offset": 1e9 + RANDOM.normal(size=50),
    "million": RANDOM.lognormal(0, 1, 10**6),
}


def integrated(space, function):
    """Over the law that points are drawn from, by the midpoint rule in the normal score."""
    edges = stats.norm.cdf(np.linspace(-7, 7, 400_001))
    return function(space.quantiles((edges[1:] + edges[:-1])[:, None] / 2)) @ np.diff(edges)


@pytest.mark.parametrize("name", SAMPLES)
def test_the_identity_has_the_moments_of_the_samples(name):
    samples = SAMPLES[name]
    result = harness.propagate(lambda k: k, {"k": Smoothed(samples)}, "omp", degree=2, samples=30)
    assert abs(result.mean - samples.mean()) < 1e-6 * samples.std()
    assert result.std == pytest.approx(samples.std(), rel=1e-6)


@pytest.mark.parametrize("name", SAMPLES)
def test_the_basis_is_orthonormal_for_the_law_that_is_drawn_from(name):
    space = InputSpace({"k": Smoothed(SAMPLES[name])})
    unit = stats.norm.cdf(np.linspace(-6, 6, 50_001))[:, None]
    drawn = space.quantiles(unit)
    assert np.abs(space.probabilities(drawn) - unit).max() < 1e-6
    edges = np.union1d(drawn, np.linspace(drawn.min(), drawn.max(), 10**6))[:, None]
    table = space.polynomials((edges[1:] + edges[:-1]) / 2, 5)[:, 0]
    gram = table * np.diff(space.probabilities(edges)[:, 0]) @ table.T
    assert gram == pytest.approx(np.eye(6), abs=1e-3)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.floats(-1e3, 1e3) | st.integers(0, 5), st.sampled_from([1, 1, 1, 3, 1000])),
        min_size=3,
        max_size=12,
    ),
    st.sampled_from([1e-200, 1, 1e200]),
)
def test_any_samples_keep_their_moments_and_their_range(counted, scale):
    plain = np.repeat(*map(np.array, zip(*counted, strict=True))).astype(float)
    if np.ptp(plain) < 1e-6:
        return
    (one,) = InputSpace({"k": scale * plain}).marginals
    assert (one.loc / scale, one.scale / scale) == pytest.approx((plain.mean(), plain.std()), abs=1e-9)
    (one,) = InputSpace({"k": Smoothed(scale * plain)}).marginals
    assert (one.loc / scale, one.scale / scale) == pytest.approx((plain.mean(), plain.std()), abs=1e-9)
    assert (one.family.a[0], one.family.b[1]) == pytest.approx((0, 1), abs=1e-7)
    assert np.isfinite(one.family.a).all() and (one.family.b[1:] > 0).all()
    low, high = (one.loc + one.scale * one.quantile(np.array([0, 1]))) / scale
    if len(np.unique(plain.round(6))) > 2:
        assert plain.min() - 1e-9 <= low and high <= plain.max() + 1e-9


def test_a_curved_model_is_near_its_values_on_the_samples():
    result = harness.propagate(lambda k: np.sqrt(k), {"k": SKEWED}, budget=40)
    assert (result.mean, result.std) == pytest.approx(
        (np.sqrt(SKEWED).mean(), np.sqrt(SKEWED).std()), rel=2e-3
    )
    assert result.gradient([[4.0], [9.0]])[:, 0] == pytest.approx([1 / 4, 1 / 6], rel=0.02)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", ["skewed", "rounded", "three"])
def test_every_solver(solver, name):
    samples, inputs = SAMPLES[name], {"k": Smoothed(SAMPLES[name]), "w": stats.norm(2, 1)}
    runs = {"sparse_grid": {}, "escape": {}, "monte_carlo": {"samples": 4000}}.get(solver, {"samples": 40})
    result = harness.propagate(lambda k, w: k * w, inputs, solver, **runs)
    std = np.sqrt(5 * np.mean(samples**2) - 4 * samples.mean() ** 2)
    for statistic, truth in ("mean", 2 * samples.mean()), ("std", std):
        if solver in ("monte_carlo", "escape"):
            # ESCAPE leaves out weak terms, whatever the inputs.
            low, high = result.interval(statistic, 0.999)
            assert low - 1e-9 < truth < high + 1e-9
        else:
            assert getattr(result, statistic) == pytest.approx(truth, rel=1e-6)


@pytest.mark.parametrize("name", ["skewed", "rounded", "two modes", "outlier"])
def test_with_a_correlation(name):
    samples, pearson = SAMPLES[name], 0.1 if name == "outlier" else 0.6
    inputs, correlation = {"k": Smoothed(samples), "w": stats.norm(0, samples.std())}, {("k", "w"): pearson}
    result = harness.propagate(
        lambda k, w: k + w, inputs, "ols", degree=1, samples=20, correlation=correlation
    )
    assert result.std == pytest.approx(samples.std() * np.sqrt(2 + 2 * pearson), rel=1e-8)
    # A normal input's mean, given the other's score, is linear in that score.
    slope = result.space.copula.matrix[0, 1]
    drawn = slope * integrated(
        InputSpace({"k": Smoothed(samples)}), lambda z: z[:, 0] * np.linspace(-7, 7, 800_001)[1::2]
    )
    low, high = result.interval("std", 0.999)
    assert low <= samples.std() * np.sqrt(2 + 2 * drawn) <= high and high - low < 0.01 * result.std


def test_runs_a_little_beyond_the_samples():
    x = np.random.default_rng(1).gamma(3, 2, 400)
    samples = SKEWED[:40]
    assert x.max() > samples.max() and x.min() < samples.min()
    result = harness.fit(x, x**2, {"k": samples}, solver="omp", degree=3)
    assert result.mean == pytest.approx(np.mean(samples**2)) and not result.notes


def test_an_outlier_that_no_run_reaches_is_named():
    inputs = {"k": SAMPLES["outlier"]}
    result = harness.propagate(lambda k: np.sqrt(k), inputs, "omp", degree=3, samples=20)
    assert "k has samples far beyond all the runs" in str(result) and result.verdict == "poor"


def test_missing_values_and_order_do_not_matter():
    unit = design("sobol", 1, 0).points(0, 16)
    forms = [
        [3, 1, 2, 7],
        (7, None, 1, 2, 3),
        np.array([[1], [np.nan], [2], [3], [7]]),
        pd.Series([1, 2, pd.NA, 3, 7], dtype="Int64"),
    ]
    forms.append(np.ma.masked_equal([1, -999, 2, 3, 7], -999))
    spaces = [InputSpace({"k": form}) for form in forms]
    assert all((space.quantiles(unit) == spaces[0].quantiles(unit)).all() for space in spaces)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([0, 1], "from 3 to .* not 2. For a range"),
        ([2.5] * 9, "all its samples are 2.5"),
        ([1, 2, np.inf], "infinite"),
        ([1, 2, "high"], "must all be numbers"),
        (np.ones((4, 2)), "one column"),
    ],
)
def test_refusals(samples, message):
    with pytest.raises(BadInput, match=f"input 'k': .*{message}"):
        harness.propagate(lambda k: k, {"k": samples})
