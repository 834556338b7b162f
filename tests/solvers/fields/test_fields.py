import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import harness
from solvers.fields.skeleton import Deviations, Skeleton

S = np.linspace(0, 1, 300)
INPUTS = {"a": stats.norm(1, 2), "b": stats.uniform(-1, 2), "c": stats.uniform(0, 1)}
SHAPES = np.array([np.sin(np.pi * S) * (S < 1), S**2, S * (1 - S)])


def curve(a, b, c):
    return 3 + (a - 1) * SHAPES[0] + b * SHAPES[1] + (a - 1) * b * SHAPES[2]


VARIANCES = np.array([4, 1 / 3, 4 / 3])[:, None] * SHAPES**2
STD = np.sqrt(VARIANCES.sum(axis=0))


def draw(inputs, count, seed=0):
    rng = np.random.default_rng(seed)
    return np.column_stack([one.rvs(count, random_state=rng) for one in inputs.values()])


@pytest.mark.parametrize(
    "solver",
    [
        {"solver": "omp", "samples": 60},
        {"solver": "ols"},
        {"solver": "lars", "samples": 60},
        {"solver": "sparse_grid"},
        {"solver": "auto", "budget": 24},
    ],
    ids=lambda settings: settings["solver"],
)
def test_a_polynomial_field_has_its_closed_form_statistics(solver):
    result, variances = harness.propagate(curve, INPUTS, **solver, validation=20), VARIANCES
    whole = variances.sum(axis=0)
    assert result.components == len(S)
    assert result.mean == pytest.approx(np.full(len(S), 3.0), abs=1e-8)
    assert result.std == pytest.approx(np.sqrt(whole), abs=1e-8)
    assert result.true_error < 1e-15
    assert result.sobol_first["b"] == pytest.approx(variances[1].sum() / whole.sum())
    assert result.sobol_total["a"] == pytest.approx(variances[::2].sum() / whole.sum())
    assert result.sobol_total_pointwise["b"][1:] == pytest.approx(variances[1:, 1:].sum(axis=0) / whole[1:])
    assert np.isnan(result.sobol_first_pointwise["a"][0]) and result.std[0] == 0 and result.mean[0] == 3


def test_predictions_gradients_quantiles_and_single_components():
    x = draw(INPUTS, 60)
    result = harness.fit(x, [curve(*point) for point in x], INPUTS, solver="omp")
    result = pickle.loads(pickle.dumps(result))
    assert result.predict([2, 0.5, 0.1]) == pytest.approx(curve(2, 0.5, 0.1))
    assert result.predict(x).shape == (60, 300)
    assert result.gradient([2, 0.5, 0.1]) == pytest.approx(
        np.array([SHAPES[0] + 0.5 * SHAPES[2], SHAPES[1] + SHAPES[2], 0 * S]), abs=1e-9
    )
    # At the far end only the uniform input acts.
    assert result.quantile([0.25, 0.9])[:, -1] == pytest.approx([2.5, 3.8], abs=2e-3)
    assert result.exceedance(3.5)[-1] == pytest.approx(0.25, abs=2e-3)
    assert result.component(299).kurtosis == pytest.approx(1.8)
    assert result.interval("sobol_first")["b"] == pytest.approx([result.sobol_first["b"]] * 2)
    assert "300 components" in str(result)
    with pytest.raises(ValueError, match=r"result.component\(i\)"):
        result.density(3)


def test_a_field_of_correlated_inputs():
    inputs = {"a": stats.norm(), "b": stats.norm()}
    result = harness.propagate(lambda a, b: a + b * S, inputs, "ols", correlation={("a", "b"): 0.6})
    variance = 1 + 1.2 * S + S**2
    assert result.std == pytest.approx(np.sqrt(variance))
    assert result.sobol_first_pointwise["a"] == pytest.approx((1 + 0.6 * S) ** 2 / variance)
    assert result.sobol_total["b"] == pytest.approx(np.sum(0.64 * S**2) / variance.sum())
    assert "Kucherenko" in str(result)


def test_monte_carlo_gives_each_component_s_sample_moments():
    x = draw(INPUTS, 500)
    y = np.array([curve(*point) for point in x])
    result = harness.fit(x, y, INPUTS, solver="monte_carlo")
    one = harness.fit(x, y[:, 100], INPUTS, solver="monte_carlo")
    assert result.std == pytest.approx(y.std(axis=0, ddof=1), abs=1e-12)
    for name in ("mean", "std"):
        assert np.array(result.interval(name))[:, 100] == pytest.approx(one.interval(name))


def test_a_constant_field_is_exact():
    result = harness.fit(draw(INPUTS, 20), np.tile(S, (20, 1)), INPUTS, solver="omp")
    assert np.array_equal(result.mean, S) and not result.std.any()
    assert np.isnan(result.cv_error) and np.isnan(result.sobol_first["a"])


def test_a_few_components_of_unlike_size_are_each_fitted_for_themselves():
    x = draw(INPUTS, 40)
    y = np.column_stack([1e9 * np.exp(x[:, 0] / 3), 1e-9 * np.sin(x[:, 1] + x[:, 2])])
    result = harness.fit(x, y, INPUTS, solver="omp", degree=3)
    for component in range(2):
        one = harness.fit(x, y[:, component], INPUTS, solver="omp", degree=3)
        assert result.std[component] == pytest.approx(one.std, rel=1e-9, abs=0)
        assert result.predict(x)[:, component] == pytest.approx(one.predict(x), rel=1e-9, abs=0)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(-150, 150), st.floats(-100, 100), st.integers(0, 1000))
def test_scale_shift_and_order_of_the_components_change_nothing(exponent, shift, seed):
    x, order, scale = draw(INPUTS, 50, seed), np.random.default_rng(seed).permutation(len(S)), 10.0**exponent
    y = np.array([curve(*point) for point in x])
    result = harness.fit(x, scale * (y[:, order] + shift), INPUTS, solver="ols")
    assert result.std / scale == pytest.approx(STD[order], abs=1e-8)
    assert result.cv_error < 1e-15


MANY = {f"x{d}": stats.uniform(-1, 2) for d in range(10)}


def local(x):
    """Each place feels the inputs nearby, which principal components would mix."""
    return np.exp(0.5 * x @ np.exp(-(((S[::3] - np.linspace(0, 1, 10)[:, None]) * 12) ** 2)))


def swinging(x):
    return np.cos(9 * (1 + 0.1 * x @ np.arange(1, 11) ** -2.0)[:, None] * S[::3]) * (2 + x[:, [9]])


@pytest.mark.parametrize("field", [local, swinging])
def test_it_predicts_as_well_as_a_fit_of_every_component(field):
    x, fresh = draw(MANY, 100), draw(MANY, 1000, seed=1)
    apart = harness.fit(x, dict(enumerate(field(x).T)), MANY, solver="omp", degree=3).values()
    together = harness.fit(x, field(x), MANY, solver="omp", degree=3)
    error = np.linalg.norm(together.predict(fresh) - field(fresh))
    assert error < 1.1 * np.linalg.norm(np.transpose([one.predict(fresh) for one in apart]) - field(fresh))
    assert 0.5 < together.cv_error / (error**2 / len(fresh) / field(fresh).var(axis=0).sum()) < 2.5


def test_a_falling_spectrum_is_not_taken_for_noise():
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.standard_normal((size, 80)))[0] for size in (200, 1000))
    y = left * 0.85 ** np.arange(80) @ right.T
    modes = Skeleton(Deviations(y)).rank(error=1e-8)
    assert 0.85 ** (2 * modes) < 1e-9
    noisy = y[:, :1] * right[:, 0] * 100 + 1e-3 * rng.standard_normal(y.shape)
    assert Skeleton(Deviations(noisy)).rank(error=1e-6 / noisy.var()) < 20


def test_the_bands_cover_the_truth():
    truth = swinging(stats.qmc.Sobol(10, rng=0).random(2**15) * 2 - 1)
    covered = []
    for seed in range(40):
        x = draw(MANY, 80, seed)
        result = harness.fit(x, swinging(x), MANY, solver="omp")
        bands = [
            result.interval("mean"),
            result.interval("std"),
            result.interval("prediction", x=draw(MANY, 50, 99)),
        ]
        targets = [truth.mean(axis=0), truth.std(axis=0), swinging(draw(MANY, 50, 99))]
        covered.append(
            [np.mean((low <= one) & (one <= high)) for (low, high), one in zip(bands, targets, strict=True)]
        )
    assert (np.mean(covered, axis=0) > 0.88).all()


def test_a_field_of_more_modes_than_runs_is_not_flattered():
    x = draw(MANY, 30)
    result = harness.fit(x, np.random.default_rng(0).standard_normal((30, 2000)), MANY, solver="omp")
    assert result.cv_error > 0.95
    assert np.mean(result.std) == pytest.approx(1, abs=0.3)
