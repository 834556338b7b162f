"""`auto` with half of the thesis' runs, beside OMP and ESCAPE with all of theirs, on random designs.

    .venv/bin/python experiments/auto/half_the_runs.py [results/thesis/flows]

The flow cases need the results of experiments/thesis/reproduce.py. There `auto` only fits the start of
each stored stream, and chooses no points.
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from cases import Analytic
from threadpoolctl import threadpool_limits

import harness
from harness.storage.records import StreamId
from harness.storage.store import Store
from problems.inputs import input_from
from solvers.escape import Escape
from solvers.requests import Samples
from solvers.result import Result
from solvers.space import InputSpace

BUDGETS = {"wing_weight": 25, "beam": 36, "naca0012": 19, "bifurcation": 37, "s_bend": 125}
"""Half of the cheaper method's runs in Tables 3.11, 3.13, 4.2, 4.4 and 4.6."""
SEEDS = 40

Comparison = tuple[str, float, float, list[list[Result]]]
"""The problem, its true mean and std, and each seed's results."""


def analytic() -> Iterator[Comparison]:
    for name in ("wing_weight", "beam"):
        case, solvers = Analytic(name, {}, 0), {"omp": {}, "escape": {}, "auto": {"budget": BUDGETS[name]}}
        options = {"design": "random", "vectorised": True}
        results = [
            [
                harness.propagate(case.model, case.inputs, one, seed=seed, **options, **solvers[one])
                for one in solvers
            ]
            for seed in range(SEEDS)
        ]
        yield name, case.reference.mean, case.reference.std, results


def replay_escape(space: InputSpace, x: np.ndarray, y: np.ndarray) -> Result:
    solving = Escape().solve(space)
    request = next(solving)
    try:
        while True:
            request = solving.send(Samples(space.to_standard(x[: request.count]), {"y": y[: request.count]}))
    except StopIteration as finished:
        return finished.value["y"]


def flows(folder: Path) -> Iterator[Comparison]:
    records = Store(folder).read_study()
    plan = records.history[-1].plan
    for entry in plan.problems:
        inputs = {name: input_from(table).frozen() for name, table in entry.inputs.items()}
        ((output, known),), results = entry.references.items(), []
        for seed in plan.seeds:
            runs = records.runs_of(StreamId(entry.key, f"random-{seed}")).successes()
            x, y, full, half = runs.x, runs.values[output], 5 * len(inputs), BUDGETS[entry.label]
            omp, auto = (
                harness.fit(x[:full], y[:full], inputs, "omp"),
                harness.fit(x[:half], y[:half], inputs),
            )
            results.append([omp, replay_escape(InputSpace(inputs), x, y), auto])
        yield entry.label, known["mean"], known["std"], results


def main() -> None:
    print("| Problem | Seeds | Runs | Error of mean, % of std | Error of std, % |\n|---|---|---|---|---|")
    for name, mean, std, results in [
        *analytic(),
        *(one for path in sys.argv[1:] for one in flows(Path(path))),
    ]:
        found = [
            [(r.runs, 100 * abs(r.mean - mean) / std, 100 * abs(r.std / std - 1)) for r in row]
            for row in results
        ]
        runs, *errors = np.median(found, axis=0).T
        columns = [
            " : ".join(f"{n:.0f}" for n in runs),
            *(" : ".join(f"{e:.2g}" for e in row) for row in errors),
        ]
        print(f"| {name} | {len(results)} | {' | '.join(columns)} |")


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        main()
