"""A field fitted together against component by component: time, error, and how often its bands hold.

    python experiments/fields.py [--solver omp] [--set degree=3] [--components 10000] [--every 1] [--seeds 0]

With `--every K`, only each K-th component is fitted apart, its time is scaled up, and errors are compared on
those components. `--seeds` measures coverage instead.
"""

import argparse
import json
import time

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from solvers.catalog import solver_type
from solvers.data import TrainingData
from solvers.fields.fitting import fit_output
from solvers.inputs.designs import design
from solvers.inputs.space import InputSpace

DIMENSION, RUNS = 20, 200
K = np.arange(1, DIMENSION + 1)


def diffusion(x, s):
    """The solution of −(a u′)′ = 1, with a lognormal-like conductivity."""
    resistance = np.exp(-(0.8 * x / K) @ np.cos(np.pi * np.outer(K, s)))
    centre = (resistance @ s / resistance.sum(axis=1))[:, None]
    return np.cumsum((centre - s) * resistance, axis=1) / len(s)


def noisy_diffusion(x, s):
    return diffusion(x, s) + 0.002 * np.random.default_rng(len(x)).standard_normal((len(x), len(s)))


def bumps(x, s):
    """Each place feels only the inputs nearby."""
    return np.exp(0.5 * x @ np.exp(-(((s * DIMENSION - K[:, None] + 0.5) / 0.8) ** 2)))


def oscillation(x, s):
    frequency, damping = 12 + 1.2 * x @ K**-2.0, 1 + 0.3 * x @ K[::-1] ** -1.5
    return np.exp(-np.outer(damping, s)) * np.cos(np.outer(frequency, s))


def front(x, s):
    return np.tanh((s - 0.5 - 0.1 * (x @ K**-1.5)[:, None]) / 0.05) * (1 + 0.1 * x[:, [5]])


FIELDS = (diffusion, noisy_diffusion, bumps, oscillation, front)
SPACE = InputSpace({f"x{k}": stats.uniform(-1, 2) for k in K})


def points(name, seed, count):
    return SPACE.quantiles(design(name, DIMENSION, seed).points(0, count))


def timed(function):
    began = time.process_time()
    return function(), time.process_time() - began


def compare(solver, field, s, every):
    z, fresh = points("sobol", 0, RUNS), points("random", 1, 500)
    y, truth = field(z, s), field(fresh, s)[:, ::every]
    together, seconds = timed(lambda: fit_output(solver, TrainingData.of(SPACE, z, y)))
    apart, seconds_apart = timed(
        lambda: [solver.fit(TrainingData.of(SPACE, z, one)) for one in y.T[::every].copy()]
    )
    predictions = together.predict(fresh)[:, ::every], np.transpose([one.predict(fresh) for one in apart])
    error, error_apart = (
        np.sqrt(np.mean((one - truth) ** 2) / truth.var(axis=0).mean()) for one in predictions
    )
    print(
        f"| {field.__name__} | {len(together.field.modes)} | {seconds:.2f} | {every * seconds_apart:.0f} | "
        f"{every * seconds_apart / seconds:.0f} | {error:.2g} | {error / error_apart:.2f} |",
        flush=True,
    )


def coverage(solver, field, s, seeds):
    truth, fresh = field(points("sobol", 10**6, 2**17), s), points("random", 1, 200)
    targets, rows = (truth.mean(axis=0), truth.std(axis=0), field(fresh, s)), []
    for seed in range(seeds):
        z = points("random", seed + 2, RUNS)
        result = fit_output(solver, TrainingData.of(SPACE, z, field(z, s)))
        bands = result.interval("mean"), result.interval("std"), result.interval("prediction", x=fresh)
        true_error = np.mean((result.predict(fresh) - targets[2]) ** 2) / np.mean(targets[1] ** 2)
        held = [
            np.mean((low <= one) & (one <= high)) for (low, high), one in zip(bands, targets, strict=True)
        ]
        rows.append([*held, result.cv_error / true_error])
    shares = " | ".join(f"{100 * share:.0f}" for share in np.mean(rows, axis=0)[:3])
    print(f"| {field.__name__} | {shares} | {np.median(rows, axis=0)[3]:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--solver", default="omp")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--components", type=int, default=10_000)
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=0)
    options = parser.parse_args()
    settings = {key: json.loads(value) for key, value in (one.split("=") for one in options.set)}
    solver, s = solver_type(options.solver)(**settings), np.linspace(0, 1, options.components)
    if options.seeds:
        print("| Field | Mean, % | Std, % | Predictions, % | `cv_error` / true error |")
    else:
        print("| Field | Modes | Together, s | Apart, s | Times faster | Error | Error over that apart |")
    with threadpool_limits(1):
        for field in FIELDS:
            coverage(solver, field, s, options.seeds) if options.seeds else compare(
                solver, field, s, options.every
            )


if __name__ == "__main__":
    main()
