"""A user's own case on real OpenFOAM."""

import os
import shutil

import numpy as np
import pytest

from openfoam_support import DROP, SPEED, WALLS, on_every_installation
from problems.inputs.distributions import Normal
from problems.model import ModelError, RunFailed
from support import require

FAST = np.array([0.13])
PROBES = """
    probes { type probes; libs ("libsampling.so"); fields (p U);
        probeLocations ((0.51 0.051 0.05) (0.91 0.051 0.05)); }
    forces { type forces; libs ("libforces.so"); patches (walls); rho rhoInf; rhoInf 1; CofR (0 0 0); }
    inletPressure
"""
TWO_PARTS = "FoamFile { version 2.0; format ascii; class dictionary; object decomposeParDict; }\n" + (
    "numberOfSubdomains 2; method simple; simpleCoeffs { n (2 1 1); delta 0.001; }\n"
)


def iterations(channel, label):
    (log,) = (channel.work / "kept" / label).glob("log.*simpleFoam")
    return log.read_text().count("\nTime = ")


@on_every_installation
def test_a_straight_channel_has_poiseuilles_pressure_drop(channel, openfoam):
    channel.edit("system/controlDict", "\n    inletPressure\n", PROBES)
    upstream, downstream = ({"function": "probes", "file": "p", "column": number} for number in (2, 3))
    outputs = {
        "developed": {"sum": [upstream, {**downstream, "scale": -1}]},
        "peak": {"function": "probes", "file": "U", "column": 3, "component": 1},
        "friction": {"function": "forces", "file": "force.dat", "column": "total_x"},
    }
    entries = {
        **SPEED,
        "constant/transportProperties": {"nu": "{{ nu }}"},
        "system/blockMeshDict": {"across": 41},
    }
    inputs = {"speed": Normal(mean=0.1, std=0.01), "nu": Normal(mean=1e-3, std=1e-4)}
    speed, nu, height = 0.08, 1.3e-3, 0.1
    found = channel.prepared(inputs, entries=entries, outputs=outputs).run(np.array([speed, nu]), "a")
    gradient = 12 * nu * speed / height**2
    # The scheme's error is 2/n² for n cells across, or 0.12%.
    assert found["developed"] == pytest.approx(gradient * 0.4, rel=0.002)
    assert found["peak"] == pytest.approx(1.5 * speed, rel=0.002)
    # The entrance adds a little to the walls' drag.
    assert 1 < found["friction"] / (gradient * height * 0.1) < 1.1


@on_every_installation
def test_a_warm_start_changes_the_cost_and_not_the_result(channel, openfoam):
    # The inlet takes its value from internalField, which is what a warm start replaces.
    channel.edit("0/U", "value uniform (0.1 0 0)", "value $internalField")
    table = {"entries": {"0/U": {"internalField": "({{ speed }} 0 0)"}}, "keep": True}
    close = np.array([0.1001])
    cold = channel.prepared(**table, warm_start=False).run(close, "a")["drop"], iterations(channel, "a")
    warm = channel.prepared(**table).run(close, "a")["drop"], iterations(channel, "a")
    assert warm[0] == pytest.approx(cold[0], rel=2e-5)
    assert warm[1] < 0.7 * cold[1]
    assert not list((channel.work / "kept/a").glob("log.*blockMesh"))


@on_every_installation
@pytest.mark.parametrize(
    ("entries", "summary"),
    [
        ({"system/controlDict": {"endTime": 5}}, "not converged after 5 iterations"),
        (
            {"system/fvSolution": {"SIMPLE.consistent": "no", "relaxationFactors.fields.p": 30}},
            "diverged: ",
        ),
        ({"0/p": {"boundaryField.walls.type": "zeroGradiant"}}, "OpenFOAM stopped: Unknown patchField type"),
        (
            {"system/controlDict": {"functions.inletPressure.type": "surfaceValue"}},
            "output drop: the function",
        ),
        (
            {"system/controlDict": {"functions.inletPressure.writeControl": "timeStep; writeInterval 47"}},
            "output drop: inletPressure did not write the last iteration",
        ),
    ],
)
def test_a_bad_solve_is_a_failed_run_with_its_reason(channel, openfoam, entries, summary):
    with pytest.raises(RunFailed) as failure:
        channel.prepared(entries=SPEED | entries, warm_start=False).run(FAST, "a")
    assert str(failure.value).startswith(summary)
    assert list((channel.work / "failed/a").glob("log.*"))


def test_divergence_is_seen_without_a_trap_or_a_test_of_convergence(channel):
    entries = {"system/fvSolution": {"SIMPLE.consistent": "no", "relaxationFactors.fields.p": 30}}
    entries |= {"system/controlDict": {"endTime": 150}, "system/blockMeshDict": {"along": 8, "across": 4}}
    model = channel.prepared(entries=SPEED | entries, converged=False, environment={"FOAM_SIGFPE": "false"})
    with pytest.raises(RunFailed, match=r"^diverged"):
        model.run(FAST, "a")


def test_a_failed_nominal_run_stops_the_study(channel):
    with pytest.raises(
        ModelError, match=r"(?s)the nominal run failed.*Did you mean 'areaAverage\(p\)'.*kept at"
    ):
        channel.prepared(outputs={"drop": {**DROP, "column": "average(p)"}})


def test_a_case_that_was_solved_before_gives_the_same(channel, openfoam):
    expected = channel.prepared().run(FAST, "a")
    channel.edit("system/controlDict", "startFrom startTime", "startFrom latestTime")
    channel.edit("system/controlDict", "writeFormat binary", "writeFormat ascii; writeCompression on")
    openfoam(channel.case, "blockMesh")
    (channel.case / "0").rename(channel.case / "0.orig")
    before = channel.build().fingerprint()
    shutil.copytree(channel.case / "0.orig", channel.case / "0")
    (channel.case / "log.simpleFoam").write_text(openfoam(channel.case, "simpleFoam"))
    shutil.rmtree(channel.case / "0")
    assert channel.build().fingerprint() == before
    with pytest.raises(ModelError, match="comes with its mesh"):
        channel.build(entries={**SPEED, "system/blockMeshDict": {"along": 9}})
    found = channel.prepared(morph={"walls": WALLS}).run(np.array([*FAST, 0, 0]), "a")
    assert found == pytest.approx(expected, rel=1e-6)


def test_a_case_saved_on_windows_gives_the_same(channel):
    expected = channel.prepared().run(FAST, "a")
    for path in channel.case.glob("*/*"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert channel.prepared().run(FAST, "a") == expected


def test_a_second_solve_is_the_one_that_is_read(channel):
    faster = "foamDictionary -entry nu -set 0.002 constant/transportProperties"
    twice = channel.prepared(steps=["simpleFoam", faster, "simpleFoam"], warm_start=False).run(FAST, "a")
    entries = {**SPEED, "constant/transportProperties": {"nu": 0.002}}
    assert twice == channel.prepared(entries=entries, warm_start=False).run(FAST, "a")


def test_a_script_that_hides_its_status_is_still_judged(channel):
    (channel.case / "Allrun").write_text(
        "#!/bin/sh\nblockMesh > log.blockMesh\nsimpleFoam > log.simpleFoam 2>&1\ntrue\n"
    )
    (channel.case / "Allrun").chmod(0o755)
    model = channel.prepared(mesh=[], steps="./Allrun")
    assert model.run(FAST, "a")["drop"] == pytest.approx(1.2 * 0.13, rel=0.1)
    with pytest.raises(RunFailed, match=r"^diverged"):
        model.run(np.array([1e200]), "b")
    with pytest.raises(ModelError, match="Allrun rewrites the deformed mesh"):
        channel.prepared(steps="./Allrun", morph={"walls": WALLS})


@on_every_installation
def test_an_input_in_the_mesh_dictionary_remeshes_every_run(channel, openfoam):
    channel.edit("system/blockMeshDict", "along 50;", '#include "size"\nalong 50;')
    (channel.case / "system/size").write_text("scale {{ size }};")
    inputs = {"speed": Normal(mean=0.1, std=0.01), "size": Normal(mean=1, std=0.1)}
    model = channel.prepared(inputs)
    # At the same Reynolds number the flow is similar, and its pressure goes with the square of the speed.
    small, large = (model.run(np.array(x), "a")["drop"] for x in ([0.2, 1], [0.1, 2]))
    assert small == pytest.approx(4 * large, rel=1e-4)
    with pytest.raises(ModelError, match="system/size gives each its own"):
        channel.build(inputs, morph={"walls": WALLS})


@on_every_installation
def test_a_mesh_that_is_made_inverted_is_refused(channel, openfoam):
    channel.edit(
        "system/blockMeshDict",
        "defaultPatch",
        "edges (arc 0 1 (0.5 0.2 0) arc 4 5 (0.5 0.2 0.1));\ndefaultPatch",
    )
    with pytest.raises(ModelError, match="making the mesh failed: the mesh has inverted cells"):
        channel.prepared()


def test_a_transient_case_starts_from_its_own_fields(channel):
    channel.edit("system/fvSchemes", "steadyState", "Euler")
    channel.edit("system/fvSchemes", "bounded ", "")
    channel.edit("system/fvSolution", "    U {", "    pFinal { $p; relTol 0; }\n    U {")
    channel.edit("system/fvSolution", "SIMPLE", "PISO { nCorrectors 2; }\nSIMPLE")
    times = {"application": "icoFoam", "endTime": 0.5, "deltaT": 0.05, "writeInterval": 5}
    model = channel.prepared(entries={**SPEED, "system/controlDict": times})
    assert model.run(FAST, "a")["drop"] > 1.2 * 0.13
    assert not (channel.work / "nominal").exists()
    with pytest.raises(ModelError, match="transient"):
        channel.build(entries={**SPEED, "system/controlDict": times}, warm_start=True)


@pytest.mark.parametrize("openfoam", ["/usr"], indirect=True)
def test_a_decomposed_run_gives_the_serial_result(channel, openfoam):
    """On Debian's build, since conda-forge's cannot run in parallel."""
    require(os.access("/usr/bin/mpirun", os.X_OK), "Debian's openmpi-bin is not installed")
    x = np.array([0.13, 0.01, -0.01])
    serial = channel.prepared(morph={"walls": WALLS}).run(x, "a")
    (channel.case / "system/decomposeParDict").write_text(TWO_PARTS)
    steps = ["decomposePar", "mpirun --oversubscribe --allow-run-as-root -np 2 simpleFoam -parallel"]
    model = channel.prepared(morph={"walls": WALLS}, steps=steps, cores_per_run=2)
    assert model.run(x, "a") == pytest.approx(serial, rel=1e-4)
    assert (channel.work / "nominal/fields/U").exists()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"openfoam": "."}, "no system/controlDict"),
        ({"entries": {}}, "no file or argument uses the input speed"),
        ({"entries": {"0/u": {"a": 1}}}, "Did you mean '0/U'"),
        ({"outputs": {"y": {**DROP, "function": "inletPresure"}}}, "Did you mean 'inletPressure'"),
        ({"steps": ["simpleFom"]}, "'simpleFom' is not"),
        ({"steps": ["simpleFoam", "-parallel"]}, "'-parallel' is not"),
        ({"scratch": "my runs"}, "spaces"),
        ({"morph": {"a": {**WALLS, "low": [5, 0], "high": [6, 1]}}}, "no point of the mesh is in the box"),
        ({"morph": {"a": {**WALLS, "plane": "xz", "std": 1}}}, 'plane = "xy"'),
        ({"mesh": ["blockMesh", "renumberMesh -overwrite"]}, "model.mesh rewrote 0/U"),
    ],
)
def test_mistakes_are_named_before_any_solve(channel, table, message):
    with pytest.raises(ModelError, match=message):
        channel.prepared(**table)
    assert not list(channel.folder.rglob("log.*simpleFoam"))


def test_without_residual_control_small_residuals_say_that_a_solve_has_converged(channel):
    channel.edit("system/fvSolution", "residualControl", "// residualControl")
    model = channel.prepared(entries=SPEED | {"system/controlDict": {"endTime": 200}})
    assert model.run(FAST, "a")["drop"] == pytest.approx(1.2 * 0.13, rel=0.1)
    with pytest.raises(RunFailed, match=r"(?s)not converged.*written too seldom"):
        channel.prepared(entries=SPEED | {"system/controlDict": {"endTime": 9}}).run(FAST, "a")


def test_a_nominal_solve_that_hangs_is_ended(channel, monkeypatch):
    monkeypatch.setattr("problems.openfoam.model._LEAST_SHARED_SECONDS", 0)
    with pytest.raises(ModelError, match="the nominal run failed: timed out after 1 s"):
        channel.prepared(mesh=[], steps=["sleep 300"], timeout=0.05)


def test_a_binary_table_is_a_failed_run(channel):
    (script := channel.case / "solve").write_text(
        "#!/bin/sh\nsimpleFoam\nfor f in postProcessing/*/*/*; do cp constant/polyMesh/points $f; done\n"
    )
    script.chmod(0o755)
    with pytest.raises(RunFailed, match="it is binary"):
        channel.prepared(steps=["./solve"], warm_start=False).run(channel.nominal, "run")
