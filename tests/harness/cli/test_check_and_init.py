import math
import re

import pytest
from matplotlib.image import imread

from harness.cli.check import duration
from harness.cli.starter import write_starter
from openfoam_support import openfoam
from support import pce, records, write

__all__ = ["openfoam"]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def uniform_moment(low, high, power):
    return (high ** (power + 1) - low ** (power + 1)) / ((power + 1) * (high - low))


@pytest.mark.parametrize(
    ("kind", "mean_stress"),
    [
        ("python", 6 * 1000 / 0.04 * uniform_moment(0.058, 0.062, -2)),
        ("command", 0.75 * 1e5 * 0.2**2 * uniform_moment(0.009, 0.011, -2)),
    ],
)
def test_a_starter_runs_and_gives_its_closed_form(tmp_path, kind, mean_stress):
    assert pce("init", kind, "my study", cwd=tmp_path).returncode == 0
    found = {record["output"]: record for record in records(tmp_path / "my study/study.toml")}
    assert found["stress"]["mean"] == pytest.approx(mean_stress, rel=1e-3)


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "study.toml").write_text("mine")
    done = pce("init", "python", cwd=tmp_path)
    assert done.returncode == 2 and "study.toml exists" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_check_runs_once_and_counts_what_is_left(tmp_path):
    write_starter("command", tmp_path)
    edit(tmp_path / "case/solve.sh", "LC_ALL", f"echo >> {tmp_path}/calls\nLC_ALL")
    shown = pce("check", tmp_path / "study.toml").stdout
    assert (tmp_path / "calls").read_text() == "\n"
    assert re.search(r"stress +30000000\n", shown) and "Time per run" in shown and "30 new runs" in shown
    records(tmp_path / "study.toml")
    with (tmp_path / "study.toml").open("a") as study:
        study.write('[[solver]]\nname = "ols"\nsamples = 42\n')
    assert "Cost: 12 new runs" in pce("check", tmp_path / "study.toml").stdout


def test_check_tells_bad_input_from_a_failed_run(tmp_path):
    write_starter("command", tmp_path)
    edit(tmp_path / "study.toml", 'column = "stress"', 'column = "strss"')
    done = pce("check", tmp_path / "study.toml")
    assert (
        done.returncode == 1
        and "the nominal run lacks output stress" in done.stderr
        and "no column 'strss'" in done.stderr
    )
    edit(tmp_path / "study.toml", "column", "colum")
    done = pce("check", tmp_path / "study.toml")
    assert done.returncode == 2 and "Did you mean 'column'" in done.stderr


def test_check_gives_a_range_for_an_adaptive_solver(tmp_path):
    study = write(tmp_path, study='seeds = 2\n[[problem]]\nname = "wing_weight"\n[[solver]]\nname = "escape"')
    assert f"60 to {2 * 2 * math.comb(12, 2)} new runs" in pce("check", study).stdout


@pytest.mark.parametrize(
    ("more", "cost"), [("", "Cost: 25 new runs"), ("tolerance = 0.01", " to 25 new runs")]
)
def test_check_knows_that_only_a_tolerance_stops_short_of_the_budget(more, cost, tmp_path):
    study = write(tmp_path, study=f'[[problem]]\nname = "ishigami"\n[[solver]]\nbudget = 25\n{more}')
    assert cost in pce("check", study).stdout


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(2e-6, "2 µs"), (0.05, "50 ms"), (1.26, "1.3 s"), (600, "10 min"), (4e5, "4.6 days")],
)
def test_durations(seconds, text):
    assert duration(seconds) == text


def test_check_draws_the_box_and_counts_inversions(openfoam, tmp_path):
    write_starter("openfoam", tmp_path)
    edit(tmp_path / "study.toml", "y = 0.005", "y = 0.1")
    done = pce("check", tmp_path / "study.toml", "--draws", 300)
    assert done.returncode == 0, done.stderr
    # The walls meet where half the difference of their two displacements exceeds the height of 0.1.
    share = math.erfc(0.2 / (0.1 * math.sqrt(2)) / math.sqrt(2)) / 2
    low, high = map(float, re.search(r"\(([\d.]+)% to ([\d.]+)%", done.stdout).groups())
    assert 0 < low < 100 * share < high < 20
    red, green, blue, _ = imread(re.search(r"drawn in (.*)", done.stdout)[1]).reshape(-1, 4).T
    assert ((green > 0.5) & (red < 0.3) & (blue < 0.3)).sum() > 500


def test_the_openfoam_starter_runs(openfoam, tmp_path):
    write_starter("openfoam", tmp_path)
    edit(tmp_path / "study.toml", "samples = 30", "samples = 12")
    (record,) = records(tmp_path / "study.toml", "--workers", 2)
    # Poiseuille's 12·ν·U·L/h², and a few percent for the entrance.
    assert 0.12 < record["mean"] < 0.13 and record["dimension"] == 4
