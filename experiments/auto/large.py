"""Time and peak memory of `auto` on thousands of runs, and on hundreds of inputs.

.venv/bin/python experiments/auto/large.py
"""

import resource
import time

import numpy as np
from cases import error
from scipy import stats
from threadpoolctl import threadpool_limits

import harness


def main() -> None:
    for dimension, count in [(20, 500), (20, 5000), (500, 250)]:
        x = np.random.default_rng(0).normal(size=(count + 2000, dimension))
        y = np.sin(x @ (0.8 / np.arange(1, dimension + 1))) + 0.2 * x[:, 0] * x[:, 1] ** 2
        inputs, began = dict.fromkeys(map(str, range(dimension)), stats.norm()), time.process_time()
        result = harness.fit(x[:count], y[:count], inputs)
        seconds, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        missed = error(result.predict(x[count:]), y[count:])
        print(
            f"D={dimension}, N={count}: {seconds:.1f} s, error {missed:.2g}, peak so far {peak:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
