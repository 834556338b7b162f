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
_CAUTION = 2.0
"""Six rules understate their own scatter, since much of it comes from rare points far out."""
_CONSISTENT = 2.0
"""In standard errors."""


def _estimate(by_rule: Array) -> tuple[Array, Array]:
    """The average over the rules, and its standard error."""
    return by_rule.mean(axis=0), _CAUTION * by_rule.std(axis=0, ddof=1) / math.sqrt(_RULES)


def moments(space: InputSpace, ensemble: Ensemble, projection: Expansion | None) -> tuple[Array, Array]:
    """The mean and the std, and the standard errors of their quadrature.

    The projection, whose moments are known exactly, is a control variate wherever that helps.
    """
    rules = [quadrature(space, _POINTS, seed=-10 - seed) for seed in range(_RULES)]
    own = np.array([mean_and_std(ensemble(rule.points), rule.weights) for rule in rules])
    direct, direct_errors = _estimate(own)
    if not projection:
        return direct, direct_errors
    exact = statistics(space, projection)
    projected = [mean_and_std(projection.evaluate(space, rule.points)[:, 0], rule.weights) for rule in rules]
    controlled, errors = _estimate(own - projected + [exact.mean[0], exact.std[0]])
    # If the two disagree, the polynomials have weight where no point is, which the ensemble need not have.
    helps = (errors < direct_errors) & (np.abs(controlled - direct) < _CONSISTENT * direct_errors)
    return np.where(helps, controlled, direct), np.where(helps, errors, direct_errors)
