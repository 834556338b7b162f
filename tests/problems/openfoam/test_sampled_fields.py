import os

import numpy as np
import pytest

from openfoam_support import SPEED, WALLS, on_every_installation
from problems.openfoam.outputs import CaseOutput
from problems.tables.numbers import Unreadable
from support import require

SAMPLES = """
    wall { type surfaces; libs ("libsampling.so"); writeControl writeTime; surfaceFormat raw; fields (p);
        interpolationScheme cell;
        surfaces (
            faces { type patch; patches (walls); interpolate false; }
            inlet { type patch; patches (inlet); interpolate false; }
            cut { type cuttingPlane; planeType pointAndNormal; interpolate false;
                pointAndNormalDict { point (0 0.051 0); normal (0 1 0); } }
        ); }
    corners { type surfaces; libs ("libsampling.so"); writeControl writeTime; surfaceFormat raw; fields (p);
        interpolationScheme cellPoint; surfaces ( all { type patch; patches (walls); interpolate true; } ); }
    line { type sets; libs ("libsampling.so"); writeControl writeTime; setFormat csv; fields (U);
        interpolationScheme cellPoint;
        sets ( across { type uniform; axis y; start (0.81 0.01 0.05); end (0.81 0.09 0.05); nPoints 9; } ); }
    probes { type probes; libs ("libsampling.so"); fields (p); probeLocations ((0.51 0.051 0.05)); }
    inletPressure
"""
WALL = {"function": "wall", "file": "p_faces.raw", "column": "p", "take": "all"}
CORNERS = {"function": "corners", "column": "p", "take": "all"}
PROFILE = {"function": "line", "column": "U_0", "take": "all"}


@pytest.fixture
def sampled(channel):
    channel.edit("system/controlDict", "\n    inletPressure\n", SAMPLES)
    return channel


@on_every_installation
def test_the_fields_of_a_straight_channel_are_poiseuilles(sampled):
    outputs = {
        "u": PROFILE,
        "wall": WALL,
        "corners": CORNERS,
        "twice": {"sum": [PROFILE, PROFILE], "scale": 0.5},
        "inlet": {**WALL, "file": "p_inlet.raw", "along": "y", "at": [0.02, 0.08]},
    }
    found = sampled.prepared(outputs=outputs, keep=True).run(np.array([0.08]), "a")
    y = np.linspace(0.01, 0.09, 9)
    assert found["u.position"] == pytest.approx(y)
    assert found["u"] == pytest.approx(6 * 0.08 * y * (0.1 - y) / 0.01, abs=0.002)
    assert found["twice"] == pytest.approx(found["u"])
    assert np.diff(found["wall"].reshape(2, 50))[:, 25:45] / 0.02 == pytest.approx(-0.096, rel=0.02)
    assert len(found["corners"]) == 204 and found["inlet.y"].tolist() == [0.02, 0.08]
    assert found["inlet"][0] == pytest.approx(found["inlet"][1], rel=1e-3)

    case = sampled.work / "kept/a"
    for table, last_iteration, mesh_varies, message in [
        ({**WALL, "at": [0.1, 0.9]}, None, False, "no single curve"),
        ({**WALL, "file": "p_cut.raw"}, None, False, "not made of the faces"),
        (PROFILE, None, True, "the mesh varies"),
        (WALL, 9999, False, "did not write the last iteration"),
    ]:
        with pytest.raises(Unreadable, match=message):
            CaseOutput(**table).curve(case, last_iteration, mesh_varies)


@on_every_installation
def test_a_time_series(sampled):
    sampled.edit("system/fvSchemes", "steadyState", "Euler")
    sampled.edit("system/controlDict", "simpleFoam", "pimpleFoam")
    sampled.edit("system/controlDict", "deltaT 1;", "deltaT 0.05; adjustTimeStep no; maxCo 0.6;")
    sampled.edit("system/controlDict", "endTime 2000", "endTime 1")
    (sampled.case / "system/fvSolution").write_text(
        "FoamFile { version 2.0; format ascii; class dictionary; object fvSolution; }\n"
        "PIMPLE { nCorrectors 2; }"
        '\nsolvers { "p.*" { solver PCG; preconditioner DIC; tolerance 1e-9; }\n'
        '"U.*" { solver smoothSolver; smoother GaussSeidel; tolerance 1e-9; } }'
    )
    series = {"function": "probes", "column": 2, "take": "all"}
    fixed = sampled.prepared(outputs={"p": series}).run(np.array([0.1]), "a")
    assert fixed["p.time"] == pytest.approx(0.05 * np.arange(1, 21))

    entries = {**SPEED, "system/controlDict": {"adjustTimeStep": "yes"}}
    model = sampled.prepared(outputs={"p": {**series, "at": [0.6, 0.8]}}, entries=entries, keep=True)
    assert model.run(np.array([0.1]), "a")["p"] == pytest.approx(fixed["p"][[11, 15]], rel=0.03)
    with pytest.raises(Unreadable, match="time steps vary"):
        CaseOutput(**series).curve(sampled.work / "kept/a", None, False)


@pytest.mark.parametrize("openfoam", ["/usr"], indirect=True)
def test_a_morphed_patch_has_one_order_however_it_is_decomposed(sampled, openfoam):
    require(os.access("/usr/bin/mpirun", os.X_OK), "Debian's openmpi-bin is not installed")
    outputs = {"wall": WALL, "corners": CORNERS, "u": {**PROFILE, "at": [0.02, 0.05]}}
    table, x = {"morph": {"walls": WALLS}, "outputs": outputs}, np.array([0.13, 0.01, -0.01])
    serial = sampled.prepared(**table).run(x, "a")
    (sampled.case / "system/decomposeParDict").write_text(
        "FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }\n"
        "numberOfSubdomains 2; method simple; simpleCoeffs { n (2 1 1); delta 0.001; }\n"
    )
    steps = ["decomposePar", "mpirun --oversubscribe --allow-run-as-root -np 2 simpleFoam -parallel"]
    parallel = sampled.prepared(**table, steps=steps, cores_per_run=2, keep=True).run(x, "a")
    for name in outputs:
        assert parallel[name] == pytest.approx(serial[name], abs=1e-4)
    (written,) = (sampled.work / "kept/a/postProcessing/wall").glob("*/p_faces.raw")
    assert np.loadtxt(written)[:, 3] != pytest.approx(serial["wall"], abs=1e-2)
