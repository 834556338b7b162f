"""`auto` beside OpenTURNS' LARS and a Gaussian process: median RMSE over the std, on the same samples.

    make peers && .venv/bin/python experiments/auto/accuracy.py results/auto.jsonl
    ... --results DIR                              # also a study that has run, such as the flow references
    ... --table runs.csv lift,drag uniform,-1,2    # also any table: its outputs, and its inputs' distribution

Every error is kept in the given file, so a second call only adds what is missing.
"""

import argparse
import json
import math
import time
import warnings
from pathlib import Path

import numpy as np
import rivals
from cases import DEVELOPED_ON, Analytic, Sampled, Tabulated, error, from_results, from_table
from published import INPUTS, Published
from threadpoolctl import threadpool_limits

import harness

FLOOR = 0.1
"""In geometric means a ratio counts as no less than this."""


def measure(case: Sampled | Tabulated, method: str, runs: int, seed: int) -> float:
    (x, y), (x_test, y_test) = case.train(seed, runs), case.test(seed)
    if method == "auto":
        return error(harness.fit(x, y, case.inputs).predict(x_test), y_test)
    if method == "auto_sampling":
        result = harness.propagate(case.model, case.inputs, seed=seed, budget=runs, vectorised=True)
        return error(result.predict(x_test), y_test)
    z, z_test = case.space.to_standard(x), case.space.to_standard(x_test)
    return error(getattr(rivals, method)(case.space, z, y, z_test), y_test)


def medians(
    case: Sampled | Tabulated, method: str, runs: int, seeds: int, cache: Path
) -> tuple[float, float]:
    """Of the error, and of the CPU seconds."""
    known = {tuple(row[:4]): row[4:] for row in map(json.loads, cache.read_text().splitlines())}
    keys = [(case.name, method, runs, seed) for seed in range(seeds)]
    for key in keys:
        if key not in known:
            began = time.process_time()
            known[key] = [measure(case, *key[1:]), time.process_time() - began]
            with cache.open("a") as file:
                print(json.dumps([*key, *known[key]]), file=file)
    found, seconds = np.median([known[key] for key in keys], axis=0)
    return found, seconds


def report(title: str, cases: list[Sampled] | list[Tabulated], seeds: int, cache: Path) -> None:
    print(f"\n{title}\n\n| Case | D | N | LARS | LARS, 2N | GP | `auto` | Ratio | Own points | CPU s |")
    print("|---" * 10 + "|")
    ratios, halved = [], []
    for case in cases:
        methods = [("openturns_lars", 1), ("openturns_lars", 2), ("gaussian_process", 1), ("auto", 1)]
        methods += [("auto_sampling", 1)] * isinstance(case, Sampled)
        errors, seconds = zip(
            *(medians(case, name, n * case.runs, seeds, cache) for name, n in methods), strict=True
        )
        lars, twice, process, ours, *sampling = errors
        ratios.append(ours / min(lars, process))
        halved.append(ours <= twice)
        numbers = " | ".join(f"{value:.2g}" for value in (lars, twice, process, ours, ratios[-1]))
        own = f"{sampling[0]:.2g}" if sampling else ""
        sizes = f"{case.space.dimension} | {case.runs}"
        print(
            f"| {case.name} | {sizes} | {numbers} | {own} | {seconds[3]:.2g}, {seconds[0]:.2g} |", flush=True
        )
    mean = math.exp(np.log(np.maximum(ratios, FLOOR)).mean())
    print(f"\nRatio: geometric mean {mean:.2f}, largest {max(ratios):.2f}")
    print(f"As good as LARS with 2N: {sum(halved)} of {len(cases)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--results", type=Path, action="append", default=[])
    parser.add_argument("--table", nargs=3, action="append", default=[], metavar=("CSV", "OUTPUTS", "INPUTS"))
    arguments = parser.parse_args()
    arguments.cache.parent.mkdir(parents=True, exist_ok=True)
    arguments.cache.touch()
    given = [
        case
        for csv, outputs, inputs in arguments.table
        for case in from_table(Path(csv), outputs.split(","), inputs)
    ]
    given += [case for folder in arguments.results for case in from_results(folder)]
    groups = {
        "Published": list(map(Published, INPUTS)),
        "Developed on": [Analytic(*case) for case in DEVELOPED_ON],
    }
    for title, cases in (groups | ({"Given runs": given} if given else {})).items():
        report(title, cases, arguments.seeds, arguments.cache)


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        main()
