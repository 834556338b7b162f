import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

import harness
from solvers.methods.auto.kernel import KernelCovariance
from solvers.methods.auto.local import LocalMember
from solvers.methods.auto.newton import log_likelihood

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def holds(result, name, truth):
    low, high = result.interval(name)
    return low <= truth <= high


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_the_gradient_of_the_kernels_evidence_is_its_finite_difference(seed):
    rng = np.random.default_rng(seed)
    covariance = KernelCovariance(
        rng.normal(size=(9, 3)), (np.array([[0, 0], [0, 2]]), np.empty((2, 0), int))
    )
    theta, t = rng.normal(size=28) / 2, rng.normal(size=9)
    gradient, _ = covariance.derivatives(theta, np.linalg.inv(covariance.factor(theta)), t)
    expected = optimize.approx_fprime(theta, lambda at: -log_likelihood(covariance.factor(at), t), 1e-7)
    assert gradient == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_a_hinge_in_a_rare_corner(seed):
    def model(a, b, c):
        return 10 + a + b / 2 + c / 5 + 400 * max(a - b - 0.8, 0)

    result = harness.propagate(model, dict.fromkeys("abc", stats.uniform()), seed=seed)
    assert holds(result, "std", 4.63) or result.std == pytest.approx(4.63, rel=0.005)
    assert 2 < result.std < 9


@pytest.mark.parametrize("seed", range(2))
def test_an_output_that_saturates(seed):
    inputs = dict.fromkeys("abc", stats.norm())
    result = harness.propagate(lambda a, b, c: math.tanh(5 * a) + 0.1 * b + 0.05 * c, inputs, seed=seed)
    variance = (
        integrate.quad(lambda a: math.tanh(5 * a) ** 2 * stats.norm.pdf(a), -9, 9, points=[0])[0] + 0.0125
    )
    assert result.std == pytest.approx(math.sqrt(variance), rel=0.005) and result.verdict == "good"
    low, high = result.interval("sobol_total")["b"]
    assert low <= 0.01 / variance <= high


def test_an_oscillation_whose_phase_is_lost_keeps_its_amplitude():
    t, inputs = np.linspace(0, 20, 41), {"amplitude": stats.uniform(0.9, 0.2), "w": stats.norm(6, 0.6)}
    result = harness.propagate(lambda amplitude, w: amplitude * np.cos(w * t), inputs)
    mean = np.cos(6 * t) * np.exp(-((0.6 * t) ** 2) / 2)
    std = np.sqrt((1 + 0.04 / 12) * (1 + np.cos(12 * t) * np.exp(-2 * (0.6 * t) ** 2)) / 2 - mean**2)
    low, high = result.interval("std")
    assert result.std.max() < 1.1 and np.mean((low <= std) & (std <= high)) > 0.85


@pytest.fixture(scope="module", params=["local", "smooth"])
def fitted(request):
    """A result, and its model."""

    def model(x):
        sharp = (
            np.abs(x[:, 0] - x[:, 1] + 1) if request.param == "local" else np.cos(3 * x[:, 0]) * x[:, 2] ** 2
        )
        return sharp + np.sin(x[:, 1] * x[:, 2]) + x[:, 0] ** 3 / 9

    inputs = {"a": stats.uniform(-1, 2), "b": stats.lognorm(0.3), "c": stats.triang(0.3, -1, 2)}
    result = harness.propagate(model, inputs, budget=60, vectorised=True)
    best = max(result.surrogate.ensemble.members, key=lambda pair: pair[0])[1]
    assert isinstance(best, LocalMember) == (request.param == "local")
    x = np.column_stack([one.rvs(2500, random_state=d) for d, one in enumerate(inputs.values())])
    return result, x, model(x)


def test_the_gradient_is_that_of_the_predictions(fitted):
    result, x, _ = fitted
    steps = 1e-5 * np.eye(3)
    expected = np.transpose([(result.predict(x[:50] + h) - result.predict(x[:50] - h)) / 2e-5 for h in steps])
    assert result.gradient(x[:50]) == pytest.approx(expected, abs=2e-3)


def test_the_posteriors_draws_have_its_variance_and_its_variance_is_about_the_error(fitted):
    result, x, y = fitted
    variance, draws = result.posterior.variance(x), result.posterior.draws(x, 400)
    assert np.median(draws.var(axis=0) / variance) == pytest.approx(1, abs=0.25)
    assert np.median(draws[:, 2100:].var(axis=0) / variance[2100:]) == pytest.approx(1, abs=0.25)
    assert 0.2 < np.median(np.abs(result.predict(x) - y) / np.sqrt(variance)) < 2


def test_a_saved_surrogate_is_the_same_bit_for_bit(fitted, tmp_path):
    result, x, _ = fitted
    harness.save_surrogate(result, tmp_path / "saved.h5")
    loaded = harness.load_surrogate(tmp_path / "saved.h5")
    for ask in (
        lambda one: one.predict(x),
        lambda one: one.posterior.variance(x),
        lambda one: [one.mean, one.std, one.cv_error, one.kurtosis, *one.interval("quantile", at=0.99)],
    ):
        assert np.array_equal(ask(loaded), ask(result))
