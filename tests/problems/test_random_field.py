import math
import pickle
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats
from scipy.spatial.distance import cdist

import harness
import support
from harness.study.reader import read_study
from problems.field_inputs import with_fields
from problems.inputs import karhunen_loeve
from problems.inputs.karhunen_loeve import KERNELS, leading_modes
from problems.random_field import RandomField

GRID = "grid = { count = 51 }, correlation_length = 0.3, std = 0.5"
MODEL = "def f(q, k):\n    return q * k[10]"


def study(folder, field, model='model.python = "model.py:f"', source=MODEL, rest=""):
    text = f"""
        [[problem]]
        {model}
        inputs.k = {{ distribution = "random_field", {field} }}
        inputs.q = {{ distribution = "normal", mean = 1, std = 0.1 }}
        {rest}
    """
    return support.write(folder, model=source, study=text)


@pytest.mark.parametrize("count", [501, 5001])
def test_the_exponential_kernel_has_its_closed_form_modes(count, monkeypatch):
    monkeypatch.setattr(karhunen_loeve, "MAX_EXACT_POINTS", 800)
    c, x = 2.0, np.linspace(0, 1, count)
    field = RandomField(grid={"count": count}, kernel="exponential", correlation_length=1 / c, std=1, modes=4)
    modes = field.expansion().modes
    for n, (share, shape) in enumerate(zip(modes.shares, modes.shapes, strict=True)):
        w = optimize.brentq(
            lambda w: (w * w - c * c) * math.sin(w) - 2 * c * w * math.cos(w),
            n * math.pi + 1e-6,
            (n + 1) * math.pi,
        )
        exact = w * np.cos(w * x) + c * np.sin(w * x)
        exact *= np.sign(shape[0]) / math.sqrt(np.trapezoid(exact**2, x))
        assert share == pytest.approx(2 * c / (w * w + c * c), rel=1e-3)
        assert shape == pytest.approx(exact, abs=5e-3)


@pytest.mark.parametrize(
    ("kernel", "smoothness"), [("exponential", 0.5), ("matern32", 1.5), ("matern52", 2.5)]
)
def test_the_matern_kernels_are_bessel_functions(kernel, smoothness):
    r = np.linspace(0.1, 4, 9)
    t = math.sqrt(2 * smoothness) * r
    assert KERNELS[kernel](r) == pytest.approx(
        2 * (t / 2) ** smoothness * special.kv(smoothness, t) / math.gamma(smoothness)
    )


@given(st.integers(0, 10**6), st.sampled_from(list(KERNELS)), st.integers(1, 3))
def test_all_the_modes_give_back_the_covariance(seed, kernel, axes):
    rng = np.random.default_rng(seed)
    points, weights = 3 * rng.random((30, axes)), rng.uniform(0.1, 1, 30)
    modes = leading_modes(kernel, points, weights, 30)
    fields = modes.combine(np.eye(len(modes.shares)))
    assert fields.T @ fields == pytest.approx(KERNELS[kernel](cdist(points, points)), abs=1e-6)
    assert modes.shapes * weights @ modes.shapes.T / weights.sum() == pytest.approx(np.eye(len(modes.shares)))


@pytest.mark.parametrize("modes", [2, 9])
def test_modes_of_equal_variance_do_not_turn_with_rounding(modes):
    one, other = (
        RandomField(
            grid={"low": low, "high": low + 1, "count": [12, 12]}, correlation_length=0.4, std=1, modes=modes
        ).expansion()
        for low in (0, 17.3)
    )
    assert one(np.eye(modes)).shape == (modes, 12, 12)
    assert one(np.eye(modes)) == pytest.approx(other(np.eye(modes)), abs=1e-9)


@pytest.mark.parametrize("form", ["normal", "lognormal", "uniform"])
@pytest.mark.parametrize("vectorised", [False, True])
def test_the_model_receives_a_field_of_the_stated_mean_and_std(form, vectorised):
    x = np.linspace(0, 1, 20)
    field = RandomField(
        points=x, correlation_length=1, mean=2 + x, std=0.3, form=form, variance_share=0.99999
    )
    model, inputs = with_fields(lambda k, q: k[..., -1] + q, {"q": stats.norm(1, 0.4), "k": field})
    result = harness.propagate(model, inputs, "sparse_grid", level=3, vectorised=vectorised)
    assert (result.mean, result.std) == pytest.approx((4, 0.5), rel=1e-4)
    assert result.sobol(*list(inputs)[1:]) == pytest.approx(0.36, rel=1e-3)


def test_truncation_keeps_the_mean_of_a_lognormal_field():
    field = RandomField(grid={"count": 20}, correlation_length=0.2, mean=2, std=1, form="lognormal", modes=1)
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)
    assert np.average(field.expansion()(nodes[:, None]), axis=0, weights=weights) == pytest.approx(2)


def test_a_study_with_a_field_runs_under_mpi_and_notices_a_changed_mesh(tmp_path):
    x = np.linspace(0, 1, 30)
    np.savetxt(tmp_path / "mesh.csv", np.column_stack([x, x**2]), delimiter=",", header="x,y", comments="")
    field = 'points = "mesh.csv", correlation_length = [1, 2], mean = 2, std = 0.5, variance_share = 0.9999'
    file = study(tmp_path, field, rest="[[solver]]\nsamples = 60")
    (record,) = support.records(file, "--out", tmp_path / "out", launcher=support.mpirun(2))
    assert (record["mean"], record["std"]) == pytest.approx((2, math.sqrt(1.01 * 4.25 - 4)), rel=1e-4)
    assert list(record["sobol_total"])[:2] == ["k_1", "k_2"]

    ((key, subject),) = read_study(file).subjects.items()
    assert b"numpy" not in pickle.dumps(subject.model)
    np.savetxt(tmp_path / "mesh.csv", np.column_stack([x, 1.001 * x**2]))
    assert key not in read_study(file).subjects


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"field": "correlation_length = 1, std = 1"}, "either points or grid"),
        ({"field": GRID + ', kernel = "gausian"'}, "Did you mean 'gaussian'"),
        ({"field": GRID + ", modes = 40"}, "modes above rounding. Lower modes"),
        ({"field": GRID + ", modes = 3, variance_share = 0.9"}, "not both"),
        ({"field": GRID + ', form = "lognormal"'}, "mean must be positive for a lognormal field"),
        ({"field": GRID + ", mean = [1, 2]"}, "mean has 2 values for 51 points"),
        ({"field": GRID + ', mean = "absent.csv"'}, "mean cannot be read"),
        ({"field": GRID.replace("0.5", "0")}, "std must be positive"),
        ({"field": GRID.replace("0.3", "[1, 2]")}, "one for each of 1 axes"),
        ({"field": GRID.replace("0.3", "-1")}, "inputs.k.correlation_length: should be greater than 0"),
        ({"field": GRID.replace("51", "[1000, 1000, 1000]")}, "to 200,000 points"),
        (
            {"field": GRID.replace("51", "300").replace("0.3", "1e-4")},
            "check the units of correlation_length",
        ),
        ({"field": GRID, "source": "def f(x): ..."}, "Name its arguments after the inputs"),
        ({"field": GRID, "rest": 'inputs.k_1 = { distribution = "expon" }'}, "Rename either"),
        (
            {"field": GRID, "model": 'model = { command = ["true"], template = ".", outputs.y.file = "y" }'},
            "no file or argument uses the inputs k, q",
        ),
    ],
)
def test_a_bad_field_is_refused_on_reading(tmp_path, arguments, message):
    with pytest.raises(harness.BadInput, match=message):
        read_study(study(tmp_path, **arguments))


def test_the_examples_of_the_manual(tmp_path):
    page = (support.ROOT / "docs" / "random-fields.md").read_text()
    model, text, script = re.findall(r"```\w+\n(.*?)```", page, re.S)
    assert list(harness.run(support.write(tmp_path, model=model, study=text))["verdict"]) == ["good"]
    exec(script, found := {})
    assert found["result"].mean == pytest.approx(40) and found["sample"].shape == (50,)


@pytest.mark.parametrize("text", ["0,0\n0,5\n1,0\n", "x\n0,0\n0,5\n1,0\n", ",x\n0,0.0\n1,0.5\n2,1.0\n"])
def test_decimal_commas_and_row_numbers_are_not_coordinates(tmp_path, text):
    field = RandomField(points=tmp_path / "x.csv", correlation_length=1, std=1)
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(ValueError, match="decimal"):
        field.expansion()
    (tmp_path / "x.csv").write_text("x,y\n0,0\n0,5\n1,0\n")
    assert field.expansion().shape == (3,)
