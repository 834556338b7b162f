import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import harness
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet, truncation
from solvers.inputs.space import InputSpace
from solvers.result import Result
from solvers.surrogate import PolynomialSurrogate


def result_of(space, expansion):
    return Result(space, 0, PolynomialSurrogate(space, expansion), cross_validate=None)


def fitted(function, inputs, degree):
    rng = np.random.default_rng(0)
    x = np.column_stack([one.rvs(200, random_state=rng) for one in inputs.values()])
    return harness.fit(x, function(*x.T), inputs, solver="ols", degree=degree)


NORMALS = dict.fromkeys("abc", stats.norm())
KNOWN = {
    "normal": (lambda a, b, c: 5 + 3 * a - 4 * c, NORMALS, 1, stats.norm(5, 5)),
    "chi-squared": (lambda a, b, c: a**2 + b**2 + c**2, NORMALS, 2, stats.chi2(3)),
    "gamma": (lambda a, b: a + b, {"a": stats.gamma(2), "b": stats.gamma(3)}, 1, stats.gamma(5)),
    "uniform": (lambda a: 2 * a, {"a": stats.uniform(1, 2)}, 1, stats.uniform(2, 4)),
    "far from zero": (lambda a: 1e9 + a, {"a": stats.norm()}, 1, stats.norm(1e9, 1)),
}


@pytest.mark.parametrize("name", KNOWN)
def test_outputs_of_known_distribution(name):
    *problem, truth = KNOWN[name]
    result = fitted(*problem)
    skewness, excess = truth.stats("sk")
    assert (result.skewness, result.kurtosis) == pytest.approx((skewness, excess + 3), abs=1e-7)
    probabilities = np.array([0.01, 0.25, 0.5, 0.9, 0.99])
    values = truth.ppf(probabilities)
    assert result.quantile(probabilities) == pytest.approx(values, abs=0.01 * truth.std())
    assert result.exceedance(values) == pytest.approx(1 - probabilities, rel=0.02)
    assert result.density(values[1:]) == pytest.approx(truth.pdf(values[1:]), rel=0.05)
    assert result.robust_objective(-2) == pytest.approx(truth.mean() - 2 * truth.std(), abs=1e-6)
    assert isinstance(result.quantile(0.5), float)


def test_a_bounded_density_keeps_its_height_at_the_ends_and_is_zero_outside():
    result = fitted(*KNOWN["uniform"][:3])
    assert result.density([1.9, 2.001, 5.999, 6.1]) == pytest.approx([0, 0.25, 0.25, 0], abs=0.002)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 4), st.integers(0, 10**6))
def test_skewness_and_kurtosis_agree_with_gauss_quadrature(degree, seed):
    space = InputSpace({"a": stats.norm(), "b": stats.gamma(2.5), "c": stats.beta(2, 4)})
    basis, rng = truncation(3, degree), np.random.default_rng(seed)
    basis = basis[rng.permutation(len(basis))[: rng.integers(2, len(basis) + 1)]]
    expansion = Expansion(basis, rng.normal(size=(len(basis), 1)))
    rules = special.roots_hermitenorm(9), special.roots_genlaguerre(9, 1.5), special.roots_jacobi(9, 3, 1)
    nodes, weights = (np.array(list(itertools.product(*part))) for part in zip(*rules, strict=True))
    result = result_of(space, expansion)
    standard = (expansion.evaluate(space, nodes)[:, 0] - result.mean) / result.std
    expected = [np.average(standard**power, weights=weights.prod(axis=1)) for power in (3, 4)]
    assert [result.skewness, result.kurtosis] == pytest.approx(expected, rel=1e-8, abs=1e-9)


def test_an_expansion_too_large_to_square_is_sampled():
    # The Legendre polynomial of degree 21 is odd, and its kurtosis is a one-dimensional integral.
    space = InputSpace({"a": stats.uniform(-1, 2)})
    result = result_of(space, Expansion(IndexSet.from_terms(1, [((0, 21),)]), np.ones((1, 1))))
    nodes, weights = special.roots_legendre(50)
    assert result.skewness == pytest.approx(0, abs=1e-3)
    assert result.kurtosis == pytest.approx(43**2 * weights @ special.eval_legendre(21, nodes) ** 4 / 2, 1e-3)


def test_a_constant_output():
    result = fitted(lambda a: 0 * a + 2, {"a": stats.norm()}, 1)
    assert math.isnan(result.skewness) and math.isnan(result.kurtosis)
    assert result.quantile(0.9) == 2 and result.exceedance([1, 2]).tolist() == [1, 3 / 200]
    with pytest.raises(ValueError, match="constant"):
        result.density(2)


def test_monte_carlo_has_a_shape_but_no_quantiles():
    y = np.random.default_rng(0).exponential(size=500)
    result = harness.fit(y, y, {"a": stats.expon()}, solver="monte_carlo")
    assert (result.skewness, result.kurtosis) == pytest.approx((stats.skew(y), stats.kurtosis(y) + 3))
    with pytest.raises(ValueError, match="no expansion"):
        result.quantile(0.5)


def test_a_percentage_is_not_taken_for_a_probability():
    with pytest.raises(ValueError, match="between 0 and 1"):
        fitted(*KNOWN["uniform"][:3]).quantile(95)
