"""No run that has finished is lost, however the job ends."""

import json
import os
import random
import resource
import signal
import subprocess

import pytest
from counted_study import calls, counted_study, hold_after
from kills import MODES, WORKERS, alive, family, kill_and_resume

from support import BIN, ENVIRONMENT, assert_same, finish, pce, records, start, wait_for, write

TOP = "seeds = 8"

pytestmark = pytest.mark.xdist_group("interruptions")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    return records(counted_study(folder, TOP)), calls(folder).total()


@pytest.mark.parametrize("mode", ["pool", "mpi", "shards"])
def test_sigkill_at_random_moments(mode, whole, tmp_path):
    # Not in the last runs, where the study could end before the kill.
    struck, repeated = kill_and_resume(tmp_path, mode, TOP, 2, random.Random(mode), *whole, latest=0.8)
    # Only failures wait for the next save; a success can be lost only in the instant that it ends.
    failures = sum({record["seed"]: record["failed_runs"] for record in whole[0]}.values())
    assert struck == 2 and repeated <= failures + struck * WORKERS[mode]


def held(folder, mode, after=7):
    """A study whose every worker is stuck in a run."""
    study, gate = counted_study(folder, TOP), hold_after(folder, after)
    extra, launcher = MODES[mode][0]
    process = start("run", study, *extra, launcher=launcher)
    wait_for(
        lambda: (
            calls(folder, "started").total() == after + WORKERS[mode] == calls(folder).total() + WORKERS[mode]
        )
    )
    return study, gate, process


@pytest.mark.parametrize("mode", ["serial", "pool"])
def test_sigkill_after_seven_runs_repeats_none_and_leaves_no_worker(mode, whole, tmp_path):
    study, gate, process = held(tmp_path, mode)
    status = json.loads(pce("status", tmp_path / "study.results", "--json").stdout)[0]
    assert (status["runs"], status["done"], status["cells"], status["under_way"]) == (7, 0, 24, WORKERS[mode])
    members = family(process.pid)
    process.kill()
    finish(process)
    wait_for(lambda: not any(map(alive, members)), timeout=20)
    gate.unlink()
    assert_same(records(study), whole[0])
    assert max(calls(tmp_path).values()) == 1


@pytest.mark.parametrize(
    ("mode", "number", "whom"),
    [
        ("serial", signal.SIGINT, os.killpg),
        ("pool", signal.SIGINT, os.killpg),
        ("pool", signal.SIGTERM, os.kill),
        ("mpi", signal.SIGTERM, os.kill),
    ],
)
def test_a_stop_is_prompt_and_records_no_failure(mode, number, whom, whole, tmp_path):
    study, gate, process = held(tmp_path, mode)
    whom(process.pid, number)
    done = finish(process, timeout=30)
    assert (
        done.returncode == 1 and f"stopped by {number.name}" in done.stderr and "Traceback" not in done.stderr
    )
    gate.unlink()
    assert_same(records(study), whole[0])
    assert max(calls(tmp_path).values()) == 1


@pytest.mark.parametrize("mode", ["pool", "mpi"])
def test_sigusr1_lets_the_runs_under_way_finish(mode, whole, tmp_path):
    study, gate, process = held(tmp_path, mode)
    os.kill(process.pid, signal.SIGUSR1)
    assert any("SIGUSR1" in line for line in process.stderr)
    gate.unlink()
    assert finish(process).returncode == 1
    assert calls(tmp_path) == calls(tmp_path, "started") and calls(tmp_path).total() < 30
    assert_same(records(study), whole[0])
    assert max(calls(tmp_path, "started").values()) == 1


CRASHING = """
import ctypes, os, time
def model(x, w):
    if x > 0.9:
        {}
    return x + 2 * w
"""
CRASH_STUDY = """
seeds = 4
[[problem]]
model.python = "model.py:model"
{}
inputs.x = {{ distribution = "uniform", low = -1, high = 1 }}
inputs.w = {{ distribution = "uniform", low = -1, high = 1 }}
[[solver]]
name = "omp"
samples = 40
"""


@pytest.mark.parametrize(
    ("mode", "crash", "reason"),
    [
        ("serial", "ctypes.string_at(0)", "SIGSEGV"),
        ("pool", "os._exit(3)", "exit status 3"),
        ("mpi", "os.abort()", "SIGABRT"),
    ],
)
def test_a_model_that_crashes_its_process(mode, crash, reason, tmp_path):
    study = write(tmp_path, model=CRASHING.format(crash), study=CRASH_STUDY.format(""))
    extra, launcher = MODES[mode][0]
    for record in records(study, *extra, launcher=launcher):
        assert record["failed_runs"] > 0 and record["sobol_first"] == pytest.approx({"x": 0.2, "w": 0.8})
    assert (
        f"crashed: the model ended its process with {reason}"
        in pce("status", tmp_path / "study.results").stdout
    )


@pytest.mark.parametrize("mode", ["pool", "mpi"])
def test_a_model_that_hangs_is_timed_out(mode, tmp_path):
    text = CRASH_STUDY.format("model.timeout = 1").replace("seeds = 4", "")
    study = write(tmp_path, model=CRASHING.format("time.sleep(600)"), study=text)
    extra, launcher = MODES[mode][0]
    done = pce("run", study, *extra, launcher=launcher)
    assert done.returncode == 0 and "timed out after 1 s" in done.stdout and "Warning" not in done.stderr


def test_a_full_disk_is_a_clear_error_that_damages_nothing(whole, tmp_path):
    study = counted_study(tmp_path, "seeds = 2")
    records(study)
    before = (tmp_path / "study.results/results.h5").read_bytes()
    counted_study(tmp_path, TOP)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before), len(before)))

    done = subprocess.run(
        [BIN / "pce", "run", study], env=ENVIRONMENT, preexec_fn=limit, text=True, capture_output=True
    )
    assert done.returncode == 1 and "cannot write" in done.stderr and "Traceback" not in done.stderr
    assert (tmp_path / "study.results/results.h5").read_bytes() == before
    assert_same(records(study), whole[0])
