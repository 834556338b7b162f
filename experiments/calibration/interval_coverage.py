"""How often the 95% intervals hold planted coefficients, with and without the surrogate's error."""

import argparse
import warnings
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from measure import STUDY, experiment

import harness
from harness.api.surrogates import load_surrogates


def surrogates(runs, seed):
    with TemporaryDirectory() as folder:
        study = STUDY.read_text("utf-8").replace("budget = 80", f"budget = {runs}")
        (path := Path(folder) / "study.toml").write_text(f"seeds = [{seed}]\n{study}", "utf-8")
        harness.run(path, out=Path(folder) / "results")
        return load_surrogates(Path(folder) / "results")


def trial(fitted, seed, noise, sensors, surrogate_error):
    planted, readings = experiment(seed, noise, sensors)
    with warnings.catch_warnings(action="ignore"):
        # Short chains give some hundreds of effective samples, which is enough for an average over trials.
        posterior = harness.calibrate(
            fitted, readings, noise, seed=seed, max_steps=200, surrogate_error=surrogate_error
        )
    table = posterior.table
    return {
        "covered": np.mean((table["low"] <= planted) & (planted <= table["high"])),
        "std": table["std"].mean(),
        "error": np.abs(table["mean"] - planted).mean(),
        "ess": table["ess"].min(),
        "conflict": any(finding.kind == "conflict" for finding in posterior.findings),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="+", default=[30, 80])
    parser.add_argument("--noise", type=float, nargs="+", default=[5e-4, 1e-5])
    parser.add_argument("--sensors", type=int, default=19)
    parser.add_argument("--surrogates", type=int, default=2)
    parser.add_argument("--draws", type=int, default=25, help="for each surrogate")
    options = parser.parse_args()
    rows = []
    for runs in options.runs:
        for number in range(options.surrogates):
            fitted = surrogates(runs, number)
            seeds = range(1000 * (number + 1), 1000 * (number + 1) + options.draws)
            for noise, allowed, seed in product(options.noise, (True, False), seeds):
                found = trial(fitted, seed, noise, options.sensors, allowed)
                rows.append({"runs": runs, "noise": noise, "surrogate_error": allowed, **found})
    print(pd.DataFrame(rows).groupby(["runs", "noise", "surrogate_error"]).mean().round(3).to_string())
