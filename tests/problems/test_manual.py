"""The examples on the pages about models run."""

import re
import shlex

import numpy as np
import pytest

import harness
from harness.cli.starter import STARTERS
from harness.study.reader import read_study
from openfoam_support import Channel, openfoam  # noqa: F401
from support import ROOT, pce, write

LINE = '[[solver]]\nname = "ols"\ndegree = 1\nsamples = 6\n'


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.S)


def means(study):
    return harness.run(study).set_index("output")["mean"]


def test_the_commands_of_a_command_model(tmp_path):
    for line in blocks("command-models", "sh")[0].splitlines():
        done = pce(*shlex.split(line, comments=True)[1:], cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert (tmp_path / "plate/study.results/report.html").is_file()
    study = tmp_path / "plate/shorter.toml"
    study.write_text(
        blocks("command-models", "toml")[0] + '[[solver]]\nname = "omp"\ndegree = 3\nsamples = 20'
    )
    assert means(study)["stress"] == pytest.approx(0.75 * 1e5 * 0.2**2 / (0.009 * 0.011), rel=1e-3)


def test_a_field_at_fixed_positions(tmp_path):
    problem = """
[[problem]]
model.command = "printf 'time,stress\\\\n0,0\\\\n10,{{ peak }}\\\\n' > history.csv"
model.shell = true
inputs.peak = { distribution = "normal", mean = 5, std = 1 }
"""
    found = means(write(tmp_path, study=problem + blocks("command-models", "toml")[1] + LINE))
    assert found["stress"] == pytest.approx(np.linspace(0, 5, 101))


@pytest.mark.usefixtures("openfoam")
def test_the_openfoam_page(tmp_path):
    Channel(tmp_path)
    problem, steps, box = blocks("openfoam-models", "toml")
    starter = re.sub(r" +#.*", "", (STARTERS / "openfoam/study.toml").read_text())
    assert set((problem + box).splitlines()) <= set(starter.splitlines())
    # Poiseuille's 12 ν U L / h², which the entrance raises a little.
    assert 0.12 < means(write(tmp_path, study=problem + box + LINE))["pressure_drop"] < 0.14
    # Not every build can run decomposed, so these are only read.
    (subject,) = read_study(write(tmp_path, study=problem + steps + LINE)).subjects.values()
    assert subject.model.procedure.steps[1][1:] == ["-np", "4", "simpleFoam", "-parallel"]


def test_a_random_field_in_a_study(tmp_path):
    model, study = blocks("random-fields", "python")[0], blocks("random-fields", "toml")[0]
    # Between the drop times the harmonic and the arithmetic mean of k.
    assert 40 / 1.04 < means(write(tmp_path, model=model, study=study))["y"] < 40


def test_a_random_field_in_python():
    found = {}
    exec(blocks("random-fields", "python")[1], found)
    assert found["result"].mean == pytest.approx(40, rel=1e-3) and found["sample"].shape == (50,)


def test_a_sweep_of_a_built_in_problem(tmp_path):
    study = read_study(write(tmp_path, study=blocks("problems", "toml")[0] + LINE))
    assert len(study.subjects) == 3


@pytest.mark.usefixtures("openfoam")
def test_a_flow_case(tmp_path):
    (subject,) = read_study(write(tmp_path, study=blocks("flow-cases", "toml")[0])).subjects.values()
    assert len(subject.model.names) == 25
