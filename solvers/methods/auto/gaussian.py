"""What the members with a Gaussian posterior share. "Latent" values are those of the warped output."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from solvers.arrays import Array, Integers
from solvers.methods.auto.quadrature import Quadrature
from solvers.methods.auto.warping import Warp

_BLOCK = 1024


def blocks[Rows: (Array, Integers)](rows: Rows, size: int = _BLOCK) -> Iterator[Rows]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _given_the_others(covariance: Array, noise: float, mean: Array, values: Array) -> tuple[Array, Array]:
    """The expectation and the variance of each of a set of Gaussian values, when all the others are known."""
    # The covariance is a small difference of large ones, so rounding can leave it indefinite.
    eigenvalues, vectors = np.linalg.eigh(covariance)
    floor = max(noise, -2 * eigenvalues[0], 1e-14)
    precision = vectors / (np.maximum(eigenvalues, 0) + floor) @ vectors.T
    return values - precision @ (values - mean) / precision.diagonal(), 1 / precision.diagonal()


class GaussianMember(ABC):
    """Its methods take N × D standard coordinates.

    Attributes:
        noise: The variance of the latent noise.
    """

    warp: Warp
    noise: float

    @abstractmethod
    def _latent(self, z: Array) -> Array:
        """The posterior mean."""

    @abstractmethod
    def _latent_variance(self, z: Array) -> Array: ...

    @abstractmethod
    def _covariance(self, z: Array) -> Array: ...

    @abstractmethod
    def _shifts(self, z: Array) -> Array:
        """How the latent mean differs under other hyperparameters that the runs allow, as draws × N."""

    @abstractmethod
    def _deviations(self, z: Array, count: int, rng: np.random.Generator) -> Array:
        """Draws of the latent posterior less its mean, without noise, as count × N."""

    @abstractmethod
    def gradient(self, x: Array) -> Array:
        """The derivatives by the physical inputs at N × D physical points, as N × D."""

    @abstractmethod
    def covariance_with_moments(self, z: Array, rule: Quadrature) -> tuple[Array, Array]:
        """The latent covariance among the N points, the mean and the std; and the warp's N slopes."""

    def __call__(self, z: Array, noise: Array | float = 0.0) -> Array:
        """The predictions, with so many standard deviations of the noise added."""
        return self.warp.outputs(self._latent(z) + math.sqrt(self.noise) * noise)[0]

    def variance(self, z: Array) -> Array:
        """The posterior variance of the output at each point, noise included, to first order in the warp."""
        slopes = self.warp.outputs(self._latent(z))[1]
        variances: Array = slopes**2 * (self._latent_variance(z) + self.noise)
        return variances

    def draws(self, z: Array, count: int, rng: np.random.Generator) -> Array:
        """Outputs from the posterior, count × N."""
        latent = self._latent(z) + self._deviations(z, count, rng) + rng.choice(self._shifts(z), count)
        return self.warp.outputs(latent + math.sqrt(self.noise) * rng.normal(size=latent.shape))[0]

    def variants(self, z: Array) -> Array:
        """Its predictions under each draw of the hyperparameters, to first order, as draws × N."""
        predicted, slopes = self.warp.outputs(self._latent(z))
        variants: Array = predicted + slopes * self._shifts(z)
        return variants

    def _moment_weights(self, rule: Quadrature) -> Array:
        """The derivatives of the mean and the std by the latent values at a rule's points, as columns."""
        outputs, slopes = self.warp.outputs(self._latent(rule.points))
        deviations = outputs - rule.weights @ outputs
        on_std = slopes * deviations / math.sqrt(rule.weights @ deviations**2 + 1e-300)
        return np.asarray(rule.weights * np.array([slopes, on_std])).T

    def left_out(self, z: Array, y: Array) -> Array:
        """Predict each of these new runs from the old runs and the other new ones, with the prior as it is.

        Returns:
            2 × N: the predictions, and their expected squared errors.
        """
        expected, variances = _given_the_others(
            self._covariance(z), self.noise, self._latent(z), self.warp.latent(y)
        )
        predicted, slopes = self.warp.outputs(expected)
        return np.array([predicted, slopes**2 * variances])
