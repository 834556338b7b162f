"""Whether failed runs gather in some part of an input's range, which would bias the statistics."""

import numpy as np
import pandas as pd
from scipy import stats

from harness.analysis.case import StoredProblem
from harness.storage.records import StreamId
from harness.storage.runs import Runs
from solvers.arrays import Array, Mask
from solvers.scrutiny.failures import SIGNIFICANCE, failure_ranks, p_values


def stored_runs(problem: StoredProblem) -> dict[StreamId, Runs]:
    """A problem's runs, by stream."""
    streams = [stream for stream in problem.records.runs if stream.problem == problem.entry.key]
    return {stream: runs for stream in streams if (runs := problem.records.runs_of(stream))}


def drawn_points(problem: StoredProblem) -> tuple[Array, Mask]:
    """The points that follow the input distribution, and which of them failed."""
    parts = [runs for stream, runs in stored_runs(problem).items() if stream.is_drawn]
    if not parts:
        return np.empty((0, len(problem.entry.inputs))), np.empty(0, bool)
    return np.concatenate([runs.x for runs in parts]), np.concatenate([runs.failed for runs in parts])


def _cluster_location(ranks: Array) -> str:
    """Where in an input's range the failures gather, from their ranks as shares of all runs."""
    low, high = (
        stats.chi2.sf(-2 * np.log(2 * half).sum(), 2 * len(half)) < SIGNIFICANCE
        for half in (ranks[ranks < 0.5], 1 - ranks[ranks > 0.5])
    )
    if low and high:
        return "both extremes"
    if not (low or high):
        low, high = ranks.mean() < 0.45 and ranks.min() < 0.1, ranks.mean() > 0.55 and ranks.max() > 0.9
    return "low values" if low else "high values" if high else "part of the range"


def clustering(x: Array, failed: Mask) -> pd.DataFrame:
    """Test each input for an effect on failure.

    Args:
        x: The points, N × D.
        failed: Which of the N runs failed.

    Returns:
        A row for each input.
    """
    ranks = failure_ranks(x, failed)
    p_value = p_values(ranks, len(x))
    return pd.DataFrame(
        {
            "failed_runs": int(failed.sum()),
            "clustered": p_value < SIGNIFICANCE,
            "where": [
                _cluster_location(own) if p < SIGNIFICANCE else None
                for own, p in zip(ranks, p_value, strict=True)
            ],
            "lowest_failed": x[failed].min(axis=0),
            "highest_failed": x[failed].max(axis=0),
            "p_value": p_value,
        }
    )


def failure_clusters(problem: StoredProblem) -> pd.DataFrame:
    """`clustering` for a problem, by rising p-value. Empty unless some runs failed and some did not."""
    x, failed = drawn_points(problem)
    if failed.all() or not failed.any():
        return pd.DataFrame()
    frame = clustering(x, failed)
    frame.insert(0, "input", list(problem.entry.inputs))
    return frame.sort_values("p_value", kind="stable")
