"""The smooth member of the ensemble: Bayesian linear regression of the warped output on many features.

With features φ, prior variances Λ and noise σ², the coefficients' posterior is that of Rasmussen and
Williams (2006), section 2.1.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from solvers.arrays import Array, Integers
from solvers.basis.derivatives import gradient
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet
from solvers.methods.auto.evidence import cholesky
from solvers.methods.auto.features import Features
from solvers.methods.auto.quadrature import Quadrature
from solvers.methods.auto.settings import ENSEMBLE, PRIOR, WARPS
from solvers.methods.auto.warping import Warp

_BLOCK = 1024
_TYPICAL_POINTS = 32
_STEP = 1e-4


def _blocks(z: Array) -> Iterator[Array]:
    return (z[start : start + _BLOCK] for start in range(0, len(z), _BLOCK))


def _given_the_others(covariance: Array, noise: float, mean: Array, values: Array) -> tuple[Array, Array]:
    """The expectation and the variance of each of a set of Gaussian values, when all the others are known."""
    # The covariance is a small difference of large ones, so rounding can leave it indefinite.
    eigenvalues, vectors = np.linalg.eigh(covariance)
    floor = max(noise, -2 * eigenvalues[0], 1e-14)
    precision = vectors / (np.maximum(eigenvalues, 0) + floor) @ vectors.T
    return values - precision @ (values - mean) / precision.diagonal(), 1 / precision.diagonal()


@dataclass(frozen=True, eq=False)
class SmoothMember:
    """Its methods take N × D standard coordinates. "Latent" values are those of the warped output.

    Attributes:
        coefficients: The posterior mean for the constant and the P features.
        variances: The prior variances of the features' coefficients.
        noise: The variance of the latent noise.
        points: Those of the runs.
        shifts: How the coefficients differ under other hyperparameters that the runs allow, a row for each.
    """

    features: Features
    coefficients: Array
    warp: Warp
    variances: Array
    noise: float
    points: Array
    shifts: Array

    @property
    def basis(self) -> IndexSet:
        return self.features.basis

    @cached_property
    def _polynomial(self) -> Expansion:
        """The constant and the terms whose coefficient is not 0."""
        coefficients = self.coefficients[1 : 1 + len(self.basis)]
        terms = IndexSet.from_terms(self.basis.dimension, [(), *self.basis[coefficients != 0]])
        return Expansion(terms, np.append(self.coefficients[0], coefficients[coefficients != 0])[:, None])

    def _latent(self, z: Array) -> Array:
        latent, others = self._polynomial.evaluate(self.features.space, z)[:, 0], self.features.others(z)
        edges = np.cumsum([1 + len(self.basis), *map(len, others)])
        for coefficients, values in zip(np.split(self.coefficients, edges)[1:], others, strict=False):
            latent += coefficients @ values
        return latent

    def trimmed(self) -> SmoothMember:
        """The member without the terms that together change it by far less than its error. It is faster."""
        own, values = self.coefficients[1 : 1 + len(self.basis)], self.features(self.points)
        # A term's mean square is 1 only under independent inputs, and the runs may lie further out.
        squares = own**2 * np.maximum(np.mean(values[: len(own)] ** 2, axis=1), 1)
        order, coefficients = np.argsort(squares), self.coefficients.copy()
        allowed = ENSEMBLE.trimmed_share * self._median_variance
        coefficients[1 + order[squares[order].cumsum() < allowed]] = 0
        return replace(self, coefficients=coefficients)

    @cached_property
    def _range(self) -> tuple[float, float]:
        fitted = self._latent(self.points)
        return fitted.min(), fitted.max()

    @cached_property
    def _median_variance(self) -> float:
        space = self.features.space
        typical = space.from_scores(np.random.default_rng(0).normal(size=(_TYPICAL_POINTS, space.dimension)))
        return float(np.median(self._latent_variance(typical)))

    def _damp(self, z: Array, latent: Array) -> Integers:
        """Hold the latent mean back, in place, so it leaves the range of the runs only as far as it is sure.

        Polynomials that follow an output which levels off are wild in the tails of unbounded inputs.

        Returns:
            The points that were held back.
        """
        inside = np.clip(latent, *self._range)
        beyond: Integers = np.flatnonzero(latent != inside)
        # A uniform input reaches √3 standard deviations, and has no tail.
        tails = np.abs(self.features.space.polynomials(z[beyond], 1)[1]).max(axis=0) - math.sqrt(3)
        if len(beyond := beyond[tails > 0]):
            allowed = ENSEMBLE.overshoot_variance + ENSEMBLE.overshoot_ratio * self._median_variance
            ratios = np.minimum(tails[tails > 0], 1) * self._latent_variance(z[beyond]) / allowed
            latent[beyond] = inside[beyond] + (latent - inside)[beyond] / (1 + np.minimum(ratios, 1e10) ** 2)
        return beyond

    def _damped(self, z: Array) -> Array:
        self._damp(z, latent := self._latent(z))
        return latent

    @cached_property
    def _output_warp(self) -> Warp:
        is_exact = self.warp.power == 0 and self._median_variance + self.noise < WARPS.exact_variance
        return self.warp.extended() if is_exact else self.warp

    def __call__(self, z: Array) -> Array:
        return self._output_warp.outputs(self._damped(z))[0]

    def gradient(self, x: Array) -> Array:
        """The derivatives by the physical inputs at N × D physical points, as N × D."""
        space = self.features.space
        z = space.to_standard(x)
        slopes = gradient(space, self._polynomial, x)[..., 0]
        slopes += self.features.other_gradient(self.coefficients[1:], x)
        damped = self._damp(z, latent := self._latent(z))
        # The damping depends on the posterior variance, so there the derivatives are central differences.
        for d, step in enumerate(_STEP * np.eye(space.dimension) if len(damped) else ()):
            slopes[damped, d] = (self._damped(z[damped] + step) - self._damped(z[damped] - step)) / (
                2 * _STEP
            )
        slopes[damped] *= space.slopes(x[damped])
        return np.asarray(slopes * self._output_warp.outputs(latent)[1][:, None])

    def undamped(self, z: Array) -> Array:
        """Its predictions if they left the range of the runs freely."""
        return self._output_warp.outputs(self._latent(z))[0]

    def _scaled(self, values: Array) -> Array:
        """The constant and the features, each times the prior std of its coefficient."""
        constant = np.full(values.shape[1], math.sqrt(PRIOR.constant_variance))
        return np.vstack([constant, values * np.sqrt(self.variances)[:, None]])

    def _linearised(self, z: Array) -> tuple[Array, Array, Array]:
        """At these points: the scaled features, the outputs, and the warp's slopes."""
        values = self.features(z)
        return self._scaled(values), *self.warp.outputs(self.coefficients[0] + self.coefficients[1:] @ values)

    @property
    def _overdetermined(self) -> bool:
        return len(self.points) > len(self.coefficients)

    @cached_property
    def _factorised(self) -> tuple[Array, Array | None]:
        """The Cholesky factor of the smaller Gram matrix; and the scaled features at the runs, if few."""
        known = self._scaled(self.features(self.points))
        if self._overdetermined:
            return cholesky(known @ known.T, self.noise), None
        return cholesky(known.T @ known, self.noise), known

    def _whitened(self, asked: Array) -> Array:
        """From scaled features to R. The posterior covariance is RᵀR if overdetermined, else prior − RᵀR."""
        factor, known = self._factorised
        if known is None:
            return np.asarray(math.sqrt(self.noise) * lapack.dtrtrs(factor, asked, lower=1)[0])
        return np.asarray(lapack.dtrtrs(factor, known.T @ asked, lower=1)[0])

    def _covariance_of(self, asked: Array) -> Array:
        root = self._whitened(asked)
        return np.asarray(root.T @ root if self._overdetermined else asked.T @ asked - root.T @ root)

    def _latent_variance(self, z: Array) -> Array:
        parts = []
        for block in _blocks(z):
            asked = self._scaled(self.features(block))
            squares = (self._whitened(asked) ** 2).sum(axis=0)
            parts.append(squares if self._overdetermined else (asked**2).sum(axis=0) - squares)
        variances: Array = np.maximum(np.concatenate(parts), 0)
        return variances

    def variance(self, z: Array) -> Array:
        """The posterior variance of the output at each point, noise included, to first order in the warp."""
        slopes = self.warp.outputs(self._latent(z))[1]
        variances: Array = slopes**2 * (self._latent_variance(z) + self.noise)
        return variances

    def draws(self, z: Array, count: int, rng: np.random.Generator) -> Array:
        """Outputs from the posterior, count × N. A prior draw is corrected by the runs (Matheron's rule)."""
        known, factor = self._scaled(self.features(self.points)), self._factorised[0]
        scaled = rng.normal(size=(len(known), count))
        at_runs = known.T @ scaled + math.sqrt(self.noise) * rng.normal(size=(len(self.points), count))
        if self._overdetermined:
            scaled -= lapack.dpotrs(factor, known @ at_runs, lower=1)[0]
        else:
            scaled -= known @ lapack.dpotrs(factor, at_runs, lower=1)[0]
        changes = scaled.T * np.sqrt(np.append(PRIOR.constant_variance, self.variances))
        changes += rng.choice(self.shifts, count)
        latent = np.hstack([changes[:, :1] + changes[:, 1:] @ self.features(one) for one in _blocks(z)])
        latent += self._damped(z) + math.sqrt(self.noise) * rng.normal(size=latent.shape)
        return self._output_warp.outputs(latent)[0]

    def _moment_features(self, rule: Quadrature) -> Array:
        """The derivatives of the output's mean and std by the scaled coefficients, as two columns."""
        asked, outputs, slopes = self._linearised(rule.points)
        deviations = outputs - rule.weights @ outputs
        on_std = slopes * deviations / math.sqrt(rule.weights @ deviations**2 + 1e-300)
        return np.asarray(asked @ (rule.weights * np.array([slopes, on_std])).T)

    def moment_variances(self, rule: Quadrature) -> Array:
        """The posterior variances of the output's mean and std."""
        return np.maximum(self._covariance_of(self._moment_features(rule)).diagonal(), 0)

    def covariance_with_moments(self, z: Array, rule: Quadrature) -> tuple[Array, Array]:
        """The latent covariance among the N points, the mean and the std; and the warp's N slopes."""
        asked, _, slopes = self._linearised(z)
        return self._covariance_of(np.hstack([asked, self._moment_features(rule)])), slopes

    def variants(self, z: Array) -> Array:
        """Its predictions under each draw of the hyperparameters, to first order, as draws × N."""
        values = np.vstack([np.ones(len(z)), self.features(z)])
        predicted, slopes = self.warp.outputs(self.coefficients @ values)
        variants: Array = predicted + slopes * (self.shifts @ values)
        return variants

    def left_out(self, z: Array, y: Array) -> Array:
        """Predict each of these new runs from the old runs and the other new ones, with the prior as it is.

        Returns:
            2 × N: the predictions, and their expected squared errors.
        """
        covariance = self._covariance_of(self._scaled(self.features(z)))
        expected, variances = _given_the_others(covariance, self.noise, self._latent(z), self.warp.latent(y))
        predicted, slopes = self.warp.outputs(expected)
        return np.array([predicted, slopes**2 * variances])

    def conditioned(self, z: Array, latent: Array) -> SmoothMember:
        """The member with the same prior, fitted to these runs."""
        known = self._scaled(self.features(z))
        scaled = lapack.dpotrs(cholesky(known @ known.T, self.noise), known @ latent, lower=1)[0]
        stds = np.sqrt(np.append(PRIOR.constant_variance, self.variances))
        return replace(self, coefficients=scaled * stds, points=z)
