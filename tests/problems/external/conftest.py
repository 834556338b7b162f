import numpy as np
import pytest

from problems.external.command_model import CommandSettings


class Workshop:
    """A study's folder, with a template whose solve.sh is given."""

    def __init__(self, folder):
        self.folder, self.case, self.work = folder, folder / "case", folder / "work"
        self.scratch = folder / "scratch"
        self.case.mkdir()

    def build(self, script="echo $1", names=("x",), **table):
        (self.case / "solve.sh").write_text(f"#!/bin/sh\n{script}\n")
        (self.case / "solve.sh").chmod(0o755)
        defaults = {"command": ["./solve.sh", "{{ x }}"], "template": "case", "scratch": "scratch"}
        return CommandSettings.model_validate(defaults | table).build(names, self.folder)

    def run(self, script="echo $1", x=1.5, **table):
        model = self.build(script, **table)
        model.prepare(self.work / str(hash(str(model.fingerprint()))))
        return model.run(np.array([x]), "run-0")


@pytest.fixture
def shop(tmp_path):
    return Workshop(tmp_path)
