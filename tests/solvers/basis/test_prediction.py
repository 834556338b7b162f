"""Predictions and gradients against closed forms, and the flags for extrapolation."""

import math
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial import hermite_e, laguerre, legendre
from scipy import stats

import harness
from problems.inputs.truncation import Truncated
from solvers.basis.derivatives import gradient
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import truncation
from solvers.inputs.extrapolation import far_from_runs, outside_support
from solvers.inputs.space import InputSpace

LAWS = {
    "normal": stats.norm(10, 0.1),
    "uniform": stats.uniform(-3, 5),
    "beta": stats.beta(2, 5, 1, 3),
    "gamma": stats.gamma(3, scale=2),
    "lognormal": stats.lognorm(0.4, 1, 500),
    "loguniform": stats.loguniform(1e-3, 10),
    "triangular": stats.triang(0.3, 2, 4),
    "student": stats.t(3, 5, 2),
    "cauchy": stats.cauchy(1, 3),
    "truncated": Truncated(stats.norm(0, 1), -1, 2),
    "truncated_heavy": Truncated(stats.t(2), 0, math.inf),
    "newer": stats.Normal(mu=2, sigma=3),
}


def drawn(space, count, seed=0, edge=0.0):
    unit = np.random.default_rng(seed).uniform(edge, 1 - edge, (count, space.dimension))
    return space.to_physical(space.quantiles(unit))


@st.composite
def expansions(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    names = draw(st.lists(st.sampled_from(list(LAWS)), min_size=1, max_size=5, unique=True))
    pool = truncation(len(names), draw(st.integers(0, 6)))
    basis = pool[rng.permutation(len(pool))[: draw(st.integers(1, 120))]]
    coefficients = rng.normal(size=(len(basis), draw(st.sampled_from([1, 1, 2, 7]))))
    return InputSpace({name: LAWS[name] for name in names}), Expansion(basis, coefficients)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(expansions(), st.sampled_from([0, 1, 9, 2500, 8500]))
def test_the_rearranged_sum_is_the_plain_sum(drawn_expansion, count):
    space, expansion = drawn_expansion
    x = drawn(space, max(count, 1))
    terms = expansion.basis.evaluate(space.polynomials(space.to_standard(x), expansion.basis.max_power)).T[
        :count
    ]
    found = expansion.evaluate(space, x[:count], physical=True)
    assert found.shape == (count, expansion.coefficients.shape[1])
    size = 1 + np.abs(terms) @ np.abs(expansion.coefficients)
    assert (np.abs(found - terms @ expansion.coefficients) <= 1e-12 * size).all()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(expansions())
def test_gradients_match_finite_differences(drawn_expansion):
    space, expansion = drawn_expansion
    x = drawn(space, 7, edge=0.02)
    found = gradient(space, expansion, x)
    for d in range(space.dimension):
        step = np.eye(space.dimension)[d] * 1e-5
        above, below = (space.to_physical(space.to_standard(x) + side) for side in (step, -step))
        rise = expansion.evaluate(space, above, True) - expansion.evaluate(space, below, True)
        run = (above - below)[:, [d]]
        assert found[:, d] * run == pytest.approx(rise, abs=1e-6 * np.abs(rise).max() + 1e-12)


@pytest.mark.parametrize(
    ("law", "series", "norm"),
    [
        (stats.norm(), hermite_e.HermiteE, lambda n: math.sqrt(math.factorial(n))),
        (stats.uniform(-1, 2), legendre.Legendre, lambda n: (2 * n + 1) ** -0.5),
        (stats.expon(), laguerre.Laguerre, lambda n: (-1) ** n),
    ],
)
def test_the_highest_degree_against_numpy(law, series, norm):
    space, coefficients = InputSpace({"x": law}), np.random.default_rng(0).normal(size=(41, 1))
    expansion, x = Expansion(truncation(1, 40), coefficients), drawn(space, 6000)
    truth = series([coefficients[n, 0] / norm(n) for n in range(41)])
    assert expansion.evaluate(space, x, True) == pytest.approx(truth(x), rel=1e-9, abs=1e-9)
    assert gradient(space, expansion, x)[:, 0] == pytest.approx(truth.deriv()(x), rel=1e-9, abs=1e-8)


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_the_gradient_of_a_closed_form(scale):
    inputs = {name: LAWS[name] for name in ("normal", "lognormal", "loguniform", "beta")}
    a, b, c, _ = (x := drawn(InputSpace(inputs), 200)).T
    result = harness.fit(x, scale * (a * np.log(b - 1) + np.log(c) ** 2), inputs, solver="omp", degree=2)
    a, b, c, d = (x := drawn(result.space, 50, seed=1)).T
    truth = np.column_stack([np.log(b - 1), a / (b - 1), 2 * np.log(c) / c, 0 * d])
    assert result.gradient(x) / scale == pytest.approx(truth, rel=1e-8, abs=1e-10)
    assert result.gradient(x[0]) / scale == pytest.approx(truth[0], rel=1e-8, abs=1e-10)


def test_the_gradient_at_and_past_a_bound():
    inputs = {"c": LAWS["loguniform"], "unused": LAWS["lognormal"]}
    x = drawn(InputSpace(inputs), 40)
    result = harness.fit(x, np.log(x[:, 0]), inputs, solver="omp", degree=1)
    found = result.gradient([[1e-3, 500], [10, 500], [20, -1]])
    assert found == pytest.approx(np.array([[1e3, 0], [0.1, 0], [0.05, 0]]))
    assert np.isnan(result.gradient([[-1, 500], [math.nan, 500]])).all()


@pytest.fixture(scope="module")
def fitted():
    inputs = {f"x{d}": stats.norm() for d in range(40)}
    x = np.random.default_rng(0).normal(size=(80, 40))
    return harness.fit(x, x[:, 0] * x[:, 1] + x[:, 2], inputs, solver="omp", degree=2)


@pytest.mark.parametrize("form", ["float32", "table"])
def test_many_points_are_never_copied_whole(fitted, form):
    x = np.random.default_rng(1).standard_normal((200_000, 40), np.float32)
    points = x if form == "float32" else pd.DataFrame(x, columns=fitted.space.names).iloc[:, ::-1]
    fitted.interval("mean")
    tracemalloc.start()
    low, high = fitted.interval("prediction", x=points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2
    assert np.allclose((low + high) / 2, x[:, 0] * x[:, 1] + x[:, 2], atol=1e-5)


def test_predicting_adds_nothing_to_what_a_worker_is_sent():
    space, expansion = InputSpace({"a": stats.norm()}), Expansion(truncation(1, 2), np.ones((3, 1)))
    before = pickle.dumps(expansion)
    assert expansion.evaluate(space, np.zeros((1, 1)), True) == pytest.approx(1 - 0.5**0.5)
    assert pickle.dumps(expansion) == before


@pytest.mark.parametrize(
    ("law", "inside", "outside"),
    [
        (stats.uniform(0.1, 0.7), [0.1, 0.8], [0.0999999, 0.8000001]),
        (stats.lognorm(0.5), [1e-30, 1e30], [0, -1]),
        (stats.expon(), [0, 1e3], [-1e-300, math.inf]),
        (stats.norm(), [-1e9, 1e9], [math.nan, -math.inf]),
        (LAWS["loguniform"], [1e-3, 10], [0.999e-3, 0]),
        (LAWS["truncated_heavy"], [0, 1e6], [-0.01, math.nan]),
    ],
)
def test_the_support(law, inside, outside):
    flags = outside_support(InputSpace({"x": law}), np.array([*inside, *outside])[:, None])
    assert flags.tolist() == [False, False, True, True]


@pytest.mark.parametrize("correlation", [None, {"spearman": {"normal": {"uniform": 0.99}}}])
@pytest.mark.parametrize("runs", [30, 300])
def test_points_of_the_inputs_own_law_are_seldom_far(runs, correlation):
    space = InputSpace(LAWS, correlation)
    x = drawn(space, 20_000)
    assert not outside_support(space, x).any()
    # One chance for each tail, and one for all together.
    expected = len(x) * (2 * space.dimension + 1) * 0.01 / runs
    assert far_from_runs(space, runs, x).sum() <= stats.poisson.ppf(0.999, expected)


def test_what_is_far():
    def far(inputs, runs, *points, correlation=None):
        space = InputSpace(dict(zip("abcdefghij", inputs, strict=False)), correlation)
        return far_from_runs(space, runs, np.array(points, float)).tolist()

    normal, uniform = stats.norm(), stats.uniform()
    assert far([normal], 50, [3], [4], [-4]) == [False, True, True]
    assert far([normal], 5000, [4], [5]) == [False, True]
    assert far([normal] * 10, 50, [3] + [0] * 9, [3] * 10) == [False, True]
    assert far([uniform] * 10, 10, [0] * 10, [1] * 10) == [False, False]
    assert far([stats.expon()] * 2, 50, [0, 0], [0, 12]) == [False, True]
    assert far([stats.beta(30, 30)], 50, [0.6], [0.95]) == [False, True]
    assert far([normal] * 2, 50, [2, 2], [1.5, -1.5], correlation={("a", "b"): 0.9}) == [False, True]
    assert far([uniform] * 2, 50, [1, 1], [0.9, 0.1], correlation={("a", "b"): 0.9}) == [False, True]


@pytest.mark.parametrize("level", [0, -1, 1, 95])
def test_a_prediction_interval_refuses_a_level_that_is_no_probability(level):
    result = harness.propagate(lambda a: np.exp(a), {"a": stats.norm()}, "omp", samples=20)
    with pytest.raises(ValueError, match="level must lie between 0 and 1"):
        result.interval("prediction", level, x=[[0.0]])
