import re
import shutil

import numpy as np
import pytest

from openfoam_support import SPEED, WALLS, on_every_installation
from problems.inputs.distributions import Normal
from problems.model import RunFailed
from problems.openfoam.mesh import write_points
from problems.openfoam.morphed_mesh import cut_sides

VISCOSITY = {"constant/transportProperties": {"nu": "{{ nu }}"}}
CUBE = {
    "low": [0.3, 0, 0],
    "high": [0.7, 0.1, 0.1],
    "control_points": [5, 4, 3],
    "fixed": [2, 0, 0],
    "std": 1,
}


def make_it_a_duct(channel):
    channel.edit("system/blockMeshDict", "$across 1)", "$across $across)")
    channel.edit("system/blockMeshDict", "across 20", "across 6")
    channel.edit("system/blockMeshDict", "type empty", "type wall")
    channel.edit("0/U", "type empty", "type noSlip")
    channel.edit("0/p", "type empty", "type zeroGradient")


@on_every_installation
@pytest.mark.parametrize("polyhedral", [False, True])
def test_inverted_cells_are_those_that_checkmesh_finds(channel, openfoam, tmp_path, polyhedral):
    make_it_a_duct(channel)
    channel.edit("system/controlDict", "binary", "ascii" if polyhedral else "binary")
    steps = ["blockMesh", "polyDualMesh 60 -overwrite"] if polyhedral else None
    model = channel.prepared(
        {"nu": Normal(mean=1e-3, std=1e-4)},
        entries=VISCOSITY,
        morph={"box": CUBE},
        mesh=steps,
        warm_start=False,
    )
    case = shutil.copytree(channel.work / "case", tmp_path / "copy")
    rng, verdicts = np.random.default_rng(0), []
    for size in (0.005, 0.02, 0.025, 0.03, 0.04, 0.08):
        points = model.morphed_mesh().deformed(model.values_at(rng.normal(0, size, len(model.names))))
        write_points(case / "constant/polyMesh", points)
        report = openfoam(case, "checkMesh", "-noTopology")
        faces = re.search(r"Error in face pyramids: (\d+)", report)
        verdicts.append(count := model.morphed_mesh().count_inverted(points))
        assert bool(count) == bool(faces), report
        assert count <= int(faces[1] if faces else 0) <= 14 * count
    assert min(verdicts) == 0 < max(verdicts)


def test_an_inverted_cell_fails_the_run_without_a_solve(channel):
    model = channel.prepared(morph={"walls": WALLS})
    with pytest.raises(RunFailed, match=r"^the deformation inverts cells"):
        model.run(np.array([0.1, 0.2, -0.2]), "a")
    assert not list((channel.work / "failed/a").glob("log.*"))


@pytest.mark.parametrize("dimension", [2, 3])
def test_stretching_by_a_box_equals_meshing_the_stretched_shape(channel, dimension):
    if dimension == 3:
        make_it_a_duct(channel)
    ends = [[i, 1, k][:dimension] for i in (0, 1) for k in range(dimension - 1)]
    box = {"low": [0] * dimension, "high": [1, 0.1, 0.1][:dimension], "control_points": [2] * dimension}
    model = channel.prepared(morph={"a": {**box, "free": ends, "std": {"y": 0.01}}})
    morphed = model.run(np.array([0.1, *[0.03] * len(ends)]), "a")
    for corner in ("(0 0.1 ", "(1 0.1 "):
        channel.edit("system/blockMeshDict", corner, corner.replace("0.1", "0.13"))
    assert morphed == pytest.approx(channel.prepared(entries=SPEED).run(np.array([0.1]), "a"), rel=1e-4)


def test_a_moving_side_that_crosses_the_mesh_is_pointed_out(channel):
    boxes = {"whole": WALLS, "half": {**WALLS, "high": [0.7, 0.05]}}
    model = channel.prepared(morph=boxes, warm_start=False)
    assert [list(cut_sides(box, model.mesh())) for box in model.boxes.values()] == [[], ["high y"]]
