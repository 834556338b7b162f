"""CPU time and memory of each Python call, at a usual size and at ten times the runs, inputs and outputs.

.venv/bin/python experiments/python_speed.py [WORD ...]

With words, it times only the fits whose names hold one of them, and the calls on their results.
"""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from peers import Array
from scipy import stats
from threadpoolctl import threadpool_limits

import harness
from solvers.inputs.space import InputSpace
from solvers.result import Result

SIZES = {"Usual": (80, 6, 1), "10 × N": (800, 6, 1), "10 × D": (80, 60, 1), "10 × outputs": (80, 6, 10)}
"""Runs, inputs and outputs."""
POINTS = 10**5
LAWS = [stats.norm(1, 0.1), stats.uniform(0.7, 0.6), stats.lognorm(0.15), stats.weibull_min(8)]


class Case:
    """A saturating response to a chain of inputs of falling weight, and the results of its last fit."""

    def __init__(self, runs: int, dimension: int, outputs: int, correlated: bool, folder: str) -> None:
        self.runs, self.outputs, self.file = runs, outputs, Path(folder, "surrogate.h5")
        self.inputs = {f"x{d}": LAWS[d % len(LAWS)] for d in range(dimension)}
        self.correlation = dict.fromkeys(pairwise(self.inputs), 0.4) if correlated else None
        space = InputSpace(self.inputs, self.correlation)
        scores = np.random.default_rng(0).normal(size=(runs, dimension))
        self.x = space.to_physical(space.from_scores(scores))
        self.y = self.model(**dict(zip(self.inputs, self.x.T, strict=True)))
        self.results: dict[str, Result] = {}

    def model(self, **inputs: Array) -> dict[str, Array]:
        x = np.array(list(inputs.values()))
        load = 0.7 ** np.arange(len(x) - 1) @ (x[:-1] ** 2 / x[1:])
        return {f"y{k}": load / np.hypot(4 + k, load) + 0.1 * np.sin(x[k % 3]) for k in range(self.outputs)}

    def fit(self, solver: str, **settings: Any) -> None:
        self._keep(harness.fit(self.x, self.y, self.inputs, solver, correlation=self.correlation, **settings))

    def propagate(self, solver: str, size: str | None = None, times: int = 1) -> None:
        settings: dict[str, Any] = {size: times * self.runs} if size else {}
        self._keep(harness.propagate(self.model, self.inputs, solver, vectorised=True, **settings))

    def _keep(self, found: Any) -> None:
        self.results = found if isinstance(found, dict) else {"y0": found}
        for result in self.results.values():
            _ = result.mean, result.std, result.sobol_total


Step = Callable[[Case, Array], Any]


def fit(solver: str, **settings: Any) -> Step:
    return lambda case, _: case.fit(solver, **settings)


def propagate(*arguments: Any) -> Step:
    return lambda case, _: case.propagate(*arguments)


def each(call: Callable[[Result, Array], Any]) -> Step:
    return lambda case, x: all(call(result, x) is not None for result in case.results.values())


def intervals(result: Result, x: Array) -> Any:
    return [result.interval(name, x=x) for name in ("mean", "std", "sobol_total", "prediction")]


CV_ERROR, QUANTILE = each(lambda one, _: one.cv_error), each(lambda one, _: one.quantile(0.99))
GROUP = each(lambda one, _: one.sobol("x0", "x1"))
SPARSE = "lars", "forward_backward", "subspace_pursuit", "bpdn", "escape"
CHAINS: list[dict[str, Step]] = [
    {
        "`fit`, `auto`": fit("auto"),
        "… `cv_error`": CV_ERROR,
        "… four `interval`s": each(intervals),
        "… `predict`": each(Result.predict),
        "… `gradient`": each(Result.gradient),
        "… `far_from_runs`": each(Result.far_from_runs),
        "… `quantile`": QUANTILE,
        "… `skewness`": each(lambda one, _: one.skewness),
        "… group `sobol`": GROUP,
        "… `save_surrogate`": lambda case, _: harness.save_surrogate(case.results, case.file),
        "… `load_surrogate`": lambda case, _: harness.load_surrogate(case.file),
    },
    {"`fit`, `auto`, correlated": fit("auto"), "… `cv_error`": CV_ERROR, "… group `sobol`": GROUP},
    {"`fit`, `omp`": fit("omp", degree=3), "… `cv_error`": CV_ERROR},
    {"`fit`, `omp`, correlated": fit("omp", degree=3), "… `cv_error`": CV_ERROR, "… `quantile`": QUANTILE},
    {'`fit`, `omp`, `degree="cv"`': fit("omp", degree="cv")},
    *({f"`fit`, `{solver}`": fit(solver, degree=3)} for solver in SPARSE),
    {"`fit`, `basis_selection`": fit("basis_selection")},
    {'`fit`, `ols`, `degree="cv"`': fit("ols", degree="cv")},
    {"`propagate`, `auto`": propagate("auto", "budget")},
    {"`propagate`, `omp`": propagate("omp", "samples")},
    {"`propagate`, `sparse_grid`": propagate("sparse_grid")},
    {"`propagate`, `monte_carlo`": propagate("monte_carlo", "samples", 1000)},
]
"""Each step after the first works on the first's results."""


def measure(chain: int, name: str, case: Case) -> tuple[float, float, Case]:
    """Seconds, and the megabytes by which it raised this process's peak."""
    x = np.resize(case.x, (POINTS, case.x.shape[1]))
    before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    CHAINS[chain][name](case, x)
    seconds = time.process_time() - began
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024, case


def column(chain: int, size: tuple[int, int, int]) -> list[tuple[float, float]]:
    """Each call has a process of its own, so that it finds nothing cached and has its own peak."""
    cells = []
    with TemporaryDirectory() as folder:
        case = Case(*size, "correlated" in next(iter(CHAINS[chain])), folder)
        for name in CHAINS[chain]:
            with ProcessPoolExecutor(1, get_context("fork")) as pool:
                seconds, megabytes, case = pool.submit(measure, chain, name, case).result()
            cells.append((seconds, megabytes))
    return cells


def main(words: list[str]) -> None:
    print("| Call |", " | ".join(SIZES), "| Most memory |\n" + "|---" * (len(SIZES) + 2) + "|")
    for chain, steps in enumerate(CHAINS):
        if words and not any(word in next(iter(steps)) for word in words):
            continue
        # A small case first, so that no import is timed.
        with TemporaryDirectory() as folder:
            small = Case(12, 2, 1, "correlated" in next(iter(steps)), folder)
            for step in steps.values():
                step(small, small.x)
        for name, *cells in zip(steps, *map(partial(column, chain), SIZES.values()), strict=True):
            times = " | ".join(f"{one * 1000:.0f} ms" if one < 1 else f"{one:.1f} s" for one, _ in cells)
            print(f"| {name} | {times} | {max(megabytes for _, megabytes in cells):.0f} MB |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:])
