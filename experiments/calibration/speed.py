"""Processor time until the chains converge, on the diffusion problem at several sizes."""

import time
import warnings

import numpy as np
from scipy import stats

import harness
from problems.benchmarks.diffusion import Diffusion, whole_solution

# The field, inputs, components, measured components, and noise.
CASES = [
    ("lognormal", 1, 101, 19, 1e-3),
    ("lognormal", 8, 101, 19, 1e-3),
    ("lognormal", 8, 101, 1, 1e-8),
    ("lognormal", 20, 10_001, 9_999, 1e-3),
    ("lognormal", 50, 101, 99, 1e-3),
    ("affine", 50, 101, 99, 1e-5),
]

if __name__ == "__main__":
    print("field inputs measured noise terms surrogate_error steps converged seconds")
    for field, dimension, points, sensors, noise in CASES:
        problem = Diffusion(field=field, dimension=dimension, correlation_length=min(0.2, 1.6 / dimension))
        prior, random = (
            stats.norm() if field == "lognormal" else stats.uniform(-1, 2),
            np.random.default_rng(0),
        )
        x = prior.rvs((10 * dimension + 21, dimension), random_state=random)
        u = whole_solution(problem.diffusivity(x), points)
        result = harness.fit(x[1:], u[1:], {f"xi{d}": prior for d in range(dimension)}, "omp", degree=2)
        values, seen = np.full(points, np.nan), np.arange(1, sensors + 1) * (points - 1) // (sensors + 1)
        values[seen] = u[0, seen] + noise * random.standard_normal(sensors)
        # Taken as exact, a surrogate with one precise measurement gives a very thin, curved posterior.
        allowed = sensors > 1
        _ = result.cross_validation  # Stored results have their cross-validation already.
        began = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            posterior = harness.calibrate(result, values, noise, surrogate_error=allowed)
        found = posterior.chains.steps, posterior.converged, f"{time.process_time() - began:.1f}"
        print(field, dimension, sensors, noise, result.terms, allowed, *found, flush=True)
