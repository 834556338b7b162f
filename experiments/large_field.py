"""The peak memory of `pce run` and `pce fields`, for a field of a million cells from 100 runs.

python experiments/large_field.py FOLDER

The mesh is real. A script stands in for the solver, and writes a wave with a front in it.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from harness.cli.starter import STARTERS
from problems.openfoam.installation import find_installation

SOLVER = f"""#!{sys.executable}
import os, sys
import numpy as np
a, b, c, d = map(float, sys.argv[1:])
s = np.linspace(0, 1, 10**6)
y = np.exp(-a * s) * np.cos(12 * b * s) + 0.2 * c * np.tanh(20 * (s - d / 2))
os.mkdir("1")
head = b'FoamFile {{ format binary; class volScalarField; }} dimensions [0 0 0 1 0 0 0]; internalField '
open("1/T", "wb").write(head + b"nonuniform List<scalar> 1000000(" + y.tobytes() + b"); boundaryField {{}}")
"""
STUDY = """[[problem]]
model.openfoam = "case"
model.steps = ["./solve {{ a }} {{ b }} {{ c }} {{ d }}"]
model.converged = false
model.outputs.T.field = "T"
inputs.a = { distribution = "uniform", low = 0.7, high = 1.3 }
inputs.b = { distribution = "uniform", low = 0.8, high = 1.2 }
inputs.c = { distribution = "uniform", low = -1, high = 1 }
inputs.d = { distribution = "uniform", low = 0.8, high = 1.2 }
[[solver]]
name = "auto"
budget = 100
"""


def make_case(case: Path) -> None:
    shutil.copytree(STARTERS / "openfoam/case", case)
    text = (blocks := case / "system/blockMeshDict").read_text()
    blocks.write_text(text.replace("$along $across", "1000 1000"))
    environment = find_installation().environment(os.environ) | {"PWD": str(case)}
    subprocess.run("blockMesh", cwd=case, env=environment, capture_output=True, check=True)
    (case / "solve").write_text(SOLVER)
    (case / "solve").chmod(0o755)


def main(name: str) -> None:
    if not (folder := Path(name).absolute()).exists():
        make_case(folder / "case")
    (folder / "study.toml").write_text(STUDY)
    for command in (["run", "study.toml", "--workers", "1"], ["fields", "study.results"]):
        began = time.monotonic()
        process = subprocess.Popen([sys.executable, "-m", "harness", *command], cwd=folder)
        peak = os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 1e9
        print(f"pce {command[0]}: {peak:.2f} GB, {time.monotonic() - began:.0f} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
