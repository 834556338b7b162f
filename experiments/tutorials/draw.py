"""Draw OpenFOAM tutorials that run here, from each solver family in turn, and keep their own results.

python experiments/tutorials/draw.py FOLDER COUNT [SECONDS]

A tutorial counts if its Allrun ends in that time without a fatal error, and writes a solution. Those that ask
for a parallel run are left out. The names are printed, in a fixed random order.
"""

import os
import random
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path

from problems.openfoam.case import time_folders
from problems.openfoam.installation import find_installation

FAMILIES = [
    "basic", "incompressible", "compressible", "multiphase", "heatTransfer", "combustion", "lagrangian",
    "electromagnetics", "stressAnalysis", "DNS", "discreteMethods", "financial", "finiteArea",
]  # fmt: skip
ENVIRONMENT = find_installation().environment(os.environ)
TUTORIALS = Path(ENVIRONMENT["WM_PROJECT_DIR"], "tutorials")


def candidates() -> Iterator[str]:
    rng, families = random.Random(0), []
    for family in FAMILIES:
        cases = [script.parent for script in sorted((TUTORIALS / family).rglob("Allrun"))]
        cases = [case for case in cases if (case / "system/controlDict").exists()]
        cases = [case for case in cases if "runParallel" not in (case / "Allrun").read_text()]
        families.append(rng.sample(cases, len(cases)))
    return (str(case.relative_to(TUTORIALS)) for turn in zip_longest(*families) for case in turn if case)


def solved(folder: Path, seconds: float, name: str) -> str | None:
    """The name, if the tutorial's own run has succeeded in the folder."""
    case = folder / name
    if not (status := case / "status").exists():
        shutil.copytree(TUTORIALS / name, case, dirs_exist_ok=True)
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with subprocess.Popen(
            "./Allrun", cwd=case, env=ENVIRONMENT | {"PWD": str(case)}, process_group=0, **quiet
        ) as run:
            try:
                run.wait(seconds)
                crashed = any(b"FOAM FATAL" in log.read_bytes() for log in case.glob("log.*"))
                has_solution = len(time_folders(case)) > 1 or (case / "log.potentialFoam").exists()
                status.write_text("solved" if has_solution and not crashed else "failed")
            except subprocess.TimeoutExpired:
                os.killpg(run.pid, signal.SIGKILL)
                status.write_text("slow")
    return name if status.read_text() == "solved" else None


def main(folder: str, count: str, seconds: str = "60") -> None:
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        found = pool.map(partial(solved, Path(folder).absolute(), float(seconds)), candidates(), buffersize=8)
        for name in islice(filter(None, found), int(count)):
            print(name, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
