"""The Bayesian model of `auto`: a weighted average of its members."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from solvers.arrays import Array
from solvers.basis.expansion import Expansion
from solvers.methods.auto.gaussian import GaussianMember
from solvers.methods.auto.local import LocalMember
from solvers.methods.auto.smooth import SmoothMember
from solvers.methods.auto.sparse import SparseMember

type Member = SmoothMember | LocalMember | SparseMember


_DRAW_REACH = 3


def _most_variance(predicted: Array) -> Array:
    """Polynomials allow anything in the inputs' tails, but an output errs by no more than its own size."""
    return 1 + predicted**2


def within_reach(rows: Array, predicted: Array) -> Array:
    """Other values for the same points, no further from the predictions than an output can err."""
    reach = _DRAW_REACH * np.sqrt(_most_variance(predicted))
    return np.clip(rows, predicted - reach, predicted + reach)


@dataclass(frozen=True)
class Ensemble:
    """A mixture of posteriors for the standardised output. Its methods take N × D standard coordinates.

    Attributes:
        members: Each with its weight.
        acquisition_model: The best member that has a covariance; None when the fit is exact.
    """

    members: list[tuple[float, Member]]
    acquisition_model: GaussianMember | None = None

    def _average(self, value: Callable[[Member], Array]) -> Array:
        average: Array = np.sum([weight * value(member) for weight, member in self.members], axis=0)
        return average

    def __call__(self, z: Array, noise: Array | float = 0.0) -> Array:
        """The predictions, with so many standard deviations of the noise added."""
        return self._average(lambda member: member(z, noise))

    @property
    def polynomial(self) -> Expansion | None:
        """The ensemble as an expansion, if it is one."""
        (_, first), *others = self.members
        return first.expansion if isinstance(first, SparseMember) and not others else None

    @property
    def fronts(self) -> int | None:
        """The most that a local member has; None if there is none."""
        return max((len(one.pairs) for _, one in self.members if isinstance(one, LocalMember)), default=None)

    def gradient(self, x: Array) -> Array:
        """The derivatives by the physical inputs at N × D physical points, as N × D."""
        return self._average(lambda member: member.gradient(x))

    def variance_within(self, z: Array) -> Array:
        """The average of the members' own posterior variances at each point."""
        return np.minimum(self._average(lambda member: member.variance(z)), _most_variance(self(z)))

    def _variants(self, z: Array) -> tuple[Array, Array]:
        """The predictions of each member under each draw of its hyperparameters, and their weights."""
        rows = [member.variants(z) for _, member in self.members]
        sizes = [len(one) for one in rows]
        return np.vstack(rows), np.repeat(np.divide([weight for weight, _ in self.members], sizes), sizes)

    def variance_between(self, z: Array) -> Array:
        """The variance among the members and their hyperparameters at each point."""
        rows, shares = self._variants(z)
        variances: Array = np.minimum(shares @ (rows - shares @ rows) ** 2, _most_variance(shares @ rows))
        return variances

    def draws(self, z: Array, count: int, rng: np.random.Generator) -> Array:
        """Outputs from the posterior, count × N."""
        counts = rng.multinomial(count, [weight for weight, _ in self.members]).tolist()
        parts = [one.draws(z, own, rng) for (_, one), own in zip(self.members, counts, strict=True) if own]
        return within_reach(rng.permutation(np.vstack(parts)), self(z))

    def left_out(self, z: Array, y: Array) -> Array:
        """As `GaussianMember.left_out`."""
        return self._average(lambda member: member.left_out(z, y))
