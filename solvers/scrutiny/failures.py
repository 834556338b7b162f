"""Whether failed runs gather in a region of the inputs, of which the fit then knows nothing."""

import math

import numpy as np
from scipy import stats
from scipy.spatial import KDTree

from solvers.arrays import Array, Mask

SIGNIFICANCE = 0.01
_TOO_FEW_TO_TELL = 0.3
"""Failures beyond all successes are a region, unless that has more than this chance by accident."""
_MOST_RUNS = 2000


def failure_ranks(x: Array, failed: Mask) -> Array:
    """For each input, the ranks of the failed runs as shares of all runs, in order: D × failures."""
    ranks = np.empty((x.shape[1], int(failed.sum())))
    for d, column in enumerate(x.T):
        ordered, wanted = np.sort(column), np.sort(column[failed])
        ranks[d] = (ordered.searchsorted(wanted) + ordered.searchsorted(wanted, "right")) / (2 * len(x))
    return ranks


def p_values(ranks: Array, runs: int) -> Array:
    """Test each input for an effect on failure, with Bonferroni's correction for all tests on all inputs.

    If an input has none, the ranks of the failed runs among all runs are uniform. Fisher's method finds even
    three failures far in a tail, and the Kolmogorov-Smirnov test finds a band in the middle.
    """
    failures = ranks.shape[1]
    tails = (ranks, 1 - ranks, 2 * np.minimum(ranks, 1 - ranks))
    # Ranks are drawn without replacement, so they vary less when many runs fail.
    shrinkage = np.sqrt(1 - failures / runs)
    distance = np.abs(ranks - (np.arange(failures) + 0.5) / failures).max(axis=1) + 0.5 / failures
    found = np.array(
        [
            *(stats.chi2.sf(-2 * np.log(tail).sum(axis=1), 2 * failures) for tail in tails),
            stats.kstwobign.sf((distance - 0.5 / runs) * np.sqrt(failures) / shrinkage),
        ]
    )
    return np.asarray(np.minimum(found.min(axis=0) * found.size, 1))


def _oblique_p_value(scores: Array, failed: Mask) -> float:
    """For a region that no one input marks: the failures lie to one side, or beside each other."""
    count, failures = len(failed), int(failed.sum())
    shift = scores[failed].sum(axis=0) / math.sqrt(failures * (1 - failures / count))
    nearest = KDTree(scores).query(scores[failed], 4)[1][:, 1:].clip(max=count - 1)
    # Neighbours are often mutual, which doubles the variance of their count.
    together = stats.poisson.sf(
        failed[nearest].sum() / 2 - 1, nearest.size / 2 * (failures - 1) / (count - 1)
    )
    return float(min(stats.chi2.sf(shift @ shift, len(shift)), together))


def are_clustered(succeeded: Array, failures: Array) -> bool:
    """Whether the failures fill a region, as opposed to striking at random. Both are points, as rows."""
    beyond = (failures.min(axis=0) > succeeded.max(axis=0)) | (failures.max(axis=0) < succeeded.min(axis=0))
    step = 1 + (len(succeeded) + len(failures)) // _MOST_RUNS
    z = np.vstack([succeeded[::step], failures[::step]])
    failed = np.arange(len(z)) >= len(succeeded[::step])
    if beyond.any() and 2 * z.shape[1] / _TOO_FEW_TO_TELL < math.comb(len(z), int(failed.sum())):
        return True
    scores = stats.norm.ppf(stats.rankdata(z, axis=0) / (len(z) + 1))
    scores = (scores - scores.mean(axis=0)) / (scores.std(axis=0) + 1e-300)
    return bool(
        min(p_values(failure_ranks(z, failed), len(z)).min(), _oblique_p_value(scores, failed)) < SIGNIFICANCE
    )
