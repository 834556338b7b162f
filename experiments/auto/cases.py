"""The built-in problems that `auto` was developed on, and tables of runs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from harness.storage.store import Store
from problems.catalog import built_in
from problems.inputs.distributions import input_from
from problems.problem import Reference
from solvers.inputs.designs import design
from solvers.inputs.space import InputSpace

Array = NDArray[np.float64]

DEVELOPED_ON = [
    ("wing_weight", {}, 50),
    ("borehole", {}, 40),
    ("ishigami", {}, 45),
    ("corner_peak", {"decay": "quadratic"}, 100),
    ("diffusion", {}, 70),
    ("sobol_g", {}, 100),
    ("beam", {}, 100),
    ("piston", {}, 70),
    ("otl_circuit", {}, 30),
    ("oscillator", {}, 90),
    ("resistor_network", {}, 120),
    ("morris", {}, 200),
]
RUNS_PER_INPUT = 5
"""For tables and stored studies."""
TEST_POINTS = 10_000


class Sampled(ABC):
    """A case whose model can be run anywhere."""

    name: str
    inputs: dict[str, Any]
    space: InputSpace
    runs: int

    @abstractmethod
    def model(self, x: Array) -> Array: ...

    def _draw(self, name: str, seed: int, count: int) -> tuple[Array, Array]:
        unit = design(name, self.space.dimension, seed).points(0, count + 20)
        x = self.space.to_physical(self.space.quantiles(unit))
        y = self.model(x)
        return x[np.isfinite(y)][:count], y[np.isfinite(y)][:count]

    @cached_property
    def _test(self) -> tuple[Array, Array]:
        return self._draw("validation", 0, TEST_POINTS)

    def train(self, seed: int, count: int) -> tuple[Array, Array]:
        return self._draw("sobol", seed, count)

    def test(self, seed: int) -> tuple[Array, Array]:
        return self._test


@dataclass
class Analytic(Sampled):
    problem: str
    parameters: dict[str, Any]
    runs: int

    def __post_init__(self) -> None:
        self.name, self.built = self.problem, built_in(self.problem)(**self.parameters).build()
        self.inputs = {name: one.frozen() for name, one in self.built.inputs.items()}
        self.space = InputSpace(self.inputs)
        self.reference = next(iter(self.built.references.values()))

    def model(self, x: Array) -> Array:
        y = self.built.model.run(x, "")
        return next(iter(y.values())) if isinstance(y, dict) else y


@dataclass
class Tabulated:
    """A seed shuffles the rows. Fits take the first N or 2N, and are tested on those that remain."""

    name: str
    inputs: dict[str, Any]
    x: Array
    y: Array
    reference: Reference | None = None

    def __post_init__(self) -> None:
        self.space = InputSpace(self.inputs)
        self.runs = min(RUNS_PER_INPUT * self.space.dimension, len(self.y) // 3)

    def _rows(self, seed: int, part: slice) -> tuple[Array, Array]:
        rows = np.random.default_rng(seed).permutation(len(self.y))[part]
        return self.x[rows], self.y[rows]

    def train(self, seed: int, count: int) -> tuple[Array, Array]:
        return self._rows(seed, slice(count))

    def test(self, seed: int) -> tuple[Array, Array]:
        return self._rows(seed, slice(2 * self.runs, None))


def from_table(path: Path, outputs: list[str], distribution: str) -> list[Tabulated]:
    """Every other column is an input, all with one distribution, such as `uniform,-1,2` in scipy's terms."""
    table, (name, *parameters) = pd.read_csv(path), distribution.split(",")
    x = table.drop(columns=outputs)
    inputs = dict.fromkeys(x.columns, getattr(stats, name)(*map(float, parameters)))
    return [Tabulated(f"{path.stem} {one}", inputs, x.to_numpy(), table[one].to_numpy()) for one in outputs]


def from_results(folder: Path) -> list[Tabulated]:
    """The drawn runs of each problem of a study that has run, such as one of the flow cases."""
    records, cases = Store(folder).read_study(), []
    for entry in records.history[-1].plan.problems:
        drawn = [
            runs.successes()
            for stream, runs in sorted(records.all_runs(), key=lambda pair: pair[0])
            if stream.problem == entry.key and "chosen" not in stream.name
        ]
        inputs = {name: input_from(table).frozen() for name, table in entry.inputs.items()}
        for name in drawn[0].values:
            x, y = (
                np.vstack([runs.x for runs in drawn]),
                np.concatenate([runs.values[name] for runs in drawn]),
            )
            known = Reference(**entry.references[name]) if name in entry.references else None
            cases.append(Tabulated(f"{entry.label} {name}", inputs, x, y, known))
    return cases


def error(predicted: Array, actual: Array) -> float:
    """RMSE over the output's std."""
    return float(np.sqrt(np.mean((predicted - actual) ** 2)) / actual.std())
