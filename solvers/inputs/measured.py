"""A continuous law for an input that is known by measured samples, with just their mean and variance.

It is a fine histogram. The samples themselves would not do as the law: they have no polynomials past their
number, and no density. Each value is spread halfway to its neighbours, and the bins are then reweighted as
little as restores the two moments. Reweighting, unlike rescaling, moves no value out of the measured range.
"""

from typing import Any

import numpy as np
from scipy import special

from solvers.arrays import Array

FEWEST_SAMPLES, MOST_SAMPLES = 3, 10_000_000
_BINS_PER_SCORE, _BINS_PER_RANGE = 16, 128
# Samples that crowd at their extremes need bins that crowd there too.
_NEAR_ENDS = 0.5 ** np.arange(7, 40)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)


def checked_samples(given: Any) -> Array:
    """The values that are not missing, in order."""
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
        raise ValueError(f"all its samples are {values[0]:g}, so it is not uncertain. Fix it in the model")
    return values


def _spread(values: Array, counts: Array, zero: float) -> tuple[Array, Array]:
    """Knots, and the probability below each. A value spreads over at most one std on either side."""
    halves = np.minimum(np.diff(values) / 2, 1)
    # No law between two values has their variance. It then reaches past them, but keeps their sign.
    past = halves[0] * (len(values) == 2)
    left = np.append(min(past, (values[0] - zero) / 2) if zero <= values[0] else past, halves)
    right = np.append(halves, min(past, (zero - values[-1]) / 2) if zero >= values[-1] else past)
    knots = np.column_stack([values - left, values, values + right]).ravel()
    lower = counts * np.where(right > 0, np.where(left > 0, 0.5, 0), 1)
    masses = np.column_stack([np.zeros(len(values)), lower, counts - lower]).ravel()
    return np.maximum.accumulate(knots), masses.cumsum() / counts.sum()


def _bins(knots: Array, below: Array) -> tuple[Array, Array]:
    """Edges and masses. Knots are thinned where they crowd both in value and in normal score."""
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
    """The nearest masses, in relative entropy, under which both rows of `moments` average 0."""
    logarithms = np.log(masses)
    for _ in range(200):
        masses = special.softmax(logarithms)
        if np.abs(excess := moments @ masses).max() < 1e-14:
            break
        centred = moments - excess[:, None]
        step = np.linalg.lstsq((centred * masses) @ centred.T, excess)[0] @ moments
        # Newton's method on the dual, which is convex.
        while special.logsumexp(logarithms - step) > special.logsumexp(logarithms) + 1e-15:
            step /= 2
        logarithms = special.log_softmax(logarithms - step)
    return masses


class Measured:
    """In units of the samples' own `mean` and `std`, which divides by their number."""

    def __init__(self, samples: Array) -> None:
        """`samples` are as `checked_samples` gives them."""
        width = samples[-1] - samples[0]
        scaled = (samples - samples[0]) / width
        self.mean, self.std = float(samples[0] + width * scaled.mean()), float(width * scaled.std())
        values, counts = np.unique((scaled - scaled.mean()) / scaled.std(), return_counts=True)
        self.edges, masses = _bins(*_spread(values, counts.astype(float), values[0] - samples[0] / self.std))
        middles, widths, filled = (self.edges[1:] + self.edges[:-1]) / 2, np.diff(self.edges), masses > 0
        moments = np.array([middles, middles**2 + widths**2 / 12 - 1])
        masses[filled] = _reweighted(moments[:, filled], masses[filled])
        self._masses = np.maximum(masses, 0)
        self._below = np.minimum(np.append(0, self._masses.cumsum()), 1)
        ends = samples[[0, -1]] + self.std * (self.edges[[0, -1]] - values[[0, -1]]) * (len(values) == 2)
        self.support = float(ends[0]), float(ends[1])

    def rule(self) -> tuple[Array, Array]:
        """Gauss nodes in each bin, and their probabilities."""
        nodes = self.edges[:-1, None] + np.diff(self.edges)[:, None] * (1 + _NODES) / 2
        return nodes.ravel(), np.outer(self._masses, _WEIGHTS / 2).ravel()

    def quantile(self, probability: Array) -> Array:
        z: Array = np.interp(probability, self._below, self.edges)
        return z

    def cdf(self, z: Array) -> Array:
        below: Array = np.interp(z, self.edges, self._below)
        return below

    def log_density(self, z: Array) -> Array:
        densities = np.pad(self._masses / np.diff(self.edges), 1)
        with np.errstate(divide="ignore"):
            values: Array = np.log(
                densities[np.searchsorted(self.edges, z, side="right") - (z == self.edges[-1])]
            )
        return values
