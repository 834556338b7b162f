"""Constants, discrete inputs, derived quantities, units, groups and curves, as a study file gives them."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from report_support import Page
from shell_study import COMMAND, OMP, SUM, A, B, Bench, executable

import harness
from harness.analysis import analyse, table
from problems.expressions import parsed
from support import pce, write

WING = """
[[problem]]
name = "wing"
model.python = "model.py:forces"
inputs.speed = { distribution = "normal", mean = 26, std = 1, unit = "m/s", label = "Flight speed" }
inputs.density = 1.25
inputs.angle = { distribution = "uniform", low = 0, high = 10, unit = "deg" }
inputs.slats = { distribution = "discrete", values = [2, 3, 4], weights = [1, 2, 1] }
inputs.closure = { distribution = "discrete", values = ["kOmegaSST", "kEpsilon"] }
derived.uy = "speed * sin(radians(angle))"
derived.net = { expression = "lift - drag", unit = "N", label = "<b>Net</b> $force$" }
outputs.lift = { unit = "N" }
groups.flow = ["speed", "an*"]
groups.model = ["slats", "closure"]

[[solver]]
name = "omp"
degree = 5
samples = 90
"""
FORCES = """
def forces(uy, density, slats, closure):
    assert type(slats) is int
    return {"lift": density * uy + slats, "drag": {"kEpsilon": 1, "kOmegaSST": 2}[closure]}
"""


def test_a_study_from_the_file_to_the_report_and_its_predictions(tmp_path):
    done = pce("run", write(tmp_path, model=FORCES, study=WING))
    assert all(text in done.stdout for text in ("wing: lift [N]", "Flight speed [m/s]", "groups of inputs"))
    results = tmp_path / "study.results"
    net = harness.load(results).set_index("output").loc["net"]
    top = math.radians(10)
    mean, square = (1 - math.cos(top)) / top, 0.5 - math.sin(2 * top) / (4 * top)
    flow = 1.25**2 * (677 * square - (26 * mean) ** 2)
    assert (net["mean"], net["std"] ** 2) == pytest.approx((1.25 * 26 * mean + 1.5, flow + 0.75), rel=1e-6)
    group = net["sobol_groups"]["flow"]
    assert net["unit"] == "N" and group["first"] == group["total"] == pytest.approx(
        flow / (flow + 0.75), abs=1e-6
    )
    assert group["first_low"] <= group["first"] <= group["first_high"] < group["first_low"] + 1e-3

    assert pce("report", results).returncode == 0
    page = Page(results / "report.html")
    assert {"Sobol indices of groups", "Flight speed", "m/s"} <= set(page.pieces)
    assert "<b>Net</b> $force$ [N]" in page.text
    runs = table(analysis := analyse(results), "runs")
    assert set(runs["closure"]) == {"kEpsilon", "kOmegaSST"} and set(runs["density"]) == {1.25}
    assert set(table(analysis, "groups")["group"]) == {"flow", "model"}

    (points := tmp_path / "points.csv").write_text(
        "closure;slats;speed;angle\nKEPSILON;3;26;0\nkOmegaSST;2,5;26;0\n"
    )
    one, between = json.loads(pce("predict", results, points, "--json").stdout)
    assert (one["closure"], one["slats"], one["net"]) == ("kEpsilon", 3, pytest.approx(2, abs=1e-3))
    assert between["outside_support"]
    points.write_text("closure,slats,speed,angle\nlaminar,3,26,0\n")
    assert (
        "line 2, column closure: 'laminar' is not one of its words" in pce("predict", results, points).stderr
    )


def test_a_program_gets_words_whole_numbers_expressions_and_fields(tmp_path):
    executable(
        tmp_path / "case/solve.sh",
        f"#!/bin/sh\necho \"$@\" >> {tmp_path}/seen\nawk '{{ s += $1 }} END {{ print s / NR }}' k.txt",
    )
    (tmp_path / "case/k.txt").write_text("{{ k }}\n")
    study = """
    [[problem]]
    model.command = "./solve.sh {{n}} {{kind:>5}} {{V*cos(alpha)}} {{round(L*n)}} {{'lo' if n < 3 else 'hi'}}"
    model.template = "case"
    inputs.L = 1.5
    inputs.alpha = 0
    inputs.V = { distribution = "normal", mean = 1, std = 0.1 }
    inputs.n = { distribution = "randint", low = 2, high = 5 }
    inputs.kind = { distribution = "samples", values = ["a", "b", "b"] }
    [problem.inputs.k]
    distribution = "random_field"
    points = [0, 0.5, 1]
    mean = 2
    std = 0.3
    correlation_length = 1
    variance_share = 0.999
    [[solver]]
    name = "omp"
    degree = 1
    samples = 20
    """
    found = harness.run(write(tmp_path, study=study)).iloc[0]
    assert found["mean"] == pytest.approx(2, abs=1e-5) and found["sobol_groups"]["k"][
        "first"
    ] == pytest.approx(1)
    lines = [line.split() for line in (tmp_path / "seen").read_text().splitlines()]
    assert {(n, cells, word) for n, _, _, cells, word in lines} == {
        ("2", "3", "lo"),
        ("3", "4", "hi"),
        ("4", "6", "hi"),
    }
    assert {line[1] for line in lines} == {"a", "b"} and 0.7 < float(lines[0][2]) < 1.3


def test_a_derived_output_a_unit_and_a_group_cost_no_runs_and_constants_sweep(tmp_path):
    bench = Bench(tmp_path)
    auto = '[[solver]]\nname = "auto"\nbudget = 20'
    bench.run(COMMAND + SUM + A + B, auto)
    more = 'derived.rest = "sum - a"\ngroups.both = ["a", "b"]\noutputs.sum.unit = "m"\n'
    assert bench.run(COMMAND + SUM + A + B + more, auto, spot_check=False)["mean"]["rest"] == pytest.approx(1)
    assert bench.paid == 0
    found = bench.run(COMMAND + SUM + A + "inputs.b = [1, 2]", OMP, spot_check=False)
    assert found["b_"].tolist() == [1, 2] and found["mean"].tolist() == pytest.approx([3, 5])


def test_other_words_and_weights_reuse_the_runs(tmp_path):
    def run(values):
        model = "def model(a, w):\n    return a + {'x': 0, 'y': 1, 'b': 5}[w]"
        inputs = f'{A}inputs.w = {{ distribution = "discrete", values = {values} }}\n'
        return harness.run(
            write(
                tmp_path,
                model=model,
                study=f'[[problem]]\nmodel.python = "model.py:model"\n{inputs}{OMP.replace("12", "40")}',
            )
        )

    run(["y", "x"])
    with pytest.warns(UserWarning, match="input w changed"):
        found = run(["x", "y", "b"]).iloc[0]
    assert (found["mean"], found["cv_error"]) == pytest.approx((3, 0)) and 18 < found["reused_runs"] < 36


@pytest.mark.parametrize("declared", ["", 'outputs.u = { along = "t", at = [0, 0.5, 1] }'])
def test_curves_of_varying_length_are_put_on_a_common_axis(tmp_path, declared):
    model = """
    import numpy as np
    def model(a, b):
        t = np.linspace(0, 1 + b, int(20 + 30 * b))
        return dict(t=t, u=a * np.abs(t - 5) + (t == t[-1]) * 9)
    """
    found = harness.run(
        write(
            tmp_path,
            model=model,
            study=f'validation = 5\n[[problem]]\nmodel.python = "model.py:model"\n{A}{B}{declared}\n{OMP}',
        )
    ).set_index("output")
    t, early = found["mean"]["t"], found["mean"]["t"] < 0.9
    assert t[0] == 0 and 1 <= t[-1] < 1.2 and found["true_error"].notna()["u"]
    assert found["mean"]["u"][early] == pytest.approx(5 - t[early], rel=0.02)


def test_a_programs_curve_needs_only_its_column_of_positions(tmp_path):
    (bench := Bench(tmp_path)).script(
        1, 'awk "BEGIN { for (t = 0; t < 3; t += 0.2 + $2) print t, t * $1 }" > h.txt'
    )
    found = bench.run(
        COMMAND + 'model.outputs.h = { file = "h.txt", column = 2, along = 1, unit = "m" }\n' + A + B
    )
    assert found["std"]["h"] == pytest.approx(0.5 * found["mean"]["h.position"], abs=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        (
            "lift - drag",
            "lfit - drag",
            "derived.net: lfit is neither an input nor an output. Did you mean 'lift'",
        ),
        (
            "speed * sin",
            "sped * sin",
            "derived.uy: the model uses it, and sped is not an input. Did you mean 'speed'",
        ),
        ("sin(", "sine(", "no function sine. Did you mean 'sin'"),
        ("lift - drag", "lift ^ 2", r"with \*\*"),
        ("lift - drag", "lift - ", "not valid arithmetic"),
        ("lift - drag", "net + 1", "derived.net depends on itself"),
        ("lift - drag", "lift * closure", "arithmetic on a word"),
        (
            "lift - drag",
            "lift * (closure == 'kEpsilom')",
            "closure is never 'kEpsilom'. Did you mean 'kEpsilon'",
        ),
        ("lift - drag", "open('f').read()", "no function|without a name and a dot"),
        ("lift - drag", "[x for x in lift]", "may hold only"),
        ("outputs.lift", "outputs.lfit", "unknown output 'lfit'"),
        ('"an*"', '"anlge"', "groups.flow: unknown uncertain input 'anlge'"),
        ("= 1.25", '= "normal(1, 2)"', "write a distribution as"),
        ("= 1.25", "= nan", "a constant is a finite number"),
        ("[1, 2, 1]", "[1, 2]", "3 values, but 2 weights"),
        ('unit = "deg"', "unit = 3", "angle.unit: it must be one line of text"),
    ],
)
def test_a_mistake_is_named_before_any_run(tmp_path, old, new, told):
    with pytest.raises(harness.BadInput, match=told):
        harness.run(write(tmp_path, model=FORCES, study=WING.replace(old, new)))


TREES = st.recursive(
    st.sampled_from(["a", "b", "2", "0.5"]),
    lambda one: (
        st.builds("({} {} {})".format, one, st.sampled_from("+-*"), one)
        | st.builds("({} if {} < {} <= 1 else max(a, b))".format, one, one, one)
        | st.builds("-abs({}) ** 2".format, one)
    ),
    max_leaves=6,
)


@given(TREES)
def test_an_expression_means_what_it_means_in_python_for_numbers_and_for_arrays(text):
    points = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 2)), columns=["a", "b"])
    expected = [eval(text, row) for row in points.to_dict("records")]
    assert [parsed(text)(row) for row in points.to_dict("records")] == pytest.approx(expected)
    assert np.zeros(5) + parsed(text)({name: points[name].to_numpy() for name in points}) == pytest.approx(
        expected
    )


def test_the_intervals_of_groups_hold():
    from scipy import stats

    inputs, held = {f"x{d}": stats.uniform(-1, 2) for d in range(6)}, []
    # Each exp(x) has the variance v, and the product the variance 1/9.
    v = math.sinh(2) / 2 - math.sinh(1) ** 2
    closed, total = (np.array([3 * v, 3 * v + 1 / 9]) / (6 * v + 1 / 9)).tolist()
    for seed in range(30):
        result = harness.propagate(
            lambda x: np.exp(x).sum() + x[0] * x[5], inputs, "omp", seed=seed, samples=40
        )
        for kind, truth in (("closed", closed), ("total", total)):
            low, high = result.sobol_interval("x0", "x1", "x2", kind=kind)
            held.append(low <= truth <= high and high - low < 0.5)
    assert np.mean(held) >= 0.9
