"""The fit of `auto` to one output: its Bayesian model, and that model's projection on polynomials."""

import math
from functools import cached_property

import numpy as np

from solvers.arrays import Array
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet, truncation
from solvers.data import TrainingData
from solvers.methods.auto.ensemble import Ensemble
from solvers.methods.auto.learning import fit_ensemble
from solvers.methods.auto.moments import moments
from solvers.methods.auto.projection import project
from solvers.methods.auto.quadrature import quadrature
from solvers.methods.auto.settings import LOCAL, PROJECTION
from solvers.methods.auto.smooth import SmoothMember
from solvers.methods.auto.sparse import SparseMember
from solvers.methods.auto.surrogate import BayesianSurrogate
from solvers.regression.fit import Fit

_TYPICAL_POINTS = 512


class AutoFit:
    """Each part is computed on first use, since choosing runs and cross-validating need only the ensemble.

    The ensemble and its variances are for the standardised output, (y − centre) / spread.
    """

    def __init__(self, data: TrainingData, fronts: int | None = LOCAL.most_fronts) -> None:
        """`fronts` is as in `fit_ensemble`."""
        self.data, self.space, self.fronts = data, data.space, fronts
        self.centre, self.spread, self.standard = data.standardised()

    @cached_property
    def ensemble(self) -> Ensemble:
        if self.spread:
            return fit_ensemble(self.standard, -self.centre / self.spread, self.fronts)
        no_terms = truncation(self.space.dimension, 0)[1:]
        return Ensemble([(1.0, SparseMember(self.space, no_terms, np.zeros(1), 0.0, len(self.data)))])

    def __call__(self, z: Array) -> Array:
        """The physical output at N × D standard coordinates."""
        return self.centre + self.spread * self.ensemble(z)

    @cached_property
    def _typical_points(self) -> Array:
        # The first half of a rule's points follow the inputs' distribution.
        return quadrature(self.space, 2 * _TYPICAL_POINTS).points[:_TYPICAL_POINTS]

    @cached_property
    def expected_error(self) -> float:
        """The mean squared error that the members expect of themselves."""
        return float(self.ensemble.variance_within(self._typical_points).mean())

    @property
    def _is_costly(self) -> bool:
        """Whether the expansion needs many high powers, whose exact moments take seconds."""
        correlated = len(self.space.copula.inputs) if self.space.copula else 0
        return correlated > PROJECTION.most_correlated and self.ensemble.fronts is not None

    @cached_property
    def projection(self) -> tuple[IndexSet, Array, float]:
        """The terms and coefficients of the ensemble's expansion, and its mean squared distance from it."""
        if exact := self.ensemble.polynomial:
            return exact.basis, exact.coefficients[:, 0], 0.0
        tolerance = max(PROJECTION.error_share * self.expected_error, PROJECTION.finest_error)
        return project(self.space, self.ensemble, tolerance, refine=not self._is_costly)

    @cached_property
    def expansion(self) -> Expansion:
        """Of the physical output."""
        return Fit(*self.projection[:2], math.nan).rescaled(self.centre, self.spread)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """The ensemble's mean and std, and the standard errors of their quadrature."""
        basis, coefficients, _ = self.projection
        return moments(
            self.space, self.ensemble, None if self._is_costly else Expansion(basis, coefficients[:, None])
        )

    @cached_property
    def posterior_variance(self) -> float:
        """At a typical point. A posterior mean varies less than the output does, by this much."""
        return self.expected_error + float(self.ensemble.variance_between(self._typical_points).mean())

    @cached_property
    def surrogate(self) -> BayesianSurrogate:
        unexplained, own = self.spread * math.sqrt(self.posterior_variance), None
        if not self.ensemble.polynomial:
            mean, std = self.spread * self.moments[0]
            own = self.centre + float(mean), math.hypot(std, unexplained)
            unexplained = math.hypot(unexplained, self.spread * math.sqrt(self.projection[2]))
        members = [
            (w, one.trimmed() if isinstance(one, SmoothMember) else one) for w, one in self.ensemble.members
        ]
        return BayesianSurrogate(
            self.space, Ensemble(members), self.centre, self.spread, self.expansion, unexplained, own
        )
