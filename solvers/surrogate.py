"""What a fit returns in place of the model."""

from dataclasses import dataclass
from typing import Protocol

from numpy.typing import ArrayLike

from solvers.arrays import Array
from solvers.basis.derivatives import gradient
from solvers.basis.expansion import Expansion
from solvers.inputs.points import Points
from solvers.inputs.space import InputSpace
from solvers.statistics.output_distribution import sample


class Posterior(Protocol):
    """What a Bayesian fit believes of the model at N × D physical points `x`."""

    def variance(self, x: ArrayLike) -> Array:
        """The expected squared error of the prediction at each point, noise included. N values."""

    def draws(self, x: ArrayLike, count: int, seed: int = 0) -> Array:
        """The values of `count` models that the runs allow, as count × N."""


class Surrogate(Protocol):
    """A cheap stand-in for one scalar output of the model."""

    @property
    def expansion(self) -> Expansion:
        """The surrogate as a polynomial chaos expansion: itself, or its projection on polynomials."""

    @property
    def is_expansion(self) -> bool:
        """Whether the expansion is the surrogate itself."""

    @property
    def moments(self) -> tuple[float, float] | None:
        """The output's mean and std, if they are not those of the expansion with `unexplained_std`."""

    @property
    def unexplained_std(self) -> float:
        """The part of the output's std that the fit expects beyond that of its expansion."""

    @property
    def posterior(self) -> Posterior | None:
        """None unless the fit is Bayesian."""

    def predict(self, points: Points, physical: bool = True) -> Array:
        """N values at N × D points, which are physical or in standard coordinates."""

    def gradient(self, x: Points) -> Array:
        """The derivatives by the physical inputs at N × D physical points, as N × D."""

    def sample(self) -> Array:
        """Its values at many quasi-random points of the inputs' distribution, with its noise."""


@dataclass(frozen=True, eq=False)
class PolynomialSurrogate:
    """The `Surrogate` that is an expansion and nothing more."""

    space: InputSpace
    expansion: Expansion
    unexplained_std: float = 0.0
    is_expansion = True
    posterior = None
    moments = None

    def predict(self, points: Points, physical: bool = True) -> Array:
        return self.expansion.evaluate(self.space, points, physical)[:, 0]

    def gradient(self, x: Points) -> Array:
        return gradient(self.space, self.expansion, x)[..., 0]

    def sample(self) -> Array:
        values: Array = sample(self.space, [self.expansion])[0]
        return values
