"""Correlations and samples in a study file."""

import math
import re

import numpy as np
import pytest

import harness
from harness.errors import BadInput
from harness.study.plan import digest
from harness.study.reader import read_study
from support import ROOT, pce, records, write

MODEL = "def f(a, b):\n    return a + 2 * b\n"
PROBLEM = (
    '[[problem]]\nmodel.python = "model.py:f"\ninputs.a = { distribution = "normal", mean = 1, std = 1 }\n'
)
NORMAL = 'inputs.b = { distribution = "normal", mean = 0, std = 1 }\n'
VALUES = [1.5, 2.25, 2.5, 4.0, 7.0]


def entry(folder, lines):
    return read_study(write(folder, model=MODEL, study=PROBLEM + lines)).plan.problems[0]


def test_a_study_of_correlated_inputs(tmp_path):
    solvers = '[[solver]]\nname = ["auto", "omp", "sparse_grid"]\n'
    study = write(tmp_path, model=MODEL, study=PROBLEM + NORMAL + "correlation.a.b = 0.5\n" + solvers)
    found = records(study, "--out", tmp_path / "out", "--workers", 2)
    assert len(found) == 3
    for record in found:
        assert (record["mean"], record["std"]) == pytest.approx((1, math.sqrt(7)), rel=1e-9)
        assert record["sobol_first"] == pytest.approx({"a": 4 / 7, "b": 6.25 / 7}, abs=1e-9)
        assert record["sobol_total"] == pytest.approx({"a": 0.75 / 7, "b": 3 / 7}, abs=1e-9)
    assert harness.load_surrogate(tmp_path / "out", solver="omp").std == pytest.approx(math.sqrt(7))


def test_the_correlation_is_in_the_key(tmp_path):
    plain, zero = entry(tmp_path, NORMAL), entry(tmp_path, NORMAL + "correlation.a.b = 0")
    assert plain.key == zero.key == digest(plain.fingerprint, list(plain.inputs.items()))
    one, same, other, ranked = (
        entry(tmp_path, f"{NORMAL}correlation{line}")
        for line in (".a.b = 0.5", " = [[1, 0.5], [0.5, 1]]", ".b.a = 0.6", ".spearman.a.b = 0.5")
    )
    assert one.key == same.key and len({plain.key, one.key, other.key, ranked.key}) == 4
    assert one.question_changes(plain) == ["the correlation is new"]
    assert other.question_changes(one) == ["the correlation changed"]


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("1.5\n2.25\n2.5\n4\n7\n", ""),
        ("measured\n7\n\n2.25\nNaN\n2.5\n4\n1.5\n", ""),
        ("id;B\n1;1,5\n2;2,25\n3;2,5\n4;4\n5;7\n6;\n", ""),
        ("id,k\n1,1.5\n2,2.25\n3,2.5\n4,4\n5,7\n", ', column = "k"'),
        ("1 1.5\n2 2.25\n3 2.5\n4 4\n5 7\n", ", column = 2"),
        ("id,k\n1,1.5\n2,2.25\n3,2.5\n4,4\n5,7\n", ", column = 2"),
    ],
)
def test_a_file_of_samples_is_the_same_as_its_values(tmp_path, text, keys):
    (tmp_path / "k.csv").write_text(text)
    read = entry(tmp_path, f'inputs.b = {{ distribution = "samples", file = "k.csv"{keys} }}')
    assert read.inputs["b"] == {"distribution": "samples", "values": VALUES}
    assert read.key == entry(tmp_path, f'inputs.b = {{ distribution = "samples", values = {VALUES} }}').key


def test_results_do_not_need_the_file_of_samples(tmp_path):
    np.savetxt(tmp_path / "k.csv", VALUES)
    lines = 'inputs.b = { distribution = "samples", file = "k.csv" }\ncorrelation.a.b = -0.4\n'
    (record,) = records(write(tmp_path, model=MODEL, study=PROBLEM + lines), "--out", tmp_path / "out")
    std = math.sqrt(1 + 4 * np.var(VALUES) - 1.6 * np.std(VALUES))
    assert (record["mean"], record["std"]) == pytest.approx((1 + 2 * np.mean(VALUES), std))
    (tmp_path / "k.csv").unlink()
    assert harness.load_surrogate(tmp_path / "out").std == pytest.approx(std)
    assert pce("export", tmp_path / "out").returncode == 0


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (NORMAL + "correlation.a.c = 0.5", "correlation: 'c' is not one of the inputs"),
        (NORMAL + "correlation.a.b = [0.2, 0.5]", "must be a number"),
        (NORMAL + "correlation.a.b = 0.5\ncorrelation.b.a = 0.2", "given as both"),
        ('inputs.b = { distribution = "samples", file = "typo.csv" }', "starts with '~1.5'"),
        ('inputs.b = { distribution = "samples" }', "inputs.b: samples need either"),
        ('inputs.b = { distribution = "samples", file = "none.csv" }', "inputs.b: .*none.csv"),
        ('inputs.b = { distribution = "samples", file = "k.csv" }', "has the columns p, q. Name one"),
        ('inputs.b = { distribution = "samples", file = "k.csv", column = "r" }', "no column 'r'"),
        ('inputs.b = { distribution = "samples", file = "k.csv", column = "q" }', "all its samples are 2"),
        ('inputs.b = { distribution = "samples", values = [1, 2, 3], low = 0 }', "unknown key 'low'"),
        ('inputs.b = { distribution = "samples", values = "k.csv" }', "For a table, write file"),
    ],
)
def test_refusals(tmp_path, lines, message):
    (tmp_path / "k.csv").write_text("p,q\n1,2\n3,2\n4,2\n")
    (tmp_path / "typo.csv").write_text("~1.5\n2\n3\n4\n")
    with pytest.raises(BadInput, match=message):
        entry(tmp_path, lines)


def test_the_manual(tmp_path):
    study, script, discrete = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/inputs.md").read_text(), re.S)
    np.savetxt(tmp_path / "coupons.csv", VALUES, header="stiffness", comments="")
    model = "def deflection(width, load, stiffness):\n    return load / width / stiffness\n"
    assert read_study(write(tmp_path, model=model, study=study)).plan.problems[0].correlation
    study = f'[[problem]]\nmodel.python = "model.py:f"\n{discrete}'
    model = "def f(blades, slats, closure, defects): ..."
    assert len(read_study(write(tmp_path, model=model, study=study)).plan.problems[0].inputs) == 4
    exec(script, found := {})
    indices = found["result"].sobol_first["a"], found["result"].sobol_total["a"]
    assert indices == pytest.approx((0.89, 0.10), abs=0.005)
