"""Print noisy measurements of the true solution at planted coefficients, as a table for `pce calibrate`."""

import argparse
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

from problems.benchmarks.diffusion import Diffusion, whole_solution

STUDY = Path(__file__).with_name("diffusion.toml")
SETTINGS = tomllib.loads(STUDY.read_text("utf-8"))["problem"][0]
PROBLEM = Diffusion(**{key: value for key, value in SETTINGS.items() if key != "name"})


def experiment(seed, noise, sensors=19):
    """The planted coefficients, drawn from the prior, and a reading of each evenly spaced sensor."""
    random = np.random.default_rng(seed)
    planted = random.standard_normal(PROBLEM.dimension)
    u = whole_solution(PROBLEM.diffusivity(planted[None]), sensors + 2)[0, 1:-1]
    x = np.arange(1, sensors + 1) / (sensors + 1)
    return planted, pd.DataFrame({"x": x, "u": u + noise * random.standard_normal(sensors)})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--noise", type=float, default=5e-4)
    options = parser.parse_args()
    planted, readings = experiment(options.seed, options.noise)
    print("planted:", *(f"{value:.3f}" for value in planted), file=sys.stderr)
    readings.to_csv(sys.stdout, index=False)
