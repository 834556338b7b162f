"""The two parts of the likelihood that depend on where the best fit lies."""

import math
from collections.abc import Sequence

import numpy as np

from harness.calibration.likelihood import Likelihood
from harness.calibration.measurements import Measured
from harness.calibration.modes import descend, find_modes
from harness.calibration.proposals import Planes
from solvers.arrays import Array
from solvers.fields.field import root_mean_square

_ERROR_SCALES = 2 ** np.arange(0.5, 3.1, 0.5)
# The chance that the error is s times its usual size falls as this power of s.
_TAIL = 3


def _size(one: Measured, best: Array) -> Array:
    """A field's relative noise is a share of the best fit. Shares of the readings would favour those that
    came out low, and over thousands of components that bias outgrows the posterior's width."""
    readings = np.abs(one.plain_means)
    return np.maximum(np.abs(one.predict(best)[0]), readings / 2) if len(readings) > 1 else readings


def _evidence(likelihood: Likelihood, start: Array) -> float:
    mode = Planes.at(likelihood.surface, descend(likelihood.surface, start))
    prior = -_TAIL * math.log(likelihood.error_scale)
    return float(mode.log_mass[0]) - likelihood.unfitted[0] / 2 - likelihood.log_width + prior


def tuned_likelihood(
    outputs: Sequence[Measured], surrogate_error: bool, random: np.random.Generator
) -> tuple[Likelihood, Planes]:
    """With its modes. A polynomial's error is far larger at some points than on average, and where the
    misfit shows that, the error is scaled up."""
    sizes = [np.full(len(one.places), root_mean_square(one.plain_means)) for one in outputs]
    first = likelihood = Likelihood.of(outputs, sizes, float(surrogate_error))
    modes = find_modes(first.surface, first.space.dimension, random)
    if any(one.noise.relative and len(one.places) > 1 for one in outputs):
        sizes = [_size(one, first.physical(modes.u[:1])) for one in outputs]
        likelihood = Likelihood.of(outputs, sizes, float(surrogate_error))
    if surrogate_error:
        best = _evidence(likelihood, modes.u[:1])
        for scale in _ERROR_SCALES:
            wider = Likelihood.of(outputs, sizes, scale)
            if not (evidence := _evidence(wider, modes.u[:1])) > best:
                break
            likelihood, best = wider, evidence
    if likelihood is not first:
        modes = find_modes(likelihood.surface, first.space.dimension, random)
    return likelihood, modes
