"""Store the results of the reference studies as the coarse cases' references.

pce run experiments/flows/naca0012_reference.toml --out results/naca0012_reference
pce run experiments/flows/duct_references.toml --out results/duct_references
python experiments/flows/store_references.py results/naca0012_reference results/duct_references
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np

import harness
from harness.storage.runs import joined
from harness.storage.store import Store
from harness.study.plan import Cell
from problems.flows.flow_case import REFERENCES
from problems.inputs.distributions import input_from
from solvers.statistics.moments import Moments

RESAMPLES = 200


def by_least_squares(cell: Cell, x: np.ndarray, y: np.ndarray) -> dict[str, float | str]:
    """The standard errors come from refitting bootstrap samples of the runs."""
    inputs = {name: input_from(table).frozen() for name, table in cell.problem.inputs.items()}
    degree = cell.solver.settings["degree"]

    def moments(rows: np.ndarray) -> tuple[float, float]:
        result = harness.fit(x[rows], y[rows], inputs, solver="ols", degree=degree)
        return result.mean, result.std

    samples = np.random.default_rng(0).integers(len(y), size=(RESAMPLES, len(y)))
    mean, std = moments(np.arange(len(y)))
    with warnings.catch_warnings():
        # Repeated rows make a resample look unlike its distribution now and then.
        warnings.filterwarnings("ignore", "these columns do not follow")
        mean_se, std_se = np.std([moments(rows) for rows in samples], axis=0, ddof=1)
    source = f"least squares of degree {degree} on {len(y):,} runs"
    return {"mean": mean, "std": std, "mean_se": mean_se, "std_se": std_se, "source": source}


def by_sampling(cell: Cell, x: np.ndarray, y: np.ndarray) -> dict[str, float | str]:
    moments = Moments.of(y)
    statistics = {name: getattr(moments, name) for name in ("mean", "std", "mean_se", "std_se")}
    return {**statistics, "source": f"Monte Carlo on {len(y):,} runs"}


def main(folders: list[Path]) -> None:
    references = json.loads(REFERENCES.read_text())
    for folder in folders:
        records = Store(folder).read_study()
        for cell in records.history[-1].plan.cells():
            if not records.is_done(cell.key):
                print(f"{cell.title} is not finished, and is left as it was")
                continue
            runs = joined([runs for stream, runs in records.all_runs() if stream.problem == cell.problem.key])
            good, estimate = runs.successes(), {"ols": by_least_squares}.get(cell.solver.method, by_sampling)
            for output, y in good.values.items():
                reference = estimate(cell, good.x, y)
                if runs.failures:
                    reference["source"] = f"{reference['source']}, without {len(runs.failures):,} that failed"
                references.setdefault(cell.problem.label, {})[output] = reference
                print(cell.problem.label, output, reference)
    REFERENCES.write_text(json.dumps(references, indent=2, sort_keys=True) + "\n")


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
