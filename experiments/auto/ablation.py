"""What each device of `auto` earns: its benchmark with one removed at a time.

    .venv/bin/python experiments/auto/ablation.py model projection sampling

Errors are ratios to those with every device, by case as geometric means over the seeds.
"""

import argparse
import math
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from cases import DEVELOPED_ON, Analytic, Array, Sampled, error
from skewed import Skewed, skewed_cases
from threadpoolctl import threadpool_limits

import harness
from solvers.data import TrainingData
from solvers.inputs.designs import design
from solvers.inputs.space import InputSpace
from solvers.methods.auto.fitting import AutoFit
from solvers.methods.auto.settings import ENSEMBLE, FEATURES, LOCAL, PRIOR, PROJECTION, SAMPLING, WARPS

sys.path.append(str(Path(__file__).parents[1] / "proving_ground"))
trials = import_module("trials")


class Rough(Sampled):
    """A rough model from the proving ground's seeds for development."""

    def __init__(self, seed: int) -> None:
        self.case = trials.Case.of(seed)
        self.name, self.inputs, self.runs = (
            f"{self.case.family} {seed}",
            self.case.model.inputs,
            self.case.size,
        )
        self.space = InputSpace(self.inputs)

    def model(self, x: Array) -> Array:
        return self.case.model.exact(x)


type Case = Sampled | Skewed
type Removal = tuple[Any, dict[str, Any]]

CASES: list[Case] = [*(Analytic(*case) for case in DEVELOPED_ON), *skewed_cases()]
WITH_REFERENCES = len(CASES)
CASES += [Rough(seed) for seed in range(42) if trials.FAMILIES[seed % len(trials.FAMILIES)] in trials.ROUGH]
FIXED = 1e-3
"""A hyperparameter with this prior std cannot be learned."""
FAMILIES = "total_degree", "power", "input", "slope", "nonlinear", "input_power"
MODEL: list[Removal] = [
    *((PRIOR, {family: FIXED}) for family in FAMILIES),
    (PRIOR, {"interaction": (0, FIXED)}),
    (PRIOR, {"ridge_tilt": (-40, FIXED)}),
    (PRIOR, {"spread_weight": 1e9}),
    (FEATURES, {"least_variation": 1e9}),
    (WARPS, {"powers": ()}),
    (WARPS, {"powers": (0,)}),
    (WARPS, {"gaps": ()}),
    (WARPS, {"exact_variance": 0}),
    (ENSEMBLE, {"rounds": 1}),
    (ENSEMBLE, {"prior_draws": 2}),
    (ENSEMBLE, {"sparse_term_cost": 1e6}),
    (ENSEMBLE, {"temperature": 1e-6}),
    (ENSEMBLE, {"most_handicap": math.inf}),
    (LOCAL, {"smooth_enough": math.inf}),
    (LOCAL, {"gain_to_bend": math.inf}),
    (LOCAL, {"gain_to_go_on": math.inf}),
    (LOCAL, {"overshoot": math.inf}),
]
PROJECTING: list[Removal] = [
    (PROJECTION, change)
    for change in (
        {"widening": 0},
        {"guard_weight": 0},
        {"least_gain": 0},
        {"stalled": math.inf},
        {"overfit": math.inf},
    )
]
CHOOSING: list[Removal] = [(SAMPLING, change) for change in ({"drawn_share": 1}, {"ascent_candidates": 0})]


@contextmanager
def changed(settings: Any, values: dict[str, Any]) -> Iterator[None]:
    before = vars(settings).copy()
    vars(settings).update(values)
    yield
    vars(settings).update(before)


@cache
def runs(number: int, seed: int) -> TrainingData:
    case = CASES[number]
    space = InputSpace(case.inputs)
    z = space.quantiles(design("sobol", space.dimension, seed).points(0, case.runs))
    y = case.model(space.to_physical(z))
    return TrainingData.of(space, z, y)[np.isfinite(y)]


@cache
def whole_fit(number: int, seed: int) -> AutoFit:
    return AutoFit(runs(number, seed))


def model_error(number: int, seed: int) -> float:
    fit, (x, y) = AutoFit(runs(number, seed)), CASES[number].test(seed)
    return error(fit(fit.space.to_standard(x)), y)


def moment_error(case: Case, mean: float, std: float) -> float:
    return math.hypot(mean - case.reference.mean, std - case.reference.std) / case.reference.std


def projection_error(number: int, seed: int) -> float:
    """The RMS distance of the expansion from the model."""
    fit = AutoFit(runs(number, seed))
    fit.ensemble = whole_fit(number, seed).ensemble
    return math.sqrt(fit.projection[2]) + 1e-9


def sampling_error(number: int, seed: int) -> float:
    case = CASES[number]
    result = harness.propagate(case.model, case.inputs, seed=seed, budget=case.runs, vectorised=True)
    return moment_error(case, result.mean, result.std)


def compare(
    removals: list[Removal], measure: Callable[[int, int], float], seeds: int, cases: int = len(CASES)
) -> None:
    def logarithms() -> Any:
        return np.log([[measure(n, seed) for seed in range(seeds)] for n in range(cases)])

    print("\n| Removed | Error | ± | Worst case | Its error |\n" + "|---" * 5 + "|")
    whole = logarithms()
    for settings, values in removals:
        with changed(settings, values):
            changes = logarithms() - whole
        by_case, scatter = changes.mean(axis=1), changes.std() / math.sqrt(changes.size)
        worst = f"{CASES[by_case.argmax()].name} | {math.exp(by_case.max()):.2f}"
        print(f"| {values} | {math.exp(by_case.mean()):.2f} | {scatter:.2f} | {worst} |", flush=True)


PARTS: dict[str, Callable[[int], None]] = {
    "model": lambda seeds: compare(MODEL, model_error, seeds),
    "projection": lambda seeds: compare(PROJECTING, projection_error, max(seeds // 2, 1), WITH_REFERENCES),
    "sampling": lambda seeds: compare(CHOOSING, sampling_error, seeds, WITH_REFERENCES),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        for part in arguments.parts:
            PARTS[part](arguments.seeds)
