"""The covariance of the surrogate's errors at the measured places, from its held-out runs."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import linalg

from harness.calibration.measurements import Measured
from harness.errors import BadInput
from solvers.arrays import Array
from solvers.fields.result import FieldResult

_RUNS_PER_PATTERN = 4
# The least share of each variance that follows no pattern. Without it, precise measurements would be
# trusted in every direction in which the held-out errors happen to be small.
_UNPATTERNED = 0.01


def held_out_errors(measured: Measured) -> tuple[Array, Array]:
    """The errors as runs × places, and each place's RMS error, which may hold more than those do."""
    result = measured.result
    if isinstance(result, FieldResult):
        errors = result.errors.error_scores @ measured.at_places(result.errors.error_modes)
        size = measured.at_places(result.errors.error_std)
    else:
        errors = np.subtract(*result.held_out)[:, None]
        size = np.hypot(
            np.sqrt(np.sum(errors**2, axis=0) / max(len(errors), 1)), result.refits.moment_errors[3]
        )
    if len(errors) < 2 or not np.isfinite(size).all():
        raise BadInput(
            f"the surrogate of {measured.name} has no held-out runs, so its error is unknown. Fit it by "
            "another solver, or take it as exact with --no-surrogate-error"
        )
    return errors, size


def error_covariance(outputs: Sequence[Measured], noise: Array) -> tuple[Array, Array]:
    """In units of the noise, `patterns` and `rest`: the covariance is patternsᵀ·patterns + diag(rest)."""
    errors, sizes = zip(*map(held_out_errors, outputs), strict=True)
    runs, scaled = min(map(len, errors)), [one / math.sqrt(len(one)) for one in errors]
    # Errors on different runs cannot be paired, and this multiple holds whatever their correlation is.
    blocks = 1 if all(len(one) == runs for one in errors) else len(errors)
    rows = (np.hstack(scaled) if blocks == 1 else linalg.block_diag(*scaled)) / noise
    _, strengths, directions = np.linalg.svd(rows, full_matrices=False)
    patterns, trusted = strengths[:, None] * directions, max(runs // _RUNS_PER_PATTERN, 1)
    # A new error does not lie among the patterns that few runs show, so the weaker count on the diagonal too.
    variances = (np.concatenate(sizes) / noise) ** 2
    rest = np.maximum(variances - np.sum(patterns[:trusted] ** 2, axis=0), _UNPATTERNED * variances)
    # The k-th pattern of n runs comes out too weak, the more so as k nears n.
    patterns /= np.maximum(1 - 2 * np.arange(len(patterns)) / runs, 1 / 3)[:, None]
    factor = blocks * (1 + 1 / runs)
    return math.sqrt(factor) * patterns, factor * rest
