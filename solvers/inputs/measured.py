"""A continuous distribution for an input that is given by measured samples.

It is a fine histogram with exactly the samples' mean and variance. The empirical distribution would not do: n
samples have no orthonormal polynomials past degree n − 1, and no invertible CDF. So each value is spread
halfway to its neighbours, and the bins are then reweighted as little as restores the two moments.
Reweighting, unlike rescaling, moves no value out of the measured range.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from solvers.arrays import Array

FEWEST_SAMPLES, MOST_SAMPLES = 3, 10_000_000
_BINS_PER_SCORE, _BINS_PER_RANGE = 16, 128
# Samples that crowd at their extremes need bins that crowd there too.
_NEAR_ENDS = 0.5 ** np.arange(7, 40)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)


def sampled_words(given: Any) -> NDArray[Any] | None:
    """The samples without the missing ones, if they are all words or all true and false."""
    if getattr(given, "dtype", np.dtype(object)).kind in "fiuc":
        return None
    values = [
        one for one in np.asarray(given, object).ravel().tolist() if repr(one) not in ("nan", "None", "<NA>")
    ]
    kinds = set(map(type, values))
    return np.array(values) if kinds in ({str}, {bool}, {np.str_}) else None


def checked_samples(given: Any) -> Array:
    """A user's samples of one input as a sorted array, without the missing ones.

    Raises:
        ValueError: If they are not one column of finite numbers, are too few or too many, or are all equal.
    """
    try:
        if np.iscomplexobj(given):
            raise TypeError
        values: Array = np.ma.filled(np.ma.asarray(given, dtype=float), np.nan)
    except TypeError, ValueError:
        raise ValueError("its samples must all be numbers") from None
    if values.ndim != 1 and values.shape[1:] != (1,):
        raise ValueError(f"its samples must be one column of numbers, not of the shape {values.shape}")
    values = np.sort(values[~np.isnan(values)])
    if np.isinf(values).any():
        raise ValueError("one of its samples is infinite")
    if not FEWEST_SAMPLES <= len(values) <= MOST_SAMPLES:
        raise ValueError(
            f"an input given by samples takes from {FEWEST_SAMPLES} to {MOST_SAMPLES:,} values, not "
            f"{len(values):,}. For a range, or a mean and a std, give a distribution"
        )
    if values[-1] - values[0] <= 1e-13 * np.abs(values).max():
        raise ValueError(f"all its samples are {values[0]:g}, so it is not uncertain. Make it a constant")
    return values


def _smoothed_cdf(values: Array, counts: Array, zero: float) -> tuple[Array, Array]:
    """The knots of a piecewise linear CDF, and the probability below each.

    Each of the distinct standardised `values` is spread halfway to its neighbours, but by at most one std.
    `zero` is the physical 0 in the same units.
    """
    halves = np.minimum(np.diff(values) / 2, 1)
    # With only two values, no density between them has their variance. It must reach past them, but not
    # across zero.
    past = halves[0] if len(values) == 2 else 0.0
    left = np.append(min(past, (values[0] - zero) / 2) if zero <= values[0] else past, halves)
    right = np.append(halves, min(past, (zero - values[-1]) / 2) if zero >= values[-1] else past)
    knots = np.column_stack([values - left, values, values + right]).ravel()
    lower = counts * np.where(right > 0, np.where(left > 0, 0.5, 0), 1)
    masses = np.column_stack([np.zeros(len(values)), lower, counts - lower]).ravel()
    return np.maximum.accumulate(knots), masses.cumsum() / counts.sum()


def _bins(knots: Array, below: Array) -> tuple[Array, Array]:
    """The edges and probabilities of a histogram, from a CDF.

    Knots are dropped where they lie close together both in value and in normal score.
    """
    low, high = knots[0], knots[-1]
    scores = np.floor(_BINS_PER_SCORE * special.ndtri(np.clip(below, 1e-16, 1 - 1e-16)))
    places = np.floor(_BINS_PER_RANGE * (knots - low) / (high - low))
    steps = np.flatnonzero((scores[1:] != scores[:-1]) | (places[1:] != places[:-1]))
    kept = np.append(steps + 1, steps[np.diff(knots)[steps] > (high - low) / _BINS_PER_RANGE / 8])
    shares = np.concatenate([np.linspace(0, 1, _BINS_PER_RANGE + 1)[1:-1], _NEAR_ENDS, 1 - _NEAR_ENDS])
    edges = np.unique(np.concatenate([[low, high], knots[kept], low + (high - low) * shares]))
    edges = edges[np.append(True, np.diff(edges) > 1e-14 * np.abs(edges[1:]))]
    return edges, np.diff(np.interp(edges, knots, below))


def _reweighted(moments: Array, masses: Array) -> Array:
    """The probabilities nearest to `masses`, in relative entropy, that give each row of `moments` mean 0."""
    logarithms = np.log(masses)
    for _ in range(200):
        masses = special.softmax(logarithms)
        if np.abs(excess := moments @ masses).max() < 1e-14:
            break
        centred = moments - excess[:, None]
        step = np.linalg.lstsq((centred * masses) @ centred.T, excess)[0] @ moments
        # Newton's method on the convex dual problem, with a backtracking line search.
        while special.logsumexp(logarithms - step) > special.logsumexp(logarithms) + 1e-15:
            step /= 2
        logarithms = special.log_softmax(logarithms - step)
    return masses


class Histogram:
    """The distribution of z = (x − mean) / std for a measured input x.

    Attributes:
        mean: The samples' mean.
        std: Their standard deviation, with the divisor n.
        edges: The edges of the bins, in z.
        support: The lowest and highest x.
    """

    def __init__(self, samples: Array) -> None:
        """Build it from sorted samples, as `checked_samples` returns them."""
        width = samples[-1] - samples[0]
        scaled = (samples - samples[0]) / width
        self.mean, self.std = float(samples[0] + width * scaled.mean()), float(width * scaled.std())
        values, counts = np.unique((scaled - scaled.mean()) / scaled.std(), return_counts=True)
        self.edges, masses = _bins(
            *_smoothed_cdf(values, counts.astype(float), values[0] - samples[0] / self.std)
        )
        middles, widths, filled = (self.edges[1:] + self.edges[:-1]) / 2, np.diff(self.edges), masses > 0
        moments = np.array([middles, middles**2 + widths**2 / 12 - 1])
        masses[filled] = _reweighted(moments[:, filled], masses[filled])
        self._masses = np.maximum(masses, 0)
        self._below = np.minimum(np.append(0, self._masses.cumsum()), 1)
        ends = samples[[0, -1]] + self.std * (self.edges[[0, -1]] - values[[0, -1]]) * (len(values) == 2)
        self.support = float(ends[0]), float(ends[1])

    def rule(self) -> tuple[Array, Array]:
        """A quadrature rule: Gauss-Legendre nodes in each bin, and their probabilities."""
        nodes = self.edges[:-1, None] + np.diff(self.edges)[:, None] * (1 + _NODES) / 2
        return nodes.ravel(), np.outer(self._masses, _WEIGHTS / 2).ravel()

    def quantile(self, probability: Array) -> Array:
        return np.interp(probability, self._below, self.edges)

    def cdf(self, z: Array) -> Array:
        return np.interp(z, self.edges, self._below)
