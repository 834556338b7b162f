import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import harness
from solvers.scrutiny.failures import are_clustered
from solvers.scrutiny.wild_runs import wild_runs
from support import pce

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
SQUARE = dict.fromkeys("ab", stats.uniform())


@pytest.mark.parametrize("solver", ["auto", "omp", "monte_carlo"])
def test_a_region_that_fails_widens_the_intervals(solver):
    result = harness.propagate(lambda a, b: math.nan if a > 0.69 else 2 * a + b, SQUARE, solver, samples=60)
    low, high = result.interval("mean")
    # The second mean is that of a model whose slope in a doubles where it fails.
    assert low < 1.5 < 1.5 + 0.31**2 < high and result.verdict in ("fair", None)


def test_failures_that_strike_at_random_cost_only_their_runs():
    rng = np.random.default_rng(0)
    x = rng.random((80, 2))
    result = harness.fit(x, np.where(rng.random(80) < 0.3, np.nan, x @ [2, 1]), SQUARE)
    assert result.verdict == "good" and np.ptp(result.interval("mean")) < 1e-9


REGIONS = {
    "oblique": lambda x: x.sum(axis=1) > 3,
    "island": lambda x: np.hypot(x[:, 0] - 0.5, x[:, 1] - 0.5) < 0.25,
    "two corners": lambda x: np.abs(x[:, 0] - x[:, 1]) > 0.6,
}


@pytest.mark.parametrize("name", REGIONS)
def test_regions_that_no_one_input_marks_are_found(name):
    x = np.random.default_rng(0).random((150, 5))
    assert are_clustered(x[~REGIONS[name](x)], x[REGIONS[name](x)])


def test_random_failures_are_seldom_taken_for_a_region():
    points = np.random.default_rng(0).random((200, 60, 4))
    assert np.mean([are_clustered(x[10:], x[:10]) for x in points]) < 0.05


def test_a_probability_is_bounded_both_ways_where_the_highest_angles_stall(tmp_path):
    angle, speed = np.linspace(0, 12, 9), [25, 27, 24, 28, 26, 23.5, 28.5, 25.5, 26.5]
    drag = np.where(angle > 10, np.nan, 0.02 + 0.001 * angle + 1e-4 * np.array(speed))
    rows = "".join(f"{one},{other},{y}\n" for one, other, y in zip(angle, speed, drag, strict=True))
    (tmp_path / "t.csv").write_text("angle,speed,drag\n" + rows)
    (tmp_path / "inputs.toml").write_text(
        'inputs.angle = { distribution = "uniform", low = 0, high = 12 }\n'
        'inputs.speed = { distribution = "uniform", low = 23, high = 29 }'
    )
    pce("fit", tmp_path / "t.csv", "--inputs", tmp_path / "inputs.toml", "--no-report")
    result = harness.load_surrogate(tmp_path / "t.results")
    low, high = result.interval("exceedance", at=0.06)
    assert low == 0 and 2 / 9 <= high < 0.3 and result.verdict != "good"
    pce("report", tmp_path / "t.results", "--threshold", 0.06)
    assert "above 0.06 is up to 22%" in (tmp_path / "t.results/report.html").read_text()


@pytest.mark.parametrize("solver", ["auto", "omp", "monte_carlo"])
@pytest.mark.parametrize("number", [0, 8, 25])
def test_an_absurd_run_is_named_and_left_out(solver, number):
    seen = []

    def model(a, b):
        seen.append((a, b))
        return 1e30 if len(seen) == number + 1 else 2 * a + b

    result = harness.propagate(model, SQUARE, solver, samples=40)
    assert "The run at a = {:g}, b = {:g} gave y = 1e+30".format(*seen[number]) in str(result)
    assert result.mean == pytest.approx(1.5, abs=0.15 if solver == "monte_carlo" else 1e-9)


def test_an_absurd_row_is_named_by_its_line(tmp_path):
    x = np.random.default_rng(0).random(20)
    rows = "".join(f"{a},{-1e30 if row == 6 else 3 * a}\n" for row, a in enumerate(x))
    (tmp_path / "t.csv").write_text("a,y\n" + rows)
    (tmp_path / "inputs.toml").write_text('inputs.a = { distribution = "uniform", low = 0, high = 1 }')
    done = pce("fit", tmp_path / "t.csv", "--inputs", tmp_path / "inputs.toml", "--no-report")
    assert "y is -1e+30 in line 8" in done.stdout and "Warning" not in done.stderr
    assert harness.load_surrogate(tmp_path / "t.results").mean == pytest.approx(1.5)


@settings(max_examples=100)
@given(st.integers(0, 10**6), st.integers(6, 200), st.sampled_from([1e-30, 1, 1e30]))
def test_no_run_of_an_honest_output_is_absurd(seed, count, unit):
    u = np.random.default_rng(seed).normal(size=count)
    rounding = np.where(u > 1.5, u, 1e-17 * u)
    for y in (u, np.exp(3 * u), 10 ** (8 * stats.norm.cdf(u)), 1 / u):
        assert not wild_runs(unit * y).any()
    for y in (np.maximum(u - 1.5, 0), 1e-9 + np.maximum(u - 1, 0), rounding):
        assert not wild_runs(y).any()


def test_a_lone_extreme_that_may_be_true_is_named_and_kept():
    x = np.random.default_rng(0).random((20, 2))
    result = harness.fit(x, np.where(np.arange(20) == 4, -999, x[:, 0]), SQUARE, "omp")
    assert f"The run at a = {x[4, 0]:g}" in str(result) and (result.verdict, result.failed_runs) == (
        "poor",
        0,
    )
