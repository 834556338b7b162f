"""One output's fit on the runs at hand: its ensemble, its expansion, and its cross-validation."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from solvers.arrays import Array, Mask
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet, truncation
from solvers.inputs.space import InputSpace
from solvers.methods.auto.cloud import Cloud, cloud
from solvers.methods.auto.ensemble import Ensemble, Sparse, fit_ensemble
from solvers.methods.auto.projection import project, variations
from solvers.methods.auto.tails import tail_errors
from solvers.regression.cross_validation import folds, relative_error
from solvers.solver import noise_level
from solvers.statistics.intervals import Refits
from solvers.statistics.moments import standardise

# The expansion may add this share to the squared error that the ensemble expects of itself.
_PROJECTION_SHARE, _FINEST_PROJECTION = 0.04, 4e-8
_MOMENT_POINTS = 2048
# A fold that is wrongly sure of itself would magnify its miss without bound.
_MOST_MAGNIFIED = 2.0


@dataclass(eq=False)
class Surrogate:
    space: InputSpace
    z: Array
    y: Array
    drawn: Mask
    """Which runs follow the input distribution. Only those can say how large the error is."""

    def __post_init__(self) -> None:
        self.centre, self.spread, self.standard = standardise(self.y)

    @cached_property
    def ensemble(self) -> Ensemble | None:
        """In units of the spread; None for a constant output."""
        if not self.spread:
            return None
        zero, noise = -self.centre / self.spread, noise_level(self.centre, self.spread)
        return fit_ensemble(self.space, self.z, self.standard, zero, noise)

    def __call__(self, z: Array) -> Array:
        return self.centre + self.spread * (self.ensemble(z) if self.ensemble else np.zeros(len(z)))

    def left_out(self, z: Array, y: Array) -> tuple[Array, Array]:
        """Predict each new run with the help of the other new runs, and say what RMS error is expected."""
        if not self.ensemble:
            return self(z), np.zeros(len(z))
        predicted, variances = self.ensemble.left_out(z, (y - self.centre) / self.spread)
        return self.centre + self.spread * predicted, self.spread * np.sqrt(variances)

    @cached_property
    def _typical_points(self) -> Array:
        return cloud(self.space, 1024).z[:512]

    @cached_property
    def _moment_points(self) -> Cloud:
        return cloud(self.space, _MOMENT_POINTS)

    @cached_property
    def _missed_variance(self) -> float:
        return self.ensemble.missed_variance(self._typical_points) if self.ensemble else 0.0

    @cached_property
    def _projection(self) -> tuple[IndexSet, Array, float]:
        if not self.ensemble:
            return truncation(self.space.dimension, 0), np.zeros(1), 0.0
        (_, first), *others = self.ensemble.members
        if isinstance(first, Sparse) and not others:
            return IndexSet.from_terms(self.space.dimension, [(), *first.basis]), first.coefficients, 0.0
        return project(
            self.space, self.ensemble, max(_PROJECTION_SHARE * self._missed_variance, _FINEST_PROJECTION)
        )

    @cached_property
    def expansion(self) -> Expansion:
        basis, standard, _ = self._projection
        coefficients = self.spread * standard[:, None]
        coefficients[0] += self.centre
        return Expansion(basis, coefficients)

    @cached_property
    def unexplained_std(self) -> float:
        """A posterior mean varies less than the output does, by this much."""
        doubt = self.ensemble.doubt(self._typical_points) if self.ensemble else 0.0
        return self.spread * math.sqrt(self._missed_variance + doubt + self._projection[2])

    def _typical_misses(self, misses: Array, expected: Array) -> Array:
        """What the held-out misses say of this fit at the drawn runs, given the size that each fold expected.

        A fold has fewer runs, and a hole where each run was; a chosen run is no typical point. So a miss
        counts in proportion to what was expected of it, and then every run can tell the common size.
        """
        own = self.spread * math.sqrt(self._missed_variance)
        scaled = misses * np.divide(
            own, expected, out=np.full(len(misses), _MOST_MAGNIFIED), where=expected * _MOST_MAGNIFIED > own
        )
        drawn: Array = scaled[self.drawn]
        whole, part = (math.hypot(*one) / math.sqrt(len(one)) for one in (scaled, drawn))
        return drawn / part * whole if part else drawn + whole

    @cached_property
    def refits(self) -> Refits:
        """Each fold learns everything again."""
        space, expansion = self.space, self.expansion
        predicted, expected, parts = np.empty_like(self.y), np.empty_like(self.y), []
        for held_out in folds(self.z):
            parts.append(Surrogate(space, self.z[~held_out], self.y[~held_out], self.drawn[~held_out]))
            predicted[held_out], expected[held_out] = parts[-1].left_out(self.z[held_out], self.y[held_out])
        # What the projection loses counts as error too.
        z, actual = self.z[self.drawn], self.y[self.drawn]
        projected = expansion.evaluate(space, z)[:, 0] - self(z)
        lost, seen = self._projection[2], float(np.mean((projected / (self.spread or 1)) ** 2))
        own = actual + self._typical_misses(predicted - self.y, expected)
        predicted = own + projected
        sizes = self.spread * np.sqrt([lost, max(lost - seen, 0)])
        moved = variations(space, expansion, self, parts)
        posterior = self._relative_posterior(float(np.mean(((predicted - actual) / (self.spread or 1)) ** 2)))
        refits = Refits.of(space, expansion, moved, actual, predicted, len(self.y), posterior, *sizes)
        if not (self.ensemble and self.ensemble.guide):
            return refits
        miss = math.sqrt(np.fmin(relative_error(actual, own), 1))
        tails = tail_errors(self.ensemble, self._moment_points, self.standard, miss)
        return refits.widened(self.spread * tails)

    def _relative_posterior(self, missed: float) -> Array:
        """The variances of the mean and the std, over `missed`, the held-out runs' squared error."""
        lost, points = self._projection[2], self._moment_points
        if not (self.ensemble and self._missed_variance + lost > 0):
            return np.full(2, 1 / len(self.y))
        variances = self.ensemble.moment_variances(points.z, points.weights) + lost / _MOMENT_POINTS
        # The std includes the variance that the fit expects to miss, and the held-out runs may disagree.
        disputed = (missed - (self.unexplained_std / self.spread) ** 2) / 2
        variances /= self._missed_variance + lost
        variances[1] += disputed**2 / (missed or 1)
        return variances
