"""The OpenFOAM installations that the tests run on, and a channel to run."""

import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from harness.cli.starter import STARTERS
from problems.inputs.distributions import Normal
from problems.model import ModelError, nominal_point
from problems.openfoam.installation import VARIABLE, find_installation
from problems.openfoam.model import OpenFoamSettings
from problems.problem import Problem
from support import require

# PCE_TESTS_OPENFOAM lists several, as PATH does. Otherwise the one that `pce` finds is used.
INSTALLATIONS = os.environ.get("PCE_TESTS_OPENFOAM", "").split(os.pathsep)
on_every_installation = pytest.mark.parametrize("openfoam", INSTALLATIONS, indirect=True)

DROP = {"function": "inletPressure", "column": "areaAverage(p)"}
SPEED = {"0/U": {"boundaryField.inlet.value": "({{ speed }} 0 0)"}}
WALLS = {"low": [0.3, 0], "high": [0.7, 0.1], "control_points": [5, 2], "fixed": [2, 0], "std": {"y": 0.005}}


@pytest.fixture
def openfoam(request, monkeypatch):
    """Makes one installation the default, and gives a function that runs its programs bare."""
    if chosen := getattr(request, "param", INSTALLATIONS[0]):
        monkeypatch.setenv(VARIABLE, chosen)
    require(find_spec("foamlib"), "foamlib is not installed: pip install foamlib")
    try:
        environment = find_installation().environment(os.environ)
    except ModelError as error:
        require(False, str(error))

    def bare(folder, *arguments):
        env = {**environment, "PWD": str(folder)}
        return subprocess.run(
            arguments, cwd=folder, env=env, capture_output=True, text=True, check=True
        ).stdout

    return bare


class Channel:
    """The case of `pce init openfoam`: 1 long and 0.1 high, with a viscosity of 0.001."""

    def __init__(self, folder: Path):
        self.folder, self.work = folder, folder / "work"
        self.case = Path(shutil.copytree(STARTERS / "openfoam/case", folder / "case"))

    def edit(self, name, old, new):
        text = (self.case / name).read_text()
        assert old in text
        (self.case / name).write_text(text.replace(old, new))

    def build(self, inputs=None, **table):
        settings = OpenFoamSettings.model_validate(
            {"openfoam": "case", "entries": SPEED, "outputs": {"drop": DROP}, **table}
        )
        inputs = (inputs or {"speed": Normal(mean=0.1, std=0.01)}) | settings.own_inputs()
        self.nominal = nominal_point(inputs)
        return Problem(inputs, settings.build(list(inputs), self.folder)).model

    def prepared(self, inputs=None, **table):
        model = self.build(inputs, **table)
        shutil.rmtree(self.work, ignore_errors=True)
        model.prepare(self.work)
        return model


@pytest.fixture
def channel(openfoam, tmp_path):
    return Channel(tmp_path)
