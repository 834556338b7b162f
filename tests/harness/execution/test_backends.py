"""A result depends on the study file alone."""

import json
import shutil
import subprocess
import sys

import pytest
from counted_study import calls, counted_study

from harness.storage.result_rows import result_rows
from harness.storage.store import Store
from support import ENVIRONMENT, assert_same, finish, mpirun, pce, records, require, start, write

BACKENDS = {
    "pool": {"arguments": ["--workers", 2]},
    "2 ranks": {"launcher": mpirun(2)},
    "5 ranks": {"launcher": mpirun(5)},
}
TOP = 'seeds = 4\ndesign = ["random", "sobol", "lhs"]\nvalidation = 30'
BUILT_IN = """
seeds = 12
validation = 100
[[problem]]
name = "wing_weight"
[[problem]]
name = "beam"
dimension = [5, 12]
[[solver]]
name = ["omp", "escape", "ols"]
[[solver]]
name = "monte_carlo"
samples = [50, 150000]
"""

pytestmark = pytest.mark.xdist_group("backends")


def run_on(backend, study, **options):
    chosen = BACKENDS[backend]
    return records(study, *chosen.get("arguments", []), launcher=chosen.get("launcher", []), **options)


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serial")
    return records(counted_study(folder, TOP)), calls(folder)


@pytest.fixture(scope="module")
def serial_built_in(tmp_path_factory):
    return records(write(tmp_path_factory.mktemp("built_in"), study=BUILT_IN))


@pytest.mark.parametrize("backend", BACKENDS)
def test_same_results_from_the_same_runs(backend, serial, tmp_path):
    # Slow enough that the runs are shared out one by one, and end out of order.
    assert_same(run_on(backend, counted_study(tmp_path, TOP), env={"RUN_SECONDS": "0.002"}), serial[0])
    assert calls(tmp_path) == serial[1] and max(serial[1].values()) == 1
    assert any(record["failed_runs"] for record in serial[0])


@pytest.mark.parametrize("backend", ["pool", "5 ranks"])
def test_same_results_when_whole_groups_go_to_the_workers(backend, serial, serial_built_in, tmp_path):
    assert_same(run_on(backend, counted_study(tmp_path / "own", TOP)), serial[0])
    assert calls(tmp_path / "own") == serial[1]
    assert_same(run_on(backend, write(tmp_path, study=BUILT_IN)), serial_built_in)


def test_four_shards_at_once_one_of_them_twice_while_others_merge_and_read(serial, tmp_path):
    study, out = counted_study(tmp_path, TOP), tmp_path / "study.results"
    shards = [start("run", study, "--shard", f"{i}/3", env={"RUN_SECONDS": "0.005"}) for i in (0, 1, 2, 1)]
    seen = 0
    while any(shard.poll() is None for shard in shards):
        if Store(out).read().studies:
            rows = result_rows(Store(out).merge())
            assert len(rows) >= seen
            seen = len(rows)
    assert [finish(shard).returncode for shard in shards] == [0] * 4
    assert pce("merge", out).returncode == 0
    assert_same(result_rows(Store(out).read()), serial[0])
    assert [path.name for path in out.rglob("*") if path.is_file() and "used" not in path.parts] == [
        "results.h5"
    ]


def test_merge_names_what_is_missing(tmp_path):
    study = counted_study(tmp_path)
    assert {record["seed"] for record in records(study, "--shard", "0/2")} == {0, 2}
    assert records(study, "--shard", "5/9", "--out", tmp_path / "empty") == []
    done = pce("merge", tmp_path / "study.results")
    assert done.returncode == 1
    assert "3 of 9 cells not run" in done.stderr and "part, omp b=4, sobol seed 1" in done.stderr
    assert "Unfinished shards of 2: 1" in done.stderr


def test_a_launcher_that_does_not_match_is_refused_with_the_remedy(tmp_path):
    launcher = shutil.which("mpirun.openmpi")
    require(launcher, "no second MPI to mismatch with: install openmpi-bin")
    options = ["--allow-run-as-root", "--oversubscribe", "-n", "2"]
    done = pce("run", counted_study(tmp_path), launcher=[launcher, *options])
    assert done.returncode == 2 and "Use the mpirun that comes with MPICH" in done.stderr
    assert not calls(tmp_path)


def test_a_bad_study_file_ends_every_rank(tmp_path):
    done = pce("run", write(tmp_path, study="seeds = "), launcher=mpirun(3), timeout=60)
    assert done.returncode == 2 and done.stderr.count("not valid TOML") == 1


ONE_INPUT = """
[[problem]]
model.python = "model.py:model"
inputs.x = { distribution = "uniform", low = 0, high = 1 }
[[solver]]
name = "monte_carlo"
samples = 8
"""


def test_a_model_that_cannot_load_on_a_worker_rank_ends_the_job(tmp_path):
    model = "import os\nassert os.getenv('PMI_RANK') == '0', 'no licence here'\ndef model(x): return x"
    done = pce("run", write(tmp_path, study=ONE_INPUT, model=model), launcher=mpirun(3), timeout=60)
    assert done.returncode == 1 and "no licence here" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("backend", ["pool", "5 ranks"])
def test_workers_use_one_share_of_the_cores_and_cannot_spoil_the_json(backend, tmp_path):
    model = """
    import os, threadpoolctl
    def model(x):
        print("chatter", flush=True)
        os.system("echo more chatter")
        threads = max(pool["num_threads"] for pool in threadpoolctl.threadpool_info())
        return threads / len(os.sched_getaffinity(0))
    """
    assert run_on(backend, write(tmp_path, study=ONE_INPUT, model=model))[0]["mean"] <= 0.5


def test_the_python_interface_under_mpirun(tmp_path):
    study = counted_study(tmp_path)
    script = "import harness, sys, os; os.write(1, b'%r\\n' % harness.run(sys.argv[1])['mean'].tolist())"
    done = subprocess.run(
        [*mpirun(3), sys.executable, "-c", script, study], env=ENVIRONMENT, capture_output=True, timeout=120
    )
    expected = [record["mean"] for record in records(study)]
    assert [json.loads(line) for line in done.stdout.splitlines()] == [expected] * 3
