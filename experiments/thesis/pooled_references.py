"""Print the reference lines of flows.toml, from the runs of all its seeds together.

    .venv/bin/python experiments/thesis/pooled_references.py [results/thesis/flows]

An expansion serves as a control variate: its own moments, plus the average of what it misses on runs that
it did not see. So the values have no bias from the degree or the solver, and have standard errors.
"""

import math
import sys

import numpy as np
from scipy import stats

from harness.analysis import Case, analyse
from harness.analysis.failure_clusters import stored_runs
from solvers.methods.omp import Omp
from solvers.regression.cross_validation import folds


def reference_line(case: Case) -> str:
    space, parts = case.problem.space, [runs.successes() for runs in stored_runs(case.problem).values()]
    z = space.to_standard(np.concatenate([runs.x for runs in parts]))
    y = np.concatenate([runs.values[case.output] for runs in parts])
    predicted, means, stds = np.empty((3, len(y)))
    for held_out in folds(z):
        fit = Omp(degree=2).expand(space, z[~held_out], y[~held_out])[0]
        predicted[held_out] = fit.evaluate(space, z[held_out])[:, 0]
        means[held_out], stds[held_out] = fit.mean[0], fit.std[0]
    first = means + y - predicted
    mean = first.mean()
    second = stds**2 + (means - mean) ** 2 + (y - mean) ** 2 - (predicted - mean) ** 2
    std = math.sqrt(second.mean())
    return (
        f"reference.{case.output} = {{ mean = {mean:.6g}, std = {std:.6g}, mean_se = {stats.sem(first):.2g}, "
        f'std_se = {stats.sem(second) / (2 * std):.2g}, source = "{len(y):,} pooled runs" }}'
    )


if __name__ == "__main__":
    for one in analyse(sys.argv[1] if len(sys.argv) > 1 else "results/thesis/flows").cases:
        print(f"# {one.problem.title}\n{reference_line(one)}")
