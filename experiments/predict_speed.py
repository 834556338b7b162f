"""Time the same expansion in `Result.predict`, OpenTURNS and PyTUQ, and measure the memory of 10⁷ points.

make peers && .venv/bin/python experiments/predict_speed.py
"""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from peers import Array, cpu_seconds
from scipy import stats

from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import truncation
from solvers.inputs.space import InputSpace
from solvers.result import Result
from solvers.statistics.intervals import CrossValidation
from solvers.surrogate import PolynomialSurrogate

SIZES = [(2, 13), (3, 7), (5, 5), (10, 3), (20, 3), (50, 2), (50, 4)]
"""Inputs and degree."""
TERMS, POINTS = 100, 10**5


def surrogate(dimension: int, degree: int) -> Result:
    """The constant and other terms drawn at random, which have less in common than those of a fit."""
    rng, pool = np.random.default_rng(0), truncation(dimension, degree)
    basis = pool[[0, *sorted(1 + rng.choice(len(pool) - 1, TERMS - 1, replace=False))]]
    space = InputSpace({f"x{d}": stats.uniform(-1, 2) for d in range(dimension)})
    errors = CrossValidation(*rng.normal(size=(2, 200)), np.ones((2, dimension)), *np.ones(4))
    surrogate = PolynomialSurrogate(space, Expansion(basis, rng.normal(size=(TERMS, 1))))
    return Result(space, 200, surrogate, cross_validate=lambda: errors)


def openturns(expansion: Expansion, x: Array) -> Callable[[], Any]:
    """The function that a chaos result holds, with no input transform and no conversion from NumPy."""
    import openturns as ot

    ot.TBB.Disable()
    basis = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * x.shape[1])
    terms = [
        basis.build(basis.getEnumerateFunction().inverse(row)) for row in expansion.basis.dense().tolist()
    ]
    return partial(ot.DualLinearCombinationFunction(terms, expansion.coefficients), ot.Sample(x))


def pytuq(expansion: Expansion, x: Array) -> Callable[[], Any]:
    from pytuq.rv.pcrv import PCRV

    powers = expansion.basis.dense()
    coefficients = expansion.coefficients[:, 0] * np.sqrt(2 * powers + 1).prod(axis=1)
    return partial(PCRV(1, x.shape[1], "LU", mi=powers, cfs=coefficients).evalPC, x)


def speed() -> None:
    print("| D, degree | pce-harness | OpenTURNS | PyTUQ | Faster package / ours | Gradient | One point |")
    print("|---|---|---|---|---|---|---|")
    for dimension, degree in SIZES:
        result = surrogate(dimension, degree)
        x = np.random.default_rng(1).uniform(-1, 1, (POINTS, dimension))
        calls = [partial(result.predict, x), openturns(result.expansion, x), pytuq(result.expansion, x)]
        times, values = zip(*(cpu_seconds(call, 0.5) for call in calls), strict=True)
        if not all(np.allclose(np.ravel(theirs), values[0]) for theirs in values[1:]):
            raise SystemExit(f"the predictions disagree at D={dimension}")
        gradient, _ = cpu_seconds(partial(result.gradient, x), 0.5)
        single, _ = cpu_seconds(lambda: [result.predict(point) for point in x[:1000]], 0.5)  # noqa: B023
        cells = " | ".join(f"{1000 * one:.3g} ms" if one < 1 else f"{one:.3g} s" for one in times)
        rest = f"{min(times[1:]) / times[0]:.1f}× | {1000 * gradient:.3g} ms | {1000 * single:.0f} µs"
        print(f"| {dimension}, {degree} | {cells} | {rest} |", flush=True)


def memory() -> None:
    result = surrogate(10, 3)
    x = np.random.default_rng(1).uniform(-1, 1, (10**7, 10))
    table = pd.DataFrame(x, columns=result.space.names, copy=False)
    print("\n| 10⁷ points, D = 10 | Time | Memory beyond the input and output |\n|---|---|---|")
    for name, call in {
        "`predict`, array": partial(result.predict, x),
        "`predict`, DataFrame": partial(result.predict, table),
        "`interval`, DataFrame": partial(result.interval, "prediction", x=table),
        "`gradient`, array": partial(result.gradient, x),
    }.items():
        tracemalloc.start()
        began = time.process_time()
        answer = call()
        seconds, (kept, peak) = time.process_time() - began, tracemalloc.get_traced_memory()
        tracemalloc.stop()
        del answer
        print(f"| {name} | {seconds:.1f} s | {(peak - kept) / 1e6:.0f} MB |", flush=True)


if __name__ == "__main__":
    speed()
    memory()
