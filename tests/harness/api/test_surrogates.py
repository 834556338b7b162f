"""Saving and loading surrogates, and `pce predict`."""

import csv
import io
import json
import math
import re
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from typer.testing import CliRunner

import harness
from harness.analysis import analyse
from harness.cli.application import application
from harness.errors import BadInput
from problems.inputs.truncation import Truncated
from solvers.inputs.space import InputSpace
from support import ROOT, pce, write

MODEL = """
import math
import numpy as np

def model(a, b, c):
    return {"y": a * c + math.log(b), "wave": math.sin(a + c), "u": np.arange(3.0) * a + c}
"""
PROBLEM = """
[[problem]]
name = "toy"
model.python = "model.py:model"
inputs.a = { distribution = "normal", mean = 1, std = 0.5 }
inputs.b = { distribution = "lognormal", mu = 0, sigma = 0.3 }
inputs.c = { distribution = "uniform", low = -1, high = 1 }
"""
SOLVER = '[[solver]]\nname = "omp"\ndegree = 2\nsamples = 40\n'
INPUTS = {"a": stats.norm(1, 0.5), "b": stats.lognorm(0.3), "c": stats.uniform(-1, 2)}


def drawn(inputs, count, seed=0, correlation=None):
    space = InputSpace(inputs, correlation)
    return space.to_physical(space.quantiles(np.random.default_rng(seed).random((count, len(inputs)))))


def fitted(inputs=INPUTS, correlation=None, **settings):
    x = drawn(inputs, 40, correlation=correlation)
    settings = settings or {"solver": "omp", "degree": 2}
    return harness.fit(
        x,
        np.sin(x.argsort(axis=0).argsort(axis=0).sum(axis=1) / 40),
        inputs,
        correlation=correlation,
        **settings,
    )


def studied(folder, text):
    harness.run(write(folder, model=MODEL, study=text), out=folder / "results")
    (folder / "model.py").unlink()
    (folder / "study.toml").unlink()
    return folder / "results"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return studied(tmp_path_factory.mktemp("one"), PROBLEM + SOLVER)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    solvers = SOLVER.replace("40", "[12, 60]") + SOLVER.replace("omp", "ols").replace("2", "1")
    others = (
        '[[solver]]\nname = "monte_carlo"\nsamples = 50\n[[problem]]\nname = "beam"\ndimension = [5, 6]\n'
    )
    return studied(tmp_path_factory.mktemp("sweep"), "seeds = 3\n" + PROBLEM + solvers + others)


def assert_same(loaded, result):
    x = drawn(result.space.distributions, 30, seed=5)
    assert type(loaded) is type(result) and loaded.space.names == result.space.names
    np.testing.assert_array_equal(loaded.predict(x), result.predict(x))
    np.testing.assert_array_equal(loaded.gradient(x), result.gradient(x))
    np.testing.assert_array_equal(*(one.interval("prediction", 0.8, x=x) for one in (loaded, result)))
    np.testing.assert_array_equal(loaded.quantile(0.9), result.quantile(0.9))
    for name in ("mean", "cv_error", "loo_error", "true_error", "runs", "failed_runs", "terms", "notes"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(result, name), err_msg=name)
    np.testing.assert_allclose(loaded.std, result.std, rtol=1e-15)
    for name in ("mean", "std"):
        np.testing.assert_allclose(loaded.interval(name), result.interval(name), rtol=1e-14)
    for name in ("sobol_first", "sobol_total"):
        # Under correlation they are integrated again, and BLAS rounds by its number of threads.
        rounding = 1e-13 * result.space.dependent
        np.testing.assert_allclose(
            *(list(getattr(one, name).values()) for one in (loaded, result)), rtol=0, atol=rounding
        )
        np.testing.assert_allclose(
            *(list(one.interval(name).values()) for one in (loaded, result)), rtol=1e-14, atol=rounding
        )


def reloaded(result, folder):
    harness.save_surrogate(result, folder / "saved.h5")
    return harness.load_surrogate(folder / "saved.h5")


def test_a_folder_needs_no_model(results):
    loaded = harness.load_surrogate(results)
    a, b, c = (x := drawn(INPUTS, 20)).T
    assert list(loaded) == ["y", "wave", "u"]
    assert loaded["y"].predict(x) == pytest.approx(a * c + np.log(b))
    assert loaded["u"].predict(x) == pytest.approx(np.outer(a, [0, 1, 2]) + c[:, None])
    assert_same(harness.load_surrogate(results / "results.h5", "wave"), loaded["wave"])


def test_a_folder_can_be_saved_as_a_file(results, tmp_path):
    loaded = harness.load_surrogate(results)
    again = reloaded(loaded, tmp_path)
    assert list(again) == list(loaded)
    for name in loaded:
        assert_same(again[name], loaded[name])


def test_loading_imports_no_pandas(results, tmp_path):
    harness.save_surrogate(fitted(), tmp_path / "saved.h5")
    code = "import sys, harness; [*map(harness.load_surrogate, sys.argv[1:])]; print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, results, tmp_path / "saved.h5"]) == b"False\n"


def test_the_default_is_what_the_report_features(sweep):
    loaded, case = harness.load_surrogate(sweep, "wave", problem="toy"), analyse(sweep).case("toy", "wave")
    assert loaded.runs == 60 and loaded.mean == case.result().mean
    errors = case.rows_of(case.best_fit)["cv_error"]
    assert loaded.cv_error == pytest.approx(errors.median()) and "samples=60" in loaded.notes[-1]


def test_choosing_a_fit(sweep):
    rows = harness.load(sweep).query("problem == 'toy' and output == 'wave' and seed == 2").set_index("runs")
    for solver, runs in {"ols": 40, "OMP": 60, "omp samples=12 degree=2": 12}.items():
        assert (
            harness.load_surrogate(sweep, "wave", problem="toy", solver=solver, seed=2).mean
            == rows["mean"][runs]
        )
    assert harness.load_surrogate(sweep, problem="beam dimension=6").space.dimension == 6


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({}, "toy; beam dimension=5; beam dimension=6"),
        ({"problem": "beam"}, "one of: beam dimension=5; beam dimension=6"),
        ({"problem": "tyo"}, "unknown problem"),
        ({"problem": "toy", "output": "z"}, "unknown output"),
        ({"problem": "toy", "solver": "lars"}, "unknown solver"),
        ({"problem": "toy", "solver": "monte_carlo"}, "builds no expansion"),
        ({"problem": "toy", "seed": 7}, "no result for seed 7"),
    ],
)
def test_a_choice_that_cannot_be_met(sweep, choice, message):
    with pytest.raises(BadInput, match=message):
        harness.load_surrogate(sweep, **choice)


numbers, sizes = st.floats(-50, 50), st.floats(0.01, 30)
shapes = st.floats(1, 4)
laws = st.one_of(
    st.builds(stats.uniform, numbers, sizes),
    st.builds(stats.norm, loc=numbers, scale=sizes),
    st.builds(stats.beta, shapes, shapes, numbers, sizes),
    st.builds(stats.gamma, shapes, numbers, scale=sizes),
    st.builds(stats.lognorm, s=st.floats(0.1, 1), scale=sizes),
    st.builds(stats.loguniform, st.floats(0.1, 0.9), shapes, numbers),
    st.builds(stats.t, st.integers(2, 5)),
    st.builds(stats.Normal, mu=numbers, sigma=sizes),
    st.builds(Truncated, st.just(stats.norm(0.3, 2)), st.floats(-1, 1), st.just(math.inf)),
)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.lists(laws, min_size=1, max_size=3))
def test_any_inputs_come_back_bit_for_bit(tmp_path_factory, chosen):
    result = fitted(dict(zip(["z/é", "=a", "m n"], chosen, strict=False)))
    assert_same(reloaded(result, tmp_path_factory.mktemp("saved")), result)


@pytest.mark.parametrize(
    "make",
    [
        lambda: fitted(solver="auto"),
        lambda: fitted(correlation={("a", "b"): 0.6, "spearman": {"b": {"c": -0.3}}}),
        lambda: fitted(INPUTS | {"b": np.random.default_rng(0).gamma(2, size=300)}),
        lambda: harness.propagate(lambda a, b, c: 2.5, INPUTS, "omp", degree=1),
        lambda: harness.propagate(lambda a, b, c: a * b, INPUTS, "sparse_grid", level=2),
        lambda: harness.propagate(
            lambda a, b, c: np.sin(np.arange(9) * a / 5 + c), INPUTS, "omp", degree=3, validation=9
        ),
    ],
    ids=["auto", "correlated", "samples", "constant", "sparse_grid", "field"],
)
def test_every_kind_of_result_comes_back(make, tmp_path):
    result = make()
    assert_same(reloaded(result, tmp_path), result)


class Ramp(stats.rv_continuous):
    def _pdf(self, x):
        return 2 * x

    def _ppf(self, p):
        return np.sqrt(p)

    def _cdf(self, x):
        return x**2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fitted({"r": Ramp(a=0, b=1, name="norm")()}), "input 'r': a Ramp cannot be written"),
        (lambda: harness.propagate(lambda a, b, c: a, INPUTS, "monte_carlo", samples=20), "Monte Carlo"),
        (lambda: {"p": fitted(), "q": fitted({"a": stats.norm()})}, "different inputs"),
        (dict, "give a result"),
        (lambda: "saved.h5", "give a result"),
    ],
)
def test_what_cannot_be_saved(make, message, tmp_path):
    with pytest.raises(BadInput, match=message):
        harness.save_surrogate(make(), tmp_path / "saved.h5")
    assert not list(tmp_path.iterdir())


def test_saving_replaces_only_a_saved_surrogate(results, tmp_path):
    shutil.copy(results / "results.h5", tmp_path / "copy.h5")
    (tmp_path / "link.h5").symlink_to(results / "results.h5")
    (tmp_path / "runs.csv").write_text("a,y\n1,2\n")
    result = fitted()
    for path in (results / "results.h5", *tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(BadInput, match="kept"):
            harness.save_surrogate(result, path)
        assert path.read_bytes() == before
    reloaded(fitted(solver="ols", degree=1), tmp_path)
    assert_same(reloaded(result, tmp_path), result)


def test_files_that_cannot_be_loaded(tmp_path):
    harness.save_surrogate(fitted(), path := tmp_path / "saved.h5")
    (tmp_path / "cut.h5").write_bytes(path.read_bytes()[:5000])
    (tmp_path / "points.csv").write_text("a,b,c\n1,1,1\n")
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] += 1
    for name, message in {
        "saved.h5": "Upgrade",
        "cut.h5": "damaged",
        "points.csv": "neither",
        "none": "not exist",
        ".": "no results",
    }.items():
        with pytest.raises(BadInput, match=message):
            harness.load_surrogate(tmp_path / name)


POINTS = "case,C,b [m],a\nfine,1,1.5,0.7\nwide,1.2,1,1\nnegative,0,-1,1\nremote,0,1,4\ngap,0,,1\n"


def predict(*arguments):
    return CliRunner().invoke(application(), ["predict", *map(str, arguments)], catch_exceptions=False)


def exact_table(text):
    header, *rows = csv.reader(io.StringIO(text))
    return pd.DataFrame([[float(cell or "nan") for cell in row] for row in rows], columns=header)


@pytest.fixture
def points(tmp_path):
    (tmp_path / "points.csv").write_text(POINTS)
    return tmp_path / "points.csv"


def test_predicting_a_table(results, points):
    done = pce("predict", results, points, "--gradient", "--level", "80%")
    assert done.returncode == 0, done.stderr
    table = exact_table(done.stdout)
    assert table["y"].tolist() == pytest.approx(
        [0.7 + math.log(1.5), 1.2, math.nan, 0, math.nan], nan_ok=True, abs=1e-9
    )
    assert table.loc[0, ["d(y)/d(a)", "d(y)/d(b)", "d(y)/d(c)"]].tolist() == pytest.approx([1, 1 / 1.5, 0.7])
    assert table.loc[0, ["u[2]", "d(u)/d(a)[2]", "d(u)/d(c)[0]"]].tolist() == pytest.approx([2.4, 2, 1])
    assert table.iloc[4, 3:-2].isna().all()
    wave = harness.load_surrogate(results, "wave")
    np.testing.assert_array_equal(
        table[["wave_low", "wave_high"]].T[[0, 1]], np.array(wave.interval("prediction", 0.8, x=table))[:, :2]
    )
    assert table["outside_support"].tolist() == wave.outside_support(table).tolist() == [0, 1, 1, 0, 1]
    assert table["far_from_runs"].tolist() == wave.far_from_runs(table).tolist()
    assert table["far_from_runs"][[0, 3]].tolist() == [0, 1]
    for note in (r"support of b, c.*lines 3, 4\)", r"far from the runs.*line 5\)", r"line 6\): a value of b"):
        assert re.search(note, done.stderr)
    assert "Warning" not in done.stderr


def test_json_and_csv_agree_over_many_blocks(results, tmp_path):
    x = drawn(INPUTS, 9000)
    np.savetxt(tmp_path / "many.txt", x, header="a b c", comments="")
    rows = json.loads(predict(results, tmp_path / "many.txt", "--json").stdout)
    table = exact_table(predict(results, tmp_path / "many.txt").stdout)
    np.testing.assert_array_equal([np.hstack(list(row.values())) for row in rows], table)
    np.testing.assert_array_equal(table[["a", "b", "c"]], x)
    assert len(rows[0]["u_low"]) == 3 and rows[0]["outside_support"] is False


def test_names_stay_text_and_apart(tmp_path):
    result = fitted({"a": stats.norm()})
    harness.save_surrogate({"=1+1": result, "a": result, 'x,"y"': result}, tmp_path / "saved.h5")
    (tmp_path / "points.csv").write_text("a\n0.5\n")
    header, row = csv.reader(io.StringIO(predict(tmp_path / "saved.h5", tmp_path / "points.csv").stdout))
    assert [header[at] for at in (0, 1, 4, 7)] == ["a", "'=1+1", "a_", 'x,"y"'] and len(row) == len(header)


@pytest.mark.parametrize("name", ["out.csv", "out.json"])
def test_out_replaces_only_predictions(results, points, name):
    out = points.with_name(name)
    predict(results, points, "--out", out)
    assert predict(results, points, "--out", out, "--output", "wave").stdout == ""
    table = pd.read_csv(out) if name == "out.csv" else pd.read_json(out)
    assert list(table)[3:] == ["wave", "wave_low", "wave_high", "outside_support", "far_from_runs"]
    out.write_text(POINTS)
    with pytest.raises(BadInput, match="is kept"):
        predict(results, points, "--out", out)
    assert out.read_text() == POINTS and len(list(out.parent.iterdir())) == 2


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\n1,1\n", [], "no column 'c'"),
        ("a,b,c\n1,1,0\n1,one,0\n", [], "line 3"),
        (POINTS, ["--level", "95"], "between 0 and 1"),
        (POINTS, ["--output", "wav"], "Did you mean 'wave'"),
    ],
)
def test_bad_input_to_predict(results, points, text, options, message):
    points.write_text(text)
    with pytest.raises(BadInput, match=message):
        predict(results, points, *options)


def test_the_manual_s_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = {}
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/surrogates.md").read_text(), re.S)[0], found)
    assert found["surrogate"].predict([0.15, 9e3]) == pytest.approx(9e3 / (2e9 * 0.15**3), rel=1e-3)
