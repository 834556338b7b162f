"""Run the five problems of Petrou (2025) over many seeds, and write one report on them all.

    .venv/bin/python experiments/thesis/reproduce.py [--out results/thesis] [--workers N]

It resumes where it was stopped. Without OpenFOAM it leaves out the three flow problems, and says so.
"""

import argparse
import subprocess
import sys
import tomllib
from pathlib import Path

from problems.model import ModelError
from problems.openfoam.foam_files import require_foamlib
from problems.openfoam.installation import find_installation

HERE = Path(__file__).parent
TOLERANCE = "2.2%"
"""The thesis' bound on the errors of the mean and std."""


def pce(*arguments: object, quiet: bool = False) -> None:
    command = [sys.executable, "-m", "harness", *map(str, arguments)]
    if status := subprocess.run(command, stdout=subprocess.DEVNULL if quiet else None).returncode:
        sys.exit(status)


def obstacle_to_flows() -> str | None:
    try:
        require_foamlib()
        find_installation()
    except ModelError as error:
        return str(error)
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("results/thesis"), metavar="DIR")
    parser.add_argument("--workers", type=int, metavar="N", help="run on N local processes")
    options = parser.parse_args()

    studies, title = ["analytic", "flows"], "Petrou (2025) over many seeds"
    if obstacle := obstacle_to_flows():
        left_out = tomllib.loads((HERE / f"{studies.pop()}.toml").read_text())["problem"]
        names = ", ".join(problem["name"] for problem in left_out)
        print(f"Leaving out {names}. {obstacle}", flush=True)
        title += f", without {names}"
    for study in studies:
        print(f"Running {HERE / study}.toml", flush=True)
        workers = ["--workers", options.workers] if options.workers else []
        pce("run", HERE / f"{study}.toml", "--out", options.out / study, *workers, quiet=True)
    folders = [options.out / study for study in studies]
    pce("report", *folders, "--out", options.out, "--title", title, "--tolerance", TOLERANCE)


if __name__ == "__main__":
    main()
