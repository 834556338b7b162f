"""Cases that run as their owners run them, and outputs that need no edit of controlDict."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import harness
from harness.cli.starter import write_starter
from harness.study.reader import read_study
from openfoam_support import DROP, SPEED, on_every_installation
from problems.inputs.distributions import Normal
from problems.model import ModelError
from problems.openfoam.allrun import plain_steps
from problems.openfoam.installation import find_installation
from problems.openfoam.outputs import CaseOutput
from problems.openfoam.trials import Arrival, Arrivals
from problems.tables.numbers import Unreadable
from support import require, write

HEADER = "FoamFile { version 2.0; format ascii; class dictionary; object dictionary; }\n"
SET_FIELDS = HEADER + (
    "defaultFieldValues (volScalarFieldValue T 0);\n"
    "regions (boxToCell { box (0 -1 -1) (0.2 1 1); fieldValues (volScalarFieldValue T {{ hot }}); });"
)
HOT = {"hot": Normal(mean=5, std=1)}
HEAT = {"heat": {"field": "T", "take": "mean"}}
START = '#!/bin/sh\ncd "${0%/*}" || exit\n. ${WM_PROJECT_DIR:?}/bin/tools/RunFunctions\n'
PLAIN = (
    START
    + "restore0Dir\nrunApplication blockMesh\nrunApplication setFields\nrunApplication $(getApplication)\n"
)
BY_SHELL = """#!/bin/sh
rm -rf 0; cp -r 0.orig 0
for a in blockMesh setFields laplacianFoam; do $a > log.$a 2>&1; done
true"""


def add(case, name, text):
    (case / name).write_text(text)
    (case / name).chmod(0o755)


@pytest.fixture
def bar(channel):
    """An insulated bar, a fifth of which setFields heats. Its mean temperature stays what it was."""
    case = channel.case
    shutil.rmtree(case / "0")
    (case / "0.orig").mkdir()
    field = HEADER.replace("class dictionary", "class volScalarField") + "dimensions [0 0 0 1 0 0 0];\n"
    add(case, "0.orig/T", field + 'internalField uniform 0; boundaryField { ".*" { type zeroGradient; } }')
    times = "application laplacianFoam; startFrom startTime; startTime 0; stopAt endTime; endTime 1;"
    add(case, "system/controlDict", f"{HEADER}{times} deltaT 0.25; writeControl runTime; writeInterval 1;")
    add(case, "constant/transportProperties", HEADER + "DT 0.01; spare 1;")
    add(
        case,
        "system/fvSolution",
        HEADER + "solvers { T { solver PCG; preconditioner DIC; tolerance 1e-9; } } SIMPLE {}",
    )
    add(case, "system/setFieldsDict", SET_FIELDS)
    channel.edit("system/fvSchemes", "steadyState", "Euler")
    return channel


def heat(bar, **table):
    return bar.prepared(HOT, **{"entries": {}, "outputs": HEAT, **table}).run(np.array([7.0]), "a")["heat"]


@on_every_installation
@pytest.mark.parametrize("script", [PLAIN, BY_SHELL], ids=["plain", "by shell"])
def test_allrun_decides_even_after_an_earlier_solve(bar, script):
    add(bar.case, "Allrun", script)
    shutil.copytree(bar.case / "0.orig", bar.case / "0")
    bar.edit("0/T", "zeroGradient", "fixedValue; value uniform 99")
    assert heat(bar) == pytest.approx(7 / 5, rel=1e-4)


def test_set_fields_is_neither_skipped_nor_shared(bar):
    with pytest.raises(ModelError, match="nothing says when to run setFields"):
        heat(bar)
    assert heat(bar, mesh=["blockMesh", "setFields"]) == pytest.approx(7 / 5, rel=1e-4)
    add(bar.case, "Allrun", BY_SHELL)
    assert heat(bar, steps=["./Allrun"]) == pytest.approx(7 / 5, rel=1e-4)


def test_an_input_in_the_original_fields_arrives_beside_an_old_start(channel):
    shutil.copytree(channel.case / "0", channel.case / "0.orig")
    model = channel.prepared(entries={"0.orig/U": SPEED["0/U"]}, warm_start=False)
    assert model.run(np.array([0.2]), "a")["drop"] == pytest.approx(1.2 * 0.2, rel=0.1)


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("setFields -unknown > /dev/null 2>&1", "setFields exited with status 1"),
        ("prepare > log.prepare 2>&1", "prepare was not found"),
        ("exit 0", "T was not written after the start"),
    ],
)
def test_a_step_that_fails_fails_the_run_though_allrun_carries_on(bar, line, told):
    add(bar.case, "Allrun", f"#!/bin/sh\ncp -r 0.orig 0\nblockMesh\n{line}\nlaplacianFoam\n")
    with pytest.raises(ModelError, match=f"nominal run failed: .*{told}"):
        heat(bar)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            "runApplication -s a topoSet \\\n -dict a # x\nrunApplication $(getApplication)",
            ([["topoSet", "-dict", "a"]], [["s"]]),
        ),
        ("runApplication setFields\nrunApplication topoSet", ([], [["setFields"], ["topoSet"]])),
        ("runApplication snappyHexMesh\nrunApplication s", ([], [["snappyHexMesh"], ["s"]])),
        ("runApplication setFields\nrestore0Dir\nrunApplication s", None),
        ("runApplication s\nrunApplication s", None),
        ("runApplication s $option", None),
        ("runParallel s", None),
    ],
)
def test_only_a_plain_allrun_is_taken_apart(lines, expected):
    assert plain_steps(START + lines, "s") == expected


def test_what_becomes_of_each_input(bar):
    add(bar.case, "Allrun", PLAIN)
    bar.edit("0.orig/T", "uniform 0", "uniform {{ cold }}")
    bar.edit("system/fvSolution", "1e-9;", "1e-9; maxIter {{ round(1000 * most) }};")
    entries = {"constant/transportProperties": {"spare": "{{ spare }}"}}
    model = bar.prepared(
        dict.fromkeys(["hot", "cold", "spare", "most"], HOT["hot"]), entries=entries, outputs=HEAT
    )
    arrivals = Arrivals(model.trial, model.nominal, model.template.uses, model.start)
    found = [arrivals.of(values) for _, values in model.moved_one_by_one()]
    assert found == [Arrival.ARRIVES, Arrival.OVERWRITTEN, Arrival.UNREAD, Arrival.IDLE]


def test_a_new_entry_is_added_only_if_it_is_read(channel):
    def entries(key):
        return SPEED | {
            "constant/transportProperties": {
                "transportModel": "powerLaw",
                "powerLawCoeffs": {"n": 1, "nuMin": 0, "nuMax": 1, "k": 2e-3, **key},
            }
        }

    model = channel.prepared(entries=entries({}), warm_start=False)
    assert model.run(np.array([0.1]), "a")["drop"] == pytest.approx(2 * 1.2 * 0.1, rel=0.1)
    with pytest.raises(ModelError, match=r"powerLawCoeffs.tau: .* does not read it"):
        channel.prepared(entries=entries({"tau": 3}), warm_start=False)


def tutorial(name):
    case = Path(find_installation().variables["WM_PROJECT_DIR"], "tutorials", name)
    if not case.exists():
        pytest.skip("this installation has no tutorials")
    return case


def test_a_warm_start_that_changes_the_answer_is_not_taken(channel):
    """A closed cavity keeps the mass that its initial temperature gave it, so p T₀ stays the same."""
    entries = {
        "0/T": {"internalField": "{{ start }}"},
        "constant/turbulenceProperties": {"simulationType": "laminar"},
        "constant/g": {"value": "(0 -0.001 0)"},
        "system/blockMeshDict": {"blocks": "(hex (0 1 2 3 4 5 6 7) (6 6 2) simpleGrading (1 1 1))"},
    }
    model = channel.prepared(
        {"start": Normal(mean=293, std=2)},
        openfoam=str(tutorial("heatTransfer/buoyantSimpleFoam/buoyantCavity")),
        steps=["buoyantSimpleFoam"],
        entries=entries,
        outputs={"p": {"field": "p", "take": "mean"}},
    )
    cold, hot = (start * model.run(np.array([start]), "a")["p"] for start in (288.0, 298.0))
    assert model.procedure.warm_start and not model.warm_starts and cold == pytest.approx(hot, rel=1e-4)


def test_a_mesh_that_is_kept_as_an_original(channel, openfoam):
    openfoam(channel.case, "blockMesh")
    (channel.case / "system/blockMeshDict").unlink()
    (channel.case / "constant/polyMesh").rename(channel.case / "constant/polyMesh.orig")
    assert channel.prepared(warm_start=False).run(np.array([0.1]), "a")["drop"] == pytest.approx(
        0.12, rel=0.1
    )


def test_outputs_that_have_settled_count_as_converged(channel):
    entries = SPEED | {"system/controlDict": {"endTime": 200, "writeInterval": 20}}
    outputs = {
        "drop": DROP,
        "peak": {"field": "U", "take": "max"},
        "across": {"field": "U", "component": 2, "take": "mean"},
    }
    channel.edit("system/fvSolution", "p 1e-6; U 1e-6;", "p 1e-30; U 1e-30;")
    model = channel.build(entries=entries, outputs={"drop": DROP, "peak": outputs["peak"]}, warm_start=False)
    model.prepare(channel.work)
    assert model.run(np.array([0.1]), "a") == pytest.approx({"drop": 0.12, "peak": 0.15}, rel=0.1)
    entries["system/controlDict"] = {"endTime": 10, "writeInterval": 1}
    with pytest.raises(ModelError, match=r"(?s)not converged after 10 iterations.*drop still moves by"):
        channel.prepared(entries=entries, outputs=outputs)


def test_a_solve_that_the_cases_own_control_stops_has_converged(channel):
    control = """stop { type runTimeControl; libs ("libutilityFunctionObjects.so");
        conditions { small { type equationInitialResidual; fields (p); value 1e-4; mode minimum; } } }"""
    channel.edit("system/controlDict", "\n    inletPressure\n", f"\n{control}\ninletPressure\n")
    model = channel.prepared(
        outputs={"drop": {"field": "p", "patch": "inlet", "take": "mean"}}, warm_start=False
    )
    assert model.run(np.array([0.1]), "a")["drop"] == pytest.approx(0.12, rel=0.1)
    assert "solution converged" not in next(channel.work.glob("nominal/case/log.*simpleFoam")).read_text()


def test_a_solver_that_prints_no_execution_time(channel):
    add(channel.case, "solve", "#!/bin/sh\nsimpleFoam | grep -v ExecutionTime")
    assert channel.prepared(steps=["./solve"], warm_start=False).run(np.array([0.1]), "a")["drop"] > 0.12


@on_every_installation
def test_fields_patches_and_lines_are_poiseuilles(channel):
    line = {"field": "U", "component": 1, "line": [[0.81, 0.01, 0.05], [0.81, 0.09, 0.05]], "points": 9}
    outputs = {
        "drop": DROP,
        "inlet": {"field": "p", "patch": "inlet", "take": "mean"},
        "bulk": {"field": "U", "component": 1, "take": "mean"},
        "cells": {"field": "p"},
        "profile": line,
        "shear": {"field": "wallShearStress", "patch": "walls"},
        "still": {"field": "U", "patch": "walls", "take": "max"},
    }
    # Unequal cells, so that a mean must weigh them.
    channel.edit("system/blockMeshDict", "simpleGrading (1 1 1)", "simpleGrading (1 2 1)")
    found = channel.prepared(outputs=outputs, warm_start=False).run(np.array([0.08]), "a")
    y = 0.01 + found["profile.distance"]
    assert found["profile"] == pytest.approx(6 * 0.08 * y * (0.1 - y) / 0.01, abs=0.002)
    assert (found["inlet"], found["still"]) == (pytest.approx(found["drop"]), 0)
    assert found["bulk"] == pytest.approx(0.08, rel=2e-3) and found["cells"].max() > found["drop"]
    assert np.median(found["shear"]) == pytest.approx(6 * 1e-3 * 0.08 / 0.1, rel=0.02)
    for wrong, told in [
        ({"field": "P"}, "Did you mean 'p'"),
        ({"field": "p", "patch": "inlt"}, "Did you mean 'inlet'"),
        ({**line, "line": [[0, 0, 0], [2, 0, 0]]}, "leaves the mesh"),
    ]:
        with pytest.raises(Unreadable, match=told):
            CaseOutput(**wrong).curve(channel.work / "nominal/case", None, False)


@pytest.mark.parametrize("openfoam", ["/usr"], indirect=True)
def test_a_field_of_a_decomposed_allrun(bar, openfoam):
    require(os.access("/usr/bin/mpirun", os.X_OK), "Debian's openmpi-bin is not installed")
    parts = "numberOfSubdomains 2; method simple; simpleCoeffs { n (2 1 1); delta 0.001; }"
    add(bar.case, "system/decomposeParDict", HEADER + parts)
    solve = "mpirun --oversubscribe --allow-run-as-root -np 2 laplacianFoam -parallel"
    add(bar.case, "Allrun", f"#!/bin/sh\ncp -r 0.orig 0\nblockMesh\nsetFields\ndecomposePar\n{solve}\n")
    assert heat(bar) == pytest.approx(7 / 5, rel=1e-4)


def table_of(tmp_path, text, time="0", **keys):
    (folder := tmp_path / "postProcessing/f" / time).mkdir(parents=True, exist_ok=True)
    (folder / "f.dat").write_text(text)
    return CaseOutput(function="f", **keys)


def test_time_averages_marks_and_rows_of_several_fields(tmp_path):
    series = "# Time a\n0.1 10\n0.2 10\n1 20\n"
    assert table_of(tmp_path, series, column="a", take="mean").read(tmp_path, None) == pytest.approx(18)
    assert table_of(tmp_path, series, column="a", at=[0, 0.6]).curve(
        tmp_path, None, False
    ).values == pytest.approx([10, 15])
    with pytest.raises(Unreadable, match="marks it as missing"):
        table_of(tmp_path, "# Time a\n1 -1e+300\n", column="a", scale=1e-290).read(tmp_path, None)
    extremes = "# Time field min max\n1 p 0 3\n1 mag(U) 0 8\n"
    assert table_of(tmp_path, extremes, column="max", row="p").read(tmp_path, 1) == 3
    with pytest.raises(Unreadable, match=r'rows for p, mag\(U\). Choose one, as in row = "p"'):
        table_of(tmp_path, extremes, column="max").read(tmp_path, 1)
    with pytest.raises(Unreadable, match="did not write the last iteration"):
        table_of(tmp_path, "x,p\n0,1\n1,2\n", "50", column="p", take="max").read(tmp_path, 54)


def test_a_wall_with_a_step_is_one_curve_beyond_the_step(tmp_path):
    rows = "# p FACE_DATA 6\n# x y z p\n-1 1 0 9\n0 0.7 0 9\n0 0.3 0 9\n0.5 0 0 1\n1.5 0 0 3\n2.5 0 0 5\n"
    found = table_of(tmp_path, rows, column="p", at=[1, 2]).curve(tmp_path, None, False)
    assert found.values == pytest.approx([2, 4])


def test_the_foundations_case_names_a_module(channel):
    channel.edit("system/controlDict", "application simpleFoam", "solver incompressibleFluid")
    with pytest.raises(ModelError, match="'foamRun' is not"):
        channel.build()


def test_a_list_of_entries_is_a_sweep_and_one_nominal_failure_stops_only_its_problem(channel):
    study = """
    [[problem]]
    name = "channel"
    model.openfoam = "case"
    model.entries."0/U".boundaryField.inlet.value = "({{ speed }} 0 0)"
    model.entries."system/controlDict".endTime = [3, 500]
    model.outputs.drop = { function = "inletPressure", column = "areaAverage(p)" }
    inputs.speed = { distribution = "normal", mean = 0.1, std = 0.005 }
    [[solver]]
    name = "ols"
    degree = 1
    samples = 4
    """
    with pytest.warns(UserWarning, match="channel endTime=3: the nominal run failed: not converged"):
        found = harness.run(write(channel.folder, study=study))
    assert found["endTime"].tolist() == [500] and found["mean"][0] == pytest.approx(0.12, rel=0.1)


@pytest.mark.parametrize(
    "name",
    [
        "incompressible/icoFoam/elbow",
        "compressible/rhoCentralFoam/shockTube",
        "basic/scalarTransportFoam/pitzDaily",
    ],
)
def test_a_tutorial_gives_what_its_own_commands_give(openfoam, tmp_path, name):
    case = tutorial(name)
    (subject,) = read_study(*write_starter("openfoam", tmp_path, case)).subjects.values()
    subject.model.prepare(tmp_path / "work")
    own = Path(shutil.copytree(case, tmp_path / "own"))
    for command in ["./Allrun"] if (own / "Allrun").exists() else ["blockMesh", "scalarTransportFoam"]:
        openfoam(own, command)
    output = next(one for one in subject.model.outputs.values() if one.is_field)
    ours, theirs = (output.curve(one, None, False).values for one in (tmp_path / "work/nominal/case", own))
    assert np.ptp(theirs) > 0 and ours == pytest.approx(theirs)
