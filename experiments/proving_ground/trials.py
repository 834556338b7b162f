"""A case from a seed, and what the product makes of it."""

import math
import time
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from models import KINDS, ROUGH, TAILS, Array, Model, draw_model, physical
from tables import DESIGNED, SAMPLED

import harness

FAMILIES = (
    "smooth",
    "smooth",
    "smooth",
    "skewed",
    "noisy",
    *ROUGH,
    "failures",
    "designed",
    "designed",
    "designed",
)
"""Seeds take these in turn."""
OWN = "own"
"""The design in which the solver makes the runs."""


@dataclass(frozen=True)
class Case:
    seed: int
    family: str
    design: str
    size: int
    model: Model
    words: dict[str, dict[float, str]]
    """For each input that the product knows by words only: the word for each of its values."""

    @classmethod
    def of(cls, seed: int, discrete: bool = False) -> Case:
        """The case of a seed. With `discrete`, some inputs are counts, listed numbers or words."""
        rng, family = np.random.default_rng(seed), FAMILIES[seed % len(FAMILIES)]
        dimension = int(rng.choice([2, 3, 3, 4, 5, 6, 8, 10]))
        size = int(np.clip(dimension * rng.uniform(7, 20), 25, 150))
        design, kind = str(rng.choice([*DESIGNED] if family == "designed" else [*SAMPLED, OWN])), family
        if family not in KINDS:
            kind = (
                "noisy" if design == "replicates" else str(rng.choice(KINDS, p=[0.6, 0.1, 0.05] + [0.05] * 5))
            )
        model = draw_model(rng, kind, dimension, family == "failures", discrete)
        words = {
            name: dict(zip(one.xk, rng.permutation(list("abcdef")).tolist(), strict=False))
            for name, one in model.inputs.items()
            if hasattr(one, "xk") and rng.random() < 0.6
        }
        return cls(seed, family, design, size, model, words)

    @property
    def inputs(self) -> dict[str, Any]:
        """As the product is given them."""
        weights = {name: self.model.inputs[name].pk for name in self.words}
        worded = {name: dict(zip(self.words[name].values(), weights[name], strict=True)) for name in weights}
        return self.model.inputs | worded

    def with_words(self, x: Array) -> Any:
        return pd.DataFrame(x, columns=[*self.model.inputs]).replace(self.words) if self.words else x

    def without_words(self, x: Any) -> Array:
        values = {name: {word: value for value, word in own.items()} for name, own in self.words.items()}
        return pd.DataFrame(x, columns=[*self.model.inputs]).replace(values).to_numpy(float)

    def table(self) -> tuple[Array, Array]:
        """The runs of a case whose design is not `OWN`."""
        rng, inputs = np.random.default_rng([self.seed, 1]), self.model.inputs
        x = physical(inputs, (SAMPLED | DESIGNED)[self.design](rng, len(inputs), self.size))
        return x, self.model.run(x, rng)

    def error(self, predict: Any) -> float:
        """The RMS error of predictions at fresh points, over the std."""
        x = physical(self.model.inputs, np.random.default_rng(2).random((10_000, len(self.model.inputs))))
        y = self.model.exact(x)
        return float(np.sqrt(np.mean((predict(x) - y) ** 2)) / y.std())

    def solve(self, solver: str) -> Any:
        if self.design != OWN:
            x, y = self.table()
            return harness.fit(self.with_words(x), y, self.inputs, solver)
        rng = np.random.default_rng([self.seed, 1])
        return harness.propagate(
            lambda **columns: self.model.run(self.without_words(columns), rng),
            self.inputs,
            solver,
            samples=self.size,
            seed=self.seed,
            vectorised=True,
        )


def matern_error(case: Case) -> float:
    """That of scikit-learn's Gaussian process: Matérn 5/2, a length scale per input, noise, three starts."""
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

    x, y = case.table()
    centre, scale, lengths = x.mean(axis=0), x.std(axis=0), np.full(x.shape[1], math.sqrt(x.shape[1]))
    kernel = ConstantKernel(1, (1e-2, 1e4)) * Matern(lengths, (0.05, 1e3), 2.5) + WhiteKernel(
        1e-2, (1e-10, 1)
    )
    process = GaussianProcessRegressor(kernel, normalize_y=True, n_restarts_optimizer=2, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        process.fit((x - centre) / scale, y)
    return case.error(lambda at: process.predict((at - centre) / scale))


def answers(case: Case, solver: str = "auto") -> dict[str, Any]:
    """The verdict, the error of predictions, and each statistic of `models.truth` as value, low and high."""
    began = time.process_time()
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        result = case.solve(solver)
    indices = [
        (value, *result.interval(kind)[name])
        for kind in ("sobol_first", "sobol_total")
        for name, value in getattr(result, kind).items()
    ]
    found = {name: [getattr(result, name), *result.interval(name)] for name in ("mean", "std")}
    found["sobol"] = np.transpose(indices).tolist()
    found["quantiles"] = np.array([result.quantile(TAILS), *result.interval("quantile", at=TAILS)]).tolist()
    error = case.error(lambda x: result.predict(case.with_words(x)))
    judged = {"verdict": result.verdict, "cv_error": result.cv_error, "error": error}
    return found | judged | {"seconds": time.process_time() - began}
