"""The moments of an expansion's components, and each input's part in their covariance."""

from dataclasses import dataclass

import numpy as np

from solvers.arrays import Array
from solvers.expansion import Expansion
from solvers.space import InputSpace


@dataclass(frozen=True)
class Covariances:
    """For K components. A sum of them with weights w has the variance wᵀ·covariance·w."""

    mean: Array
    covariance: Array
    first: Array
    """D × K × K: the covariance of the components' means, given one input."""
    total: Array
    """D × K × K: their mean covariance, given all the other inputs."""


def covariances(space: InputSpace, expansion: Expansion) -> Covariances:
    basis, coefficients = expansion.basis, expansion.coefficients
    involved = basis.powers > 0
    varying, alone = coefficients[involved[:, 0]], involved.sum(axis=1) == 1
    first, total = np.zeros((2, space.dimension, coefficients.shape[1], coefficients.shape[1]))
    for d in np.unique(basis.inputs[involved]):
        terms = ((basis.inputs == d) & involved).any(axis=1)
        own, touched = coefficients[terms & alone], coefficients[terms]
        first[d], total[d] = own.T @ own, touched.T @ touched
    return Covariances(expansion.mean, varying.T @ varying, first, total)
