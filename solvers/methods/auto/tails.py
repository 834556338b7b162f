"""How far the mean and the std may be off beyond the range of the runs, which no held-out run can show."""

import numpy as np

from solvers.arrays import Array
from solvers.methods.auto.cloud import Cloud
from solvers.methods.auto.ensemble import Ensemble

# A fit is off by its held-out error times 2d + 1.5d², at d standard deviations past the last run.
_SLOPE, _CURVATURE = 2.0, 1.5


def _moments(values: Array, weights: Array) -> Array:
    mean = weights @ values
    return np.array([mean, np.sqrt(weights @ (values - mean) ** 2)])


def tail_errors(ensemble: Ensemble, points: Cloud, y: Array, relative_miss: float) -> Array:
    """Standard errors of the mean and the std, in the units of `y`."""
    values, weights = ensemble(points.z), points.weights
    mean, std = moments = _moments(values, weights)
    if not std:
        return np.zeros(2)
    past = np.abs(values - np.clip(values, y.min(), y.max())) / std
    near, far = _SLOPE * past, _CURVATURE * past**2
    # So few points lie there that the mean's own standard error covers the first part.
    effects = np.array([std * far, np.abs(values - mean) * (near + far)])
    # The ensemble holds back where it is unsure, and the truth may be that it need not have.
    # More than the whole range of the runs is a polynomial gone wild.
    freed = np.clip(ensemble.unrestrained(points.z), values - np.ptp(y), values + np.ptp(y))
    held_back = _moments(freed, weights) - moments
    errors: Array = np.hypot(relative_miss * effects @ weights, held_back / 2)
    return errors
