"""The one result type of all solvers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from solvers.arrays import Array, Mask
from solvers.basis.derivatives import gradient
from solvers.basis.expansion import Expansion
from solvers.inputs import extrapolation
from solvers.inputs.declared_correlation import SENSITIVITY_NOTE
from solvers.inputs.points import uncopied
from solvers.inputs.space import InputSpace
from solvers.statistics.higher_moments import skewness_and_kurtosis
from solvers.statistics.intervals import Refits, student
from solvers.statistics.joint_statistics import JointStatistics, statistics
from solvers.statistics.moments import Moments

if TYPE_CHECKING:
    from solvers.statistics.output_distribution import OutputDistribution

GOOD_ERROR, FAIR_ERROR = 0.01, 0.1


def verdict(cv_error: float) -> str | None:
    """A plain word for an error: the fit misses under 1% of the variance, under 10%, or more."""
    if math.isnan(cv_error):
        return None
    return "good" if cv_error < GOOD_ERROR else "fair" if cv_error < FAIR_ERROR else "poor"


@dataclass(eq=False, repr=False)
class Result:
    """The statistics of one output. Errors are mean squared error over variance; NaN means undefined."""

    space: InputSpace
    runs: int
    """Model runs that it cost, failed ones included."""
    expansion: Expansion | None = None
    moments: Moments | None = None
    """Monte Carlo has these in place of an expansion."""
    loo_error: float = math.nan
    """Eq. 2.26. It takes the selected terms as given, so it is far too small; judge by `cv_error`."""
    candidates: int | None = None
    cross_validate: Callable[[], Refits] | None = None
    unexplained_std: float = 0.0
    """What a Bayesian fit expects of the output's std beyond that of its expansion."""
    stopped_by: str | None = None
    """`budget` or `tolerance`, for a solver that may stop at either."""
    failed_runs: int = 0
    true_error: float = math.nan
    """On validation runs."""
    notes: list[str] = field(default_factory=list)
    """What the user should know before trusting it."""

    def _expansion(self, purpose: str) -> Expansion:
        if self.expansion is None:
            raise ValueError(f"Monte Carlo builds no expansion, so it cannot {purpose}. Use another solver")
        return self.expansion

    @cached_property
    def _statistics(self) -> Expansion | JointStatistics:
        return statistics(self.space, self._expansion("give Sobol indices"))

    @property
    def sensitivity(self) -> str:
        """What `sobol_first`, `sobol_total` and `sobol` hold: `kucherenko` if inputs are correlated."""
        return "kucherenko" if self.space.dependent else "sobol"

    def _by_name(self, indices: Array | None) -> dict[str, float]:
        values = [math.nan] * self.space.dimension if indices is None else indices[:, 0].tolist()
        return dict(zip(self.space.names, values, strict=True))

    @property
    def mean(self) -> float:
        return self.moments.mean if self.moments else float(self._statistics.mean[0])

    @property
    def std(self) -> float:
        if self.moments:
            return self.moments.std
        return math.hypot(self._statistics.std[0], self.unexplained_std)

    @property
    def mean_se(self) -> float:
        """Monte Carlo's standard error of the mean."""
        return self.moments.mean_se if self.moments else math.nan

    @property
    def std_se(self) -> float:
        return self.moments.std_se if self.moments else math.nan

    def robust_objective(self, weight: float = 1.0) -> float:
        """μ + λσ. A negative weight suits an output that is to be large."""
        return self.mean + weight * self.std

    @cached_property
    def _distribution(self) -> OutputDistribution:
        from solvers.statistics.output_distribution import OutputDistribution, sample

        return OutputDistribution(sample(self.space, [self._expansion("give a distribution")])[0])

    @cached_property
    def _shape(self) -> tuple[float, float]:
        if self.std == 0:
            return math.nan, math.nan
        if (
            self.expansion
            and not self.space.dependent
            and (exact := skewness_and_kurtosis(self.space, self.expansion))
        ):
            return exact
        moments = self.moments or Moments.of(self._distribution.values)
        return moments.skewness, moments.kurtosis

    @property
    def skewness(self) -> float:
        return self._shape[0]

    @property
    def kurtosis(self) -> float:
        """The fourth standardised moment, which is 3 for a normal distribution."""
        return self._shape[1]

    def quantile(self, probability: ArrayLike) -> Array:
        return self._distribution.quantile(probability)

    def exceedance(self, threshold: ArrayLike) -> Array:
        """The probability that the output is above the threshold. Below about 1e-4 it is too coarse."""
        return self._distribution.exceedance(threshold)

    def density(self, value: ArrayLike) -> Array:
        return self._distribution.density(value)

    @cached_property
    def sobol_first(self) -> dict[str, float]:
        return self._by_name(self._statistics.sobol_first if self.expansion else None)

    @cached_property
    def sobol_total(self) -> dict[str, float]:
        return self._by_name(self._statistics.sobol_total if self.expansion else None)

    def sobol(self, *names: str, kind: str = "closed") -> float:
        """A group's share of the variance.

        `closed` counts the terms in no other input, `total` all terms that involve any of the group,
        and `interaction` those in all of the group and no other input. With correlated inputs, `closed` is
        what the group explains, `total` what is left when the others are known, and there is no third.
        """
        if unknown := [name for name in names if name not in self.space.names]:
            raise ValueError(f"{unknown[0]!r} is not one of the inputs: {', '.join(self.space.names)}")
        group = map(self.space.names.index, names)
        return float(self._statistics.sobol(group, kind)[0])

    @property
    def terms(self) -> int | None:
        return len(self.expansion.basis) if self.expansion else None

    @property
    def compression_ratio(self) -> float:
        """Eq. 1.3."""
        return self.terms / self.candidates if self.terms and self.candidates else math.nan

    @cached_property
    def refits(self) -> Refits:
        """It costs ten fits."""
        return self.cross_validate() if self.cross_validate else Refits.none(self.space.dimension)

    @property
    def held_out(self) -> tuple[Array, Array]:
        """The values, and their predictions by fits that did not see them."""
        return self.refits.actual, self.refits.predicted

    def interval(self, name: str, level: float = 0.95, *, x: ArrayLike | None = None) -> Any:
        """(low, high) for `mean` or `std`; a dict of them by input for `sobol_first` or `sobol_total`;
        and two arrays for `prediction` at the points `x`."""
        match name:
            case "mean" | "std" if self.moments:
                half = student(self.moments.count - 1, level) * getattr(self, f"{name}_se")
                value = getattr(self, name)
                return max(value - half, 0.0 if name == "std" else -math.inf), value + half
            case "mean":
                return self.refits.mean_interval(self.mean, level)
            case "std":
                return self.refits.std_interval(self.std, level)
            case "sobol_first" | "sobol_total":
                both = np.array([list(self.sobol_first.values()), list(self.sobol_total.values())])
                low, high = np.array(self.refits.sobol_intervals(both, self.std, level))[
                    :, int(name == "sobol_total")
                ]
                return dict(zip(self.space.names, zip(low.tolist(), high.tolist(), strict=True), strict=True))
            case "prediction" if x is not None:
                predicted, half = self.predict(x), self.refits.prediction_half_width(level)
                return predicted - half, predicted + half
        raise ValueError(f"{name!r} is not mean, std, sobol_first, sobol_total, or prediction with x")

    @property
    def cv_error(self) -> float:
        """Ten-fold cross-validation that repeats the selection of terms in each fold."""
        return self.refits.error

    @property
    def verdict(self) -> str | None:
        return verdict(self.cv_error)

    def _at_one_point(self, x: ArrayLike, values: Array) -> Array:
        return values[0] if np.shape(x) == (self.space.dimension,) and self.space.dimension > 1 else values

    def predict(self, x: ArrayLike) -> Array:
        """The surrogate at N × D physical points, or at a single point of D values."""
        values = self._expansion("predict").evaluate(self.space, uncopied(self.space, x), physical=True)
        return self._at_one_point(x, values[:, 0])

    def gradient(self, x: ArrayLike) -> Array:
        """The derivatives by the physical inputs: N × D, or D values at a single point."""
        values = gradient(self.space, self._expansion("give a gradient"), uncopied(self.space, x))
        return self._at_one_point(x, values[..., 0])

    def outside_support(self, x: ArrayLike) -> Mask:
        """For each point, whether some input has a value that its distribution cannot give."""
        return extrapolation.outside_support(self.space, uncopied(self.space, x))

    def far_from_runs(self, x: ArrayLike) -> Mask:
        """For each point, whether it is so far from the runs that its interval does not hold."""
        return extrapolation.far_from_runs(self.space, self.runs - self.failed_runs, uncopied(self.space, x))

    def __repr__(self) -> str:
        return f"Result(mean={self.mean:.6g}, std={self.std:.6g}, terms={self.terms}, runs={self.runs})"

    def __str__(self) -> str:
        lines = [f"mean {self.mean:.6g}, std {self.std:.6g}, from {self.runs} runs"]
        if self.moments:
            lines.append(f"standard errors {self.mean_se:.2g} and {self.std_se:.2g}")
        elif self.std == 0 and self.verdict is None:
            lines.append("the output is constant")
        elif self.verdict:
            (low, high), (least, most) = self.interval("mean"), self.interval("std")
            lines.append(f"95% intervals: mean {low:.6g} to {high:.6g}, std {least:.6g} to {most:.6g}")
            lines.append(f"{self.terms} terms, cv_error {self.cv_error:.2g}: the fit is {self.verdict}")
        if self.expansion and self.space.dependent:
            lines.append(SENSITIVITY_NOTE)
        return "\n".join([*lines, *self.notes])
