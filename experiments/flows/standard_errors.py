"""Standard errors of the airfoil's reference, by refitting bootstrap samples of its runs.

pce run experiments/flows/naca0012_reference.toml --out results/naca0012_reference
python experiments/flows/standard_errors.py results/naca0012_reference
"""

import sys
from pathlib import Path

import numpy as np

import harness
from harness.storage.store import Store
from problems.inputs import input_from

RESAMPLES = 200


def main(folder: Path) -> None:
    records = Store(folder).read_study()
    (problem,) = records.history[-1].plan.problems
    (runs,) = (runs.successes() for stream, runs in records.all_runs() if stream.problem == problem.key)
    inputs = {name: input_from(table).frozen() for name, table in problem.inputs.items()}

    def moments(rows: np.ndarray) -> tuple[float, float]:
        result = harness.fit(runs.x[rows], runs.values["lift"][rows], inputs, solver="ols", degree=3)
        return result.mean, result.std

    samples = np.random.default_rng(0).integers(len(runs), size=(RESAMPLES, len(runs)))
    errors = np.std([moments(rows) for rows in samples], axis=0, ddof=1)
    for name, value, error in zip(("mean", "std"), moments(np.arange(len(runs))), errors, strict=True):
        print(f"{name} {value:.7g}, standard error {error:.2g}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
