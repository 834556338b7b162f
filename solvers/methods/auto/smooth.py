"""The smooth member of the ensemble: Bayesian linear regression of the warped output on many features.

With features φ, prior variances Λ and noise σ², the coefficients' posterior is that of Rasmussen and
Williams (2006), section 2.1.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from solvers.arrays import Array
from solvers.basis.derivatives import gradient
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet
from solvers.methods.auto.features import Features
from solvers.methods.auto.gaussian import GaussianMember, blocks
from solvers.methods.auto.newton import cholesky
from solvers.methods.auto.quadrature import Quadrature
from solvers.methods.auto.settings import ENSEMBLE, PRIOR, WARPS
from solvers.methods.auto.warping import Warp

_TYPICAL_POINTS = 32


@dataclass(eq=False)
class SmoothMember(GaussianMember):
    """The posterior of the coefficients.

    Attributes:
        coefficients: The posterior mean for the constant and the P features.
        variances: The prior variances of the features' coefficients.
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
    def _median_variance(self) -> float:
        space = self.features.space
        typical = space.from_scores(np.random.default_rng(0).normal(size=(_TYPICAL_POINTS, space.dimension)))
        return float(np.median(self._latent_variance(typical)))

    def followed_if_exact(self) -> SmoothMember:
        """The member whose logarithm, if it fits almost exactly, is followed far beyond the runs."""
        is_exact = self.warp.power == 0 and self._median_variance + self.noise < WARPS.exact_variance
        return replace(self, warp=self.warp.extended()) if is_exact else self

    def gradient(self, x: Array) -> Array:
        space = self.features.space
        slopes = gradient(space, self._polynomial, x)[..., 0]
        slopes += self.features.other_gradient(self.coefficients[1:], x)
        return np.asarray(slopes * self.warp.outputs(self._latent(space.to_standard(x)))[1][:, None])

    def _scaled(self, values: Array) -> Array:
        """The constant and the features, each times the prior std of its coefficient."""
        constant = np.full(values.shape[1], math.sqrt(PRIOR.constant_variance))
        return np.vstack([constant, values * np.sqrt(self.variances)[:, None]])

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
        for block in blocks(z):
            asked = self._scaled(self.features(block))
            squares = (self._whitened(asked) ** 2).sum(axis=0)
            parts.append(squares if self._overdetermined else (asked**2).sum(axis=0) - squares)
        variances: Array = np.maximum(np.concatenate(parts), 0)
        return variances

    def _covariance(self, z: Array) -> Array:
        return self._covariance_of(self._scaled(self.features(z)))

    def _changes(self, z: Array, coefficients: Array) -> Array:
        return np.hstack(
            [coefficients[:, :1] + coefficients[:, 1:] @ self.features(one) for one in blocks(z)]
        )

    def _shifts(self, z: Array) -> Array:
        return self._changes(z, self.shifts)

    def _deviations(self, z: Array, count: int, rng: np.random.Generator) -> Array:
        """A draw from the prior, corrected by the runs (Matheron's rule)."""
        known, factor = self._scaled(self.features(self.points)), self._factorised[0]
        scaled = rng.normal(size=(len(known), count))
        at_runs = known.T @ scaled + math.sqrt(self.noise) * rng.normal(size=(len(self.points), count))
        if self._overdetermined:
            scaled -= lapack.dpotrs(factor, known @ at_runs, lower=1)[0]
        else:
            scaled -= known @ lapack.dpotrs(factor, at_runs, lower=1)[0]
        return self._changes(z, scaled.T * np.sqrt(np.append(PRIOR.constant_variance, self.variances)))

    def covariance_with_moments(self, z: Array, rule: Quadrature) -> tuple[Array, Array]:
        moments = self._scaled(self.features(rule.points)) @ self._moment_weights(rule)
        asked = np.hstack([self._scaled(self.features(z)), moments])
        return self._covariance_of(asked), self.warp.outputs(self._latent(z))[1]

    def conditioned(self, z: Array, latent: Array) -> SmoothMember:
        """The member with the same prior, fitted to these runs."""
        known = self._scaled(self.features(z))
        scaled = lapack.dpotrs(cholesky(known @ known.T, self.noise), known @ latent, lower=1)[0]
        stds = np.sqrt(np.append(PRIOR.constant_variance, self.variances))
        return replace(self, coefficients=scaled * stds, points=z)
