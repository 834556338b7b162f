"""What the harness adds to a run of each flow case, beside bare simpleFoam.

    python experiments/flows/overhead.py coarse 40
    python experiments/flows/overhead.py full 4

A study runs in this process as it does under `pce run`. The CPU time of simpleFoam itself is set against that
of everything else in the same runs, so that other load on the machine weighs on both alike: reading the
study, drawing, deforming, checking cells, starting the solver, reading its output and storing it. Python's
start, the mesh and the nominal solve are paid once per study, and are left out.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import harness
from problems.flows import FLOWS

STUDY = """
[[problem]]
name = "{name}"
resolution = "{resolution}"
[[solver]]
name = "monte_carlo"
samples = {runs}
"""


def supervisor_seconds() -> tuple[float, float]:
    """CPU time of this process's supervisor, and of the programs that it has run. Linux only."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if int(fields[1]) == os.getpid():
            own = int(path.with_name("schedstat").read_text().split()[0]) / 1e9
            return own, (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
    raise LookupError("no supervisor is running")


def measure(name: str, resolution: str, runs: int, folder: Path) -> str:
    study, results = folder / "study.toml", folder / "results"
    study.write_text(STUDY.format(name=name, resolution=resolution, runs=2))
    harness.run(study, results)
    study.write_text(STUDY.format(name=name, resolution=resolution, runs=2 + runs))
    own, (supervising, solving) = time.process_time(), supervisor_seconds()
    harness.run(study, results)
    own, after = time.process_time() - own, supervisor_seconds()
    added, solver = (own + after[0] - supervising) / runs, (after[1] - solving) / runs
    return f"{name:12} {resolution:7} {solver * 1e3:10,.0f} {added * 1e3:10.1f} {added / solver:8.1%}"


def main(resolution: str, runs: int) -> None:
    print(f"{'case':12} {'mesh':7} {'solver ms':>10} {'added ms':>10} {'share':>8}")
    for name in FLOWS:
        with tempfile.TemporaryDirectory() as folder:
            print(measure(name, resolution, runs, Path(folder)), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
