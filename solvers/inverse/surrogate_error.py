"""The covariance of the surrogates' errors at the measured locations, estimated from held-out runs."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import linalg

from solvers.arrays import Array
from solvers.fields.result import FieldResult
from solvers.inverse.measurements import Measurements

_RUNS_PER_FACTOR = 4
# The least share of each variance that is left uncorrelated. Without it, precise measurements would be
# trusted in every direction in which the held-out errors happen to be small.
_LEAST_DIAGONAL_SHARE = 0.01


class UnknownSurrogateError(ValueError):
    """A surrogate has too few held-out runs to estimate its error from."""


def held_out_errors(measured: Measurements) -> tuple[Array, Array]:
    """The cross-validation errors, runs × L, and the RMS error to allow at each of the L locations.

    The second also covers errors that the held-out runs do not show, and so may be the larger.
    """
    result = measured.result
    if isinstance(result, FieldResult):
        errors = result.errors.error_scores @ measured.interpolate(result.errors.error_modes)
        size = measured.interpolate(result.errors.error_std)
    else:
        errors = np.subtract(*result.held_out)[:, None]
        found = result.cross_validation
        size = np.array([math.hypot(found.miss, found.tail_error, found.projection_error)])
    if len(errors) < 2 or not np.isfinite(size).all():
        raise UnknownSurrogateError(
            f"the surrogate of {measured.name} has no held-out runs, so its error is unknown"
        )
    return errors, size


def error_covariance(outputs: Sequence[Measurements], noise: Array) -> tuple[Array, Array]:
    """The covariance in low-rank form, factorsᵀ·factors + diag(diagonal), in units of the noise.

    Args:
        outputs: The measurements, with L locations in all.
        noise: The L standard deviations to divide by.

    Returns:
        `factors`, rank × L, and `diagonal`, L.

    Raises:
        UnknownSurrogateError: A surrogate has no held-out runs.
    """
    errors, sizes = zip(*map(held_out_errors, outputs), strict=True)
    runs, scaled = min(map(len, errors)), [one / math.sqrt(len(one)) for one in errors]
    # Errors on different runs cannot be paired. K times the K diagonal blocks bounds any correlation.
    blocks = 1 if all(len(one) == runs for one in errors) else len(errors)
    rows = (np.hstack(scaled) if blocks == 1 else linalg.block_diag(*scaled)) / noise
    _, singular_values, directions = np.linalg.svd(rows, full_matrices=False)
    factors, trusted = singular_values[:, None] * directions, max(runs // _RUNS_PER_FACTOR, 1)
    # Few runs do not span the error of a new one, so the weaker factors count on the diagonal too.
    variances = (np.concatenate(sizes) / noise) ** 2
    diagonal = np.maximum(
        variances - np.sum(factors[:trusted] ** 2, axis=0), _LEAST_DIAGONAL_SHARE * variances
    )
    # The k-th singular value from n runs is biased low, the more so as k nears n.
    factors /= np.maximum(1 - 2 * np.arange(len(factors)) / runs, 1 / 3)[:, None]
    inflation = blocks * (1 + 1 / runs)
    return math.sqrt(inflation) * factors, inflation * diagonal
