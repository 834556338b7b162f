"""`lars` beside OpenTURNS' LARS with corrected LOO: accuracy over the suite, and speed.

make peers && .venv/bin/python experiments/lars_peer.py [accuracy] [speed]
"""

import sys
from pathlib import Path

import numpy as np
import openturns as ot
from peers import SIZES, Array, cpu_seconds, openturns_lars, ours, samples
from threadpoolctl import threadpool_limits

from harness.study.problem_section import Subject
from harness.study.reader import read_study
from solvers.basis.index_sets import count_terms
from solvers.data import TrainingData
from solvers.inputs.designs import design
from solvers.inputs.polynomials import HERMITE
from solvers.methods.lars import Lars

SEEDS = 20
RUNS = (50, 200)


def draw(subject: Subject, name: str, seed: int, count: int) -> tuple[Array, Array]:
    """Standard coordinates and values of the runs that succeed."""
    space = subject.space
    z = space.quantiles(design(name, space.dimension, seed).points(0, count))
    y = subject.model.run(space.to_physical(z), "")
    y = next(iter(y.values())) if isinstance(y, dict) else y
    return z[np.isfinite(y)], y[np.isfinite(y)]


def errors(subject: Subject, degree: int, count: int) -> Array:
    """Median RMSE over the std, ours and theirs. Every problem of the suite is all normal or all uniform."""
    space = subject.space
    marginal = ot.Normal() if space.marginals[0].family is HERMITE else ot.Uniform()
    z_test, y_test = draw(subject, "validation", 0, 10_000)
    found = []
    for seed in range(SEEDS):
        z, y = draw(subject, "sobol", seed, count)
        distribution = ot.JointDistribution([marginal] * space.dimension)
        basis = ot.OrthogonalProductPolynomialFactory([marginal] * space.dimension)
        selection = ot.LeastSquaresMetaModelSelectionFactory(ot.LARS(), ot.CorrectedLeaveOneOut())
        strategies = (
            ot.FixedStrategy(basis, count_terms(space.dimension, degree)),
            ot.LeastSquaresStrategy(selection),
        )
        # In units of the std, since OpenTURNS has absolute thresholds and some outputs are tiny.
        theirs = ot.FunctionalChaosAlgorithm(z, y[:, None] / y.std(), distribution, *strategies)
        theirs.run()
        predictions = (
            Lars(degree=degree).fit(TrainingData.of(space, z, y)).predict(space.to_physical(z_test)),
            y.std() * np.ravel(theirs.getResult().getMetaModel()(z_test)),
        )
        found.append(np.sqrt(np.mean((np.array(predictions) - y_test) ** 2, axis=1)) / y_test.std())
    return np.median(found, axis=0)


def accuracy() -> None:
    ot.TBB.Disable()
    ot.Log.Show(ot.Log.NONE)
    print("| Problem |" + "".join(f" Degree, N = {count} | Ours | Ours / OpenTURNS |" for count in RUNS))
    print("|---" * (1 + 3 * len(RUNS)) + "|")
    ratios = []
    for subject in read_study(Path(__file__).with_name("suite.toml")).subjects.values():
        row = f"| `{subject.title.split()[0]}` |"
        for count in RUNS:
            # The basis nearest to ten terms per run, as the slides choose their first.
            degree = min(
                range(1, 11), key=lambda p: abs(count_terms(subject.space.dimension, p) - 10 * count)
            )
            mine, theirs = errors(subject, degree, count)
            ratios.append(mine / theirs)
            row += f" {degree} | {mine:.2g} | {mine / theirs:.2f} |"
        print(row, flush=True)
    print(f"\nRatio: median {np.median(ratios):.2f}, largest {max(ratios):.2f}\n")


def speed() -> None:
    print("| D, degree, N | `lars` | OpenTURNS | Ratio | Terms, ours and theirs |\n|---|---|---|---|---|")
    for dimension, degree, count in SIZES:
        x, y = samples(dimension, count)
        mine, one = cpu_seconds(ours(x, y, "lars", degree=degree))
        theirs, other = cpu_seconds(openturns_lars(x, y, degree))
        times = f"{1000 * mine:,.1f} ms | {1000 * theirs:,.1f} ms | {theirs / mine:.1f}×"
        print(f"| {dimension}, {degree}, {count} | {times} | {one.terms}, {other.terms} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        for part in sys.argv[1:] or ["accuracy", "speed"]:
            {"accuracy": accuracy, "speed": speed}[part]()
