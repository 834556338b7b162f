"""What it costs to widen one input by 20% once 100 runs are stored, against a fresh study of 100 runs.

python experiments/changed_inputs.py [SEEDS] [SOLVER]

The input is the one with the largest total Sobol index. The error is the mean squared error on 4,000 further
runs, and each figure is the median over the seeds.
"""

import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomlkit

import harness
from harness.storage.records import VALIDATION
from harness.storage.store import Store
from problems.catalog import built_in
from problems.inputs.distributions import Input

PROBLEMS = [
    "wing_weight", "borehole", "ishigami", "corner_peak", "diffusion", "sobol_g", "beam", "piston",
    "otl_circuit", "oscillator", "resistor_network", "morris",
]  # fmt: skip
RUNS, WIDER = 100, 1.2
MODEL = """
from problems.catalog import built_in

model = built_in({!r})().build().model.function
"""


def widened(one: Input) -> dict[str, Any]:
    """The same kind of distribution, with the same centre and 1.2 times the std."""
    section = one.describe()
    if spread := next((key for key in ("std", "sigma", "cov") if key in section), None):
        return section | {spread: WIDER * section[spread]}
    middle, half = (section["high"] + section["low"]) / 2, (section["high"] - section["low"]) / 2
    return section | {"low": middle - WIDER * half, "high": middle + WIDER * half}


def run(folder: Path, inputs: dict[str, Any], seeds: list[int], solver: str, out: str) -> pd.DataFrame:
    problem = {"model": {"python": "model.py:model", "vectorised": True}, "inputs": inputs}
    study = {
        "seeds": seeds,
        "validation": 4000,
        "problem": [problem],
        "solver": [{"name": solver, "samples": RUNS}],
    }
    (folder / "study.toml").write_text(tomlkit.dumps(study))
    with warnings.catch_warnings(action="ignore"):
        return harness.run(folder / "study.toml", folder / out)


def new_runs(results: Path, seeds: int) -> float:
    records = Store(results).read()
    key = records.history[-1].plan.problems[0].key
    own = [runs for one, runs in records.all_runs() if one.problem == key and one.name != VALIDATION]
    return sum(len(runs) - len(runs.origins) for runs in own) / seeds


def measure(name: str, seeds: list[int], solver: str) -> tuple[float, float]:
    """The new runs, and the error over that of a fresh study."""
    declared = built_in(name)().build().inputs
    inputs = {key: one.describe() for key, one in declared.items()}
    with tempfile.TemporaryDirectory() as holder:
        (folder := Path(holder)).joinpath("model.py").write_text(MODEL.format(name))
        totals = run(folder, inputs, seeds, solver, "reused")["sobol_total"][0]
        changed = max(totals, key=totals.get)
        inputs[changed] = widened(declared[changed])
        reused, fresh = (run(folder, inputs, seeds, solver, out)["true_error"] for out in ("reused", "fresh"))
        return new_runs(folder / "reused", len(seeds)), float(np.median(reused) / np.median(fresh))


def main(seeds: str = "5", solver: str = "auto") -> None:
    print("| Problem | New runs | Error over a fresh study's |\n|---|---|---|")
    rows = []
    for name in PROBLEMS:
        rows.append(measure(name, list(range(int(seeds))), solver))
        print(f"| {name} | {rows[-1][0]:.0f} | {rows[-1][1]:.2f} |", flush=True)
    print("| Median | {:.0f} | {:.2f} |".format(*np.median(rows, axis=0)))


if __name__ == "__main__":
    main(*sys.argv[1:])
