"""A study of a shell script that keeps its own account of its runs."""

import warnings
from pathlib import Path

import harness

SCRIPT = """#!/bin/sh
# a, b and the constant c
echo "$1 $2" >> "$CALLS"
awk "BEGIN {
  printf \\"sum %.17g\\nproduct %.17g\\n\\", FACTOR * $1 + 2 * $2, $1 * $2
  print \\"time,height\\" > \\"curve.csv\\"
  for (t = 0; t < 3; t++) printf \\"%d,%.17g\\n\\", t, t * $1 > \\"curve.csv\\"
}"
"""
A = 'inputs.a = { distribution = "normal", mean = 1, std = 0.5 }\n'
B = 'inputs.b = { distribution = "uniform", low = 0, high = 1 }\n'
SUM = 'model.outputs.sum = { pattern = "sum" }\n'
COMMAND = 'model.command = ["./solve.sh", "{{ a }}", "{{ b }}"]\nmodel.template = "case"\n'
OMP = '[[solver]]\nname = "omp"\nsamples = 12\n'


def executable(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


class Bench:
    """A study's folder. `run` writes the study file, runs it, and notes what that cost and said."""

    def __init__(self, folder: Path):
        self.folder, self.study, self.results = folder, folder / "study.toml", folder / "study.results"
        self.calls = folder / "calls"
        self.calls.touch()
        self.script()

    def script(self, factor=1, more="", path="case/solve.sh"):
        text = SCRIPT.replace("FACTOR", str(factor)).replace("$CALLS", str(self.calls)) + more
        return executable(self.folder / path, text)

    def write(self, problem=COMMAND + SUM + A + B, solver=OMP, top=""):
        self.study.write_text(f'{top}\n[[problem]]\nname = "part"\n{problem}\n{solver}')
        return self.study

    def count(self):
        return len(self.calls.read_text().splitlines())

    def run(self, *parts, out=None, **options):
        """The table, by output. Without `parts`, the study file stays as it is."""
        study, before = self.write(*parts) if parts or not self.study.exists() else self.study, self.count()
        with warnings.catch_warnings(record=True, action="always") as said:
            try:
                return harness.run(study, out, **options).set_index("output")
            finally:
                self.paid, self.said = self.count() - before, "\n".join(str(one.message) for one in said)
