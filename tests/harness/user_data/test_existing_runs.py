"""`pce fit` and `pce sample`, against closed forms and against `pce run`."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import harness
from harness.errors import BadInput
from harness.storage.store import Store
from harness.user_data.checks import disagreements
from harness.user_data.design import Sample
from harness.user_data.fitting import fit_table, read_runs, read_solvers
from harness.user_data.given_runs import given_runs
from harness.user_data.inputs import InputsFile
from problems.tables import read_table
from solvers.inputs.space import InputSpace
from support import ROOT, pce, write

INPUTS = """
inputs.a = { distribution = "uniform", low = -1, high = 1 }
inputs.b = { distribution = "normal", mean = 10, std = 2 }
"""
STUDY = 'design = "{}"\nseeds = [3]\n[[problem]]\nmodel.python = "model.py:f"' + INPUTS.replace(
    "{", "{{"
).replace("}", "}}")
STUDY += '[[solver]]\nname = "omp"\nsamples = 20\n'
MODEL = "def f(a, b):\n    return 3 * a + b\n"
STD = 7**0.5


def runs(count=40, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.uniform(-1, 1, count), "b": rng.normal(10, 2, count)})
    return frame.assign(y=3 * frame.a + frame.b)


@pytest.fixture
def fit(tmp_path):
    def fit(frame, inputs=INPUTS, solver="omp", settings=(), workers=None, **options):
        frame.to_csv(tmp_path / "runs.csv", index=False)
        (tmp_path / "inputs.toml").write_text(inputs)
        table = read_runs(tmp_path / "runs.csv", tmp_path / "inputs.toml", **options)
        fit_table(table, read_solvers([solver], settings), Store(tmp_path / "out"), workers)
        return harness.load(tmp_path / "out").set_index("output"), "\n".join(table.notes)

    return fit


def test_the_manual_from_design_to_report(tmp_path):
    page = (ROOT / "docs/existing-runs.md").read_text()
    (tmp_path / "inputs.toml").write_text(re.findall(r"```toml\n(.*?)```", page, re.S)[0])
    fitting, sampling, extending = re.findall(r"^pce ([^#\n]*)", page, re.M)
    assert pce(*sampling.split(), cwd=tmp_path).returncode == 0
    frame = pd.read_csv(tmp_path / "runs.csv")
    frame.assign(stress=frame.load * frame.width).to_csv(tmp_path / "runs.csv", index=False)
    filled = (tmp_path / "runs.csv").read_text()
    again = pce(*sampling.split(), cwd=tmp_path)
    assert again.returncode == 2 and (tmp_path / "runs.csv").read_text() == filled
    assert "Runs 41 to 60" in pce(*extending.split(), cwd=tmp_path).stdout
    done = pce(*fitting.split(), cwd=tmp_path)
    assert "good" in done.stdout and "stress" in (tmp_path / "runs.results/report.html").read_text()
    assert harness.load(tmp_path / "runs.results")["mean"][0] == pytest.approx(1500, rel=1e-3)


def test_json_and_the_other_commands(tmp_path):
    frame = runs().rename(columns=str.upper)[["Y", "B", "A"]]
    frame.loc[[3, 7], "Y"] = np.nan
    frame.to_csv(tmp_path / "runs.csv", index=False)
    (tmp_path / "inputs.toml").write_text(INPUTS)
    options = ["--inputs", "inputs.toml", "--output", "y", "--solver", "ols", "--set", "degree=3", "--json"]
    done = pce("fit", "runs.csv", *options, cwd=tmp_path)
    (record,) = json.loads(done.stdout)
    assert (record["runs"], record["failed_runs"], record["degree"], record["output"]) == (40, 2, 3, "y")
    assert (record["mean"], record["std"]) == pytest.approx((10, STD))
    assert record["sobol_total"] == pytest.approx({"a": 3 / 7, "b": 4 / 7})
    assert "lines 5, 9" in done.stderr
    (status,) = json.loads(pce("status", "runs.results", "--json", cwd=tmp_path).stdout)
    assert status["failures"] == {"no value for y": 2}
    surrogate = harness.load_surrogate(tmp_path / "runs.results")
    assert surrogate.predict([[1, 8]]) == pytest.approx([11]) and "lines 5, 9" in surrogate.notes[0]


@pytest.mark.parametrize("design", ["sobol", "random", "lhs"])
def test_a_sample_is_what_a_study_draws_and_goes_on_from_there(tmp_path, design):
    study = write(tmp_path, study=STUDY.format(design), model=MODEL)
    expected = harness.run(study)
    ((_, drawn),) = Store(tmp_path / "study.results").read().all_runs()
    (tmp_path / "model.py").unlink()
    file = InputsFile.read(study)
    sample = Sample.of(file, file.declared()[1], 20, None, None)
    (path := tmp_path / "runs.csv").write_text("".join(sample.text([])))
    assert read_table(path).columns(["a", "b"]).tolist() == drawn.x.tolist()

    frame = pd.read_csv(path).assign(y=drawn.values["y"])
    frame.to_csv(path, index=False)
    table = read_runs(path, study)
    fit_table(table, read_solvers(["omp"], []), Store(tmp_path / "out"))
    assert harness.load(tmp_path / "out")["std"][0] == pytest.approx(expected["std"][0])
    before = (tmp_path / "study.results/results.h5").read_bytes()
    with pytest.raises(BadInput, match="results of a study"):
        fit_table(table, read_solvers(["omp"], []), Store(tmp_path / "study.results"))
    assert (tmp_path / "study.results/results.h5").read_bytes() == before

    frame.drop([2, 5]).sort_values("a").round(3).to_csv(path, index=False)
    more = Sample.of(file, sample.space, 7, None, None).after(read_table(path))
    whole = Sample(sample.space, design, 3, 27, size=20)
    assert "".join(more.text([])).splitlines()[1:] == "".join(whole.text([])).splitlines()[21:]
    with pytest.raises(BadInput, match="seed 4"):
        Sample.of(file, sample.space, 7, None, 4).after(read_table(path))


def test_a_changed_table_takes_the_place_of_the_old_one(fit):
    first = runs()
    for frame, mean in [(first, 10), (first.assign(y=first.y + 5)[:25], 15), (first, 10)]:
        found, _ = fit(frame)
        assert found["mean"].tolist() == pytest.approx([mean]) and found["runs"].tolist() == [len(frame)]


def test_without_output_every_column_of_results_is_fitted(fit):
    frame = runs().assign(Run=range(40), mesh=2, note="fine", z=lambda one: one.a**2, rare=np.nan)
    frame.loc[:3, "rare"] = [1, 5, 2, 8]
    found, notes = fit(frame, workers=2)
    assert found["mean"].to_dict() == pytest.approx({"y": 10, "z": 1 / 3})
    assert "mesh (constant), note (text in line 2), rare (mostly empty)" in notes


def test_columns_as_a_field(fit, tmp_path):
    frame = runs()
    fit(frame.assign(**{f"p_{t}": t * frame.y for t in (10, 0.5, 2)}), fields=["p_*"])
    found = harness.load_surrogate(tmp_path / "out", "p")
    assert found.mean == pytest.approx([5, 20, 100]) and found.std == pytest.approx(
        STD * np.array([0.5, 2, 10])
    )
    with pytest.raises(BadInput, match="also p_max"):
        fit(frame.assign(p_1=frame.y, p_2=frame.y, p_max=frame.y), fields=["p_*"])


@pytest.mark.parametrize("key", ["x*", "x{8..10}"])
def test_one_line_for_many_inputs(fit, key):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["x10", "x9", "x8"])
    frame["x9"] *= 2
    inputs = f'inputs."{key}" = {{ distribution = "normal", mean = 0, std = 1 }}\n'
    inputs += 'inputs.x9 = { distribution = "normal", mean = 0, std = 2 }'
    found, _ = fit(frame.assign(xsum=frame.sum(axis=1)), inputs, outputs=["xsum"])
    assert found["sobol_first"]["xsum"] == pytest.approx({"x8": 1 / 6, "x10": 1 / 6, "x9": 4 / 6})


@pytest.mark.parametrize("solver", ["omp", "auto"])
def test_repeated_rows_do_not_flatter_the_error(fit, solver):
    noise = runs(20).assign(y=np.random.default_rng(1).normal(size=20))
    once, _ = fit(noise, solver=solver)
    thrice, notes = fit(pd.concat([noise, noise, noise.round(9)]), solver=solver)
    assert (
        thrice["cv_error"]["y"] == pytest.approx(once["cv_error"]["y"], rel=1e-3) and "lines 22, 23" in notes
    )
    assert thrice["verdict"]["y"] == "poor"


def test_repeats_that_differ_add_their_scatter(fit):
    found, notes = fit(pd.concat([runs().assign(y=lambda one, by=by: one.y + by) for by in (1, -1)]))
    assert (
        found["std"]["y"] == pytest.approx((STD**2 + 1) ** 0.5) and "y differs between those repeats" in notes
    )


def test_the_steps_of_finite_differences_are_one_point_and_a_narrow_sample_is_not():
    space = InputSpace(dict.fromkeys(map(str, range(40)), stats.norm()))
    centres = np.random.default_rng(0).normal(size=(30, 40))
    stars = (centres[:, None] + 1e-4 * np.eye(41, 40, -1)).reshape(-1, 40)
    assert given_runs(space, stars, {"y": stars[:, 0]}).z == pytest.approx(centres, abs=1e-5)
    assert len(given_runs(space, 1e-5 * centres, {"y": centres[:, 0]}).z) == 30


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 9), min_size=1, max_size=30).filter(lambda rows: len(set(rows)) > 2))
def test_each_distinct_point_is_kept_once(rows):
    frame = runs(10).iloc[rows]
    space = InputSpace({"a": stats.uniform(-1, 2), "b": stats.norm(10, 2)})
    found = given_runs(space, frame[["a", "b"]].to_numpy(), {"y": frame.y.to_numpy()})
    assert found.values["y"].tolist() == frame.drop_duplicates().y.tolist()


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (
            lambda one: one.assign(a=one.a.mask(one.index == 4, 1.5)),
            r"a is outside its range \[-1, 1\] in line 6",
        ),
        (lambda one: one.assign(b=one.b.mask(one.index == 0, 100)), "b is too far out .* in line 2"),
        (
            lambda one: one.assign(b=10 + (one.b - 10) / 2),
            r"do not follow .*: b \(.*declared 8.651 and 11.35",
        ),
        (lambda one: one.assign(b=10 + 2.8 * one.a + 0.6 * (one.b - 10)), "correlate: a and b"),
    ],
)
def test_data_at_odds_with_the_inputs_are_named(fit, change, note):
    assert re.search(note, fit(change(runs(100)))[1])


def test_correlated_inputs(fit):
    frame = runs(200)
    frame["a"] = 0.4 * (frame.b - 10) + 0.6 * np.random.default_rng(1).normal(size=200)
    frame["y"] = 3 * frame.a + frame.b
    inputs = INPUTS.replace('"uniform", low = -1, high = 1', '"normal", mean = 0, std = 1')
    found, notes = fit(frame, inputs + "correlation.a.b = 0.8")
    assert not notes and found["std"]["y"] == pytest.approx((9 + 4 + 2 * 3 * 2 * 0.8) ** 0.5)
    assert re.search(r"a and b \(0.\d\d, declared 0.29\)", fit(frame, inputs + "correlation.a.b = 0.3")[1])
    assert not fit(frame, inputs + re.search(r"correlation\.spearman.*\d", fit(frame, inputs)[1])[0])[1]


def test_honest_samples_raise_no_alarm():
    inputs = {"a": stats.uniform(), "b": stats.lognorm(1), "c": stats.beta(2, 5), "d": stats.norm()}
    correlation, measured = {"spearman": {"a": {"d": 0.9}}}, np.random.default_rng(0).normal(size=30)
    true, declared = InputSpace(inputs, correlation), InputSpace(inputs | {"d": measured}, correlation)
    for seed in range(200):
        x = true.to_physical(true.quantiles(np.random.default_rng(seed).random((5 + 3 * seed, 4))))
        assert not [note for one in (true, declared) for note in disagreements(one, x, one.to_standard(x))]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            lambda one: one.assign(a=one.a.mask(one.index == 1)),
            {},
            "line 3, column a: the input has no value",
        ),
        (lambda one: one.assign(y=np.nan), {"outputs": ["y"]}, "no row has a value for y"),
        (lambda one: one.drop(columns="y"), {}, "no column of results"),
        (lambda one: one.iloc[[0, 1] * 9], {}, "3 different points, and these rows repeat 2"),
        (lambda one: one[:2], {}, "cannot fit .* not 2"),
        (lambda one: one, {"outputs": ["A"]}, "A is an input"),
        (lambda one: one, {"settings": ["samples=10"]}, "takes all of the table's"),
        (lambda one: one, {"settings": ["degre=3"]}, "Did you mean 'degree'"),
        (lambda one: one, {"solver": "sparse_grid"}, "chooses its own points"),
        (
            lambda one: one,
            {"inputs": 'inputs.a = {distribution = "lognormal", mean = 1, std = 1}'},
            "line 3 has a = -",
        ),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(fit, tmp_path, change, options, message):
    with pytest.raises(BadInput, match=message):
        fit(change(runs()), **options)
    assert not (tmp_path / "out").exists()
