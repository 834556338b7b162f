"""What a solver returns for one output: its statistics, their intervals, and the surrogate."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike

from solvers.arrays import Array, Mask
from solvers.basis.expansion import Expansion
from solvers.inputs import extrapolation
from solvers.inputs.declared_correlation import SENSITIVITY_NOTE
from solvers.inputs.points import uncopied
from solvers.inputs.space import InputSpace
from solvers.statistics.higher_moments import skewness_and_kurtosis
from solvers.statistics.intervals import CrossValidation, Interval, verdict
from solvers.statistics.joint_statistics import JointStatistics, statistics
from solvers.statistics.limits import NO_LIMITS, Limits
from solvers.statistics.moments import Moments
from solvers.statistics.output_distribution import OutputDistribution, reach, with_tame_tails
from solvers.statistics.quantile_band import QuantileBand
from solvers.surrogate import Posterior, Surrogate

_EXACT = 1e-10
"""A smaller leave-one-out error is rounding."""


def needed[Part](part: Part | None, purpose: str) -> Part:
    """The surrogate or expansion that a purpose needs, which Monte Carlo lacks."""
    if part is None:
        raise ValueError(f"Monte Carlo builds no expansion, so it cannot {purpose}. Use another solver")
    return part


@dataclass(frozen=True, eq=False, repr=False)
class BaseResult[Value: (float, Array), Errors: CrossValidation](ABC):
    """What scalar outputs and fields share. Errors are mean squared error over variance, or else NaN.

    Attributes:
        runs: The model runs that it cost, failed ones included.
        loo_error: The leave-one-out error of Petrou (2025), Eq. 2.26. It takes the selected terms as
            given, so it is far too small; judge by `cv_error`.
        true_error: The error on validation runs.
        candidates: The number of terms that the expansion's were chosen from.
        stopped_by: `budget` or `tolerance`, for a solver that may stop at either.
        notes: What the user should know before trusting it.
        limits: What the runs say of the output's distribution, apart from the fit.
        further_runs: For a table that cannot show everything, physical points at which runs would.
        cross_validate: Computes `cross_validation`. It must survive pickling.
    """

    space: InputSpace
    runs: int
    _: KW_ONLY
    failed_runs: int = 0
    loo_error: float = math.nan
    true_error: float = math.nan
    candidates: int | None = None
    stopped_by: str | None = None
    notes: list[str] = field(default_factory=list)
    limits: Limits = NO_LIMITS
    further_runs: Array | None = None
    cross_validate: Callable[[], Errors]

    @property
    @abstractmethod
    def expansion(self) -> Expansion | None:
        """The polynomial chaos expansion; None for Monte Carlo."""

    @property
    @abstractmethod
    def mean(self) -> Value: ...

    @property
    @abstractmethod
    def std(self) -> Value: ...

    @abstractmethod
    def predict(self, x: ArrayLike) -> Array: ...

    @abstractmethod
    def _indices(self) -> Array:
        """The first-order and the total indices, 2 × D."""

    @abstractmethod
    def _group_index(self, columns: list[int], kind: str) -> float: ...

    @abstractmethod
    def _moment_interval(self, name: str, level: float) -> tuple[Value, Value]: ...

    @abstractmethod
    def _distribution_interval(self, name: str, level: float, at: ArrayLike | None) -> tuple[Any, Any]: ...

    def with_scatter(self, scatter: Array | float) -> Self:
        """The result whose std includes this std between repeated runs. A scalar's is in its `limits`."""
        return self

    @cached_property
    def _sobol(self) -> Array:
        return self._indices() if self.expansion else np.full((2, self.space.dimension), math.nan)

    @property
    def sobol_first(self) -> dict[str, float]:
        """Each input's first-order index; NaN for a constant output and for Monte Carlo."""
        return dict(zip(self.space.names, self._sobol[0].tolist(), strict=True))

    @property
    def sobol_total(self) -> dict[str, float]:
        """Each input's total index."""
        return dict(zip(self.space.names, self._sobol[1].tolist(), strict=True))

    def _columns(self, names: Sequence[str]) -> list[int]:
        if unknown := [name for name in names if name not in self.space.names]:
            raise ValueError(f"{unknown[0]!r} is not one of the inputs: {', '.join(self.space.names)}")
        return [self.space.names.index(name) for name in names]

    def sobol(self, *names: str, kind: str = "closed") -> float:
        """The share of the variance that belongs to a group of inputs.

        Args:
            kind: `closed` counts the terms in no other input, `total` all terms that involve any of the
                group, and `interaction` those in all of the group and no other input. With correlated
                inputs, `closed` is what the group explains, `total` what is left when the others are
                known, and there is no third.
        """
        return self._group_index(self._columns(names), kind)

    def sobol_interval(self, *names: str, kind: str = "closed", level: float = 0.95) -> Interval:
        """The interval of a group's `closed` or `total` index."""
        if kind not in ("closed", "total"):
            raise ValueError(f"kind must be closed or total, not {kind!r}")
        inside = np.isin(np.arange(self.space.dimension), self._columns(names))
        errors = self.cross_validation.for_group(inside, kind)
        low, high = errors.sobol_intervals(np.array(self.sobol(*names, kind=kind)), self.std, level)
        return float(low), float(high)

    @property
    def sensitivity(self) -> str:
        """Which indices those are: `sobol`, or `kucherenko` if inputs are correlated."""
        return "kucherenko" if self.space.dependent else "sobol"

    def robust_objective(self, weight: float = 1.0) -> Value:
        """μ + λσ, where λ is the weight. A negative one suits an output that is to be large."""
        return self.mean + weight * self.std

    @property
    def terms(self) -> int | None:
        """The number of terms in the expansion."""
        return len(self.expansion.basis) if self.expansion else None

    @property
    def compression_ratio(self) -> float:
        """The terms as a share of the candidates: Petrou (2025), Eq. 1.3."""
        return self.terms / self.candidates if self.terms and self.candidates else math.nan

    @cached_property
    def cross_validation(self) -> Errors:
        """The ten-fold cross-validation. Computed on first use, by ten more fits."""
        return self.cross_validate()

    @property
    def held_out(self) -> tuple[Array, Array]:
        """The runs' values, and their predictions by fits that did not see them."""
        return self.cross_validation.actual, self.cross_validation.predicted

    @property
    def cv_error(self) -> float:
        """The error by a cross-validation that repeats the whole fit, and that expected where no run is."""
        return self.cross_validation.error

    @property
    def verdict(self) -> str | None:
        """`good`, `fair` or `poor`, by the larger of `cv_error` and `true_error`; None without either."""
        return verdict(self.cv_error, self.true_error)

    @property
    def judged_by(self) -> str:
        """The error that the verdict rests on, as text."""
        is_validated = self.true_error > self.cv_error or math.isnan(self.cv_error)
        return f"true_error {self.true_error:.2g}" if is_validated else f"cv_error {self.cv_error:.2g}"

    @overload
    def interval(self, name: Literal["mean", "std"], level: float = ...) -> tuple[Value, Value]: ...
    @overload
    def interval(self, name: Literal["skewness", "kurtosis"], level: float = ...) -> Interval: ...
    @overload
    def interval(
        self, name: Literal["quantile", "exceedance", "density"], level: float = ..., *, at: ArrayLike
    ) -> tuple[Array, Array]: ...
    @overload
    def interval(
        self, name: Literal["sobol_first", "sobol_total"], level: float = ...
    ) -> dict[str, Interval]: ...
    @overload
    def interval(
        self, name: Literal["prediction"], level: float = ..., *, x: ArrayLike
    ) -> tuple[Array, Array]: ...
    def interval(
        self, name: str, level: float = 0.95, *, x: ArrayLike | None = None, at: ArrayLike | None = None
    ) -> tuple[Value, Value] | Interval | dict[str, Interval] | tuple[Array, Array]:
        """The interval (low, high) that holds a true value with the probability `level`.

        Args:
            name: `mean`, `std`, `skewness` or `kurtosis`; `sobol_first` or `sobol_total`, for a dict by
                input; `prediction`, with `x`; or `quantile`, `exceedance` or `density`, with `at`.
            x: The N × D physical points of a prediction.
            at: The argument of the method of that name: probabilities, thresholds or values.
        """
        match name:
            case "mean" | "std":
                return self._moment_interval(name, level)
            case "sobol_first" | "sobol_total":
                ends = np.array(self.cross_validation.sobol_intervals(self._sobol, self.std, level))
                rows = ends[:, 1 if name == "sobol_total" else 0].T.tolist()
                return {one: (low, high) for one, (low, high) in zip(self.space.names, rows, strict=True)}
            case "prediction" if x is not None:
                predicted, half = self.predict(x), self.cross_validation.prediction_half_width(level)
                low, high = np.clip([predicted - half, predicted + half], self.limits.low, self.limits.high)
                return low, high
            case "skewness" | "kurtosis":
                return self._distribution_interval(name, level, None)
            case "quantile" | "exceedance" | "density" if at is not None:
                return self._distribution_interval(name, level, at)
        raise ValueError(
            f"{name!r} is not mean, std, skewness, kurtosis, sobol_first, sobol_total, prediction with x, "
            "or quantile, exceedance or density with at"
        )

    def outside_support(self, x: ArrayLike) -> Mask:
        """For each physical point, whether some input has a value that its distribution cannot give."""
        return extrapolation.outside_support(self.space, uncopied(self.space, x))

    def far_from_runs(self, x: ArrayLike) -> Mask:
        """For each physical point, whether it is so far from the runs that its interval does not hold."""
        return extrapolation.far_from_runs(self.space, self.runs - self.failed_runs, uncopied(self.space, x))

    def _shaped_like(self, x: ArrayLike, values: Array) -> Array:
        """The values without their first axis, if `x` is a single point."""
        return values[0] if np.shape(x) == (self.space.dimension,) and self.space.dimension > 1 else values

    @abstractmethod
    def _summary(self) -> list[str]: ...

    def __str__(self) -> str:
        lines: list[str] = self._summary()
        if self.verdict:
            lines.append(f"{self.terms} terms, {self.judged_by}: the fit is {self.verdict}")
        if self.expansion and self.space.dependent:
            lines.append(SENSITIVITY_NOTE)
        return "\n".join([*lines, *self.notes])


@dataclass(frozen=True, eq=False, repr=False)
class Result(BaseResult[float, CrossValidation]):
    """The statistics of a scalar output, and the surrogate that they come from."""

    surrogate: Surrogate | None

    @property
    def expansion(self) -> Expansion | None:
        return self.surrogate.expansion if self.surrogate else None

    @property
    def posterior(self) -> Posterior | None:
        """For `auto`: pointwise variances and draws. None for a surrogate that is a plain expansion."""
        return self.surrogate.posterior if self.surrogate else None

    @cached_property
    def _statistics(self) -> Expansion | JointStatistics:
        return statistics(self.space, needed(self.expansion, "give Sobol indices"))

    @property
    def mean(self) -> float:
        own = needed(self.surrogate, "give a mean").moments
        return own[0] if own else float(self._statistics.mean[0])

    @property
    def std(self) -> float:
        surrogate = needed(self.surrogate, "give a std")
        parts = (
            surrogate.moments[1:]
            if surrogate.moments
            else (self._statistics.std[0], surrogate.unexplained_std)
        )
        return math.hypot(*parts, self.limits.scatter)

    @property
    def mean_se(self) -> float:
        """Monte Carlo's standard error of the mean; NaN for a fit."""
        return math.nan

    std_se = mean_se

    def _moment_interval(self, name: str, level: float) -> Interval:
        if name == "mean":
            return self.cross_validation.mean_interval(self.mean, level)
        return self.cross_validation.std_interval(self.std, level)

    def _indices(self) -> Array:
        return np.array([self._statistics.sobol_first[:, 0], self._statistics.sobol_total[:, 0]])

    def _group_index(self, columns: list[int], kind: str) -> float:
        return float(self._statistics.sobol(columns, kind)[0])

    @cached_property
    def _is_exact(self) -> bool:
        """Whether the surrogate is a polynomial that misses nothing, so that even its far tails hold."""
        surrogate = needed(self.surrogate, "give a distribution")
        doubts = surrogate.unexplained_std, self.loo_error > _EXACT, self.limits.scatter
        return surrogate.is_expansion and not any(doubts)

    @cached_property
    def _distribution(self) -> OutputDistribution:
        values, limits = needed(self.surrogate, "give a distribution").sample(), self.limits
        if limits.scatter:
            values = values + limits.scatter * np.random.default_rng(0).normal(size=len(values))
        if not self._is_exact and limits.moments == math.inf:
            values = with_tame_tails(values, limits.smallest, limits.largest)
        return OutputDistribution(self._bounded(values))

    def _bounded(self, values: Array) -> Array:
        if self.limits.is_bounded and not self._is_exact:
            return np.clip(values, self.limits.low, self.limits.high)
        return values

    @cached_property
    def _band(self) -> QuantileBand:
        limits = self.limits
        if self._is_exact:
            limits = replace(limits, low=-math.inf, high=math.inf)
        runs = self.runs - self.failed_runs
        return QuantileBand.of(self._distribution, self.cross_validation, limits, self.std, runs)

    def _distribution_interval(self, name: str, level: float, at: ArrayLike | None) -> tuple[Any, Any]:
        if at is not None:
            ends: tuple[Array, Array] = getattr(self._band, name)(at, level)
            return (ends[0], np.maximum(ends[1], self.exceedance(at))) if name == "exceedance" else ends
        value = getattr(self, name)
        return self._band.shape(name, value, level) if math.isfinite(value) else (value, value)

    @cached_property
    def _shape(self) -> tuple[float, float]:
        if self.std == 0 or self.limits.moments <= 2:
            return math.nan, math.nan
        exact = None
        if self._is_exact and self.expansion and not self.space.dependent:
            exact = skewness_and_kurtosis(self.space, self.expansion)
        if not exact and (moments := Moments.of(self._distribution.values)).spread:
            exact = moments.skewness, moments.kurtosis
        skewness, kurtosis = exact or (math.nan, math.nan)
        return (
            skewness if self.limits.moments > 3 else math.nan,
            kurtosis if self.limits.moments > 4 else math.inf,
        )

    @property
    def skewness(self) -> float:
        """The third standardised moment."""
        return self._shape[0]

    @property
    def kurtosis(self) -> float:
        """The fourth standardised moment, which is 3 for a normal distribution."""
        return self._shape[1]

    def quantile(self, probability: ArrayLike) -> Array:
        """The value that the output stays below with each probability."""
        return self._distribution.quantile(probability)

    def exceedance(self, threshold: ArrayLike) -> Array:
        """The probability of an output above each threshold. It is never 0: 1.1e-5 is an upper bound."""
        found = self._distribution.exceedance(threshold)
        # Of an output that never varied, the surrogate knows no more than the runs do.
        return found if self.std else np.maximum(found, min(reach(self.runs - self.failed_runs), 1))

    def density(self, value: ArrayLike) -> Array:
        """The output's probability density at each value."""
        return self._distribution.density(value)

    def predict(self, x: ArrayLike) -> Array:
        """The surrogate's N values at N × D physical points, or its value at a single point."""
        values = needed(self.surrogate, "predict").predict(uncopied(self.space, x))
        return self._shaped_like(x, self._bounded(values))

    def gradient(self, x: ArrayLike) -> Array:
        """The derivatives by the physical inputs: N × D, or D values at a single point."""
        surrogate = needed(self.surrogate, "give a gradient")
        slopes = surrogate.gradient(points := uncopied(self.space, x))
        slopes[:, self.space.are_words] = math.nan
        if self.limits.is_bounded:
            values = surrogate.predict(points)
            slopes[np.abs(self._bounded(values) - values) > 0] = 0
        return self._shaped_like(x, slopes)

    def __repr__(self) -> str:
        return f"Result(mean={self.mean:.6g}, std={self.std:.6g}, terms={self.terms}, runs={self.runs})"

    def _summary(self) -> list[str]:
        lines = [f"mean {self.mean:.6g}, std {self.std:.6g}, from {self.runs} runs"]
        if not self.surrogate:
            lines.append(f"standard errors {self.mean_se:.2g} and {self.std_se:.2g}")
        elif not math.isnan(self.cv_error):
            (low, high), (least, most) = self.interval("mean"), self.interval("std")
            lines.append(f"95% intervals: mean {low:.6g} to {high:.6g}, std {least:.6g} to {most:.6g}")
        elif self.std == 0:
            lines.append("the output is constant")
        return lines
