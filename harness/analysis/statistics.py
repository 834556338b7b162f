"""Statistics across seeds. Seeds lie along the last axis; NaN is a seed not yet run, and inf a failed one."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from solvers.arrays import Array, Integers

LEVEL = 0.95
"""The confidence level of every interval."""
_TAIL = (1 - LEVEL) / 2
NEGLIGIBLE = 1e-12
"""Relative errors under this are rounding, and count as equal."""


class Estimate(NamedTuple):
    """A value with the ends of its interval. Each is a number, or they are arrays of one shape."""

    value: Any
    low: Any
    high: Any


def count(values: Array) -> Integers:
    """The number of seeds that have a value."""
    counts: Integers = (~np.isnan(values)).sum(axis=-1)
    return counts


def _at(ordered: Array, ranks: Any) -> Array:
    return np.take_along_axis(ordered, np.asarray(ranks)[..., None], axis=-1)[..., 0]


def quantile(values: Array, probability: float) -> Array:
    """A quantile across seeds. `numpy.nanquantile` is slow for many rows, and turns inf into NaN."""
    ordered, rank = np.sort(values), probability * np.maximum(count(values) - 1, 0)
    below, above = _at(ordered, np.floor(rank).astype(int)), _at(ordered, np.ceil(rank).astype(int))
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(above), above, below + (rank % 1) * (above - below))


@lru_cache(maxsize=4096)
def _bootstrap_ranks(size: int, probability: float) -> tuple[int, int]:
    """The ranks in a sorted sample of the ends of a quantile's percentile bootstrap interval.

    The k-th smallest of a resample is at most the sample's j-th smallest if k or more of its draws are, and
    that count is binomial. So this is the limit of infinitely many resamples, with no random numbers.
    """
    rank, shares = probability * (size - 1), np.arange(1, size + 1) / size
    low = np.argmax(stats.binom.sf(math.floor(rank), size, shares) >= _TAIL)
    high = np.argmax(stats.binom.sf(math.ceil(rank), size, shares) >= 1 - _TAIL)
    return int(low), int(high)


def bootstrapped(values: Array, probability: float) -> Estimate:
    """A quantile and its bootstrap interval. One seed gives no interval."""
    sizes, ordered = count(values), np.sort(values)
    distinct, which = np.unique(sizes, return_inverse=True)
    ranks = np.array([_bootstrap_ranks(max(int(size), 1), probability) for size in distinct], int)
    ends = (_at(ordered, end[which].reshape(np.shape(sizes))) for end in ranks.reshape(-1, 2).T)
    return Estimate(quantile(values, probability), *(np.where(sizes > 1, end, np.nan) for end in ends))


def proportion(hits: Any, tries: Any) -> Estimate:
    """A share with its Clopper-Pearson interval, which unlike the bootstrap's has a width at 100%."""
    with np.errstate(invalid="ignore", divide="ignore"):
        share = np.divide(hits, tries)
    low = np.where(hits == 0, share, stats.beta.ppf(_TAIL, hits, tries - hits + 1))
    return Estimate(share, low, np.where(hits == tries, share, stats.beta.isf(_TAIL, hits + 1, tries - hits)))


def chance_within(errors: Array, tolerance: float) -> Estimate:
    """The share of seeds whose error is within the tolerance."""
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
    """A comparison of two settings on the seeds that both have."""

    seeds: int
    win_rate: Estimate
    """The share of seeds on which the first is smaller. A tie is half a win."""
    ratio: Estimate
    """The median of first over second."""
    p_value: float
    """The two-sided p-value of Wilcoxon's signed-rank test on the logarithms of the ratios."""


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
