"""The std field that `pce fields` writes for pitzDaily, against that of plain runs. Needs `make reader`.

python experiments/tutorials/std_field.py FOLDER [PLAIN_RUNS]

The study is that of `pce init`, with 20 runs. The plain runs are random, and use nothing of the product.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from draw import ENVIRONMENT, TUTORIALS
from foamlib import FoamCase
from run import pce
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOGeometry import vtkOpenFOAMReader

CASE = TUTORIALS / "incompressible/simpleFoam/pitzDaily"
SPEED, VISCOSITY, SHARE = 10, 1e-5, 0.02


def plain_run(factors: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as holder:
        case = Path(shutil.copytree(CASE, Path(holder, "case")))
        for name, old, new in [
            ("0/U", r"\(10 0 0\)", f"({SPEED * factors[0]} 0 0)"),
            ("constant/transportProperties", "1e-05", f"{VISCOSITY * factors[1]}"),
        ]:
            (case / name).write_text(re.sub(old, new, (case / name).read_text()))
        for program in ("blockMesh", "simpleFoam"):
            subprocess.run(
                program, cwd=case, env=ENVIRONMENT | {"PWD": str(case)}, capture_output=True, check=True
            )
        return np.linalg.norm(FoamCase(case)[-1]["U"].internal_field, axis=1)


def written_std(folder: Path) -> np.ndarray:
    if not (study := folder / "study.toml").exists():
        pce("init", "openfoam", folder, "--case", CASE)
    if error := pce("run", study, "--no-spot-check") or pce("fields", folder / "study.results"):
        sys.exit(error)
    reader = vtkOpenFOAMReader(file_name=str(folder / "study.results/fields/uncertainty.foam"))
    reader.UpdateInformation()
    reader.EnableAllCellArrays()
    reader.Update()
    return vtk_to_numpy(reader.GetOutput().GetBlock(0).GetCellData().GetArray("U_field_std"))


def main(folder: str, runs: str = "200") -> None:
    ours, factors = written_std(Path(folder)), np.random.default_rng(0).normal(1, SHARE, (int(runs), 2))
    with ThreadPoolExecutor(2) as pool:
        plain = np.array(list(pool.map(plain_run, factors)))
    std, squares = plain.std(axis=0, ddof=1), (plain - plain.mean(axis=0)) ** 2
    error = squares.std(axis=0) / np.sqrt(len(plain)) / (2 * std)
    print(f"RMS difference: {np.linalg.norm(ours - std) / np.linalg.norm(std):.1%} of the std field")
    print(f"RMS standard error of the plain runs: {np.linalg.norm(error) / np.linalg.norm(std):.1%}")
    print(f"Cells within two standard errors: {np.mean(np.abs(ours - std) <= 2 * error):.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
