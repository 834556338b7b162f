import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from problems.benchmarks.ishigami import Ishigami, ishigami
from solvers.data import TrainingData
from solvers.inputs.space import InputSpace
from solvers.methods.ols import Ols
from solvers.methods.omp import Omp
from solvers.statistics.moments import Moments


@given(st.integers(0, 10**6), st.lists(st.integers(0, 60), max_size=5), st.sampled_from([1e-200, 1, 1e200]))
def test_joined_moments_are_those_of_all_the_values(seed, cuts, scale):
    values = np.random.default_rng(seed).exponential(size=60) + 100
    joined = sum((Moments.of(part * scale) for part in np.split(values, sorted(cuts))), Moments())
    assert (joined.count, joined.mean / scale, joined.std / scale) == pytest.approx(
        (60, values.mean(), values.std(ddof=1))
    )
    assert (joined.skewness, joined.kurtosis - 3) == pytest.approx(
        (stats.skew(values), stats.kurtosis(values))
    )


def test_standard_errors_are_the_scatter_of_repeats():
    repeats = [Moments.of(row) for row in np.random.default_rng(0).gamma(3, size=(1000, 2000))]
    for name in ("mean", "std"):
        scatter = np.std([getattr(one, name) for one in repeats])
        assert np.mean([getattr(one, f"{name}_se") for one in repeats]) == pytest.approx(scatter, rel=0.07)


def test_ishigami_indices_of_inputs_and_groups():
    problem = Ishigami().build()
    space = InputSpace({name: one.frozen() for name, one in problem.inputs.items()})
    z = np.random.default_rng(0).uniform(-1, 1, (400, 3))
    result, exact = (
        Omp(degree=14).fit(TrainingData.of(space, z, ishigami(space.to_physical(z)))),
        problem.references["y"],
    )
    assert (result.mean, result.std) == pytest.approx((exact.mean, exact.std), rel=1e-5)
    assert list(result.sobol_first.values()) == pytest.approx(exact.sobol_first, abs=1e-5)
    assert list(result.sobol_total.values()) == pytest.approx(exact.sobol_total, abs=1e-5)
    assert result.sobol("x1", "x3", kind="interaction") == pytest.approx(0.2437, abs=1e-4)
    assert result.sobol("x1", "x3") == pytest.approx(0.5576, abs=1e-4)
    assert result.sobol("x2", "x3", kind="total") == pytest.approx(0.6861, abs=1e-4)
    x = np.random.default_rng(1).uniform(-math.pi, math.pi, (5000, 3))
    assert result.predict(x) == pytest.approx(ishigami(x), abs=5e-3)
    assert result.predict(x[0]) == pytest.approx(result.predict(x)[0])


def test_cv_error_does_not_depend_on_the_order_of_rows():
    space, z = (
        InputSpace({"a": stats.norm(), "b": stats.norm()}),
        np.random.default_rng(0).normal(size=(40, 2)),
    )
    y = np.sin(z).sum(axis=1)
    assert Ols().fit(TrainingData.of(space, z, y)).cv_error == pytest.approx(
        Ols().fit(TrainingData.of(space, z[::-1], y[::-1])).cv_error
    )
