"""Choosing the runs that teach most about the surrogate, its mean and its std."""

import math
from collections.abc import Sequence

import numpy as np

from solvers.arrays import Array
from solvers.inputs.space import InputSpace
from solvers.methods.auto.cloud import Cloud, cloud
from solvers.methods.auto.ensemble import Smooth

_CANDIDATES, _MOMENT_POINTS = 768, 2048
_LEVERS, _MOST_LEVERED = 32, 8
_LONGEST_LEVER = 3.0
"""In standard deviations."""


def simplex(dimension: int, seed: int) -> Array:
    """The normal scores of the D + 1 corners of a regular simplex, turned at random.

    Their mean is 0 and their covariance the identity, so their average of any quadratic is its mean. With
    their mirror images that holds for cubics too, and no curvature is mistaken for a slope.
    """
    normal = np.random.default_rng(seed).normal(size=(dimension + 1, dimension))
    frame, triangle = np.linalg.qr(normal - normal.mean(axis=0))
    corners: Array = frame * np.sign(triangle.diagonal()) * math.sqrt(dimension + 1)
    return corners


def _levers(space: InputSpace, guide: Smooth, rng: np.random.Generator) -> Array:
    """Scores on the line of steepest ascent. They say most about the std: nothing else blurs the slope."""
    steps = np.eye(space.dimension)
    slopes = guide(space.from_scores(steps)) - guide(space.from_scores(-steps))
    return np.outer(
        rng.uniform(-_LONGEST_LEVER, _LONGEST_LEVER, _LEVERS), slopes / (np.linalg.norm(slopes) or 1)
    )


class _Belief:
    """One output's posterior covariance among the candidates, its mean and its std, as runs are added."""

    def __init__(self, guide: Smooth, z: Array, typical: int, quadrature: Cloud) -> None:
        """The first `typical` points follow the input distribution."""
        self.covariance, slopes = guide.covariance_with_moments(z, quadrature.z, quadrature.weights)
        variances = np.abs(self.covariance.diagonal()) + 1e-100
        self.noise = guide.noise + 1e-9 * variances[:typical].mean()
        # Capped, or a few candidates in the tail of a warp would decide everything.
        weights = np.minimum(slopes**2, np.quantile(slopes[:typical] ** 2, 0.98)) * (
            np.arange(len(z)) < typical
        )
        # A share of the squared error of the predictions is worth the same share of the mean's or the std's.
        error = weights @ variances[:-2] / typical
        self.weights = np.append(weights / typical, error / (variances[-2:] + 1e-6 * error))

    def gains(self) -> Array:
        """What a run at each point would explain of the others, in units of the output's variance."""
        variances = np.maximum(self.covariance.diagonal(), 0)
        explained = self.weights @ self.covariance**2 - self.weights * variances**2
        gains: Array = explained / (variances + self.noise)
        return gains

    def learn(self, point: int) -> None:
        deviations = np.sqrt(np.maximum(self.covariance.diagonal(), 0))
        # Rounding can put a correlation past 1, and each update would then magnify it.
        bound = deviations * deviations[point]
        column = np.clip(self.covariance[point], -bound, bound)
        self.covariance -= np.outer(column, column / (column[point] + self.noise))


def choose(space: InputSpace, guides: Sequence[Smooth], failed: Array, count: int, seed: int) -> Array:
    """Greedily, so that a shorter batch is the start of a longer one.

    Points that failed count as known, or their neighbours would be chosen again and again.
    """
    rng, typical = np.random.default_rng(seed), max(_CANDIDATES, 2 * count)
    scores = [rng.normal(size=(typical, space.dimension))]
    scores += [_levers(space, guide, rng) for guide in guides[:_MOST_LEVERED]]
    z, quadrature = np.vstack([space.from_scores(np.vstack(scores)), failed]), cloud(space, _MOMENT_POINTS)
    candidates, beliefs = len(z) - len(failed), [_Belief(guide, z, typical, quadrature) for guide in guides]
    chosen: list[int] = []
    for step in range(len(failed) + count):
        if step < len(failed):
            point = candidates + step
        else:
            gains = np.sum([belief.gains()[:candidates] for belief in beliefs], axis=0)
            gains[chosen] = -np.inf
            chosen.append(point := int(gains.argmax()))
        for belief in beliefs:
            belief.learn(point)
    return z[chosen]
