"""Weighted quasi-random points, for expectations of a surrogate."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from solvers.arrays import Array
from solvers.basis.index_sets import IndexSet
from solvers.inputs.designs import design
from solvers.inputs.space import InputSpace
from solvers.methods.auto.settings import PROJECTION

MOMENT_POINTS = 2048
"""The size of the rule by which the posterior's mean and std are linearised."""
_BLOCK = 256


@dataclass(frozen=True)
class Quadrature:
    """N × D points in standard coordinates, and weights that sum to 1."""

    points: Array
    weights: Array

    def thinned(self, count: int) -> Quadrature:
        """A rule of fewer points: the start of each half, since that is a Sobol sequence too."""
        kept = np.arange(len(self.weights)).reshape(2, -1)[:, : count // 2].ravel()
        return Quadrature(self.points[kept], self.weights[kept] / self.weights[kept].sum())


def quadrature(
    space: InputSpace, count: int, shares: Array | None = None, seed: int = -1, guard: bool = False
) -> Quadrature:
    """Importance sampling, with the second half of the points spread wider than the inputs are.

    High powers have their weight in the tails, which plain sampling would miss.

    Args:
        shares: How the widening is divided among the inputs; equally by default. Widening them all fully
            would leave the wide points no weight.
        guard: Whether to reach as far as the highest powers have weight. That suits polynomials alone.
    """
    widening = PROJECTION.guard_widening if guard else PROJECTION.widening
    reach = PROJECTION.guard_reach if guard else PROJECTION.reach
    scores = special.ndtri(design("sobol", space.dimension, -3 if guard else seed).points(0, count))
    shares = np.full(space.dimension, 1 / space.dimension) if shares is None else shares.copy()
    if space.copula:
        shares[space.copula.inputs] = shares[space.copula.inputs] @ space.copula.factor**2
    widths = 1 + widening * np.sqrt(shares)
    scores[count // 2 :] *= widths
    log_ratio = scores**2 @ (1 - widths**-2) / 2 - np.log(widths).sum()
    weights = special.expit(-log_ratio) * (np.abs(scores).max(axis=1) < reach)
    return Quadrature(space.from_scores(np.clip(scores, -reach, reach)), weights / weights.sum())


def mean_and_std(values: Array, weights: Array) -> Array:
    """The weighted mean and std over the last axis of the values, stacked along a new first axis."""
    mean = values @ weights
    return np.array([mean, np.sqrt((values - mean[..., None]) ** 2 @ weights)])


def weighted_terms(space: InputSpace, basis: IndexSet, rule: Quadrature) -> Array:
    """The P terms at the points, times the root of each point's weight, P × N."""
    values, root = np.empty((len(basis), len(rule.points))), np.sqrt(rule.weights)
    for start in range(0, len(root), _BLOCK):
        block = slice(start, start + _BLOCK)
        values[:, block] = (
            basis.evaluate(space.polynomials(rule.points[block], basis.max_power)) * root[block]
        )
    return values
