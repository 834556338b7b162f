"""The degree by cross-validation, and basis selection."""

import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import harness
from solvers.basis.index_sets import IndexSet, admissible_neighbours
from solvers.data import TrainingData
from solvers.inputs.space import InputSpace
from support import ROOT, write


def uniform(dimension):
    return dict.fromkeys((f"x{d}" for d in range(dimension)), stats.uniform(-1, 2))


def cube(count, dimension):
    return np.random.default_rng(0).uniform(-1, 1, (count, dimension))


@pytest.mark.parametrize("solver", ["ols", "omp", "lars", "forward_backward"])
def test_the_search_passes_degrees_that_gain_nothing(solver):
    x = cube(60, 2)
    result = harness.fit(x, x[:, 0] ** 6 + x[:, 1] ** 2, uniform(2), solver, degree="cv")
    assert result.expansion.basis.degrees.max() == 6
    assert result.mean == pytest.approx(1 / 7 + 1 / 3)


def test_the_search_keeps_to_its_bounds():
    x = cube(60, 2)
    for bound in {"max_degree": 3}, {"degree": "cv", "max_candidates": 14}:
        result = harness.fit(x, np.exp(x.sum(axis=1)), uniform(2), "lars", **bound)
        assert (result.expansion.basis.degrees.max(), result.candidates) == (3, 10)


@pytest.mark.parametrize("solver", ["omp", "lars"])
def test_the_search_reaches_degree_two_however_many_the_inputs(solver):
    x = cube(100, 250)
    y = x[:, 0] + 2 * x[:, 1] * x[:, 2]
    assert harness.fit(x, y, uniform(250), solver, degree="cv").std == pytest.approx((1 / 3 + 4 / 9) ** 0.5)
    assert harness.fit(x, y, uniform(250), solver, degree="cv", max_candidates=20_000).candidates == 251


def test_a_hyperbolic_basis_reaches_a_degree_that_the_total_one_cannot():
    x = cube(100, 8)
    y = (x**5).sum(axis=1)
    assert harness.fit(x, y, uniform(8), "ols", degree="cv").verdict != "good"
    assert harness.fit(x, y, uniform(8), "ols", degree="cv", q_norm="cv").std == pytest.approx(
        (8 / 11) ** 0.5
    )


@pytest.mark.parametrize("solver", ["omp", "escape", "basis_selection"])
def test_cv_error_repeats_the_choice_of_basis_in_each_fold(solver):
    x = cube(40, 3)
    y = np.exp(x @ [1, 0.5, 0.2])
    predicted = np.empty(40)
    for out in TrainingData.of(InputSpace(uniform(3)), x, y).folds():
        predicted[out] = harness.fit(x[~out], y[~out], uniform(3), solver, max_degree=5).predict(x[out])
    expected = np.mean((predicted - y) ** 2) / y.var()
    assert harness.fit(x, y, uniform(3), solver, max_degree=5).cv_error == pytest.approx(expected)


def test_escape_stops_paying_for_runs_once_the_degree_gains_nothing():
    def model(x):
        return (x[0] + x[1]) ** 2 + x[0] + x[1]

    results = [harness.propagate(model, uniform(3), "escape", max_degree=most) for most in (3, 12)]
    assert results[0].runs == results[1].runs and results[1].mean == pytest.approx(2 / 3)


@given(st.sets(st.tuples(*[st.integers(0, 2)] * 3), max_size=20), st.integers(1, 7))
def test_neighbours_of_a_set_with_holes_are_those_of_the_definition(indices, max_degree):
    indices = indices | {(0, 0, 0)}
    expected = {
        index
        for index in itertools.product(range(4), repeat=3)
        if index not in indices
        and sum(index) <= max_degree
        and all(tuple(index - step) in indices for step in np.eye(3, dtype=int) if step @ index)
    }
    terms = list(IndexSet.from_dense(list(indices)))
    found = admissible_neighbours(terms, 3, max_degree, most=len(expected))
    assert sorted(map(tuple, IndexSet.from_terms(3, found).dense())) == sorted(expected)
    assert not admissible_neighbours(terms, 3, max_degree, most=len(expected) - 1)


@pytest.mark.parametrize("inner", ["omp", "lars"])
def test_basis_selection_reaches_degrees_that_no_total_basis_could_hold(inner):
    x = cube(150, 30)
    y = np.exp(2 * x[:, 0]) + x[:, 1]
    result = harness.fit(x, y, uniform(30), "basis_selection", inner=inner)
    assert result.expansion.basis.max_power >= 9
    assert result.mean == pytest.approx(np.sinh(2) / 2, rel=1e-6)
    assert harness.fit(x, y, uniform(30), "basis_selection", max_degree=4).expansion.basis.max_power == 4


def test_the_examples_of_the_manual(tmp_path, capsys):
    solver, script = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/solvers.md").read_text(), re.S)
    table = harness.run(write(tmp_path, study=f'[[problem]]\nname = "ishigami"\n{solver}'))
    assert table["mean"][0] == pytest.approx(3.5, rel=0.01)
    capsys.readouterr()
    exec(script, {})
    assert 0.5 < float(capsys.readouterr().out) < 1
