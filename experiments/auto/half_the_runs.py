"""`auto` with half of the thesis' runs, beside OMP and ESCAPE with all of theirs on random designs.

    .venv/bin/python experiments/auto/half_the_runs.py [results/thesis/flows results/half]

The flow cases need OpenFOAM, and the results of experiments/thesis/reproduce.py, from whose pooled runs OMP
and ESCAPE take random subsets. `auto` runs the cases itself, and keeps its runs in the second folder.
"""

import sys
import warnings
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from cases import Analytic, from_results
from threadpoolctl import threadpool_limits

import harness
from solvers.inputs.space import InputSpace
from solvers.methods.escape import Escape
from solvers.requests import Evaluations
from solvers.result import Result

BUDGETS = {"wing_weight": 25, "beam": 36, "naca0012": 19, "bifurcation": 37, "s_bend": 125}
"""Half of the cheaper method's runs in Tables 3.11, 3.13, 4.2, 4.4 and 4.6."""
SEEDS, AUTO_SEEDS, FLOW_SEEDS = 100, 20, 10

Comparison = tuple[str, float, float, list[list[tuple[float, float, float]]]]
"""The problem, its true mean and std, and for each method each seed's runs, mean and std."""


def summary(result: Result) -> tuple[float, float, float]:
    return result.runs, result.mean, result.std


def analytic() -> Iterator[Comparison]:
    for name in ("wing_weight", "beam"):
        case, thesis = Analytic(name, {}, 0), {"design": "random"}
        results = [
            [
                summary(
                    harness.propagate(case.model, case.inputs, one, seed=seed, vectorised=True, **options)
                )
                for seed in range(seeds)
            ]
            for one, seeds, options in [
                ("omp", SEEDS, thesis),
                ("escape", SEEDS, thesis),
                ("auto", AUTO_SEEDS, {"budget": BUDGETS[name]}),
            ]
        ]
        yield name, case.reference.mean, case.reference.std, results


def replay_escape(space: InputSpace, x: np.ndarray, y: np.ndarray) -> Result:
    solving = Escape().solve(space)
    request = next(solving)
    try:
        while True:
            request = solving.send(
                Evaluations(space.to_standard(x[: request.count]), {"y": y[: request.count]})
            )
    except StopIteration as finished:
        return finished.value["y"]


def run_auto(name: str, folder: Path) -> list[tuple[float, float, float]]:
    folder.mkdir(parents=True, exist_ok=True)
    study = folder / f"{name}.toml"
    solver = f'[[solver]]\nname = "auto"\nbudget = {BUDGETS[name]}\n'
    study.write_text(f'seeds = {FLOW_SEEDS}\n[[problem]]\nname = "{name}"\n{solver}')
    return list(harness.run(study)[["runs", "mean", "std"]].itertuples(index=False))


def flows(stored: Path, own: Path) -> Iterator[Comparison]:
    for case in from_results(stored):
        name, known, full = case.name.split()[0], case.reference, 5 * case.space.dimension
        shuffled = [case.train(seed, 4 * full) for seed in range(SEEDS)]
        omp = [summary(harness.fit(x[:full], y[:full], case.inputs, "omp")) for x, y in shuffled]
        escape = [summary(replay_escape(case.space, x, y)) for x, y in shuffled]
        yield name, known.mean, known.std, [omp, escape, run_auto(name, own)]


def main() -> None:
    print("| Problem | Runs | Error of mean, % of std | Error of std, % |\n|---|---|---|---|")
    for name, mean, std, results in chain(
        analytic(), flows(*map(Path, sys.argv[1:])) if sys.argv[1:] else []
    ):
        runs, *errors = np.transpose(
            [np.median(np.abs(np.subtract(one, [0, mean, std])), axis=0) for one in results]
        )
        columns = [
            " : ".join(f"{n:.0f}" for n in runs),
            *(" : ".join(f"{100 * e / std:.2g}" for e in row) for row in errors),
        ]
        print(f"| `{name}` | {' | '.join(columns)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        main()
