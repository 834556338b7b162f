"""What the harness itself costs.

.venv/bin/python experiments/scheduling_speed.py barriers   # ESCAPE on 32 ranks, beside an ideal schedule
.venv/bin/python experiments/scheduling_speed.py overhead   # per trivial run, beside libEnsemble (make peers)
.venv/bin/python experiments/scheduling_speed.py cells      # 1,000 and 10,000 analytic cells
.venv/bin/python experiments/scheduling_speed.py master     # per task, and so the ranks that one master feeds
"""

import heapq
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import harness
from harness.execution.pace import Pace

BIN = Path(sys.executable).parent
INPUTS = "".join(f'inputs.x{d} = {{ distribution = "normal", mean = 0, std = 1 }}\n' for d in range(10))
PROBLEM = f'[[problem]]\nmodel.python = "model.py:model"\n{INPUTS}'

SLEEPER = """
import os, time
import numpy as np

def model(x):
    began = time.time()
    time.sleep(np.random.default_rng(int(abs(x[0]) * 1e12)).uniform(0.2, 1.8))
    with open(os.path.dirname(__file__) + "/times", "a") as file:
        file.write(f"{began} {time.time()}\\n")
    return float(np.exp(x @ (0.4 / np.arange(1, 11) ** 0.5)))
"""

LIBENSEMBLE = """
import sys
import numpy as np
from libensemble.alloc_funcs.give_pregenerated_work import give_pregenerated_sim_work
from libensemble.libE import libE

def simulate(rows, _, specs):
    out = np.zeros(len(rows), specs["out"])
    out["f"] = rows["x"].sum(axis=1)
    return out

count = int(sys.argv[1])
points = np.zeros(count, [("x", float, 10), ("sim_id", int), ("sim_started", bool)])
points["x"], points["sim_id"] = np.random.default_rng(0).normal(size=(count, 10)), range(count)
history, _, _ = libE(
    {"sim_f": simulate, "in": ["x"], "out": [("f", float)]},
    {},
    {"sim_max": count},
    alloc_specs={"alloc_f": give_pregenerated_sim_work},
    libE_specs={"comms": "mpi", "disable_log_files": True},
    H0=points,
)
assert not len(history) or history["sim_ended"].all()
"""


ONE_RUN_TO_A_TASK = """
import sys, time
import harness.execution.pace
from mpi4py import MPI

harness.execution.pace._MAX_BATCH = 1
harness.run(sys.argv[1])
if MPI.COMM_WORLD.rank == 0:
    open(sys.argv[1] + ".seconds", "w").write(str(time.process_time()))
"""


def timed(folder: Path, *command: object) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds, and peak megabytes."""
    began = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def barriers(folder: Path, ranks: int = 32) -> None:
    (folder / "model.py").write_text(SLEEPER)
    solver = '[[solver]]\nname = "escape"\ndegree = 3\nm = [1.5, 2, 3]\n'
    (folder / "study.toml").write_text(f"seeds = 20\n{PROBLEM}{solver}")
    wall, _, _ = timed(folder, BIN / "mpirun", "-n", ranks, BIN / "pce", "run", "study.toml")
    starts, ends = np.loadtxt(folder / "times").T
    free = [0.0] * (ranks - 1)
    for seconds in (ends - starts)[starts.argsort()]:
        heapq.heapreplace(free, free[0] + seconds)
    span = (folder / "study.results/results.h5").stat().st_mtime - starts.min()
    needed = harness.load(folder / "study.results").groupby("seed")["runs"].max().sum()
    print(f"{len(starts)} runs, of which {len(starts) - needed} were not needed")
    print(f"first run to results.h5: {span:.1f} s (the whole command: {wall:.1f} s)")
    print(f"first come, first served with no barrier: {max(free):.1f} s; excess {span / max(free) - 1:.1%}")


def overhead(folder: Path, few: int = 1000, many: int = 21_000) -> None:
    """The slope between two sizes, which leaves out the time to start."""
    (folder / "model.py").write_text("def model(x): return float(x.sum())")
    (folder / "ensemble.py").write_text(LIBENSEMBLE)
    mpirun, seconds = [BIN / "mpirun", "-n", 2], {}
    for count in (few, many):
        (folder / f"{count}.toml").write_text(f'{PROBLEM}[[solver]]\nname = "monte_carlo"\nsamples = {count}')
        ours = timed(folder, *mpirun, BIN / "pce", "run", f"{count}.toml")[0]
        seconds[count] = np.array([ours, timed(folder, *mpirun, sys.executable, "ensemble.py", count)[0]])
    ours, theirs = 1e6 * (seconds[many] - seconds[few]) / (many - few)
    print(f"per run: pce-harness {ours:.0f} µs, libEnsemble {theirs:.0f} µs")
    print("whole command at {:,} runs: {:.1f} s and {:.1f} s".format(many, *seconds[many]))


def master(folder: Path, few: int = 500, many: int = 10_500, load: float = 0.5) -> None:
    """The master's CPU time when each run travels alone, as a slow one does, with its log and its saving."""
    (folder / "model.py").write_text("def model(x): return float(x.sum())")
    (folder / "alone.py").write_text(ONE_RUN_TO_A_TASK)
    seconds = {}
    for count in (few, many):
        (folder / f"{count}.toml").write_text(f'{PROBLEM}[[solver]]\nname = "monte_carlo"\nsamples = {count}')
        timed(folder, BIN / "mpirun", "-n", 5, sys.executable, "alone.py", f"{count}.toml")
        seconds[count] = float((folder / f"{count}.toml.seconds").read_text())
    task = (seconds[many] - seconds[few]) / (many - few)
    print(f"per task: {1e6 * task:.0f} µs. Worker ranks at which the master is busy {load:.0%} of the time:")
    print("| Solver | Fitting per run | 0.01 s | 1 s | 1 min |\n|---|---|---|---|---|")
    for name in ("omp", "escape", "auto"):
        study = folder / f"{name}.toml"
        study.write_text(f'seeds = 5\n[[problem]]\nname = "wing_weight"\n[[solver]]\nname = "{name}"')
        table = harness.run(study)
        fit, ranks = (table["fit_seconds"] / table["runs"]).median(), []
        for run in (0.01, 1, 60):
            pace = Pace()
            pace.observe(1000, 1000 * run, vectorised=False)
            ranks.append(f"{float(f'{load * run / (task / pace.batch + fit):.2g}'):,g}")
        print(f"| `{name}` | {1e3 * fit:.2g} ms | {' | '.join(ranks)} |")


def cells(folder: Path) -> None:
    solvers = '[[solver]]\nname = "omp"\nb = [3, 4, 5]\n[[solver]]\nname = "escape"\nm = [2, 3]\n'
    print("| Cells | Run | Resume | Load | Files |\n|---|---|---|---|---|")
    for count in (1000, 10_000):
        (folder / f"{count}.toml").write_text(
            f'seeds = {count // 5}\n[[problem]]\nname = "wing_weight"\n{solvers}'
        )
        run = BIN / "pce", "run", f"{count}.toml"
        load = sys.executable, "-c", f"import harness; assert len(harness.load('{count}.results')) == {count}"
        costs = [timed(folder, *command) for command in (run, run, load)]
        files = [path.stat().st_size for path in (folder / f"{count}.results").rglob("*") if path.is_file()]
        shown = " | ".join(f"{cpu:.1f} s, {megabytes:.0f} MB" for _, cpu, megabytes in costs)
        print(f"| {count:,} | {shown} | {len(files)}, {sum(files) / 1e6:.0f} MB |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"barriers": barriers, "overhead": overhead, "master": master, "cells": cells}[sys.argv[1]](
            Path(scratch)
        )
