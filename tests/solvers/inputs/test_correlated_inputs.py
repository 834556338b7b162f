"""Correlated inputs, against closed forms."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import harness
from harness.errors import BadInput
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import truncation
from solvers.catalog import SOLVERS
from solvers.inputs.designs import design
from solvers.inputs.space import InputSpace
from solvers.statistics.covariances import covariances
from solvers.statistics.joint_statistics import statistics

NORMAL, UNIFORM = stats.norm(), stats.uniform(-1, 2)


def named(distributions):
    return {f"x{d}": one for d, one in enumerate(distributions)}


def equal(dimension, value):
    return np.eye(dimension) * (1 - value) + value


def drawn(space, count, seed=0, kind="sobol"):
    return space.to_physical(space.quantiles(design(kind, space.dimension, seed, count).points(0, count)))


def fitted(model, inputs, correlation, count=200, solver="ols", **settings):
    x = drawn(InputSpace(inputs, correlation), count)
    return harness.fit(x, model(*x.T), inputs, solver=solver, correlation=correlation, **settings)


def values(indices):
    return list(indices.values())


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(2, 40), st.integers(0, 10**6), st.sampled_from([1e-150, 1, 1e150]))
def test_a_linear_model_of_normal_inputs(dimension, seed, scale):
    random = np.random.default_rng(seed)
    matrix = np.corrcoef(random.normal(size=(dimension, dimension + 3)))
    means, stds, slopes = (
        random.normal(size=dimension),
        random.uniform(0.1, 3, dimension),
        random.normal(size=dimension),
    )
    inputs = named(map(stats.norm, means, stds, strict=True))
    result = fitted(lambda *x: scale * (slopes @ x), inputs, matrix, degree=1)
    covariance = matrix * np.outer(stds, stds)
    variance, precision = slopes @ covariance @ slopes, np.linalg.inv(covariance)
    assert result.mean / scale == pytest.approx(slopes @ means, abs=1e-10)
    assert result.std / scale == pytest.approx(math.sqrt(variance), rel=1e-11)
    assert values(result.sobol_first) == pytest.approx(
        (covariance @ slopes / stds) ** 2 / variance, abs=1e-11
    )
    assert values(result.sobol_total) == pytest.approx(slopes**2 / precision.diagonal() / variance, abs=1e-11)
    through = covariance[:2] @ slopes
    closed = through @ np.linalg.solve(covariance[:2, :2], through)
    total = slopes[:2] @ np.linalg.solve(precision[:2, :2], slopes[:2])
    assert result.sobol("x0", "x1") == pytest.approx(closed / variance, abs=1e-9)
    assert result.sobol("x0", "x1", kind="total") == pytest.approx(total / variance, abs=1e-9)


def test_the_portfolio_of_kucherenko_tarantola_and_annoni():
    (s1, s2, s3, s4), m3, m4, r12, r34 = (4, 2, 200, 300), 250, 400, 0.3, -0.3
    inputs = named([stats.norm(0, s1), stats.norm(0, s2), stats.norm(m3, s3), stats.norm(m4, s4)])
    correlation = {("x0", "x1"): r12, ("x2", "x3"): r34}
    result = fitted(lambda a, b, c, d: a * c + b * d, inputs, correlation, degree=2)
    cross = r12 * s1 * s2 * (r34 * s3 * s4 + m3 * m4)
    variance = s1**2 * (s3**2 + m3**2) + s2**2 * (s4**2 + m4**2) + 2 * cross
    first = [(s1 * m3 + r12 * s2 * m4) ** 2, (s2 * m4 + r12 * s1 * m3) ** 2, 0, 0]
    total = [
        s1**2 * (1 - r12**2) * (s3**2 + m3**2),
        s2**2 * (1 - r12**2) * (s4**2 + m4**2),
        s1**2 * s3**2 * (1 - r34**2),
        s2**2 * s4**2 * (1 - r34**2),
    ]
    assert (result.mean, result.std**2) == pytest.approx((0, variance), abs=1e-6)
    assert values(result.sobol_first) == pytest.approx(np.divide(first, variance), abs=1e-12)
    assert values(result.sobol_total) == pytest.approx(np.divide(total, variance), abs=1e-12)
    assert result.sensitivity == "kucherenko" and "Kucherenko" in str(result)
    with pytest.raises(ValueError, match="does not split"):
        result.sobol("x0", "x2", kind="interaction")


def test_a_product_of_lognormal_inputs():
    sigmas, pearson = np.array([0.3, 0.2]), 0.7
    rho = math.log1p(pearson * math.sqrt(np.expm1(sigmas**2).prod())) / sigmas.prod()
    result = fitted(np.multiply, named(map(stats.lognorm, sigmas)), {"x0": {"x1": pearson}}, 2000, degree=8)
    variance = sigmas @ sigmas + 2 * rho * sigmas.prod()
    law = stats.lognorm(math.sqrt(variance))
    assert (result.mean, result.std) == pytest.approx((law.mean(), law.std()), rel=1e-6)
    first = np.expm1((sigmas + rho * sigmas[::-1]) ** 2) / math.expm1(variance)
    assert values(result.sobol_first) == pytest.approx(first, abs=1e-6)
    assert values(result.sobol_total) == pytest.approx(1 - first[::-1], abs=1e-6)
    assert result.quantile([0.05, 0.99]) == pytest.approx(law.ppf([0.05, 0.99]), rel=1e-3)
    assert result.exceedance(2) == pytest.approx(law.sf(2), rel=1e-2)
    assert result.skewness == pytest.approx(law.stats("s"), rel=1e-2)


def _uniform_moments(model, pearson):
    rho = 2 * math.sin(math.pi * pearson / 6)
    nodes, weights = np.polynomial.hermite_e.hermegauss(150)
    weights /= weights.sum()
    scores = nodes[:, None], rho * nodes[:, None] + math.sqrt(1 - rho**2) * nodes
    y = model(*(2 * stats.norm.cdf(one) - 1 for one in scores))
    mean = weights @ y @ weights
    variance = weights @ (y - mean) ** 2 @ weights
    return mean, math.sqrt(variance), weights @ (y @ weights - mean) ** 2 / variance


def quadratic(x0, x1):
    return 1 + x0 - 2 * x1 + x0 * x1 + 0.5 * x1**2


@pytest.mark.parametrize("solver", [name for name in SOLVERS if name not in ("monte_carlo", "escape")])
def test_every_solver_is_exact_on_a_quadratic_of_correlated_uniform_inputs(solver):
    runs = {} if solver == "sparse_grid" else {"samples": 40}
    degree = {} if solver in ("auto", "basis_selection") else {"degree": 2}
    inputs = named([UNIFORM] * 2)
    result = harness.propagate(quadratic, inputs, solver, correlation={("x0", "x1"): 0.8}, **runs, **degree)
    mean, std, first = _uniform_moments(quadratic, 0.8)
    assert mean == pytest.approx(1 + 0.8 / 3 + 0.5 / 3)
    assert result.predict([[0.9, -0.9]]) == pytest.approx([quadratic(0.9, -0.9)], abs=1e-6)
    found = result.mean, result.std, result.sobol_first["x0"], result.sobol_total["x1"]
    assert found == pytest.approx((mean, std, first, 1 - first), abs=1e-7)


def test_escape_leaves_out_weak_terms_and_says_so():
    result = harness.propagate(quadratic, named([UNIFORM] * 2), "escape", correlation=equal(2, 0.8), m=5)
    low, high = result.interval("std")
    assert low < _uniform_moments(quadratic, 0.8)[1] < high


@pytest.mark.parametrize("kind", ["random", "sobol", "lhs"])
def test_monte_carlo_draws_from_the_joint_law(kind):
    inputs, correlation = named([UNIFORM] * 2), {("x0", "x1"): 0.8}
    result = harness.propagate(
        quadratic, inputs, "monte_carlo", correlation=correlation, samples=4000, design=kind
    )
    mean, std, _ = _uniform_moments(quadratic, 0.8)
    assert abs(result.mean - mean) < 4 * result.mean_se and abs(result.std - std) < 4 * result.std_se


def test_auto_projects_a_smooth_model_under_strong_correlation():
    slopes, matrix = np.array([0.3, 0.2, -0.1]), equal(3, 0.9)
    result = fitted(lambda *x: np.exp(slopes @ x) + x[0], named([NORMAL] * 3), matrix, 80, "auto")
    law = stats.lognorm(math.sqrt(slopes @ matrix @ slopes))
    std = math.sqrt(law.var() + 1 + 2 * law.mean() * matrix[0] @ slopes)
    assert (result.mean, result.std) == pytest.approx((law.mean(), std), rel=1e-3)
    assert result.cv_error < 1e-4


def test_the_error_of_quadrature_is_in_the_intervals():
    """A quadratic form of 14 correlated normal inputs is fitted exactly, but is past a Gauss rule."""
    random, matrix = np.random.default_rng(0), equal(14, 0.5)
    form, slopes = (half := random.normal(size=(14, 14)) / 14) + half.T, random.normal(size=14)
    model = lambda *x: slopes @ x + np.einsum("in,ij,jn->n", x, form, x)  # noqa: E731
    result = fitted(model, named([NORMAL] * 14), matrix, degree=2)
    variance = slopes @ matrix @ slopes + 2 * np.trace(form @ matrix @ form @ matrix)
    first = ((matrix @ slopes) ** 2 + 2 * (matrix @ form @ matrix).diagonal() ** 2) / variance
    for name, truth in ("mean", np.trace(form @ matrix)), ("std", math.sqrt(variance)):
        low, high = result.interval(name, 0.999)
        assert low < truth < high and high - low < 0.01 * result.std
    low, high = np.array(values(result.interval("sobol_first"))).T
    # Of 14 intervals at 95%, more than two miss with a chance of 3%.
    assert ((low <= first) & (first <= high)).sum() >= 12 and (high - low).max() < 0.02


def test_intervals_cover():
    slopes, matrix, inputs = np.array([0.3, 0.2, -0.1, 0.1]), equal(4, 0.6), named([NORMAL] * 4)
    law, space, covered = stats.lognorm(math.sqrt(slopes @ matrix @ slopes)), InputSpace(inputs, matrix), []
    first = np.expm1((matrix @ slopes) ** 2) / math.expm1(slopes @ matrix @ slopes)
    for seed in range(30):
        x = drawn(space, 80, seed, "random")
        result = harness.fit(x, np.exp(x @ slopes), inputs, solver="omp", degree=3, correlation=matrix)
        bounds = result.interval("mean"), result.interval("std"), result.interval("sobol_first")["x1"]
        truths = law.mean(), law.std(), first[1]
        covered.append([low <= truth <= high for (low, high), truth in zip(bounds, truths, strict=True)])
    assert (np.mean(covered, axis=0) >= 0.85).all()


@pytest.mark.parametrize("others", [[NORMAL] * 3, [UNIFORM, stats.gamma(3), UNIFORM]])
def test_covariances_of_components_and_of_uncorrelated_inputs(others):
    """Against Monte Carlo by the definitions, and so for any weighted sum of the components."""
    space = InputSpace(named([NORMAL, NORMAL, *others]), {"copula": {("x0", "x2"): 0.6, ("x1", "x3"): -0.7}})
    basis, weights = truncation(5, 3), np.array([1, -2, 0.5])
    coefficients = np.random.default_rng(1).normal(size=(len(basis), 3)) * 0.5 ** basis.degrees[:, None]
    found, summed = (
        covariances(space, Expansion(basis, coefficients)),
        Expansion(basis, coefficients @ weights[:, None]),
    )
    matrix = np.eye(5)
    matrix[:4, :4] = space.copula.matrix
    one, other = (
        stats.norm.ppf(design("sobol", 10, 0).points(0, 2**15)).reshape(-1, 2, 5).swapaxes(0, 1)
        @ np.linalg.cholesky(matrix).T
    )

    def redrawn(known):
        scores = other + (one - other)[:, known] @ np.linalg.solve(
            matrix[np.ix_(known, known)], matrix[known]
        )
        return summed.evaluate(space, space.marginal_quantiles(stats.norm.cdf(scores)))[:, 0]

    y = redrawn(list(range(5)))
    variance = weights @ found.covariance @ weights
    assert (weights @ found.mean, variance) == pytest.approx((y.mean(), y.var()), rel=0.01)
    for d in range(5):
        first = 1 - np.mean((y - redrawn([d])) ** 2) / 2 / y.var()
        total = np.mean((y - redrawn([e for e in range(5) if e != d])) ** 2) / 2 / y.var()
        parts = np.array([found.first[d], found.total[d]]) @ weights @ weights / variance
        assert parts == pytest.approx([first, total], abs=0.01)
    closed = 1 - np.mean((y - redrawn([0, 4])) ** 2) / 2 / y.var()
    assert statistics(space, summed).sobol([0, 4], "closed") == pytest.approx([closed], abs=0.01)


def test_a_linear_model_of_any_inputs_has_the_variance_that_pearson_gives():
    samples = np.random.default_rng(0).gamma(3, 2, 200)
    laws = [stats.gamma(2), stats.weibull_min(1.5), stats.beta(0.5, 2)]
    weights, matrix = np.array([1, 5, -9, 0.5]), equal(4, 0.4)
    parts = weights * [*(law.std() for law in laws), samples.std()]
    result = fitted(lambda *x: weights @ x, named([*laws, samples]), matrix, degree=1)
    assert result.std == pytest.approx(math.sqrt(parts @ matrix @ parts), rel=1e-6)


def test_a_constant_output():
    result = fitted(lambda a, b: 0 * a + 3, named([UNIFORM, NORMAL]), equal(2, 0.5), degree=2)
    assert (result.mean, result.std) == (3, 0) and np.isnan(values(result.sobol_total)).all()
    assert result.interval("mean") == pytest.approx((3, 3))


MARGINALS = [
    NORMAL,
    UNIFORM,
    stats.lognorm(0.6),
    stats.gamma(2),
    stats.weibull_min(2),
    stats.loguniform(1, 30),
]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sampled_from(MARGINALS), st.sampled_from(MARGINALS), st.floats(-0.6, 0.85))
def test_each_kind_of_correlation_is_what_the_points_have(one, other, value):
    def points(correlation):
        return drawn(InputSpace(named([one, other]), correlation), 2**14)

    pair = {("x0", "x1"): value}
    assert np.corrcoef(points(pair).T)[0, 1] == pytest.approx(value, abs=0.005)
    assert stats.spearmanr(points({"spearman": pair})).statistic == pytest.approx(value, abs=0.005)
    x = points({"copula": pair})
    scores = stats.norm.ppf([one.cdf(x[:, 0]), other.cdf(x[:, 1])])
    assert np.corrcoef(scores)[0, 1] == pytest.approx(value, abs=0.005)


@pytest.mark.parametrize("other", [*MARGINALS, stats.beta(2, 3), stats.t(5)], ids=lambda one: one.dist.name)
def test_scores_are_those_of_the_conditional_distributions(other):
    space = InputSpace({"a": other, "b": NORMAL}, {"copula": {"a": {"b": 0.6}}})
    u = np.random.default_rng(0).normal(size=(50, 2))
    assert space.scores(space.from_scores(u)) == pytest.approx(u, abs=1e-9)
    x = space.to_physical(space.from_scores(u))
    assert stats.norm.ppf(other.cdf(x[:, 0])) == pytest.approx(u[:, 0])
    assert stats.norm(0.6 * u[:, 0], 0.8).cdf(x[:, 1]) == pytest.approx(stats.norm.cdf(u[:, 1]))
    step = 1e-7 * np.abs(x)
    assert space.slopes(x) == pytest.approx(
        (space.to_standard(x + step) - space.to_standard(x - step)) / (2 * step), rel=1e-4
    )


def test_every_way_to_write_it():
    inputs = dict.fromkeys("abc", NORMAL)
    matrix = np.array([[1, 0, 0.5], [0, 1, 0], [0.5, 0, 1]])
    table = pd.DataFrame(matrix, list("abc"), list("abc")).loc[["c", "a"], ["a", "c"]]
    both = {"a": {"c": 0.5, "b": 0}, "c": {"a": 0.5}}
    for form in (
        {("c", "a"): 0.5},
        both,
        matrix,
        matrix.tolist(),
        table,
        pd.DataFrame(matrix),
        {"Pearson": table},
    ):
        assert InputSpace(inputs, form).correlation == {"a": {"c": 0.5}}
    assert not InputSpace(inputs, np.eye(3)).dependent


@pytest.mark.parametrize(
    ("correlation", "message"),
    [
        ({("width", "laod"): 0.5}, "'laod' is not one of the inputs. Did you mean 'load'"),
        ({("width", "load"): 1}, "strictly between -1 and 1, not 1. Inputs that move as one"),
        ({("width", "load"): 80}, "strictly between"),
        ({("width", "load"): math.nan}, "strictly between"),
        ({("width", "load"): "0.5"}, "must be a number"),
        ({("width", "load"): 0.5, ("load", "width"): 0.4}, "both 0.5 .* and 0.4"),
        (
            {"width": {"load": 0.8, "angle": 0.8}, "spearman": {"k": {"wild": 0.1}}},
            "among width, load, angle cannot",
        ),
        ({("width", "k"): 0.9}, "width and k can only have a Pearson correlation between -0.763 and 0.763"),
        ({("width", "wild"): 0.5}, "tails of wild are too heavy"),
        (4 * np.eye(5), "Is this a covariance"),
        (np.eye(2), "5 × 5 matrix"),
        (0.8, "by name"),
        ({"width": 0.8}, "does not name two inputs"),
    ],
)
def test_refusals(correlation, message):
    inputs = {
        **dict.fromkeys(["width", "load", "angle"], NORMAL),
        "k": stats.lognorm(1),
        "wild": stats.cauchy(),
    }
    with pytest.raises(BadInput, match=message):
        harness.fit(np.ones((9, 5)), np.ones(9), inputs, correlation=correlation)
