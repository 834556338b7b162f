"""Take tutorials through `pce init` and `pce run`, unedited, and compare each with its own Allrun.

python experiments/tutorials/draw.py results/own 70 > results/drawn.txt
python experiments/tutorials/run.py results/own results/studies LIST [BUDGET]

LIST names the tutorials, as first.txt and further.txt do. Only the budget is lowered.
The comparison is of every cell of the study's field, at the nominal point.
"""

import os
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from draw import TUTORIALS
from foamlib import FoamFieldFile

import harness
from problems.openfoam.solution import Solution, times_with


def pce(*arguments: object) -> str:
    """The first line of the error, if the command fails."""
    done = subprocess.run(
        [sys.executable, "-m", "harness", *map(str, arguments)], capture_output=True, text=True
    )
    return " ".join(done.stderr.rpartition("error: ")[2].split("\n")[:2])[:300] if done.returncode else ""


def last_field(case: Path, output: dict[str, str]) -> np.ndarray:
    time = times_with(case, output["field"], region := output.get("region", ""))[-1]
    path = Solution(case, time, output["field"], region).path
    return np.asarray(FoamFieldFile(path).internal_field)


def outcome(own: Path, studies: Path, budget: str, name: str) -> str:
    study = (folder := studies / name.replace("/", "-")) / "study.toml"
    if not study.exists():
        if error := pce("init", "openfoam", folder, "--case", TUTORIALS / name):
            return f"refused by init: {error}"
        study.write_text(study.read_text().replace("budget = 20", f"budget = {budget}"))
    if error := pce("run", study, "--workers", 1, "--no-spot-check"):
        return f"refused: {error}"
    output = next(iter(tomllib.loads(study.read_text())["problem"][0]["model"]["outputs"].values()))
    (nominal,) = folder.glob("study.results/work/*/nominal/case")
    ours, theirs = last_field(nominal, output), last_field(own / name, output)
    rows = harness.load(folder / "study.results")
    gap = np.abs(ours - theirs).max() / (np.abs(theirs).max() or 1)
    lacking = rows.loc[rows["error"].notna(), "output"].tolist()
    varies = "varies" if any(np.any(std) for std in rows["std"]) else "is constant"
    failures = f"{rows['failed_runs'].max()} failed runs; lacks {lacking}"
    return f"differs by {gap:.1g}; {output['field']} {varies}; {failures}"


def main(own: str, studies: str, listed: str, budget: str = "4") -> None:
    names = Path(listed).read_text().split()
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        for name, line in zip(
            names, pool.map(partial(outcome, Path(own), Path(studies), budget), names), strict=True
        ):
            print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
