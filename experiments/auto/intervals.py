"""Whether the intervals hold, over the analytic cases, with each solver choosing its own points.

    .venv/bin/python experiments/auto/intervals.py results/coverage.jsonl [--seeds 100]
    ... --tolerance 0.01    # stop at a tolerance, in place of each case's N
    ... --solver omp
    ... --skewed            # in their place, strongly skewed outputs
    ... --results DIR       # or random subsets of the runs of a study with references

Every fit is kept in the given file, so a second call only adds what is missing.
"""

import argparse
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from cases import DEVELOPED_ON, Analytic, Tabulated, error, from_results
from skewed import Skewed, skewed_cases
from threadpoolctl import threadpool_limits

import harness


def measure(
    case: Analytic | Skewed | Tabulated, seed: int, solver: str, tolerance: float | None
) -> dict[str, float]:
    size = {"tolerance": tolerance} if tolerance else {"samples": case.runs} if solver != "escape" else {}
    if isinstance(case, Tabulated):
        result = harness.fit(*case.train(seed, case.runs), case.inputs, solver)
    else:
        result = harness.propagate(case.model, case.inputs, solver, seed=seed, vectorised=True, **size)
    (x, y), known = case.test(seed), case.reference
    low, high = result.interval("prediction", x=x)
    row = {
        "runs": result.runs,
        "predictions": np.mean((low <= y) & (y <= high)),
        "cv / true": result.cv_error / error(result.predict(x), y) ** 2,
        "stopped": result.stopped_by == "tolerance",
    }
    for name in ("mean", "std"):
        (low, high), truth = result.interval(name), getattr(known, name)
        row |= {name: low <= truth <= high, f"{name} half-width": (high - low) / 2}
        row[f"{name} error"] = abs(getattr(result, name) - truth)
    row["met"] = max(row["mean error"] / abs(known.mean), row["std error"] / known.std) <= (tolerance or 0)
    if known.sobol_first:
        low, high = np.array(
            [*result.interval("sobol_first").values(), *result.interval("sobol_total").values()]
        ).T
        indices = np.array([*known.sobol_first, *known.sobol_total])
        row["Sobol"] = np.mean((low <= indices) & (indices <= high))
    return {name: float(value) for name, value in row.items()}


def report(fits: pd.DataFrame, tolerance: float | None) -> None:
    by_case = fits.groupby("case", sort=False)
    if tolerance:
        stopped = fits[fits["stopped"] == 1]
        print(
            by_case.agg(
                fits=("met", "size"),
                runs=("runs", "median"),
                stopped=("stopped", "mean"),
                met=("met", "mean"),
            )
        )
        print(
            f"\n{len(stopped)} of {len(fits)} stopped at it, and {stopped['met'].mean():.1%} of those met it"
        )
        return
    shares = [name for name in ("mean", "std", "Sobol", "predictions") if name in fits]
    table, middle = (100 * by_case[shares].mean()).round(), by_case.median()
    for name in ("mean", "std"):
        table[f"{name}: half-width / error"] = (middle[f"{name} half-width"] / middle[f"{name} error"]).round(
            1
        )
    table["cv / true"], table["seeds"] = middle["cv / true"].round(1), by_case.size()
    print(table.to_string(), "\n\nCoverage of all fits:", (100 * fits[shares].mean()).round(1).to_dict())
    print("Medians over the cases:", table.iloc[:, -4:-1].median().to_dict())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--solver", default="auto")
    parser.add_argument("--tolerance", type=float)
    parser.add_argument("--results", type=Path)
    parser.add_argument("--skewed", action="store_true")
    arguments = parser.parse_args()
    arguments.cache.parent.mkdir(parents=True, exist_ok=True)
    arguments.cache.touch()
    setting = arguments.solver, arguments.tolerance
    known = {tuple(key): row for *key, row in map(json.loads, arguments.cache.read_text().splitlines())}
    if arguments.results:
        cases = from_results(arguments.results)
    else:
        cases = skewed_cases() if arguments.skewed else [Analytic(*one) for one in DEVELOPED_ON]
    rows = []
    for seed in range(arguments.seeds):
        for case in cases:
            if (key := (case.name, seed, *setting)) not in known:
                known[key] = measure(case, seed, *setting)
                with arguments.cache.open("a") as file:
                    print(json.dumps([*key, known[key]]), file=file)
            rows.append({"case": case.name, **known[key]})
    report(pd.DataFrame(rows), arguments.tolerance)


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        main()
