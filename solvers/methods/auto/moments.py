"""The mean and the std of the ensemble itself, whose projection on polynomials may have other tails."""

import math

import numpy as np

from solvers.arrays import Array
from solvers.basis.expansion import Expansion
from solvers.inputs.space import InputSpace
from solvers.methods.auto.ensemble import Ensemble
from solvers.methods.auto.quadrature import mean_and_std, quadrature
from solvers.statistics.joint_statistics import statistics

_RULES, _POINTS = 6, 4096
_CONSISTENT = 4.0
"""In standard errors."""


def moments(space: InputSpace, ensemble: Ensemble, projection: Expansion) -> tuple[Array, Array]:
    """The mean and the std, and the standard errors of their quadrature.

    The projection, whose moments are known exactly, is a control variate wherever that helps.
    """
    exact, direct, controlled = statistics(space, projection), [], []
    for seed in range(_RULES):
        rule = quadrature(space, _POINTS, seed=-10 - seed)
        values = np.array([ensemble(rule.points), projection.evaluate(space, rule.points)[:, 0]])
        own, projected = mean_and_std(values, rule.weights).T
        direct.append(own)
        controlled.append(own - projected + [exact.mean[0], exact.std[0]])
    values, errors = np.mean([direct, controlled], axis=1), np.std([direct, controlled], axis=1, ddof=1)
    errors /= math.sqrt(_RULES)
    # If the two disagree, the polynomials have weight where no point is, which the ensemble need not have.
    helps = (errors[1] < errors[0]) & (np.abs(values[1] - values[0]) < _CONSISTENT * errors[0])
    return np.where(helps, values[1], values[0]), np.where(helps, errors[1], errors[0])
