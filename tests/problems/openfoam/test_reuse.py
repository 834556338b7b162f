"""A case's stored runs serve further outputs and other inputs."""

import warnings

import pytest

import harness
from support import write

STUDY = """
[[problem]]
model.openfoam = "case"
model.entries."0/U"."boundaryField.inlet.value" = "({{ speed }} 0 0)"
model.morph.w = { low = [0.3, 0], high = [0.7, 0.1], control_points = [5, 2], free = [[2, 1]], std = 0.002 }
model.outputs.drop = { function = "inletPressure", column = "areaAverage(p)" }
inputs.speed = { distribution = "normal", mean = 0.1, std = 0.01 }
[[solver]]
name = "ols"
degree = 1
samples = 5
"""


def test_an_output_a_comment_and_a_wider_box_keep_the_runs_the_mesh_and_the_nominal_solution(channel):
    first = harness.run(write(channel.folder, study=STUDY))
    channel.edit("system/fvSolution", "solvers", "// A comment.\nsolvers")
    more = 'model.outputs.pascals = { function = "inletPressure", column = 2, scale = 1000 }\ninputs'
    with warnings.catch_warnings(action="ignore"):
        table = harness.run(
            write(channel.folder, study=STUDY.replace("inputs", more).replace("0.002", "0.00201"))
        )
    assert table["reused_runs"].tolist() == [5, 5]
    assert table["mean"].tolist() == pytest.approx([first["mean"][0], 1000 * first["mean"][0]], rel=1e-9)
    assert len(list(channel.folder.glob("study.results/work/*/nominal"))) == 1
