"""Whole numbers, listed numbers and words, against closed forms."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import harness
from solvers.basis.space_terms import exist, truncated, truncated_count
from solvers.inputs.space import InputSpace

EFFECTS = {"kEpsilon": 1.0, "kOmegaSST": -2.0, "laminar": 0.5, "SpalartAllmaras": 3.0}
WEIGHTS = {"kEpsilon": 4, "kOmegaSST": 3, "laminar": 1, "SpalartAllmaras": 2}
MIXED = {"closure": WEIGHTS, "n": stats.binom(3, 0.4), "x": stats.uniform(-1, 2)}


def mixed(closure, n, x):
    assert type(n) is int and type(closure) is str
    return EFFECTS[closure] * (1 + x) + n * n


def closed_form():
    p, effects = np.array(list(WEIGHTS.values())) / 10, np.array(list(EFFECTS.values()))
    mean, variance = p @ effects, p @ effects**2 - (p @ effects) ** 2
    squares = MIXED["n"].moment(2), MIXED["n"].moment(4) - MIXED["n"].moment(2) ** 2
    first, both = np.array([variance, squares[1], mean**2 / 3]), variance / 3
    whole = first.sum() + both
    return mean + squares[0], math.sqrt(whole), first / whole, (first + np.array([both, 0, both])) / whole


@pytest.mark.parametrize(
    "solver",
    [
        "auto",
        "omp",
        "ols",
        "lars",
        "bpdn",
        "subspace_pursuit",
        "forward_backward",
        "escape",
        "basis_selection",
    ],
)
def test_moments_and_indices_match_the_closed_form(solver):
    size = {"escape": {"m": 4, "degree": 4}, "ols": {}}.get(solver, {"samples": 60})
    result, (mean, std, first, total) = harness.propagate(mixed, MIXED, solver, **size), closed_form()
    assert (result.mean, result.std) == pytest.approx((mean, std), rel=1e-6)
    assert list(result.sobol_first.values()) == pytest.approx(first, abs=1e-6)
    assert list(result.sobol_total.values()) == pytest.approx(total, abs=1e-6)
    assert result.predict({"closure": ["laminar"], "n": [2], "x": [0.5]}) == pytest.approx([4.75], rel=1e-5)


def test_monte_carlo_takes_them_and_a_sparse_grid_refuses_before_any_run():
    assert harness.propagate(mixed, MIXED, "monte_carlo").mean == pytest.approx(closed_form()[0], abs=0.05)
    with pytest.raises(harness.BadInput, match="between the values of closure"):
        harness.propagate(lambda **_: pytest.fail("a run"), MIXED, "sparse_grid")


def test_whole_numbers_given_as_samples_are_not_smoothed():
    seen = set()

    def model(n, x):
        seen.add(n)
        return 100 / n + x

    result = harness.propagate(model, {"n": [1, 2, 4, 8], "x": stats.uniform()})
    assert seen == {1, 2, 4, 8} and set(map(type, seen)) == {int}
    assert result.std == pytest.approx(math.sqrt(np.var([100, 50, 25, 12.5]) + 1 / 12))
    harness.propagate(model, {"n": harness.Smoothed([1, 2, 4, 8]), "x": stats.uniform()}, "omp")
    assert any(n != round(n) for n in seen)


def test_a_column_of_codes():
    codes, x = np.tile([1, 2, 3], 10), stats.qmc.LatinHypercube(1, rng=0).random(30)[:, 0]
    y = np.array([10, 30, 12])[codes - 1] + 5 * x
    result = harness.fit(np.column_stack([codes, x]), y, {"code": codes, "x": stats.uniform()})
    assert result.std == pytest.approx(math.sqrt(np.var([10, 30, 12]) + 25 / 12)) and result.verdict == "good"


def test_the_names_of_words_do_not_matter():
    rng, results = np.random.default_rng(0), []
    kinds, x = rng.integers(4, size=40), rng.normal(size=40)
    y = np.exp(np.array([0.3, -0.2, 0.1, 0.6])[kinds] + 0.3 * x) + np.array([1, 0, 2, -1])[kinds] * np.sin(x)
    for words in np.array([list("abcd"), list("cadb")]):
        inputs = {"w": dict.fromkeys(words.tolist(), 1), "x": stats.norm()}
        results.append(harness.fit(pd.DataFrame({"w": words[kinds], "x": x}), y, inputs))
    for name in ("mean", "std"):
        low, high = results[0].interval(name)
        assert low <= getattr(results[1], name) <= high and high - low < 0.1 * results[0].std


def test_a_word_that_no_run_has_is_named_and_widens_the_intervals():
    x = stats.qmc.LatinHypercube(1, rng=0).random(30)[:, 0]
    frame = pd.DataFrame({"w": np.tile(["a", "b"], 15), "x": x})
    with warnings.catch_warnings(action="ignore"):
        result = harness.fit(
            frame, (frame["w"] == "a") + x, {"w": {"a": 1, "b": 1, "c": 1}, "x": stats.uniform()}
        )
    assert result.verdict == "poor" and any("where w is c" in note for note in result.notes)


@pytest.mark.parametrize(
    "distribution",
    [
        stats.randint(2, 9),
        stats.poisson(3),
        stats.geom(0.3),
        stats.poisson(1e4),
        stats.bernoulli(0.1),
        stats.randint(0, 10**5),
        stats.rv_discrete(values=([1, 5, 20], [0.2, 0.5, 0.3])),
    ],
)
def test_scipys_distributions_keep_their_moments(distribution):
    result = harness.propagate(lambda n, x: n + x, {"n": distribution, "x": stats.norm()}, "omp", samples=30)
    assert (result.mean, result.std**2) == pytest.approx((distribution.mean(), distribution.var() + 1))


def test_correlated_with_a_continuous_input():
    inputs, rho = {"n": stats.binom(4, 0.5), "x": stats.norm()}, 0.6
    result = harness.propagate(lambda n, x: n + x, inputs, "omp", correlation={("n", "x"): rho})
    assert result.std == pytest.approx(math.sqrt(2 + 2 * rho), rel=1e-3)
    with pytest.raises(harness.BadInput, match="no order"):
        harness.propagate(mixed, MIXED, correlation={("closure", "x"): rho})


@given(st.lists(st.floats(0.05, 1), min_size=2, max_size=30), st.booleans(), st.integers(1, 4))
def test_the_terms_are_orthonormal(weights, as_words, degree):
    values = [f"w{n:02}" if as_words else n**1.5 for n in range(len(weights))]
    space = InputSpace({"a": dict(zip(values, weights, strict=True)), "b": {0: 1, 1: 3}})
    terms, (a, b) = truncated(space, degree), space.levels.values()
    x = np.array([(one, other) for one in a.values for other in b.values])
    table = terms.evaluate(space.polynomials(space.to_standard(x), terms.max_power))
    assert (table * np.outer(a.weights, b.weights).ravel()) @ table.T == pytest.approx(
        np.eye(len(terms)), abs=1e-5
    )
    assert len(terms) == truncated_count(space, degree) and exist(space, terms).all()
    assert not as_words or terms.max_power == len(weights) - 1


GAPPED = stats.Mixture([stats.Uniform(a=0, b=1), stats.Uniform(a=2, b=3)])


@pytest.mark.parametrize(
    "distribution",
    [
        GAPPED,
        stats.Mixture([stats.Normal(mu=-2), 0.5 * stats.Normal() + 1], weights=[0.3, 0.7]),
        stats.Mixture([stats.truncate(stats.Normal(), -1, 2), stats.make_distribution(stats.gamma)(a=3.0)]),
        stats.Binomial(n=5, p=0.3),
        {"steel": 2, "iron": 1},
    ],
)
def test_they_fit_and_come_back_from_a_file(distribution, tmp_path):
    result = harness.propagate(
        lambda a, b: b + (a == "iron" if isinstance(a, str) else a),
        {"a": distribution, "b": stats.norm()},
        "omp",
    )
    variance = 2 / 9 if isinstance(distribution, dict) else distribution.variance()
    assert result.std**2 == pytest.approx(variance + 1, rel=1e-6)
    harness.save_surrogate(result, tmp_path / "saved.h5")
    x = [[1.0, 0.3]]
    assert harness.load_surrogate(tmp_path / "saved.h5").predict(x).tolist() == result.predict(x).tolist()


@pytest.mark.parametrize(
    ("distribution", "told"),
    [
        (stats.Normal(mu=[0, 1]), "its parameters are arrays"),
        (stats.poisson([1, 2]), "its parameters are arrays"),
        (stats.poisson, "needs its parameters"),
        (stats.zipf(1.5), "likely values"),
        ({"distribution": "normal"}, "each value to its weight"),
        ({"a": 1, "b": 0}, "only one value"),
        ({str(n): 1 for n in range(31)}, "the limit is 30"),
    ],
)
def test_what_cannot_be_an_input(distribution, told):
    with pytest.raises(harness.BadInput, match=f"input 'a': .*{told}"):
        harness.propagate(lambda a: a, {"a": distribution})
