"""Killing a study at random moments, for the tests and for experiments/kill_test.py."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import h5py
from counted_study import calls, counted_study

from harness.storage.result_rows import result_rows
from harness.storage.store import Store
from support import assert_same, finish, mpirun, pce, start, wait_for

MODES = {
    "serial": [([], [])],
    "pool": [(["--workers", 2], [])],
    "mpi": [([], mpirun(4))],
    "shards": [(["--shard", f"{i}/2"], []) for i in range(2)],
}
WORKERS = {"serial": 1, "pool": 2, "mpi": 3, "shards": 2}


def family(pid):
    """A process and its descendants, which MPI puts in sessions of their own."""
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            children += listing.read_text().split()
    return [int(pid), *(member for child in children for member in family(child))]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def kill_and_resume(folder, mode, top, kills, rng, expected, total_runs, latest=1.0):
    """Returns the kills that struck a living study, and the finished runs that were repeated."""
    study, out, struck = counted_study(folder, top), folder / "study.results", 0

    def launch():
        env = {"RUN_SECONDS": "0.01"}
        return [start("run", study, *extra, launcher=launcher, env=env) for extra, launcher in MODES[mode]]

    for target in sorted(rng.sample(range(1, int(latest * total_runs)), kills)):
        processes = launch()
        wait_for(
            lambda t=target, p=processes: (
                calls(folder).total() >= t or all(one.poll() is not None for one in p)
            )
        )
        time.sleep(rng.uniform(0, 0.05))
        living = [member for process in processes if process.poll() is None for member in family(process.pid)]
        for member in living:
            with suppress(ProcessLookupError):
                os.kill(member, signal.SIGKILL)
        struck += bool(living)
        for process in processes:
            finish(process)
        for path in out.rglob("*.h5"):
            with h5py.File(path) as file:
                file.visititems(
                    lambda _, item: item[()] is None or None if isinstance(item, h5py.Dataset) else None
                )
    assert all(finish(process).returncode == 0 for process in launch())
    assert pce("merge", out).returncode == 0
    assert_same(result_rows(Store(out).read()), expected)
    assert len(calls(folder)) == total_runs
    return struck, calls(folder).total() - total_runs
