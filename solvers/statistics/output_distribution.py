"""The distribution of an output, from the values of its surrogate at many quasi-random points."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from solvers.arrays import Array, Integers
from solvers.basis.expansion import Expansion
from solvers.inputs.designs import design
from solvers.inputs.space import InputSpace

POINTS = 2**18
"""A probability of 1e-3 then has a standard error of at most 6% of itself."""

_TRUSTED_SCORE, _SLOPE_STEP = 2.5, 0.75
_FASTEST_GROWTH, _SLOPE_MARGIN = 1.5, 2.0
_QUASI_RANDOM_GAIN = 0.3
"""The standard error of a probability from the Sobol points, over that from random ones."""
_BLOCK_VALUES = 2**22
_BINS_PER_BANDWIDTH, _MAX_BINS = 4, 2**16


def sample_points(space: InputSpace, used: Integers, points: int = POINTS) -> Iterator[Array]:
    """Blocks of quasi-random points in standard coordinates, each overwritten by the next.

    Only the `used` inputs are drawn: that is quicker, and Sobol points are best in few dimensions.
    """
    joint = used[np.isin(used, space.copula.inputs)] if space.copula else used[:0]
    factor = np.linalg.cholesky(space.copula.among(joint)) if space.copula else np.empty((0, 0))
    stream, step = design("sobol", len(used), seed=0), min(points, _BLOCK_VALUES // space.dimension)
    z = np.zeros((space.dimension, step))
    for start in range(0, points, step):
        unit = stream.points(start, min(start + step, points))
        scores = dict(zip(joint, factor @ special.ndtri(unit.T[np.isin(used, joint)]), strict=True))
        for d, column in zip(used, unit.T, strict=True):
            one = space.marginals[d]
            z[d, : len(unit)] = one.from_score(scores[d]) if d in scores else one.quantile(column)
        yield z[:, : len(unit)].T


def sample(space: InputSpace, expansions: list[Expansion], points: int = POINTS) -> Array:
    """Each expansion's values at the same quasi-random points, as expansions × points."""
    used = np.unique(np.concatenate([one.basis.inputs.ravel() for one in expansions]))
    blocks = sample_points(space, used, points)
    return np.hstack([[one.evaluate(space, z)[:, 0] for one in expansions] for z in blocks])


def probabilities(values: ArrayLike) -> Array:
    """The values as an array, checked to lie between 0 and 1."""
    wanted = np.asarray(values, float)
    if not ((wanted >= 0) & (wanted <= 1)).all():
        raise ValueError(f"a probability lies between 0 and 1, such as 0.95; {wanted} does not")
    return wanted


def thresholds(values: ArrayLike) -> Array:
    """The values as an array, checked to be numbers."""
    if np.isnan(limit := np.asarray(values, float)).any():
        raise ValueError("the threshold is NaN")
    return limit


def reach(points: int) -> float:
    """An upper bound on the probability of what none of so many points has met, by the rule of three."""
    return 3 / points


def _upper_limit(ordered: Array, largest_run: float) -> Array:
    """For the values past the trusted score, how large they can be if the tail goes on as it began."""
    start = math.ceil(special.ndtr(_TRUSTED_SCORE) * len(ordered))
    anchors = ordered[
        (special.ndtr(_TRUSTED_SCORE - _SLOPE_STEP * np.arange(3)[::-1]) * len(ordered)).astype(int)
    ]
    inner, outer = np.diff(anchors) / _SLOPE_STEP
    growth = np.clip(math.log(outer / inner) / _SLOPE_STEP, 0, _FASTEST_GROWTH) if inner and outer else 0
    past = special.ndtri((np.arange(start, len(ordered)) + 0.5) / len(ordered)) - _TRUSTED_SCORE
    slope = _SLOPE_MARGIN * outer * math.exp(growth * _SLOPE_STEP / 2)
    return np.asarray(np.fmax(anchors[-1], largest_run) + slope * past * special.exprel(growth * past))


def with_tame_tails(values: Array, smallest_run: float, largest_run: float) -> Array:
    """The sampled values of an inexact fit, in order, without the far tails that are its polynomials' own."""
    ordered = np.sort(values)
    for extreme in (largest_run, -smallest_run):
        limit = _upper_limit(ordered, extreme)
        ordered[-len(limit) :] = np.minimum(ordered[-len(limit) :], limit)
        ordered = -ordered[::-1]
    return ordered


@dataclass(frozen=True, eq=False)
class OutputDistribution:
    """The distribution of these sampled values. Each method takes a number or an array."""

    values: Array

    @cached_property
    def _sorted(self) -> Array:
        return np.sort(self.values)

    def quantile(self, probability: ArrayLike) -> Array:
        found: Array = np.quantile(self._sorted, probabilities(probability))
        return found

    def sampling_errors(self, probability: Array) -> Array:
        """The standard errors of quantiles that come from the number of values."""
        step = _QUASI_RANDOM_GAIN * np.sqrt(probability * (1 - probability) / len(self.values))
        low, high = self.quantile(np.clip([probability - step, probability + step], 0, 1))
        return np.asarray((high - low) / 2)

    @property
    def reach(self) -> float:
        return reach(len(self.values))

    def exceedance(self, threshold: ArrayLike) -> Array:
        """The probability of a value above the threshold, or `reach` as a bound on a smaller one."""
        limit = thresholds(threshold)
        above = 1 - np.searchsorted(self._sorted, limit, side="right") / len(self.values)
        found: Array = np.maximum(above, self.reach * (limit < math.inf))
        return found

    @cached_property
    def _smoothed(self) -> tuple[Array, Array, float, float]:
        """A kernel estimate on a grid, in a unit that keeps the bins apart however large the mean is."""
        from scipy.ndimage import gaussian_filter1d

        low, first, third, high = self.quantile([1e-5, 0.25, 0.75, 1 - 1e-5])
        if low == high:
            raise ValueError("the output is constant, so it has no density")
        scaled = (self.values - low) / (high - low)
        # Silverman's rule.
        bandwidth = 0.9 * min(scaled.std(), (third - first) / (high - low) / 1.34 or 1) * len(scaled) ** -0.2
        bins = min(math.ceil(_BINS_PER_BANDWIDTH / bandwidth), _MAX_BINS)
        counts, edges = np.histogram(scaled, bins, (0, 1))
        # Reflection keeps the height right at the ends of a bounded output.
        heights = gaussian_filter1d(counts * bins / len(scaled), bandwidth * bins, mode="reflect")
        return np.r_[0, (edges[1:] + edges[:-1]) / 2, 1], np.pad(heights, 1, "edge"), low, high - low

    def density(self, value: ArrayLike) -> Array:
        grid, heights, low, width = self._smoothed
        found: Array = np.interp((np.asarray(value, float) - low) / width, grid, heights, 0, 0) / width
        return found
