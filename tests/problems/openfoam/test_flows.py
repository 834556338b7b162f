"""The built-in flow cases, on real OpenFOAM."""

import numpy as np
import pytest

from openfoam_support import on_every_installation
from problems import catalog
from problems.model import nominal_point
from problems.openfoam.mesh import Mesh
from support import mpirun, records, write

# Inputs and cells, from chapter 4 of Petrou (2025).
SIZES = {"naca0012": (8, 37_800), "bifurcation": (25, 15_000), "s_bend": (50, 24_000)}


def prepared(name, folder):
    problem = catalog.built_in(name)(resolution="coarse").build()
    problem.model.prepare(folder)
    return problem, nominal_point(problem.inputs)


@pytest.mark.parametrize("name", SIZES)
def test_full_resolution_has_the_sizes_of_the_thesis(openfoam, tmp_path, name):
    problem = catalog.built_in(name)(resolution="full").build()
    problem.model.template.copy_to(tmp_path)
    openfoam(tmp_path, "blockMesh")
    mesh = Mesh.read(tmp_path / "constant/polyMesh")
    assert (len(problem.inputs), mesh.owners.max() + 1) == SIZES[name]
    if name == "naca0012":
        wall = dict(mesh.patches)["airfoil"]
        x, y, _ = mesh.points[mesh.faces.corners[4 * wall["startFace"] :][: 4 * wall["nFaces"]]].T
        x = x.clip(0)
        thickness = 0.6 * (0.2969 * np.sqrt(x) - 0.126 * x - 0.3516 * x**2 + 0.2843 * x**3 - 0.1036 * x**4)
        np.testing.assert_allclose(np.abs(y)[x > 0.005], thickness[x > 0.005], atol=5e-5)


@on_every_installation
def test_mirroring_the_airfoil_reverses_its_lift(openfoam, tmp_path):
    problem, nominal = prepared("naca0012", tmp_path)
    names, std = np.array(list(problem.inputs)), problem.references["lift"].std
    upper, lower = (
        problem.model.run(2e-4 * sign * (names == name), "a")["lift"]
        for name, sign in (("cp_3_2_y", 1), ("cp_3_1_y", -1))
    )
    assert abs(problem.model.run(nominal, "a")["lift"]) < 0.005 * std
    assert abs(upper + lower) < 0.005 * std < 0.1 * abs(upper)


@on_every_installation
def test_the_bifurcation_splits_its_inflow(openfoam, tmp_path):
    problem, x = prepared("bifurcation", tmp_path)
    # Within 2% of the thesis' mean, on a sixteenth of its cells.
    assert problem.model.run(x, "a")["flow_rate"] == pytest.approx(5.3086e-3, rel=0.02)
    x[0] = 1.4
    assert 0.5 < problem.model.run(x, "b")["flow_rate"] / (1.4 * 0.1 * 0.1) < 0.55


@on_every_installation
def test_a_throat_raises_the_loss_of_the_s_bend(openfoam, tmp_path):
    problem, x = prepared("s_bend", tmp_path)
    nominal = problem.model.run(x, "a")["pressure_loss"]
    assert nominal == pytest.approx(7.3636e-7, rel=0.05)
    x[list(problem.inputs).index("cp_4_0_y")] = 0.1
    assert problem.model.run(x, "b")["pressure_loss"] > 1.01 * nominal


def test_escape_under_mpirun_finds_the_reference_of_the_airfoil(openfoam, tmp_path):
    study = write(tmp_path, study='[[problem]]\nname = "naca0012"\n[[solver]]\nname = "escape"')
    (record,) = records(study, launcher=mpirun(3))
    reference = catalog.built_in("naca0012")().build().references["lift"]
    assert record["failed_runs"] == 0
    assert record["std"] == pytest.approx(reference.std, rel=0.02)
    assert abs(record["mean"] - reference.mean) < 0.02 * reference.std
