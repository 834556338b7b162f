"""Posteriors against closed forms and quadrature, and what is said of them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import harness

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NORMAL, UNIFORM = stats.norm(), stats.uniform(-1, 2)


def fitted(model, inputs, runs=60, degree=1, **options):
    random = np.random.default_rng(0)
    x = np.column_stack([one.rvs(runs, random_state=random) for one in inputs.values()])
    return harness.fit(x, model(x), inputs, solver="ols", degree=degree, **options)


def normals(count):
    return {f"x{d}": NORMAL for d in range(count)}


def kinds(posterior):
    return {finding.kind for finding in posterior.findings}


def linear_gaussian(mean, covariance, matrix, values, noise):
    """`noise` is a covariance."""
    gain = covariance @ matrix.T @ np.linalg.inv(matrix @ covariance @ matrix.T + noise)
    return mean + gain @ (values - matrix @ mean), covariance - gain @ matrix @ covariance


def assert_gaussian(posterior, mean, covariance):
    """Whitened by the closed form, to 4.5 standard errors of the 1,000 effective samples."""
    assert posterior.converged
    white = np.linalg.solve(np.linalg.cholesky(covariance), (posterior.samples.to_numpy() - mean).T)
    assert np.abs(white.mean(axis=1)).max() < 4.5 / np.sqrt(1000)
    assert np.abs(np.cov(white) - np.eye(len(mean))).max() < 4.5 * np.sqrt(2 / 1000)


@pytest.mark.parametrize("rho", [0, 0.7])
def test_a_linear_model_with_repeats_gives_the_closed_form(rho):
    mean, std, matrix = np.array([1, -20, 300]), np.array([0.5, 2, 1]), np.array([[1, 2, 0], [3, -1, 1.0]])
    inputs = {name: stats.norm(m, s) for name, m, s in zip("abc", mean, std, strict=True)}
    correlation = np.array([[1, rho, 0], [rho, 1, -rho / 2], [0, -rho / 2, 1]])
    results = fitted(lambda x: dict(zip("pq", matrix @ x.T, strict=True)), inputs, correlation=correlation)
    p, q = [-37.2, -37.9, -36.8], [322.0]
    posterior = harness.calibrate(results, {"p": p, "q": q}, {"p": 0.5, "q": "0.1%"})
    noise = np.diag([0.5, 0.5, 0.5, 0.322]) ** 2
    expected = linear_gaussian(mean, correlation * np.outer(std, std), matrix[[0, 0, 0, 1]], p + q, noise)
    assert_gaussian(posterior, *expected)
    assert not posterior.findings
    assert pytest.approx(np.array([mean, std])) == posterior.table[["prior_mean", "prior_std"]].to_numpy().T
    half = 1.96 * np.sqrt(expected[1][0, 0])
    assert posterior.interval("a") == pytest.approx(expected[0][0] + np.array([-half, half]), abs=0.15 * half)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(1, 5), st.integers(1, 6), st.floats(-6, 1), st.integers(-12, 12), st.integers(0, 99))
def test_any_linear_model_in_any_units(dimension, count, log_noise, log_unit, seed):
    random, noise, unit = np.random.default_rng(seed), 10**log_noise, 10.0**log_unit
    matrix = random.standard_normal((count, dimension))
    values = matrix @ random.standard_normal(dimension) + noise * random.standard_normal(count)
    names = [f"y{n}" for n in range(count)]
    results = fitted(lambda x: dict(zip(names, unit * (100 + matrix @ x.T), strict=True)), normals(dimension))
    results = results if count > 1 else {"y0": results}
    posterior = harness.calibrate(results, dict(zip(names, unit * (100 + values), strict=True)), unit * noise)
    inverse = np.linalg.pinv(np.vstack([matrix / noise, np.eye(dimension)]))
    assert_gaussian(posterior, inverse[:, :count] @ values / noise, inverse @ inverse.T)


def test_fifty_inputs():
    matrix = np.random.default_rng(1).standard_normal((20, 50))
    result, values = fitted(lambda x: x @ matrix.T, normals(50), 150), matrix @ np.linspace(-1, 1, 50)
    expected = linear_gaussian(np.zeros(50), np.eye(50), matrix, values, 1e-6 * np.eye(20))
    assert_gaussian(harness.calibrate(result, values, 1e-3), *expected)


def test_a_field_with_gaps_and_repeats():
    random, t = np.random.default_rng(2), np.linspace(0, 1, 10_000)
    matrix = np.array([np.ones_like(t), t, np.sin(9 * t)]).T
    values = matrix @ [0.3, -1, 0.5] + 2 * random.standard_normal((2, len(t)))
    values[random.random(values.shape) < 0.4] = np.nan
    posterior = harness.calibrate(fitted(lambda x: x @ matrix.T, normals(3)), values, 2.0)
    rows, seen = matrix[np.nonzero(~np.isnan(values))[1]], values[~np.isnan(values)]
    covariance = np.linalg.inv(np.eye(3) + rows.T @ rows / 4)
    assert_gaussian(posterior, covariance @ rows.T @ seen / 4, covariance)
    assert not posterior.findings


def test_relative_noise_on_a_long_field_is_not_biased():
    shape = np.linspace(1, 3, 10_000)
    result = fitted(lambda x: x * shape, {"a": stats.norm(10, 1)})
    values = 10.5 * shape * (1 + 0.1 * np.random.default_rng(0).standard_normal(len(shape)))
    posterior = harness.calibrate(result, values, "10%")
    assert posterior.std["a"] == pytest.approx(10.5 * 0.1 / 100, rel=0.1)
    assert posterior.mean["a"] == pytest.approx(np.mean(values / shape), abs=0.2 * posterior.std["a"])


@pytest.mark.parametrize("noise", [0.3, 1e-7])
def test_a_curved_ridge_against_quadrature(noise):
    """Given a, the output is linear in the normal b, which integrates out."""
    result = fitted(
        lambda x: 2 * x[:, 0] ** 2 + (1.2 + x[:, 0]) * x[:, 1], {"a": UNIFORM, "b": NORMAL}, degree=2
    )
    posterior, a = harness.calibrate(result, 1.0, noise), np.linspace(-1, 1, 4001)
    cdf = np.cumsum(stats.norm.pdf(1, 2 * a**2, np.hypot(1.2 + a, noise)))
    assert posterior.converged
    distance = stats.kstest(
        posterior.samples["a"], lambda value: np.interp(value, a, cdf / cdf[-1])
    ).statistic
    assert distance < 1.95 / np.sqrt(1000)


@pytest.mark.parametrize("noise", [0.1, 1e-6])
def test_two_modes_get_their_shares(noise):
    result = fitted(lambda x: ((x + 1) * (x - 0.5) * (x**2 / 3 + 5 / 3))[:, 0], normals(1), degree=4)
    posterior = harness.calibrate(result, 0.0, noise)
    x = np.concatenate([root + noise * np.linspace(-4, 4, 1001) for root in (-1, 0.5)])
    weights = stats.norm.pdf(x) * stats.norm.pdf((x + 1) * (x - 0.5) * (x**2 + 5) / 3 / noise)
    assert posterior.converged and kinds(posterior) == {"several_modes"}
    assert np.mean(posterior.samples["x0"] < 0) == pytest.approx(
        weights[:1001].sum() / weights.sum(), abs=0.04
    )


def test_a_prior_of_samples_stays_where_nothing_is_learnt():
    measured = np.random.default_rng(0).gamma(3, size=400)
    x = np.column_stack([measured[:60], np.random.default_rng(1).standard_normal(60)])
    posterior = harness.calibrate(
        harness.fit(x, x[:, 1], {"a": measured, "b": NORMAL}, "ols", degree=1), 1, 0.1
    )
    assert stats.ks_2samp(posterior.samples["a"], measured).statistic < 0.06 and not posterior.findings


def rough(x):
    return x[:, 0] + 0.3 * np.sin(7 * x[:, 0])


def test_a_poor_surrogate_widens_the_posterior_and_repeats_do_not_undo_it():
    poor, good = (fitted(rough, {"a": UNIFORM}, 200, degree) for degree in (1, 15))
    value = rough(np.array([[0.95]]))[0] - 0.6
    sharp = harness.calibrate(good, rough(np.array([[0.02]])), 0.01)
    once, often = (harness.calibrate(poor, [value] * count, 0.01) for count in (1, 1000))
    assert sharp.std["a"] < 0.005 and not sharp.findings
    error = np.sqrt(np.mean(np.subtract(*poor.held_out) ** 2)) / poor.gradient([0.0]).item()
    assert [once.std["a"], often.std["a"]] == pytest.approx([error, error], rel=0.1) and error > 0.15
    assert kinds(once) == {"surrogate_error"}
    assert harness.calibrate(poor, value, 0.01, surrogate_error=False).std["a"] < 0.012


@pytest.mark.parametrize("form", ["outputs", "field", "both"])
def test_copies_of_an_output_share_its_error(form):
    def copies(x):
        y = rough(x)
        field = np.outer(y, np.ones(2000))
        return {"outputs": dict.fromkeys("pqrs", y), "field": {"p": field}, "both": {"p": field, "q": y}}[
            form
        ]

    results = fitted(copies, {"a": UNIFORM}, 200)
    results = results if isinstance(results, dict) else {"p": results}
    posterior = harness.calibrate(results, {name: 0 * one.mean + 0.1 for name, one in results.items()}, 1e-3)
    alone = harness.calibrate(fitted(rough, {"a": UNIFORM}, 200), 0.1, 1e-3)
    assert posterior.std["a"] == pytest.approx(alone.std["a"], rel=0.1)


@pytest.mark.parametrize(
    ("prior", "values", "expected"),
    [
        (NORMAL, {"p": 6.0}, {"conflict", "outside_the_runs"}),
        (UNIFORM, {"p": 1.5}, {"conflict", "outside_the_runs"}),
        (NORMAL, {"p": 0.5, "q": 0.0}, {"conflict"}),
        (NORMAL, {"p": [0.4, 0.5, 0.6]}, {"noise_too_small"}),
        (UNIFORM, {"p": 0.95, "q": 1.91}, set()),
    ],
)
def test_findings(prior, values, expected):
    results = fitted(lambda x: {"p": x[:, 0], "q": 2 * x[:, 0]}, {"a": prior})
    assert kinds(harness.calibrate(results, values, 0.01)) == expected


def test_wrong_units_are_told_without_a_long_run():
    posterior = harness.calibrate(fitted(lambda x: x[:, 0] ** 2, normals(3), degree=2), -1000, 0.01)
    assert "conflict" in kinds(posterior) and posterior.chains.steps <= 1000


def test_measurements_that_say_nothing():
    assert kinds(harness.calibrate(fitted(lambda x: x[:, 0], normals(1)), 1, 100)) == {"uninformative"}


def test_the_seed_alone_decides_the_samples():
    result = fitted(lambda x: x.sum(axis=1), normals(2))
    with pytest.warns(UserWarning, match="have not converged in 60 steps"):
        one, same, other = (harness.calibrate(result, 1, 0.1, seed=seed, max_steps=60) for seed in (3, 3, 4))
    assert one.samples.equals(same.samples) and not one.samples.equals(other.samples) and not one.converged
