import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import harness
from support import ROOT, records, write

SQUARE = {"x1": stats.uniform(-1, 2), "x2": stats.uniform(-1, 2)}
REGRESSIONS = ["omp", "escape", "ols"]


def sample(inputs, count, seed=0):
    rng = np.random.default_rng(seed)
    return np.column_stack([one.rvs(count, random_state=rng) for one in inputs.values()])


@pytest.mark.parametrize("degree", [6, 12])
@pytest.mark.parametrize("solver", REGRESSIONS)
def test_location_and_scale_of_an_input_do_not_matter(solver, degree):
    inputs = {"x": stats.norm(10, 0.1)}
    x = sample(inputs, 100)
    fitted = harness.fit(x, x[:, 0], inputs, solver=solver, degree=degree)
    for result in (fitted, harness.propagate(lambda x: x, inputs, solver=solver, degree=degree)):
        assert (result.mean, result.std) == pytest.approx((10, 0.1), abs=1e-9)


@pytest.mark.parametrize("solver", REGRESSIONS)
@pytest.mark.parametrize(("scale", "offset"), [(1e-15, 0), (1e-200, 0), (1e200, 0), (1, 1e9)])
def test_location_and_scale_of_an_output_do_not_matter(solver, scale, offset):
    result = harness.propagate(lambda x1, x2: offset + scale * (x1 + 2 * x2), SQUARE, solver=solver)
    assert result.sobol_first == pytest.approx({"x1": 0.2, "x2": 0.8}, abs=1e-6)
    assert result.std / scale == pytest.approx((5 / 3) ** 0.5, abs=1e-6)


@pytest.mark.parametrize("solver", [*REGRESSIONS, "monte_carlo"])
def test_a_constant_with_rounding_jitter_has_no_variance(solver):
    result = harness.propagate(lambda x1, x2: np.nextafter(0.1, 0.1 + x1), SQUARE, solver=solver)
    assert result.mean == pytest.approx(0.1) and result.std == 0
    assert np.isnan([*result.sobol_first.values(), *result.sobol_total.values(), result.cv_error]).all()


@pytest.mark.parametrize(("solver", "tolerance"), [("ols", 1e-3), ("omp", 1e-2)])
def test_a_lognormal_input_is_expanded_in_its_logarithm(solver, tolerance):
    """OMP is the coarser, because its rules stop it at the first term that does not help."""
    inputs = {"x": stats.lognorm(0.37, scale=np.exp(1.5))}
    result = harness.propagate(lambda x: x**2 / (1 + x**2), inputs, solver, degree=8, samples=500)
    assert (result.mean, result.std) == pytest.approx((0.940823, 0.043618), rel=tolerance)


def test_a_cauchy_input_goes_through_a_transform():
    result = harness.propagate(lambda x: np.arctan(x), {"x": stats.cauchy()}, "omp", degree=7, samples=2000)
    assert (result.mean, result.std) == pytest.approx((0, np.pi / 12**0.5), abs=5e-3)


@pytest.mark.parametrize("degree", [1, 2, 3, 4])
def test_indices_of_a_linear_model_at_every_degree(degree):
    inputs = {f"x{i}": stats.norm() for i in range(1, 13)}
    x = sample(inputs, 250)
    result = harness.fit(x, x @ np.arange(1, 13), inputs, solver="omp", degree=degree)
    expected = {f"x{i}": i**2 / 650 for i in range(1, 13)}
    assert result.sobol_first == pytest.approx(expected) and result.sobol_total == pytest.approx(expected)


@pytest.mark.parametrize("solver", ["omp", "ols"])
def test_a_huge_basis_is_refused_with_its_size(solver):
    with pytest.raises(harness.BadInput, match="46,897,636,623,981 terms"):
        harness.propagate(
            lambda x: 1 / 0, dict.fromkeys(map(str, range(100)), stats.norm()), solver, degree=10
        )


@pytest.mark.parametrize("solver", REGRESSIONS)
def test_as_many_terms_as_samples(solver):
    x = sample(SQUARE, 6)
    result = harness.fit(x, np.exp(x).prod(axis=1), SQUARE, solver=solver)
    assert np.isfinite([result.mean, result.std, result.cv_error]).all()
    assert (result.loo_error == np.inf) == (result.terms == 6) == (solver == "ols")


@pytest.mark.parametrize("solver", ["omp", "escape"])
@pytest.mark.parametrize("seed", range(5))
def test_pure_noise_is_called_a_poor_fit(solver, seed):
    inputs = dict.fromkeys("abcdefghij", stats.norm())
    noise = np.random.default_rng(100 + seed).normal(size=50)
    assert "the fit is poor" in str(
        harness.fit(sample(inputs, 50, seed), noise, inputs, solver=solver, degree=3)
    )


@pytest.mark.parametrize(
    ("spoil", "told"),
    [
        (lambda x: x @ [[0.57, 0], [0.43, 1]], r"correlate: x1 and x2 \(0\.[678]"),
        (lambda x: x * [1, 1.1], r"x2 is outside its range \[-1, 1\]"),
        (lambda x: x * [0.1, 1], "do not follow their declared distributions: x1"),
    ],
)
def test_data_at_odds_with_the_inputs_is_named(spoil, told):
    x = spoil(sample(SQUARE, 100))
    with pytest.warns(UserWarning) as caught:
        result = harness.fit(x, x.sum(axis=1), SQUARE)
    assert result.notes[-len(caught) :] == [str(warning.message) for warning in caught]
    assert pd.Series(result.notes).str.contains(told).any()


def test_tables_are_matched_by_name_and_rows_without_output_are_left_out():
    x = pd.DataFrame(sample(SQUARE, 30), columns=["x2", "x1"])
    y = pd.DataFrame({"sum": x.x1 + 2 * x.x2, "product": x.x1 * x.x2})
    y.loc[3, "sum"] = np.nan
    with pytest.warns(UserWarning, match="1 of 30 rows"):
        results = harness.fit(x, y, SQUARE)
    assert results["sum"].sobol_first == pytest.approx({"x1": 0.2, "x2": 0.8})
    assert (
        results["product"].predict(x) == pytest.approx(y["product"]) and results["product"].failed_runs == 1
    )


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"x": np.zeros((2, 30))}, "x must be N × 2"),
        ({"y": np.zeros(29)}, "one value for each of the 30 rows"),
        ({"x": np.full((30, 2), np.nan)}, "row 0 has x1 = nan"),
        ({"solver": "opm"}, "Did you mean 'omp'"),
        ({"solver": "omp", "degre": 2}, "Did you mean 'degree'"),
        ({"solver": "omp", "degree": 0}, "omp.degree: should be greater than or equal to 1, not 0"),
    ],
)
def test_mistakes_are_named(change, told):
    with pytest.raises(harness.BadInput, match=told):
        harness.fit(**{"x": sample(SQUARE, 30), "y": np.arange(30), "inputs": SQUARE} | change)


def test_propagate_gives_what_a_study_gives(tmp_path):
    study = write(
        tmp_path,
        study='seeds = [3]\nvalidation = 50\n[[problem]]\nname = "ishigami"\n'
        '[[solver]]\nname = "escape"\ndegree = 5',
    )
    (record,) = records(study)
    inputs = dict.fromkeys(["x1", "x2", "x3"], stats.uniform(-np.pi, 2 * np.pi))

    def ishigami(x1, x2, x3):
        return np.sin(x1) + 7 * np.sin(x2) ** 2 + 0.1 * x3**4 * np.sin(x1)

    result = harness.propagate(ishigami, inputs, "escape", degree=5, seed=3, validation=50, workers=2)
    for name in ("mean", "std", "terms", "runs", "cv_error", "true_error", "sobol_total"):
        assert getattr(result, name) == pytest.approx(record[name])


def test_escape_runs_as_many_as_its_neediest_output():
    inputs = dict.fromkeys("abcdef", stats.norm())
    both = harness.propagate(lambda x: {"one": x[0], "all": x.sum() + x[0] * x[1]}, inputs, "escape")
    assert (both["one"].terms, both["all"].terms, both["one"].runs) == (2, 8, 2 * 28)
    assert harness.propagate(lambda x: x[0], inputs, "escape").runs == 18


def test_monte_carlo_in_blocks_is_monte_carlo_on_the_same_points():
    seen = []

    def model(x1, x2):
        seen.append(np.where(x1 > 0.9, np.nan, np.exp(x1) + x2))
        return seen[-1]

    with pytest.warns(UserWarning, match="only the region where runs succeed"):
        result = harness.propagate(
            model, SQUARE, "monte_carlo", samples=200_000, design="random", vectorised=True
        )
    values = np.concatenate(seen)
    assert result.runs == len(values) == 200_000 + np.isnan(values).sum()
    assert (result.mean, result.std) == pytest.approx((np.nanmean(values), np.nanstd(values, ddof=1)))
    assert abs(result.mean - (np.exp(0.9) - np.exp(-1)) / 1.9) < 4 * result.mean_se < 0.01


def test_the_thesis_methods_over_200_seeds(tmp_path):
    """Against the medians of an independent implementation: errors in percent, terms and runs."""
    expected = {
        ("wing_weight", "omp"): (0.23, 1.6, 24.5, 50),
        ("wing_weight", "escape"): (0.23, 1.4, 16, 52),
        ("beam", "omp"): (0.20, 1.6, 50, 100),
        ("beam", "escape"): (0.24, 1.7, 12, 62),
    }
    truth = {"wing_weight": (268.203, 48.958), "beam": (0.00838419, 0.00260981)}
    table = harness.run(ROOT / "experiments/thesis_robustness.toml", tmp_path)
    for (problem, solver), cells in table.groupby(["problem", "solver"]):
        errors = 100 * (cells[["mean", "std"]] / list(truth[problem]) - 1).abs().median()
        # The median of 200 absolute errors has a standard error of 8%, and a difference of two has 12%.
        assert errors.tolist() == pytest.approx(expected[problem, solver][:2], rel=0.25)
        assert cells["terms"].median() == pytest.approx(expected[problem, solver][2], abs=1)
        assert cells["runs"].median() == expected[problem, solver][3]
        assert (cells["cv_error"] / cells["true_error"]).median() == pytest.approx(1, abs=0.25)
        assert (cells["true_error"] / cells["loo_error"]).median() > (5 if solver == "omp" else 1)


def test_a_users_own_solvers_py(tmp_path):
    study = write(
        tmp_path,
        solvers="def double(x): return 2 * x",
        problems="OFFSET = 3",
        model="import problems\ndef model(x):\n    import solvers\n"
        "    return solvers.double(x) + problems.OFFSET",
        study='[[problem]]\nmodel.python = "model.py:model"\n'
        'inputs.x = { distribution = "normal", mean = 1, std = 1 }',
    )
    for number, extra in enumerate([[], ["--workers", 2]]):
        assert records(study, "--out", number, *extra, cwd=tmp_path)[0]["mean"] == pytest.approx(5)
    done = subprocess.run(
        [sys.executable, "-c", "import harness"], cwd=tmp_path, text=True, capture_output=True
    )
    assert "problems.py hides the 'problems' package" in done.stderr
