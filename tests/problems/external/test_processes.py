import contextlib
import os
import signal
import sys
import time
from pathlib import Path

import pytest

from problems.model import ModelError, RunFailed
from support import finish, mpirun, pce, records, start, wait_for, write

# One child stays in the process group, and one leaves the session and ignores SIGTERM.
SLEEPERS = """
sleep 300 & echo $! >> {pids}
setsid sh -c 'trap "" TERM; echo $$ >> {pids}; exec sleep 300' &
"""
STUDY = """
    [[problem]]
    model.command = ["./solve.sh", "{{{{ x }}}}"]
    model.template = "case"
    model.scratch = "scratch"
    inputs.x = {{ distribution = "uniform", low = 0, high = 2 }}
    {}
    [[solver]]
    name = "ols"
    degree = 1
    samples = 4
"""


def listed(path):
    return [int(pid) for pid in path.read_text().split()] if path.exists() else []


def lives(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def test_a_time_out_ends_every_child_and_the_next_run_starts(shop):
    pids = shop.folder / "pids"
    shop.build(f"if mkdir {shop.folder}/first; then {SLEEPERS.format(pids=pids)} wait; fi; echo $1")
    study = write(shop.folder, study=STUDY.format("model.timeout = 1"))
    (record,) = records(study)
    assert (record["failed_runs"], record["mean"]) == (1, pytest.approx(1))
    assert "timed out after 1 s" in pce("status", study.with_suffix(".results")).stdout
    assert len(listed(pids)) == 2 and not any(map(lives, listed(pids)))


def test_a_successful_run_leaves_no_child_and_no_folder(shop):
    assert shop.run(f"sleep 300 & echo $! > {shop.folder}/pids; echo $1") == {"y": 1.5}
    assert not lives(*listed(shop.folder / "pids"))
    assert not list(shop.scratch.iterdir()) and not list(shop.work.glob("*/kept"))


@pytest.mark.parametrize(
    ("number", "options"), [(signal.SIGKILL, []), (signal.SIGKILL, ["--workers", 2]), (signal.SIGINT, [])]
)
def test_ending_pce_leaves_no_orphan_and_records_no_failure(shop, number, options):
    pids = shop.folder / "pids"
    shop.build(f"[ -e {shop.folder}/go ] && exec echo $1\n{SLEEPERS.format(pids=pids)} wait")
    study = write(shop.folder, study=STUDY.format(""))
    process = start("run", study, *options)
    wait_for(lambda: len(listed(pids)) >= 2)
    os.killpg(process.pid, number)
    finish(process)
    wait_for(lambda: not any(map(lives, listed(pids))) and not list(shop.scratch.glob("*/solve.sh")), 10)
    (shop.folder / "go").touch()
    assert records(study)[0]["failed_runs"] == 0


def test_a_model_may_call_mpirun_under_mpirun(shop):
    (shop.case / "ranks.py").write_text(
        "from mpi4py import MPI\ntotal = MPI.COMM_WORLD.reduce({{ x }})\nif total: print(total)"
    )
    shop.build(f"exec mpirun -n $PCE_CORES '{sys.executable}' ranks.py")
    study = write(shop.folder, study=STUDY.format("model.cores_per_run = 2"))
    (record,) = records(study, launcher=mpirun(3))
    assert (record["mean"], record["failed_runs"]) == (pytest.approx(2), 0)


def test_a_failed_run_keeps_its_folder_and_shows_its_logs(shop):
    with pytest.raises(RunFailed) as failure:
        shop.run("echo meshing; echo singular matrix >&2; touch partial; exit 3")
    summary, *details = str(failure.value).splitlines()
    assert summary == "solve.sh exited with status 3"
    assert "  meshing" in details and "  singular matrix" in details
    assert (Path(details[-1].removeprefix("Its folder is kept at ")) / "partial").exists()


def test_each_retry_has_a_fresh_folder(shop):
    count = shop.folder / "count"
    script = f"[ -e dirt ] && exit 9; touch dirt; echo >> {count}; [ $(wc -l < {count}) = 3 ] && echo $1"
    assert shop.run(script, retries=2) == {"y": 1.5}
    assert len(list(shop.work.glob("*/failed/*"))) == 2
    count.unlink()
    with pytest.raises(RunFailed, match="status 1"):
        shop.run(script, retries=1)


def test_the_drain_signal_does_not_fail_a_run(shop):
    assert shop.run("kill -USR1 $$; echo $1") == {"y": 1.5}
    # As when a program's own mpirun hands the signal to its ranks.
    assert shop.run(f"mkdir {shop.folder}/once && exit {128 + signal.SIGUSR1}; echo $1") == {"y": 1.5}


def test_a_killed_program_waits_for_the_end_of_the_job(shop):
    began = time.monotonic()
    with pytest.raises(RunFailed, match="killed by SIGTERM"):
        shop.run("kill -TERM $$")
    assert time.monotonic() - began >= 2


def test_arguments_stay_text_without_a_shell(shop):
    word = f"$(touch {shop.folder}/oops); 'a b' *"
    script = '[ "$2" = "$EXPECTED" ] && echo $1'
    assert shop.run(script, command=["./solve.sh", "{{x}}", word], environment={"EXPECTED": word}) == {
        "y": 1.5
    }
    assert not (shop.folder / "oops").exists()
    assert shop.run(command="./solve.sh {{ x }} 'a b'") == {"y": 1.5}
    with pytest.raises(ModelError, match="needs a shell"):
        shop.build(command="./solve.sh {{ x }} | tail -1")
    assert shop.run(command="./solve.sh {{ x }} | tr 5 7", shell=True) == {"y": 1.7}


def test_the_environment_and_standard_input(shop, monkeypatch):
    monkeypatch.setenv("PMI_RANK", "7")
    assert shop.run("cat; echo ${PMI_RANK:-$OMP_NUM_THREADS}", cores_per_run=3) == {"y": 3}
    assert shop.run("echo $LOAD", command="./solve.sh", environment={"LOAD": "{{ x }}"}) == {"y": 1.5}
    (shop.case / "deck").write_text("{{ x }}")
    assert shop.run(command=["cat"], stdin="deck") == {"y": 1.5}


@pytest.mark.parametrize(
    ("script", "table", "message"),
    [
        ("echo 1", {"command": ["no-such-solver", "{{ x }}"]}, "on PATH"),
        ("echo 1", {"scratch": "$NO_SUCH_VARIABLE/runs"}, "not set"),
        ("echo 1", {"scratch": "case/solve.sh"}, "cannot write"),
        ("LC_ALL=C cp solve.sh /dev/full", {}, "disk space"),
    ],
)
def test_a_fault_of_the_set_up_is_not_a_failed_run(shop, script, table, message):
    with pytest.raises(ModelError, match=message):
        shop.run(script, **table)
