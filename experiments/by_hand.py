"""A study by hand in three rounds (`pce sample --auto`, `pce fit`), against `pce run` with those batches.

python experiments/by_hand.py [SEEDS]

The error is the mean squared error on 4,000 further points. Each figure is a ratio of geometric means over
the seeds. The last column is that of a fixed Sobol design.
"""

import io
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import tomlkit
from changed_inputs import PROBLEMS
from threadpoolctl import threadpool_limits

import harness
from harness.user_data.design import Sample
from harness.user_data.inputs import InputsFile
from harness.user_data.next_round import next_round
from problems.catalog import built_in
from problems.tables import read_table

ROUNDS = 3


def errors(name: str, seed: int) -> list[float]:
    """By hand, by the solver, and on a fixed design."""
    problem = built_in(name)().build()
    size = min(max(2 * len(problem.inputs), 20), 40)

    def model(x: np.ndarray) -> np.ndarray:
        found = problem.model.function(x)
        return next(iter(found.values())) if isinstance(found, dict) else found

    with (
        tempfile.TemporaryDirectory() as holder,
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore"),
    ):
        declared = {"inputs": {key: one.describe() for key, one in problem.inputs.items()}}
        (path := Path(holder, "inputs.toml")).write_text(tomlkit.dumps(declared))
        file, table, runs = InputsFile.read(path), pd.DataFrame(), path.with_name("runs.csv")
        space = file.declared()[1]
        for _ in range(ROUNDS):
            text, _ = next_round(
                Sample.of(file, space, size, None, seed), read_table(runs) if len(table) else None, ["y"]
            )
            table = pd.concat([table, pd.read_csv(io.StringIO("".join(text)))])
            table["y"] = model(table[list(space.names)].to_numpy())
            table.to_csv(runs, index=False)
        inputs = {key: one.frozen() for key, one in problem.inputs.items()}
        fixed = space.to_physical(Sample.of(file, space, ROUNDS * size, None, seed).points())
        fits = [
            harness.fit(table[list(space.names)], table["y"], inputs),
            harness.propagate(model, inputs, budget=ROUNDS * size, batch=size, seed=seed, vectorised=True),
            harness.fit(fixed, model(fixed), inputs),
        ]
        x = space.to_physical(Sample.of(file, space, 4000, "random", 999).points())
        return [float(np.mean((one.predict(x) - model(x)) ** 2)) for one in fits]


def main(seeds: str = "3") -> None:
    with ProcessPoolExecutor() as pool:
        found = list(pool.map(errors, *zip(*product(PROBLEMS, range(int(seeds))), strict=True)))
    logs = np.log(found).reshape(len(PROBLEMS), -1, 3).mean(axis=1)
    ratios = np.exp(logs[:, [0, 2]] - logs[:, [1]])
    print("| Problem | By hand / `pce run` | Fixed design / `pce run` |\n|---|---|---|")
    for name, row in zip([*PROBLEMS, "Median"], [*ratios, np.median(ratios, axis=0)], strict=True):
        print(f"| {name} | {row[0]:.2f} | {row[1]:.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
