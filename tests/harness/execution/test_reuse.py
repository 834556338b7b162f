"""A model run is paid for once, and a stale one is never used."""

import json
import shutil
import warnings

import numpy as np
import pytest
from counted_study import SOLVERS, calls, counted_study

import harness
from harness.storage.store import Store
from solvers import catalog
from solvers.data import TrainingData
from solvers.methods.ols import Ols
from solvers.requests import Draw, Evaluate
from support import TIMES, pce, write


def stored_runs(folder):
    return sum(len(runs) for _, runs in Store(folder).read().all_runs())


def test_a_sweep_costs_its_largest_cell_and_gives_what_its_cells_give_apart(tmp_path):
    def run(name, solvers):
        study = write(tmp_path, study='design = "random"\n[[problem]]\nname = "wing_weight"\n' + solvers)
        return harness.run(study, tmp_path / name), stored_runs(tmp_path / name)

    values = {"omp": ("b", [2, 3, 4, 5, 6, 7, 8]), "escape": ("m", [1.5, 2, 2.5, 3, 3.5, 4])}
    table = '[[solver]]\nname = "{}"\n{} = {}\n'.format
    together, cost = run("together", "".join(table(name, *sweep) for name, sweep in values.items()))
    apart = [run(f"{key}{v}", table(name, key, v)) for name, (key, sweep) in values.items() for v in sweep]
    for column in ("mean", "std", "runs", "cv_error"):
        assert together[column].tolist() == [one[column][0] for one, _ in apart]
    assert cost == together["runs"].max() <= sum(runs for _, runs in apart) / 5


def test_extending_a_study_runs_only_what_is_new(tmp_path):
    first = harness.run(counted_study(tmp_path, "seeds = 3"))
    cost = calls(tmp_path).total()
    assert cost == first.groupby("seed")["runs"].max().sum()
    assert harness.run(tmp_path / "study.toml").equals(first) and calls(tmp_path).total() == cost

    more = harness.run(counted_study(tmp_path, "seeds = 5"))
    assert more[more["seed"] < 3].reset_index(drop=True).equals(first)
    assert calls(tmp_path).total() == more.groupby("seed")["runs"].max().sum()

    cost = calls(tmp_path).total()
    other = harness.run(counted_study(tmp_path, "seeds = 5", '[[solver]]\nname = "ols"\ndegree = 1'))
    assert set(other["solver"]) == {"ols"} and calls(tmp_path).total() == cost
    assert harness.load(tmp_path / "study.results").equals(other)
    harness.run(counted_study(tmp_path, "seeds = 5", SOLVERS.replace("[4, 7]", "20")))
    assert max(calls(tmp_path).values()) == 1


def test_a_moved_or_relabelled_study_keeps_its_runs(tmp_path):
    harness.run(counted_study(tmp_path / "here"))
    study = shutil.move(tmp_path / "here", tmp_path / "there") / "study.toml"
    study.write_text(study.read_text().replace('"part"', '"bracket"\nmodel.timeout = 100'))
    assert set(harness.run(study)["problem"]) == {"bracket"}
    assert max(calls(study.parent).values()) == 1


FILES = {
    "model.py": "import helper\ndef model(x):\n  from package import lazy\n  return x * helper.A * lazy.B",
    "helper.py": "import pathlib\nA = 1 * float((pathlib.Path(__file__).parent / 'data.txt').read_text())",
    "package/lazy.py": "from .deep import B",
    "package/deep.py": "B = 1",
    "data.txt": "1",
    "study.toml": """
        [[problem]]
        model = { python = "model.py:model", files = ["*.txt"] }
        inputs.x = { distribution = "normal", mean = 1, std = 0.5 }
        [[solver]]
        name = "omp"
    """,
}


@pytest.mark.parametrize(
    ("file", "old", "new", "told"),
    [
        ("model.py", "x *", "2 * x *", "file model.py changed"),
        ("helper.py", "1", "2", "module helper changed"),
        ("package/deep.py", "1", "2", "module package.deep changed"),
        ("data.txt", "1", "2", "file data.txt changed"),
        ("study.toml", "1", "2", "input x changed"),
    ],
)
def test_a_change_is_named_and_nothing_stale_is_used(file, old, new, told, tmp_path):
    (tmp_path / "package").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    assert harness.run(tmp_path / "study.toml")["mean"][0] == pytest.approx(1)
    (tmp_path / file).write_text(FILES[file].replace(old, new))
    with pytest.warns(UserWarning, match=told):
        assert harness.run(tmp_path / "study.toml")["mean"][0] == pytest.approx(2)
    (tmp_path / file).write_text(FILES[file])
    stored = stored_runs(tmp_path / "study.results")
    with warnings.catch_warnings(action="ignore"):
        assert harness.run(tmp_path / "study.toml")["mean"][0] == pytest.approx(1)
    assert stored_runs(tmp_path / "study.results") == stored


def test_retry_failed(tmp_path, monkeypatch):
    model = """
    import os
    def model(x):
        with open(__file__ + ".calls", "a") as file:
            file.write(".")
        if x > 0.7 and "LICENCE" not in os.environ:
            raise OSError("no licence")
        return x**3
    """
    text = '[[problem]]\nmodel.python = "model.py:model"\n'
    text += 'inputs.x = { distribution = "beta", alpha = 1, beta = 1 }'
    study = write(tmp_path, model=model, study=text + "\n[[solver]]\nname = 'omp'\nsamples = 12")
    failed = harness.run(study)["failed_runs"][0]
    monkeypatch.setenv("LICENCE", "1")
    assert harness.run(study)["failed_runs"][0] == failed > 0
    retried = harness.run(study, retry_failed=True).drop(columns=list(TIMES))
    assert len((tmp_path / "model.py.calls").read_text()) <= 12 + 2 * failed
    assert retried.equals(harness.load(tmp_path / "study.results").drop(columns=list(TIMES)))
    assert retried.equals(harness.run(study, tmp_path / "clean").drop(columns=list(TIMES)))


class Chooser(Ols):
    """Its points differ a little each time, as they would from one node of a cluster to another."""

    def solve(self, space):
        drawn = yield Draw(12)
        points = (
            np.linspace(-1, 1, 8)[:, None] * [1, 1, 1] + np.random.default_rng().normal(size=(8, 3)) * 1e-6
        )
        chosen = yield Evaluate(points * [1, 0.99, 1])
        assert chosen.failed.tolist() == [False] * 7 + [True]
        z = np.vstack([drawn.points, chosen.points])
        return {
            name: self.fit(TrainingData.of(space, z, np.append(y, chosen.values[name])))
            for name, y in drawn.values.items()
        }


def test_chosen_points_are_replayed_from_the_record(tmp_path, monkeypatch):
    monkeypatch.setitem(catalog.SOLVERS, "chooser", "")
    monkeypatch.setattr(catalog, "resolve_name", lambda _: Chooser)
    first = harness.run(counted_study(tmp_path, "", '[[solver]]\nname = "chooser"'))
    assert first["runs"][0] == calls(tmp_path).total() == 20 + first["failed_runs"][0] - 1
    # Validation runs make it another cell, so the solver is run again.
    again = harness.run(counted_study(tmp_path, "validation = 2", '[[solver]]\nname = "chooser"'))
    assert (
        again["mean"].tolist() == first["mean"].tolist() and calls(tmp_path).total() <= first["runs"][0] + 3
    )


def test_dry_run_bounds_the_runs_and_writes_nothing(tmp_path):
    study = counted_study(tmp_path, "seeds = 2\nvalidation = 10")
    # ESCAPE at degree 3 can reach all 20 terms, with 2 runs each.
    assert "6 cells in 2 groups, 6 to run. At most 90 new model runs" in pce("run", study, "--dry-run").stdout
    assert not calls(tmp_path) and not (tmp_path / "study.results").exists()
    harness.run(study)
    assert [cell["done"] for cell in json.loads(pce("run", study, "--dry-run", "--json").stdout)] == [
        True
    ] * 6
