"""Whether repeats of a stored run agree with it, given the model's noise."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from harness.storage.runs import Runs
from solvers.arrays import Array

MOST_REPEATS = 8
_NEGLIGIBLE_SHARE, _ROUNDING = 1e-4, 1e-10
"""A difference under that share of the output's std, or under this share of its size, is none."""
_AGREEING, _AT_THE_END = 3.0, 5.0
"""The most standard errors that a stored run may be off by: to be accepted early, and at the end."""
_FALSE_ALARM = 2e-4

type Outputs = dict[str, Array]


def outputs_of(runs: Runs, row: int = 0) -> Outputs:
    """The values that one run has of each output."""
    found = {name: np.atleast_1d(column[row]) for name, column in runs.values.items()}
    return {name: values[np.isfinite(values)] for name, values in found.items() if np.isfinite(values).any()}


def _size(values: Array) -> float:
    return float(np.hypot.reduce(values.ravel(), initial=0) / math.sqrt(values.size))


@dataclass(frozen=True)
class Verdict:
    """The outcome of a spot check.

    Attributes:
        difference: How the repeats differ from the stored run, in words. Empty if they agree.
        noise: The std between the repeats, for the outputs that have any.
    """

    difference: str = ""
    noise: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class StoredRun:
    """A run to repeat.

    Attributes:
        x: Its point, 1 × D.
        negligible: For each output, the size of a difference that counts as none.
    """

    x: Array
    outputs: Outputs
    negligible: dict[str, float]

    @classmethod
    def of(cls, runs: Runs, row: int) -> StoredRun:
        """One of these runs. The others give the outputs' spread."""
        outputs, negligible = outputs_of(runs, row), {}
        for name, values in outputs.items():
            deviations = runs.values[name] - runs.values[name][row]
            spread = float(np.median(np.abs(deviations[np.isfinite(deviations)])))
            negligible[name] = max(_NEGLIGIBLE_SHARE * spread, _ROUNDING * _size(values))
        return cls(runs.x[[row]], outputs, negligible)

    def _distance(self, name: str, values: Array) -> float:
        stored = self.outputs[name]
        return _size(values - stored) if values.shape == stored.shape else math.inf

    def _in_words(self, name: str, repeat: Array) -> str:
        stored = self.outputs[name]
        if stored.shape != repeat.shape:
            return f"{name} has {len(repeat):,} values, and had {len(stored):,}"
        worst = int(np.abs(repeat - stored).argmax())
        return f"{name} is {repeat[worst]:.8g}, and was {stored[worst]:.8g}"

    def verdict(self, repeats: Sequence[Outputs], known_noise: Mapping[str, float]) -> Verdict | None:
        """Student's t test of the stored run against its repeats, or None if it takes another repeat."""
        count, noise, is_open = len(repeats), {}, False
        if not (shared := [name for name in self.outputs if all(name in one for one in repeats)]):
            return Verdict(f"it gives {', '.join(repeats[-1])}, and gave {', '.join(self.outputs)}")
        for name in shared:
            values = [one[name] for one in repeats]
            allowed = max(self.negligible[name], _AGREEING * math.sqrt(2) * known_noise.get(name, 0))
            if self._distance(name, values[0]) <= allowed or len({one.shape for one in values}) > 1:
                continue
            if count == 1:
                return None
            mean = np.mean(values, axis=0)
            noise[name] = _size(np.array(values) - mean) * math.sqrt(count / (count - 1))
            error, distance = noise[name] * math.sqrt(1 + 1 / count), self._distance(name, mean)
            limit = -special.stdtrit(count - 1, _FALSE_ALARM / 2 / len(shared))
            if distance > error * (
                min(limit, _AT_THE_END + math.log(len(shared))) if count >= MOST_REPEATS else limit
            ):
                return Verdict(self._in_words(name, values[0]))
            is_open |= count < 3 or distance > _AGREEING * error
        return None if is_open and count < MOST_REPEATS else Verdict(noise=noise)

    def old_names(self, repeat: Outputs) -> dict[str, str | None]:
        """For each output of a repeat, the stored one that has its value, or else its name, if any has."""

        def old_name(name: str) -> str | None:
            equal = [old for old in self.outputs if self._distance(old, repeat[name]) <= self.negligible[old]]
            return name if name in self.outputs else next(iter(equal), None)

        return {name: old_name(name) for name in repeat}
