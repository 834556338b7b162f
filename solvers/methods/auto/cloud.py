"""Weighted points at which a surrogate is evaluated, to take expectations of it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from solvers.arrays import Array
from solvers.basis.index_sets import IndexSet
from solvers.inputs.designs import design
from solvers.inputs.space import InputSpace

_WIDENING = 1.6
# In standard deviations. Past this the surrogate is a guess, and its polynomial would ring to follow it.
_FARTHEST = 5.0


@dataclass(frozen=True)
class Cloud:
    """Points whose weighted sums are expectations."""

    z: Array
    weights: Array


def cloud(
    space: InputSpace,
    count: int,
    shares: Array | None = None,
    seed: int = -1,
    widening: float = _WIDENING,
    farthest: float = _FARTHEST,
) -> Cloud:
    """Half of the points are spread wider than the inputs, because high powers live in the tails.

    Only so much widening leaves them any weight, and `shares` divides it among the inputs.
    """
    scores = special.ndtri(design("sobol", space.dimension, seed).points(0, count))
    shares = np.full(space.dimension, 1 / space.dimension) if shares is None else shares.copy()
    if space.copula:
        shares[space.copula.inputs] = shares[space.copula.inputs] @ space.copula.factor**2
    widths = 1 + widening * np.sqrt(shares)
    scores[count // 2 :] *= widths
    log_ratio = scores**2 @ (1 - widths**-2) / 2 - np.log(widths).sum()
    weights = special.expit(-log_ratio) * (np.abs(scores).max(axis=1) < farthest)
    return Cloud(space.from_scores(np.clip(scores, -farthest, farthest)), weights / weights.sum())


def guard_cloud(space: InputSpace, count: int, shares: Array | None = None) -> Cloud:
    """For polynomials alone. It reaches as far as the highest powers have weight."""
    return cloud(space, count, shares, seed=-3, widening=2.8, farthest=14)


def weighted_terms(space: InputSpace, basis: IndexSet, z: Array, root: Array) -> Array:
    values = np.empty((len(basis), len(z)))
    for start in range(0, len(z), 256):
        block = slice(start, start + 256)
        values[:, block] = basis.evaluate(space.polynomials(z[block], basis.max_power)) * root[block]
    return values
