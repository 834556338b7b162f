"""The local member of the ensemble: a Gaussian process for steps, kinks and peaks, which polynomials miss."""

import math
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from solvers.arrays import Array, Integers, Mask
from solvers.inputs.space import InputSpace
from solvers.methods.auto.gaussian import GaussianMember, blocks
from solvers.methods.auto.kernel import Kernel
from solvers.methods.auto.newton import cholesky
from solvers.methods.auto.quadrature import Quadrature
from solvers.methods.auto.settings import LOCAL
from solvers.methods.auto.warping import Warp

_CACHED_VALUES = 2**15
_MOMENT_POINTS = 1024
_MOST_JOINT_POINTS = 1024
"""Draws at more points are exact at these many of them. At the rest, what those leave open is independent."""


def standardised(space: InputSpace, z: Array, varies: Mask) -> Array:
    """The space's `directions`, as columns. Those of inputs that the runs never varied are 0."""
    return np.asarray(space.directions(z).T * varies[space.direction_inputs])


@dataclass(eq=False)
class LocalMember(GaussianMember):
    """The posterior under a `Kernel`.

    Attributes:
        thetas: The kernel's most probable hyperparameters, and then others that the runs allow, as rows.
        pairs: As in the kernel.
        points: Those of the runs, in standard coordinates.
        values: Their latent values.
        varies: Which inputs it depends on.
        overshoot: The most by which its latent mean passes the range of the runs.
    """

    space: InputSpace
    thetas: Array
    pairs: tuple[Integers, ...]
    warp: Warp
    points: Array
    values: Array
    varies: Mask
    overshoot: float = math.inf

    def __post_init__(self) -> None:
        self.kernel, *self._others = (
            Kernel(theta, len(self.space.direction_inputs), self.pairs) for theta in self.thetas
        )
        self.noise, self._runs = self.kernel.noise, self._inputs(self.points)

    def _inputs(self, z: Array) -> Array:
        return standardised(self.space, z, self.varies)

    def _solved(self, kernel: Kernel) -> tuple[Array, Array]:
        factor = cholesky(kernel(self._runs, self._runs), kernel.noise)
        return factor, lapack.dpotrs(factor, self.values, lower=1)[0]

    @cached_property
    def _posterior(self) -> tuple[Array, Array]:
        """The Cholesky factor of the runs' covariance, and their weights."""
        return self._solved(self.kernel)

    @cached_property
    def _other_weights(self) -> list[Array]:
        return [self._solved(kernel)[1] for kernel in self._others]

    def _mean(self, kernel: Kernel, weights: Array, z: Array) -> Array:
        parts = blocks(self._inputs(z), max(_CACHED_VALUES // len(weights), 128))
        return np.concatenate([np.empty(0), *(kernel(s, self._runs) @ weights for s in parts)])

    def _held_back(self, latent: Array) -> tuple[Array, Array]:
        """The values, levelling off beyond those of the runs; and the slope of that map."""
        if self.overshoot == math.inf:
            return latent, np.ones_like(latent)
        inside = np.clip(latent, self.values.min(), self.values.max())
        share = np.tanh((latent - inside) / self.overshoot)
        return inside + self.overshoot * share, 1 - share**2

    def _latent(self, z: Array) -> Array:
        return self._held_back(self._mean(self.kernel, self._posterior[1], z))[0]

    def restrained(self, rule: Quadrature) -> LocalMember:
        """The member that extrapolates only as far as it is sure. One odd run can make a steep ramp."""
        variance = self._latent_variance(rule.points) + self.noise + self._shifts(rule.points).var(axis=0)
        member = copy(self)
        member.overshoot = LOCAL.overshoot * float(np.ptp(self.values) / math.sqrt(variance @ rule.weights))
        return member

    def _shifts(self, z: Array) -> Array:
        means = [
            self._held_back(self._mean(*one, z))[0]
            for one in zip(self._others, self._other_weights, strict=True)
        ]
        # A draw may move a front past a run, and the fit then swings far beyond anything that was seen.
        return np.clip(means - self._latent(z), -np.ptp(self.values), np.ptp(self.values))

    def _whitened(self, s: Array) -> Array:
        """R, where the posterior covariance is the prior's − RᵀR."""
        return np.asarray(lapack.dtrtrs(self._posterior[0], self.kernel(self._runs, s), lower=1)[0])

    def _latent_variance(self, z: Array) -> Array:
        parts = [
            self.kernel.diagonal(s) - (self._whitened(s) ** 2).sum(axis=0) for s in blocks(self._inputs(z))
        ]
        return np.asarray(np.maximum(np.concatenate(parts), 0))

    def _covariance(self, z: Array, other: Array | None = None) -> Array:
        a, b = self._inputs(z), self._inputs(z if other is None else other)
        prior = np.vstack([self.kernel(part, b) for part in blocks(a, 32)])
        return np.asarray(prior - self._whitened(a).T @ self._whitened(b))

    def _deviations(self, z: Array, count: int, rng: np.random.Generator) -> Array:
        joint = rng.permutation(len(z))[:_MOST_JOINT_POINTS]
        prior = float(self.kernel.diagonal(self._inputs(z[joint])).mean())
        factor, normal = cholesky(self._covariance(z[joint]), 0, prior), rng.normal(size=(count, len(joint)))
        deviations = np.empty((count, len(z)))
        deviations[:, joint] = normal @ factor.T
        for rows in blocks(np.delete(np.arange(len(z)), joint)):
            shared = linalg.solve_triangular(factor, self._covariance(z[joint], z[rows]), lower=True)
            own = np.sqrt(np.maximum(self._latent_variance(z[rows]) - (shared**2).sum(axis=0), 0))
            deviations[:, rows] = normal @ shared + own * rng.normal(size=(count, len(rows)))
        return deviations

    def input_effects(self) -> Array:
        """The RMS change of the latent mean when each standardised input alone is drawn again."""
        s = self._runs[np.random.default_rng(0).integers(len(self._runs), size=(2, 128))]
        moved = (np.where(self.space.direction_inputs == d, s[1], s[0]) for d in range(self.space.dimension))
        before = self.kernel(s[0], self._runs)
        return np.array(
            [np.std((self.kernel(one, self._runs) - before) @ self._posterior[1]) for one in moved]
        )

    def gradient(self, x: Array) -> Array:
        z = self.space.to_standard(x)
        slopes = np.vstack(
            [self.kernel.slopes(s, self._runs, self._posterior[1]) for s in blocks(self._inputs(z), 256)]
        )
        slopes = slopes[:, self.space.first_directions]
        slopes *= self.varies * self.space.slopes(x) / [one.family.b[1] for one in self.space.marginals]
        latent, levelling = self._held_back(self._mean(self.kernel, self._posterior[1], z))
        return np.asarray(slopes * (levelling * self.warp.outputs(latent)[1])[:, None])

    def covariance_with_moments(self, z: Array, rule: Quadrature) -> tuple[Array, Array]:
        """The fronts' own uncertainty is part of it, so that runs are chosen where a front may lie."""
        rule = rule.thinned(_MOMENT_POINTS)
        points, sums = np.vstack([z, rule.points]), self._moment_weights(rule)
        shifts = self._shifts(points)
        covariance = self._covariance(points) + shifts.T @ shifts / len(shifts)
        for _ in range(2):
            covariance = np.hstack([covariance[:, : len(z)], covariance[:, len(z) :] @ sums]).T
        return covariance, self.warp.outputs(self._latent(z))[1]
