"""Measurements as users give them, the command, and the diffusion example."""

import json
import re
import runpy

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import harness
from harness.user_data.measurement_table import read_measurements
from harness.user_data.measurements import measured_outputs
from support import ROOT, pce, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TIMES = np.linspace(0, 2, 5)


@pytest.fixture(scope="module")
def results():
    x = np.random.default_rng(0).standard_normal((30, 2))
    outputs = {"top speed": x.sum(axis=1), "u": x[:, :1] + x[:, 1:] * TIMES, "t": np.tile(TIMES, (30, 1))}
    return harness.fit(x, outputs, {"=a": stats.norm(), "<b>$": stats.norm()}, "ols", degree=1)


@pytest.fixture
def folder(results, tmp_path):
    harness.save_surrogate(results, tmp_path / "fit.h5")
    (tmp_path / "lab.csv").write_text("Top Speed [m/s];operator\n1,0;Ann\n1,2;Bo\n")
    return tmp_path


@pytest.mark.parametrize(
    ("text", "locations", "means", "noise"),
    [
        ("t,u\n1.5,3\n0.25,2\n1.5,5\n", [0.5, 3], [2, 4], [1, 0.5**0.5]),
        ("u[3],u[0]\n3,2\n5,\n", [0, 3], [2, 4], [1, 0.5**0.5]),
        ("u_1,u_2,u_3,u_4,u_5\n7,,NaN,9,\n", [0, 3], [7, 9], [1, 1]),
        ("u\n7\nNaN\nNaN\n9\nNaN\n", [0, 3], [7, 9], [1, 1]),
        ("t,u,u_noise\n1,0,1\n1,5,0.5\n", [2], [4], [0.2**0.5]),
    ],
)
def test_a_field_in_a_table(results, tmp_path, text, locations, means, noise):
    (tmp_path / "lab.csv").write_text(text)
    table = read_measurements(tmp_path / "lab.csv", results)
    (one,) = measured_outputs(results, table.values, {"*": 1} | table.noise)
    assert np.array([one.locations, *one.averaged(one.unweighted_means)[:2]]) == pytest.approx(
        np.array([locations, means, noise])
    )
    assert one.predict(np.array([[1.0, 2.0]]))[0] == pytest.approx(1 + np.array(locations))


@pytest.mark.parametrize(
    ("measurements", "noise", "message"),
    [
        ({"top sped": 1}, 1, "top speed"),
        (1.0, 1, "say which outputs"),
        ({"top speed": np.nan}, 1, "nothing was measured"),
        ({"top speed": "fast"}, 1, "finite real numbers"),
        ({"top speed": 1}, None, "no noise level"),
        ({"top speed": 1}, -1, "not negative"),
        ({"top speed": 1}, "2 percent", "must be like"),
        ({"top speed": 0}, "2%", "absolute part"),
        ({"top speed": [1, 2]}, [1, 2, 3], "shape"),
        ({"u": [1, 2]}, 1, "5 components, and 2 were measured"),
        ({"u[5]": 1}, 1, "components 0 to 4"),
        ({"t": [1, 3], "u": [1, 2]}, 1, "t = 3 is outside"),
        ({"t": [1, np.nan], "u": [1, 2]}, 1, "u = 2 has no t"),
        ("speed\n1\n", 1, "needs a column named after an output"),
        ("top speed,=a\n1,2\n", 1, "column for the input =a"),
        ("u_1,u_2\n1,2\n", 1, "but u has 5 components"),
    ],
)
def test_bad_measurements(results, tmp_path, measurements, noise, message):
    if isinstance(text := measurements, str):
        (measurements := tmp_path / "lab.csv").write_text(text)
    with pytest.raises(harness.BadInput, match=re.escape(message)):
        harness.calibrate(results, measurements, noise)


def test_the_command_writes_the_closed_form_and_keeps_names_as_text(folder):
    done = pce("calibrate", "fit.h5", "lab.csv", "--measured", "u[0]=0.4", "--noise", "0.1", cwd=folder)
    assert done.returncode == 0 and "Converged" in done.stdout and "left out: operator" in done.stdout
    out = folder / "lab.calibration"
    samples, record = pd.read_csv(out / "samples.csv"), json.loads((out / "calibration.json").read_text())
    assert list(samples) == ["'=a", "<b>$"] and "<b>$" not in (out / "calibration.html").read_text()
    mean = np.linalg.solve([[301, 200], [200, 201]], [260, 220])
    assert samples.mean().to_numpy() == pytest.approx(mean, abs=0.015)
    assert record["inputs"]["=a"]["mean"] == pytest.approx(mean[0], abs=0.015)
    assert len(list((out / "figures").glob("*.png"))) == 5


def test_exit_statuses(folder):
    arguments = "calibrate", "fit.h5", "lab.csv", "--noise", "10%"
    short = pce(*arguments, "--max-steps", 40, "--json", cwd=folder)
    assert short.returncode == 1 and json.loads(short.stdout)["findings"][0]["kind"] == "not_converged"
    (folder / "samples.csv").write_text("mine")
    assert pce(*arguments, "--out", ".", cwd=folder).returncode == 2
    assert (folder / "samples.csv").read_text() == "mine"
    assert pce(*arguments, "--measured", "u[0]=1,5", cwd=folder).returncode == 2


def test_the_diffusion_example_recovers_planted_coefficients(tmp_path):
    """The example's problem and sensors, with a solver that is quick. Misses within a draw go together."""
    example = runpy.run_path(str(ROOT / "experiments/calibration/measure.py"))
    problem = example["STUDY"].read_text().partition("[[solver]]")[0]
    study = write(tmp_path, study=f'{problem}[[solver]]\nname = "ols"\ndegree = 3\nsamples = 500\n')
    harness.run(study, out=tmp_path / "results")
    surrogates, inside, widths = harness.load_surrogate(tmp_path / "results"), [], []
    for seed in range(10):
        planted, readings = example["experiment"](seed, 5e-4)
        table = harness.calibrate(surrogates, readings, 5e-4, max_steps=200).table
        inside.append((table["low"] < planted) & (planted < table["high"]))
        widths.append(table["std"].mean())
    assert np.mean(inside) >= 0.85 and np.mean(widths) < 0.3


def test_the_manual_s_example():
    found = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/calibration.md").read_text(), re.S)[1], found)
    low, high = found["posterior"].interval("stiffness")
    assert found["posterior"].converged and low < 10 / 0.052 < high < low + 30
