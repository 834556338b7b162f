"""The two parts of the likelihood that depend on the best fit: relative noise, and the error's scale."""

import math
from collections.abc import Sequence

import numpy as np

from solvers.arrays import Array
from solvers.fields.field import root_mean_square
from solvers.inverse.likelihood import Likelihood
from solvers.inverse.measurements import Measurements
from solvers.inverse.modes import find_modes, gauss_newton
from solvers.inverse.proposals import TangentPlanes

_ERROR_SCALES = 2 ** np.arange(0.5, 3.1, 0.5)
# The prior probability that the error is s times its held-out size falls as this power of s.
_SCALE_PRIOR_POWER = 3


def _relative_noise_base(one: Measurements, best: Array) -> Array:
    """The values of which relative noise is a share: for a field, those of the best fit.

    Shares of the readings would favour those that came out low, and over thousands of components that bias
    outgrows the posterior's width.
    """
    readings = np.abs(one.unweighted_means)
    return np.maximum(np.abs(one.predict(best)[0]), readings / 2) if len(readings) > 1 else readings


def _log_evidence(likelihood: Likelihood, start: Array) -> float:
    """The log marginal likelihood by Laplace's approximation, plus the log prior of the error's scale."""
    mode = TangentPlanes.at(likelihood.residuals, gauss_newton(likelihood.residuals, start))
    prior = -_SCALE_PRIOR_POWER * math.log(likelihood.error_scale)
    return float(mode.log_mass[0]) - likelihood.unfitted[0] / 2 - likelihood.half_log_determinant + prior


def tuned_likelihood(
    outputs: Sequence[Measurements], surrogate_error: bool, random: np.random.Generator
) -> tuple[Likelihood, TangentPlanes]:
    """The likelihood of the measurements, and the modes of its posterior.

    A polynomial's error is far larger at some points than on average, so the allowance for it is scaled up
    for as long as that raises the evidence. Without `surrogate_error`, the surrogates are taken as exact.
    """
    sizes = [np.full(len(one.locations), root_mean_square(one.unweighted_means)) for one in outputs]
    first = likelihood = Likelihood.of(outputs, sizes, float(surrogate_error))
    modes = find_modes(first.residuals, first.space.dimension, random)
    if any(one.noise.relative and len(one.locations) > 1 for one in outputs):
        sizes = [_relative_noise_base(one, first.physical(modes.u[:1])) for one in outputs]
        likelihood = Likelihood.of(outputs, sizes, float(surrogate_error))
    if surrogate_error:
        best = _log_evidence(likelihood, modes.u[:1])
        for scale in _ERROR_SCALES:
            wider = Likelihood.of(outputs, sizes, scale)
            if not (evidence := _log_evidence(wider, modes.u[:1])) > best:
                break
            likelihood, best = wider, evidence
    if likelihood is not first:
        modes = find_modes(likelihood.residuals, first.space.dimension, random)
    return likelihood, modes
