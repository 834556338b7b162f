"""Statistics across seeds. Seeds lie along the last axis; NaN is a seed not yet run, and inf a failed one."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from solvers.arrays import Array, Integers

LEVEL = 0.95
"""Of every interval."""
_TAIL = (1 - LEVEL) / 2
NEGLIGIBLE = 1e-12
"""Relative errors under this are rounding, and count as equal."""


class Estimate(NamedTuple):
    value: Any
    low: Any
    high: Any


def count(values: Array) -> Integers:
    counts: Integers = (~np.isnan(values)).sum(axis=-1)
    return counts


def _at(ordered: Array, places: Any) -> Array:
    return np.take_along_axis(ordered, np.asarray(places)[..., None], axis=-1)[..., 0]


def quantile(values: Array, probability: float) -> Array:
    """As `numpy.nanquantile`, which is slow for many rows and makes NaN of infinite values."""
    ordered, place = np.sort(values), probability * np.maximum(count(values) - 1, 0)
    below, above = _at(ordered, np.floor(place).astype(int)), _at(ordered, np.ceil(place).astype(int))
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(above), above, below + (place % 1) * (above - below))


@lru_cache(maxsize=4096)
def _bootstrap_places(size: int, probability: float) -> tuple[int, int]:
    """The places in a sorted sample of the ends of a quantile's percentile bootstrap interval.

    The k-th smallest of a resample is at most the sample's j-th smallest if k or more of its draws are,
    which is binomial. So this is what infinitely many resamples would give, with no random numbers.
    """
    place, shares = probability * (size - 1), np.arange(1, size + 1) / size
    low = np.argmax(stats.binom.sf(math.floor(place), size, shares) >= _TAIL)
    high = np.argmax(stats.binom.sf(math.ceil(place), size, shares) >= 1 - _TAIL)
    return int(low), int(high)


def bootstrapped(values: Array, probability: float) -> Estimate:
    """A quantile and its bootstrap interval. One seed gives no interval."""
    sizes, ordered = count(values), np.sort(values)
    distinct, which = np.unique(sizes, return_inverse=True)
    places = np.array([_bootstrap_places(max(int(size), 1), probability) for size in distinct], int)
    ends = (_at(ordered, end[which].reshape(np.shape(sizes))) for end in places.reshape(-1, 2).T)
    return Estimate(quantile(values, probability), *(np.where(sizes > 1, end, np.nan) for end in ends))


def proportion(hits: Any, tries: Any) -> Estimate:
    """With the Clopper-Pearson interval, which unlike the bootstrap's does not shrink to a point at 100%."""
    with np.errstate(invalid="ignore", divide="ignore"):
        share = np.divide(hits, tries)
    low = np.where(hits == 0, share, stats.beta.ppf(_TAIL, hits, tries - hits + 1))
    return Estimate(share, low, np.where(hits == tries, share, stats.beta.isf(_TAIL, hits + 1, tries - hits)))


def chance_within(errors: Array, tolerance: float) -> Estimate:
    return proportion((errors <= tolerance).sum(axis=-1), count(errors))


def seeds_to_confirm(confidence: float) -> int:
    """The fewest seeds, all within the tolerance, whose interval starts at or above the confidence."""
    return math.ceil(math.log(_TAIL) / math.log(confidence))


def runs_to_reach(runs: Array, errors: Array, tolerance: float) -> Array:
    """For each seed, the cost from which its error stays within the tolerance; inf if it never does.

    The rows are settings by rising cost. An error that dips under the tolerance by luck does not count.
    """
    stays = np.logical_and.accumulate(errors[::-1] <= tolerance)[::-1]
    reached = np.where(stays, runs, np.inf).min(axis=0)
    return np.where(np.isnan(errors).any(axis=0), np.nan, reached)


@dataclass(frozen=True)
class Paired:
    seeds: int
    win_rate: Estimate
    """The share of seeds on which the first is smaller. A tie is half a win."""
    ratio: Estimate
    """The median of first over second."""
    p_value: float
    """Of Wilcoxon's signed-rank test on the logarithms of the ratios, two-sided."""


def paired(first: Array, second: Array) -> Paired:
    """Compare positive values seed by seed."""
    both = ~(np.isnan(first) | np.isnan(second))
    first, second = np.maximum(first, NEGLIGIBLE), np.maximum(second, NEGLIGIBLE)
    with np.errstate(invalid="ignore", divide="ignore"):
        ratios = np.where(np.isclose(first, second, rtol=1e-9, atol=0), 1.0, first / second)
        differences = np.log(ratios[both & (ratios != 1)])
    seeds = int(both.sum())
    wins = (differences < 0).sum() + (seeds - len(differences)) / 2
    p_value = float(stats.wilcoxon(differences).pvalue) if len(differences) else 1.0 if seeds else math.nan
    return Paired(
        seeds,
        Estimate(*map(float, proportion(wins, seeds))),
        Estimate(*map(float, bootstrapped(ratios, 0.5))),
        p_value,
    )
