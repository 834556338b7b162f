"""Intervals for an output's quantiles, and those for its probabilities, shape and density that follow.

The band gives a standard error for the quantile at each normal score s = Φ⁻¹(p).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from solvers.arrays import Array
from solvers.statistics.intervals import CrossValidation, student
from solvers.statistics.limits import Limits
from solvers.statistics.moments import Moments
from solvers.statistics.output_distribution import OutputDistribution, probabilities, thresholds

SCORES = np.linspace(-4.5, 4.5, 145)
STORED_SCORES = SCORES[::8]
_ALTERNATIVES, _THINNED = 200, 2**14
_CORRELATION_LENGTHS = 2.0, 0.6
"""In scores, of the two equal parts of the quantiles' errors."""

# Fitted on the proving ground; docs/intervals.md has the formula and the coverage.
_LOCAL, _GROWTH, _BROADENING = 1.5, 1.5, 0.5
_UNSEEN_CENTRE, _UNSEEN_SLOPE = 0.5, 0.5


def _fit_errors(errors: CrossValidation, std: float, runs: int) -> Array:
    """What the error of the fit does to each quantile."""
    if errors.quantile_errors is not None:
        return np.interp(SCORES, STORED_SCORES, errors.quantile_errors)
    miss, distance = errors.miss, np.abs(SCORES)
    # A quantile averages the errors of the fit near it, and past the last run those errors grow.
    beyond = np.maximum(distance + special.ndtri(1 / (runs + 1)), 0)
    local = _LOCAL * (1 + _GROWTH * beyond) / np.sqrt(1 + runs * special.ndtr(-distance))
    # An error that is independent of the output only widens its distribution.
    broadening = _BROADENING * distance * (np.hypot(std, miss) - std)
    return np.asarray(np.hypot(miss * local, broadening))


@dataclass(frozen=True, eq=False)
class QuantileBand:
    """A distribution, with the standard `errors` of its quantiles at `SCORES`. Intervals are (low, high)."""

    distribution: OutputDistribution
    errors: Array
    freedom: int
    limits: Limits

    @classmethod
    def of(
        cls,
        distribution: OutputDistribution,
        errors: CrossValidation,
        limits: Limits,
        std: float,
        runs: int,
    ) -> QuantileBand:
        unseen = limits.unseen_std * np.hypot(_UNSEEN_CENTRE, _UNSEEN_SLOPE * SCORES)
        parts = [
            _fit_errors(errors, std, runs),
            unseen,
            distribution.sampling_errors(special.ndtr(SCORES)),
        ]
        return cls(distribution, np.asarray(np.hypot.reduce(parts)), len(errors.actual) - 1, limits)

    @cached_property
    def _quantiles(self) -> Array:
        return self.distribution.quantile(special.ndtr(SCORES))

    def _bounded(self, values: Array) -> Array:
        return np.clip(values, self.limits.low, self.limits.high)

    def quantile(self, probability: ArrayLike, level: float) -> tuple[Array, Array]:
        half = student(self.freedom, level) * np.interp(
            special.ndtri(probabilities(probability)), SCORES, self.errors
        )
        value = self.distribution.quantile(probability)
        return self._bounded(value - half), self._bounded(value + half)

    def exceedance(self, threshold: ArrayLike, level: float) -> tuple[Array, Array]:
        """The probabilities whose quantile may be the threshold. A failing region may count either way."""
        limit, value = thresholds(threshold), self.distribution.exceedance(threshold)
        if np.isnan(self.errors).any():
            return value * np.nan, value * np.nan
        low, high = self.quantile(special.ndtr(SCORES), level)
        # The ends of the band must rise with the score, or a far tail's error would undercut a nearer one.
        low, high = np.maximum.accumulate(low), np.minimum.accumulate(high[::-1])[::-1]
        least = special.ndtr(-np.interp(limit, low, SCORES, -np.inf, np.inf))
        most = special.ndtr(-np.interp(limit, high, SCORES, -np.inf, np.inf))
        least = np.where(value > self.distribution.reach, np.minimum(least, value), 0)
        least = np.minimum(least, 1 - self.distribution.reach)
        hidden = self.limits.failing_share
        return np.maximum(least - hidden, 0), np.minimum(np.maximum(most, value) + hidden, 1)

    def _changes(self, scores: Array, level: float) -> Array:
        """Random errors of the quantiles at these scores, a row for each distribution that the runs allow."""
        bumps = []
        for length in _CORRELATION_LENGTHS:
            bumps.append(np.exp(-(((scores - np.arange(-6, 6.1, length / 2)[:, None]) / length) ** 2)))
        shapes = np.vstack(bumps)
        normal = np.random.default_rng(0).normal(size=(_ALTERNATIVES // 2, len(shapes)))
        size = (
            student(self.freedom, level)
            / special.ndtri((1 + level) / 2)
            * np.interp(scores, SCORES, self.errors)
        )
        return np.asarray(np.vstack([normal, -normal]) @ (shapes * size / np.hypot.reduce(shapes)))

    def _alternatives(self, level: float) -> tuple[Array, Array]:
        """A thinned sample of the distribution; and in rows, that of each that the runs allow."""
        shares = (np.arange(_THINNED) + 0.5) / _THINNED
        values = self.distribution.quantile(shares)
        return values, self._bounded(values + self._changes(special.ndtri(shares), level))

    def shape(self, name: str, value: float, level: float) -> tuple[float, float]:
        """For the `skewness` or the `kurtosis`, whose estimate is `value`."""
        own, others = self._alternatives(level)
        changes = np.array([getattr(Moments.of(one), name) for one in others]) - getattr(
            Moments.of(own), name
        )
        low, high = value + np.quantile(changes, [(1 - level) / 2, (1 + level) / 2])
        # The sample stops short of the far tails, and an exact value differs from its own by that much.
        missed = abs(value - getattr(Moments.of(own), name)) if self.errors.max() else 0.0
        low, high = min(low - missed / 2, value), max(high + missed / 2, value)
        return float(max(low, 1) if name == "kurtosis" else low), float(high)

    def density(self, value: ArrayLike, level: float) -> tuple[Array, Array]:
        estimate = self.distribution.density(value)
        if np.isnan(self.errors).any():
            return estimate * np.nan, estimate * np.nan
        own, others = self._alternatives(level)
        changes = np.array([OutputDistribution(one).density(value) for one in others])
        changes -= OutputDistribution(own).density(value)
        low, high = estimate + np.quantile(changes, [(1 - level) / 2, (1 + level) / 2], axis=0)
        return np.clip(low, 0, estimate), np.maximum(high, estimate)
