"""Tables as engineers design them: the simplest fit is taken, and what the rows cannot show is uncertain."""

import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, special, stats
from scipy.stats import qmc

import harness
from solvers.inputs.layout import Layout
from support import pce

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
CUBE, NORMAL = dict.fromkeys("abc", stats.uniform(-1, 2)), dict.fromkeys("abc", stats.norm())
SOLVERS = ["auto", "omp", "lars"]


def grid(levels, dimension=3):
    return np.array(list(product(levels, repeat=dimension)), float)


def sweep(levels, dimension=3):
    return np.vstack([np.zeros(dimension), np.kron(np.eye(dimension), np.array(levels)[:, None])])


def saltelli(blocks, seed):
    a, b = np.hsplit(qmc.Sobol(6, rng=seed).random(blocks) * 2 - 1, 2)
    return np.vstack([a, b, *(np.where(one, *pair) for one in np.eye(3) for pair in ((a, b), (b, a)))])


def holds(result, name, truth):
    low, high = result.interval(name)
    return low <= truth <= high


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_plane_on_the_corners_of_a_cube(solver):
    x = grid([-1, 1])
    result = harness.fit(x, 10 + x @ [3, 2, 1], CUBE, solver)
    assert (result.mean, result.std, result.terms) == pytest.approx((10, math.sqrt(14 / 3), 4))
    # The same rows come from a curved model, so they cannot prove this one.
    assert result.verdict != "good" and holds(result, "mean", 10 - 2 / 3)


@pytest.mark.parametrize("levels", [2, 3, 4])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_a_plane_on_gauss_hermite_grids(levels, order):
    x = grid(special.roots_hermitenorm(levels)[0])
    y = sum((3 - d) * x[:, d] for d in order) + 10
    assert harness.fit(x, y, NORMAL).std == pytest.approx(math.sqrt(14))


DESIGNS = {
    "one step each": sweep([0.5], 5),
    "both ways": sweep([-0.5, 0.8], 5),
    "Plackett-Burman": linalg.hadamard(8)[:, 1:6] * 0.9,
    "saturated": linalg.hadamard(8)[:, 1:] * 0.9,
    "seven drawn": np.random.default_rng(0).uniform(-1, 1, (7, 5)),
}
MARGINALS = [stats.uniform(1, 2), stats.norm(2, 0.3), stats.lognorm(0.3, scale=2), stats.loguniform(1, 3)]


@settings(max_examples=25)
@given(st.sampled_from(list(DESIGNS)), st.integers(0, 10**6))
def test_a_plane_is_exact_on_any_design_that_determines_it(name, seed):
    x, rng = 2 + DESIGNS[name], np.random.default_rng(seed)
    inputs = {f"x{d}": MARGINALS[rng.integers(4)] for d in range(x.shape[1])}
    slopes = rng.normal(size=x.shape[1]) * (np.arange(x.shape[1]) != seed % 7)
    means, stds = np.transpose([(one.mean(), one.std()) for one in inputs.values()])
    result = harness.fit(x, 5 + x @ slopes, inputs)
    assert (result.mean, result.std) == pytest.approx((5 + means @ slopes, np.linalg.norm(stds * slopes)))


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_square_on_three_levels_is_not_taken_for_a_higher_power(solver):
    x = grid([-math.sqrt(3), 0, math.sqrt(3)])
    options = {} if solver == "auto" else {"degree": 6}
    result = harness.fit(x, x[:, 0] ** 2 + x[:, 1] * x[:, 2] + x[:, 2], NORMAL, solver, **options)
    assert (result.mean, result.std) == pytest.approx((1, 2))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("levels", [[-1, 1], [-1, -0.5, 0.5, 1], np.delete(np.linspace(-1, 1, 11), 5)])
def test_one_input_at_a_time_cannot_show_an_interaction(solver, levels):
    a, b, c = (x := sweep(levels)).T
    result = harness.fit(x, a + b + c / 2 + 3 * a * b, CUBE, solver)
    assert result.std == pytest.approx(math.sqrt(0.75)) and holds(result, "std", math.sqrt(1.75))
    assert result.verdict == "poor" and "interactions of a, b" in str(result)


@pytest.mark.parametrize("solver", SOLVERS)
def test_three_levels_cannot_show_a_wave(solver):
    a, b, c = (x := grid([-1, 0, 1])).T
    result = harness.fit(x, np.exp(1.5 * a) + np.sin(2.5 * b) + c / 2, CUBE, solver)
    variance = math.sinh(3) / 3 - (math.sinh(1.5) / 1.5) ** 2 + 0.5 - math.sin(5) / 10 + 1 / 12
    assert result.verdict != "good" and holds(result, "std", math.sqrt(variance))
    assert holds(result, "mean", math.sinh(1.5) / 1.5)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_what_a_grid_cannot_show_does_not_depend_on_the_outputs_unit(unit):
    y = (x := grid([-1, 0, 1])) @ [1, 2, 3] + x[:, 0] ** 2
    assert harness.fit(x, unit * y, CUBE).cv_error == pytest.approx(harness.fit(x, y, CUBE).cv_error)


def test_a_fine_grid_of_a_smooth_model_is_good():
    a, b = (x := grid(np.linspace(-1, 1, 9), 2)).T
    result = harness.fit(x, np.exp(a) * b, dict.fromkeys("ab", stats.uniform(-1, 2)))
    assert result.verdict == "good" and result.further_runs is None
    assert result.std == pytest.approx(math.sqrt(math.sinh(2) / 6), rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_twin_rows_of_a_saltelli_design_do_not_vouch_for_each_other(seed):
    def ishigami(x):
        return (
            np.sin(math.pi * x[:, 0]) * (1 + 0.1 * (math.pi * x[:, 2]) ** 4)
            + 7 * np.sin(math.pi * x[:, 1]) ** 2
        )

    x, fresh = saltelli(8, seed), np.random.default_rng(0).uniform(-1, 1, (4000, 3))
    result = harness.fit(x, ishigami(x), CUBE)
    error = np.mean((result.predict(fresh) - ishigami(fresh)) ** 2) / ishigami(fresh).var()
    assert holds(result, "mean", 3.5) and result.cv_error > error / 10
    assert result.verdict != "good" or error < 0.02


def test_blocks_are_found_in_any_order_and_drawn_rows_have_none():
    order = np.random.default_rng(0).permutation(64)

    def blocks_of(z):
        return Layout(z, np.zeros(z.shape[1], bool)).blocks

    blocks = blocks_of(saltelli(8, 0)[order])
    assert len(set(zip(blocks, order % 8, strict=True))) == len(set(blocks)) == 8
    assert blocks_of(np.random.default_rng(0).random((64, 3))) is blocks_of(grid([0, 1, 2])) is None


@pytest.mark.parametrize("solver", SOLVERS)
def test_an_input_that_never_moves_has_an_unknown_effect(solver):
    x = np.column_stack([np.linspace(0, 1, 20), np.full(20, 1.5)])
    result = harness.fit(x, x[:, 0] + 3, {"x": stats.uniform(), "w": stats.uniform(1, 1)}, solver)
    intervals = result.interval("sobol_total")
    assert intervals["w"][0] == 0 and intervals["w"][1] > 0.5 and intervals["x"][0] < 0.5
    assert result.verdict == "poor" and "any effect of w, which it never changes" in str(result)


def test_two_columns_that_move_as_one_cannot_be_told_apart():
    x = np.random.default_rng(0).uniform(-1, 1, (30, 3))[:, [0, 0, 2]]
    result = harness.fit(x, 2 * x[:, 0] + x[:, 2], CUBE)
    assert result.verdict == "poor" and holds(result, "std", 1) and holds(result, "std", math.sqrt(5 / 3))


def test_rows_over_half_of_a_range_say_little_of_the_other_half():
    x = np.random.default_rng(0).uniform([0, -1, -1], 1, (40, 3))
    result = harness.fit(x, x @ [2, 1, 1], CUBE)
    assert result.verdict != "good" and "values of a" in str(result)


@pytest.mark.parametrize("solver", ["auto", "omp"])
def test_the_noise_between_replicates_counts_in_the_std(solver):
    x = np.repeat(qmc.Sobol(2, rng=0).random(32) * 2 - 1, 100, axis=0)
    y = x[:, 0] ** 2 + 2 * x[:, 1] + np.random.default_rng(0).normal(size=len(x))
    result = harness.fit(x, y, dict.fromkeys("ab", stats.uniform(-1, 2)), solver)
    std = math.sqrt(4 / 45 + 4 / 3 + 1)
    assert result.std == pytest.approx(std, rel=0.02) and holds(result, "std", std)
    assert result.quantile(0.95) == pytest.approx(np.quantile(y, 0.95), abs=0.15)
    low, high = result.interval("prediction", x=x)
    assert 0.93 < np.mean((low < y) & (y < high)) < 0.98


def test_a_field_on_a_sweep_has_the_same_doubts():
    x = sweep([-1, -0.5, 0.5, 1])
    result = harness.fit(x, x @ np.array([[1, 2], [1, 0], [0.5, 1]]), CUBE)
    assert result.std == pytest.approx(np.sqrt([0.75, 5 / 3])) and result.verdict == "poor"
    assert result.interval("std")[1][0] > math.sqrt(1.75)


def test_the_further_runs_show_what_the_table_could_not_and_are_never_overwritten(tmp_path):
    def fitted(table):
        table.assign(y=table.a + table.b + table.c / 2 + 3 * table.a * table.b).to_csv(
            tmp_path / "t.csv", index=False
        )
        done = pce("fit", tmp_path / "t.csv", "--inputs", tmp_path / "inputs.toml", "--no-report")
        return done.stdout, harness.load_surrogate(tmp_path / "t.results")

    declared = (f'inputs.{name} = {{ distribution = "uniform", low = -1, high = 1 }}' for name in "abc")
    (tmp_path / "inputs.toml").write_text("\n".join(declared))
    table, path = (
        pd.DataFrame(sweep([-1, -0.5, 0.5, 1]), columns=list("abc")),
        tmp_path / "t.results/further_runs.csv",
    )
    said, result = fitted(table)
    assert path.name in said and result.verdict == "poor"
    further = pd.read_csv(path)
    assert further.to_numpy() == pytest.approx(result.further_runs)
    path.write_text("filled in")
    assert "further_runs_2.csv" in fitted(table)[0] and path.read_text() == "filled in"
    said, result = fitted(pd.concat([table, further]))
    assert (
        result.std == pytest.approx(math.sqrt(1.75))
        and result.verdict == "good"
        and ".csv" not in said.splitlines()[-1]
    )
