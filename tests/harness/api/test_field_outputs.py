import json

import numpy as np
import pytest

import harness
from harness.storage.records import StreamId
from harness.storage.run_log import open_log, recover
from harness.storage.store import Store
from support import assert_same, mpirun, pce, records, write

MODEL = """
    import numpy as np

    t = np.linspace(0, 1, 50)

    def curve(a, b):
        return {"t": t, "u": a * t + np.exp(b * t), "end": a + np.exp(b)}

    def cut_short(a, b):
        return (a * t + b)[: 30 if a > 0.7 else 50] if b < 0.8 else float("nan")

    def holed(a, b):
        return np.where(t == t[7], np.nan, a)

    def together(a, b):
        return a[:, None] * t + b[:, None]

    def sideways(a, b):
        return together(a, b).T
"""


def study(folder, function, solver='name = "omp"\nsamples = 40\ndegree = 5', head="", model=""):
    text = f"""{head}
        [[problem]]
        model.python = "model.py:{function}"
        {model}
        inputs.a = {{ distribution = "uniform", low = -1, high = 1 }}
        inputs.b = {{ distribution = "uniform", low = -1, high = 1 }}
        [[solver]]
        {solver}
    """
    return write(folder, model=MODEL, study=text)


def test_a_study_stores_fields_and_gives_the_same_under_mpi(tmp_path):
    solvers = 'name = "escape"\ndegree = 4\n[[solver]]\nname = "monte_carlo"\nsamples = 50'
    path = study(tmp_path, "curve", solvers, head="seeds = 2\nvalidation = 10")
    serial = records(path)
    assert_same(records(path, "--out", tmp_path / "mpi", launcher=mpirun(3)), serial)
    assert records(path) == serial
    t, u, end = serial[:3]
    assert (t["components"], u["components"], end["components"]) == (50, 50, None)
    assert t["mean"] == np.linspace(0, 1, 50).tolist() and not any(t["std"])
    assert u["mean"][-1] == pytest.approx(np.sinh(1), abs=0.01) and u["true_error"] < 0.01
    assert u["sobol_first_pointwise"]["a"][0] is None and len(u["std_high"]) == 50
    table = harness.load(tmp_path / "study.results")
    assert table["mean"][1].tolist() == u["mean"] and table["mean"][2] == end["mean"]
    said = pce("run", path).stdout
    assert "A field of 50 components" in said and "same 50 values in every run" in said


def test_a_field_is_fitted_without_the_runs_that_fall_short_and_their_values_are_kept(tmp_path):
    (row,) = records(study(tmp_path, "cut_short"))
    assert row["failed_runs"] > 0 and row["std"][-1] == pytest.approx(np.sqrt(2 / 3))
    ((_, runs),) = Store(tmp_path / "study.results").read().all_runs()
    a, b = runs.x.T
    assert np.array_equal(runs.failed, b >= 0.8)
    short = np.flatnonzero((a > 0.7) & (b < 0.8))[0]
    assert np.isfinite(runs.values["y"][short]).tolist() == [True] * 30 + [False] * 20


def test_a_hole_is_named(tmp_path):
    done = pce("run", study(tmp_path, "holed"))
    assert done.returncode == 1 and "NaN at component 7" in done.stderr


def test_vectorised_fields(tmp_path):
    solvers = 'name = "ols"\n[[solver]]\nname = "monte_carlo"\nsamples = 200_000'
    done = pce("run", study(tmp_path, "together", solvers, model="model.vectorised = true"), "--json")
    fitted, sampled = json.loads(done.stdout)
    assert fitted["std"] == pytest.approx(np.sqrt((np.linspace(0, 1, 50) ** 2 + 1) / 3))
    assert "Monte Carlo on a field takes up to 100,000" in sampled["error"]
    done = pce("run", study(tmp_path, "sideways", model="model.vectorised = true"))
    assert (
        done.returncode and "first axis must be the points" in done.stderr and "Traceback" not in done.stderr
    )


def test_a_field_in_a_task_s_log_comes_back_bit_for_bit(tmp_path):
    stream, values = StreamId("p", "s"), np.random.default_rng(0).random(100)
    with open_log(tmp_path / "log") as log:
        log.started(stream, 0, 2)
        log.succeeded(0, np.zeros(2), {"u": values, "y": np.float64(0.1)}, 1.0, {})
    assert np.array_equal(recover(tmp_path / "log").records.runs_of(stream).values["u"], [values])
