"""From a user's case to the fields in ParaView's reader, and the maps in the report."""

from importlib.util import find_spec

import numpy as np
import pytest
from report_support import Page

import harness
from openfoam_support import channel, openfoam
from support import pce, require

__all__ = ["channel", "openfoam"]


def cell_arrays(opener):
    """As ParaView reads them."""
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkIOGeometry import vtkOpenFOAMReader

    reader = vtkOpenFOAMReader(file_name=str(opener))
    reader.UpdateInformation()
    reader.EnableAllCellArrays()
    reader.Update()
    data = reader.GetOutput().GetBlock(0).GetCellData()
    return {data.GetArrayName(n): vtk_to_numpy(data.GetArray(n)) for n in range(data.GetNumberOfArrays())}


def test_init_check_run_fields_and_report(channel, openfoam):
    require(find_spec("vtkmodules"), "VTK is not installed: make reader")
    folder, study = channel.folder, channel.folder / "study.toml"
    (channel.case / "Allrun").write_text("#!/bin/sh\nblockMesh\nsimpleFoam\n")
    (channel.case / "Allrun").chmod(0o755)
    assert pce("init", "openfoam", folder, "--case", channel.case).returncode == 0
    more = 'model.steps = ["simpleFoam"]\nmodel.outputs.wall = { field = "p", patch = "walls" }\n'
    text = study.read_text().replace("# model.outputs.p_field", f"{more}model.outputs.p_field")
    study.write_text(text.replace('"auto"\nbudget = 20', '"ols"\ndegree = 2\nsamples = 9'))
    told = pce("check", study).stdout
    assert "own Allrun gives the same outputs" in told and "Each input gets to the solver" in told
    rows, results = harness.run(study).set_index("output"), folder / "study.results"

    assert pce("fields", results, "--at", "U_inlet=0.102", "--quantile", "90%").returncode == 0
    found = cell_arrays(results / "fields/uncertainty.foam")
    assert found["p_field_std"] == pytest.approx(rows["std"]["p_field"], rel=1e-5)
    # Poiseuille's pressure is in proportion to the speed and the viscosity, which each vary by 2%.
    developed = (found["p"] > 0.01) & (found["p"] < 0.07)
    for name, ratio in {"mean": 1, "std": 0.02 * 2**0.5, "q90": 1.0365, "predicted": 1.02}.items():
        assert found[f"p_field_{name}"][developed] == pytest.approx(ratio * found["p"][developed], rel=3e-3)
    assert found["p_field_sobol_total_nu"][developed] == pytest.approx(0.5, abs=0.01)
    told = openfoam(results / "fields", "postProcess", "-func", "patchAverage(name=walls,wall_mean)")
    assert float(told.split("of wall_mean =")[1].split()[0]) == pytest.approx(
        np.mean(rows["mean"]["wall"]), rel=1e-4
    )

    assert "did not write" in pce("fields", results, "--out", channel.case).stderr
    assert pce("report", results, "--no-figures", "--output", "p_field").returncode == 0
    assert {"Std of p_field", "Total index of nu"} <= Page(results / "report.html").figure_texts()
