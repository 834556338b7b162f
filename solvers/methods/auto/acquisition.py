"""Choosing runs from a posterior. The posterior knows nothing of the goal, which is the acquisition's."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy.spatial.distance import cdist

from solvers.arrays import Array
from solvers.inputs.space import InputSpace
from solvers.methods.auto.quadrature import MOMENT_POINTS, Quadrature, quadrature
from solvers.methods.auto.settings import SAMPLING

_MOST_ASCENT_LINES = 8


class GaussianModel(Protocol):
    """What an acquisition asks of the posterior of one output, at N × D standard coordinates."""

    @property
    def noise(self) -> float:
        """The variance of the noise in the warped output."""

    def __call__(self, z: Array) -> Array:
        """The N predictions."""

    def covariance_with_moments(self, z: Array, rule: Quadrature) -> tuple[Array, Array]:
        """The covariance among the N warped outputs, the mean and the std; and the warp's N slopes."""


class Acquisition(Protocol):
    """A goal, as a way to choose points."""

    def __call__(
        self, space: InputSpace, models: Sequence[GaussianModel], taken: Array, count: int, seed: int
    ) -> Array:
        """The next `count` points, in standard coordinates. A shorter batch is the start of a longer one.

        Args:
            models: One for each output.
            taken: Points without a value whose neighbours must not be chosen: failed or pending runs.
        """


def simplex(dimension: int, seed: int) -> Array:
    """The normal scores of the D + 1 corners of a regular simplex, turned at random.

    Their mean is 0 and their covariance the identity, so their average of any quadratic is its mean. With
    their mirror images that holds for cubics too, and no curvature is mistaken for a slope (Stroud, 1957).
    """
    normal = np.random.default_rng(seed).normal(size=(dimension + 1, dimension))
    frame, triangle = np.linalg.qr(normal - normal.mean(axis=0))
    corners: Array = frame * np.sign(triangle.diagonal()) * math.sqrt(dimension + 1)
    return corners


def exploring(space: InputSpace, taken: Array, count: int, seed: int) -> Array:
    """Points in corners of a few inputs, each as far as can be from all before it.

    A fit that is exact so far has nothing to learn but whether some corner of the inputs differs.
    """
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(max(SAMPLING.candidates, count), space.dimension))
    cornered = rng.random(scores.shape).argsort() < SAMPLING.corner_inputs
    scores[cornered] = np.sign(scores[cornered]) * rng.normal(SAMPLING.corner_score, 0.2, cornered.sum())
    z = space.from_scores(scores)
    # In probabilities, or the tails of an unbounded input would draw every run.
    unit = space.probabilities(z)
    distances, chosen = cdist(unit, space.probabilities(taken)).min(axis=1), []
    for _ in range(count):
        chosen.append(point := int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(unit - unit[point], axis=1))
    return z[chosen]


def _steepest_ascent(space: InputSpace, model: GaussianModel, rng: np.random.Generator) -> Array:
    """Normal scores at random places on the line of steepest ascent through the centre."""
    steps = np.eye(space.dimension)
    slopes = model(space.from_scores(steps)) - model(space.from_scores(-steps))
    distances = rng.uniform(-SAMPLING.ascent_reach, SAMPLING.ascent_reach, SAMPLING.ascent_candidates)
    return np.outer(distances, slopes / (np.linalg.norm(slopes) or 1))


class _JointCovariance:
    """One output's posterior covariance among the candidates, its mean and its std, as runs are added."""

    def __init__(self, model: GaussianModel, z: Array, typical: int, rule: Quadrature) -> None:
        """The first `typical` of the points `z` follow the inputs' distribution."""
        self.covariance, slopes = model.covariance_with_moments(z, rule)
        variances = np.abs(self.covariance.diagonal()) + 1e-100
        self.noise = model.noise + 1e-9 * variances[:typical].mean()
        weights = slopes**2
        weights[typical:] = 0
        # A share of the squared error of the predictions is worth the same share of the mean's or the std's.
        error = weights @ variances[:-2] / typical
        self.weights = np.append(weights / typical, error / (variances[-2:] + 1e-6 * error))

    def gains(self) -> Array:
        """The weighted variance that a run at each point would remove from all the others."""
        variances = np.maximum(self.covariance.diagonal(), 0)
        explained = self.weights @ self.covariance**2 - self.weights * variances**2
        gains: Array = explained / (variances + self.noise)
        return gains

    def condition_on(self, point: int) -> None:
        deviations = np.sqrt(np.maximum(self.covariance.diagonal(), 0))
        # Rounding can put a correlation past 1, and each update would then magnify it.
        bound = deviations * deviations[point]
        column = np.clip(self.covariance[point], -bound, bound)
        self.covariance -= np.outer(column, column / (column[point] + self.noise))


def for_moments(
    space: InputSpace, models: Sequence[GaussianModel], taken: Array, count: int, seed: int
) -> Array:
    """The `Acquisition` that greedily reduces the variances of predictions, the mean and the std."""
    rng, typical = np.random.default_rng(seed), max(SAMPLING.candidates, 2 * count)
    scores = [rng.normal(size=(typical, space.dimension))]
    scores += [_steepest_ascent(space, model, rng) for model in models[:_MOST_ASCENT_LINES]]
    z, rule = np.vstack([space.from_scores(np.vstack(scores)), taken]), quadrature(space, MOMENT_POINTS)
    candidates, outputs = len(z) - len(taken), [_JointCovariance(model, z, typical, rule) for model in models]
    chosen: list[int] = []
    for step in range(len(taken) + count):
        if step < len(taken):
            point = candidates + step
        else:
            gains = np.sum([output.gains()[:candidates] for output in outputs], axis=0)
            gains[chosen] = -np.inf
            chosen.append(point := int(gains.argmax()))
        for output in outputs:
            output.condition_on(point)
    return z[chosen]
