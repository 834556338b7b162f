import math
from concurrent.futures import BrokenExecutor

import numpy as np
import pytest
from counted_study import calls, counted_study
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import harness
from harness.execution.backends.local import exit_status
from harness.execution.stream import FAILURE_LEAD, MostlyFailing, Stream
from harness.storage.records import StreamId
from harness.storage.runs import Runs
from harness.storage.store import Store
from solvers.inputs.designs import design
from support import mpirun, pce, records, write

SQUARE = {"x1": stats.uniform(-1, 2), "x2": stats.uniform(-1, 2)}
STUDY = """
[[problem]]
model.python = "model.py:model"
inputs.x1 = { distribution = "uniform", low = -1, high = 1 }
inputs.x2 = { distribution = "uniform", low = -1, high = 1 }
[[solver]]
name = "omp"
samples = 40
"""


def test_failures_are_stored_counted_replaced_and_reported(tmp_path):
    study = write(
        tmp_path, study=STUDY, model="def model(x1, x2): return float('nan') if x1 > 0.8 else x1 + 2 * x2"
    )
    (record,) = records(study)
    assert record["sobol_first"] == pytest.approx({"x1": 0.2, "x2": 0.8})
    ((_, runs),) = Store(tmp_path / "study.results").read().all_runs()
    assert np.array_equal(runs.failed, runs.x[:, 0] > 0.8) and set(runs.failures.values()) == {
        "the output 'y' is NaN"
    }
    assert record["runs"] == len(runs) == 40 + record["failed_runs"] > 40
    said = pce("run", study).stdout
    assert f"{record['failed_runs']} of {record['runs']} runs failed" in said and "extrapolates" in said


@pytest.mark.parametrize("launcher", [[], mpirun(3)], ids=["serial", "mpi"])
def test_when_every_run_fails_it_stops_early_and_shows_why(launcher, tmp_path):
    model = "import time\ndef model(x1, x2):\n    time.sleep(0.06)\n    raise ValueError('bad mesh')"
    study = write(tmp_path, study="seeds = 50\n" + STUDY, model=model)
    done = pce("run", study, launcher=launcher)
    assert done.returncode == 1 and "ValueError: bad mesh" in done.stderr and "line 4" in done.stderr

    def cost():
        return sum(len(runs) for _, runs in Store(tmp_path / "study.results").read().all_runs())

    assert (first_cost := cost()) < 2 * FAILURE_LEAD
    assert pce("run", study, launcher=launcher).returncode == 1 and cost() == first_cost


def test_one_cell_that_cannot_be_fitted_does_not_end_the_sweep(tmp_path):
    study = counted_study(tmp_path, "", '[[solver]]\nname = "ols"\nsamples = [5, 20]')
    failed, *fitted = records(study, status=1)
    assert "5 runs cannot determine 10 terms" in failed["error"] and failed["mean"] is None
    assert [record["error"] for record in fitted] == [None, None] and calls(tmp_path).total() == fitted[0][
        "runs"
    ]


def test_a_worker_that_breaks_without_an_exit_code_is_not_said_to_have_ended_with_0():
    code, words = exit_status(BrokenExecutor("A result has failed to un-serialize. Please ensure more."))
    assert code is None and words == "an unknown exit status (A result has failed to un-serialize)"


def raises(x1, x2):
    if np.any(x1 > 0.8):
        raise SystemExit(1)
    return {"a": x1 + 2 * x2, "b": x1}


@pytest.mark.parametrize(
    ("model", "vectorised"),
    [
        (raises, False),
        (raises, True),
        (lambda x1, x2: {"a": x1 + 2 * x2, "b": None if x1 > 0.8 else x1}, False),
        (lambda x1, x2: {"a": x1 + 2 * x2, "b": np.where(x1 > 0.8, math.inf, x1)}, True),
        (lambda x1, x2: {"a": x1 + 2 * x2, "b": np.ma.masked_greater(x1, 0.8)}, True),
    ],
)
def test_every_way_of_failing_fails_that_run_alone(model, vectorised):
    with pytest.warns(UserWarning, match="runs failed"):
        results = harness.propagate(model, SQUARE, "omp", samples=60, vectorised=vectorised)
    x1 = 2 * design("sobol", 2, 0).points(0, results["a"].runs)[:, 0] - 1
    assert results["a"].failed_runs == (x1 > 0.8).sum() == results["a"].runs - 60
    assert results["a"].sobol_first == pytest.approx({"x1": 0.2, "x2": 0.8}) and results["b"].terms == 2


def test_a_function_that_is_not_really_vectorised_is_refused():
    with pytest.raises(harness.StudyFailed, match="gave one number"):
        harness.propagate(lambda x: np.sum(x), SQUARE, vectorised=True)


@given(
    st.lists(st.booleans(), min_size=120, max_size=120), st.integers(1, 40), st.randoms(use_true_random=False)
)
def test_a_stream_answers_the_same_in_any_order_of_arrival(fails, wanted, random):
    stream = Stream(StreamId("", ""), 1, lambda start, stop: np.zeros((stop - start, 1)), False)
    answer, under_way, started = stream.request(wanted), [], []
    while not answer.done():
        while stream.queued:
            under_way += stream.queued.popleft()
        started.append(index := under_way.pop(random.randrange(len(under_way))))
        failures = {index: "no"} if fails[index] else {}
        stream.add(Runs(np.array([index]), np.zeros((1, 1)), {"y": np.ones(1)}, np.zeros(1), failures))

    successes = np.flatnonzero(~np.array(fails))[:wanted]
    lead = np.cumsum(np.where(fails, 1, -1))[: successes[-1] + 1 if len(successes) == wanted else None]
    if lead.max() >= FAILURE_LEAD:
        assert isinstance(answer.exception(), MostlyFailing)
        assert answer.exception().runs == (lead >= FAILURE_LEAD).argmax() + 1
    else:
        assert np.array_equal(stream.first_successes(wanted), successes)
        assert sorted(started) == list(range(successes[-1] + 1)) and not under_way


@pytest.mark.parametrize("workers", [None, 2])
def test_a_problem_that_always_fails_does_not_stop_the_others(workers, tmp_path):
    others = '[[problem]]\nname = ["ishigami", "toy_linear"]'
    model = "import time\ndef model(x1, x2):\n    time.sleep(0.01)\n    return None"
    with pytest.warns(UserWarning, match="not a real number"):
        table = harness.run(
            write(tmp_path, study="seeds = 30" + STUDY + others, model=model), workers=workers
        )
    assert table["error"].isna().sum() == 60
