"""The result for an output with many components."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from solvers.arrays import Array
from solvers.basis.derivatives import gradient
from solvers.basis.expansion import Expansion
from solvers.fields.cross_validation import FieldCrossValidation
from solvers.fields.field import Field
from solvers.inputs.designs import design
from solvers.inputs.points import uncopied
from solvers.result import BaseResult, Result, needed
from solvers.statistics.covariances import Covariances, covariances
from solvers.statistics.intervals import CrossValidation
from solvers.statistics.joint_statistics import statistics
from solvers.statistics.output_distribution import probabilities, reach
from solvers.surrogate import PolynomialSurrogate

QUANTILE_POINTS = 2**12
_BLOCK = 512


@dataclass(frozen=True, eq=False, repr=False)
class FieldResult(BaseResult[Array, FieldCrossValidation]):
    """The statistics of an output with C components, which are the last axis of each array.

    Errors, `sobol_first` and `sobol_total` are summed over the components. For one component's density
    and higher moments, use `component`.

    Attributes:
        scores: The expansion of the field's K scores; None for Monte Carlo.
        field: How the components follow from the scores.
    """

    scores: Expansion | None
    field: Field

    @property
    def expansion(self) -> Expansion | None:
        return self.scores

    @property
    def components(self) -> int:
        return len(self.field.centre)

    @property
    def errors(self) -> FieldCrossValidation:
        """The errors of each component, and their covariance."""
        return self.cross_validation

    @cached_property
    def _scores(self) -> Covariances:
        if self.expansion is None:
            unknown = np.empty((self.space.dimension, 0, 0))
            return Covariances(np.empty(0), np.empty((0, 0)), unknown, unknown)
        return covariances(self.space, self.expansion)

    @cached_property
    def _directions(self) -> tuple[Array, Array]:
        """Each component's size, and its modes in that unit."""
        sizes = np.abs(self.field.modes).max(axis=0, initial=0)
        return sizes, self.field.modes / np.where(sizes > 0, sizes, 1)

    def _variances(self, covariance: Array) -> Array:
        """In the unit of each component's size."""
        directions = self._directions[1]
        variances: Array = np.maximum(np.einsum("ij,ij->j", covariance @ directions, directions), 0)
        return variances

    @cached_property
    def _explained_std(self) -> Array:
        return self._directions[0] * np.sqrt(self._variances(self._scores.covariance))

    @property
    def mean(self) -> Array:
        return self.field(self._scores.mean)

    @property
    def std(self) -> Array:
        return np.hypot(self._explained_std, self.field.unexplained_std)

    @property
    def mean_se(self) -> Array | float:
        return math.nan if self.expansion else self.errors.pointwise_errors[0]

    @property
    def std_se(self) -> Array | float:
        return math.nan if self.expansion else self.errors.pointwise_errors[1]

    def pointwise_indices(self, kind: str) -> Iterator[tuple[str, Array]]:
        """Each input with its "first" or "total" index at each component, made one input at a time."""
        whole = self._variances(self._scores.covariance)
        whole[whole == 0] = math.nan
        for name, part in zip(self.space.names, getattr(self._scores, kind), strict=True):
            yield name, self._variances(part) / whole

    @cached_property
    def sobol_first_pointwise(self) -> dict[str, Array]:
        """NaN where a component is constant."""
        return dict(self.pointwise_indices("first"))

    @cached_property
    def sobol_total_pointwise(self) -> dict[str, Array]:
        return dict(self.pointwise_indices("total"))

    def _indices(self) -> Array:
        """The pointwise indices, averaged with the variances as weights (Gamboa et al., 2014)."""
        modes = self.field.modes / (self._directions[0].max() or 1)
        overlaps = modes @ modes.T
        whole = float(np.vdot(self._scores.covariance, overlaps)) or math.nan
        return (
            np.array([np.tensordot(one, overlaps) for one in (self._scores.first, self._scores.total)])
            / whole
        )

    def _group_index(self, columns: list[int], kind: str) -> float:
        scores = needed(self.scores, "give Sobol indices")
        # Scores whose variances add up to that of the field.
        modes = self.field.modes / (self._directions[0].max() or 1)
        turned = Expansion(scores.basis, scores.coefficients @ np.linalg.qr(modes.T, "r").T)
        found = statistics(self.space, turned)
        variances = (found.std / (found.std.max(initial=0) or math.nan)) ** 2
        return float(np.nan_to_num(found.sobol(columns, kind)) @ variances / (variances.sum() or math.nan))

    def component(self, index: int) -> Result:
        """One component's own result, for its density, its higher moments or its group indices."""
        scores = needed(self.scores, "give a component's result")
        coefficients = scores.coefficients @ self.field.modes[:, [index]]
        coefficients[0] += self.field.centre[index]
        unexplained = float(self.field.unexplained_std[index])
        surrogate = PolynomialSurrogate(self.space, Expansion(scores.basis, coefficients), unexplained)
        none = partial(CrossValidation.none, self.space.dimension)
        return Result(self.space, self.runs, surrogate, cross_validate=none)

    def _only_by_component(self, *arguments: object, **keywords: object) -> NoReturn:
        raise ValueError("a field gives this for one component at a time: call it on result.component(i)")

    sobol = density = _distribution_interval = _only_by_component
    skewness = kurtosis = property(_only_by_component)

    def with_scatter(self, scatter: Array | float) -> Self:
        return replace(
            self, field=replace(self.field, unexplained_std=np.hypot(self.field.unexplained_std, scatter))
        )

    @cached_property
    def _sampled_scores(self) -> Array:
        z = self.space.quantiles(design("sobol", self.space.dimension, 0).points(0, QUANTILE_POINTS))
        return needed(self.scores, "give a distribution").evaluate(self.space, z)

    def _bounded(self, values: Array) -> Array:
        return (
            np.clip(values, self.limits.low, self.limits.high, out=values)
            if self.limits.is_bounded
            else values
        )

    def _sorted_blocks(self) -> Iterator[Array]:
        for start in range(0, self.components, _BLOCK):
            block = slice(start, start + _BLOCK)
            values = self.field.modes[:, block].T @ self._sampled_scores.T + self.field.centre[block, None]
            values.sort()
            yield self._bounded(values)

    def quantile(self, probability: ArrayLike) -> Array:
        """Each component's quantile, for one probability or several."""
        ranks = np.rint(probabilities(probability) * (QUANTILE_POINTS - 1)).astype(int)
        return np.concatenate([values.T[ranks] for values in self._sorted_blocks()], axis=-1)

    def exceedance(self, threshold: ArrayLike) -> Array:
        """Each component's probability of being above one threshold. It is never 0: 7e-4 is a bound."""
        limit = np.asarray(threshold, float).item()
        shares = np.concatenate([np.mean(values > limit, axis=1) for values in self._sorted_blocks()])
        return np.asarray(np.maximum(shares, reach(QUANTILE_POINTS)))

    def _moment_interval(self, name: str, level: float) -> tuple[Array, Array]:
        on_mean, on_std, _ = self.errors.half_widths(level)
        if name == "mean":
            return self.mean - on_mean, self.mean + on_mean
        std, miss = self.std, self.errors.pointwise_errors[2]
        least = np.sqrt(np.maximum(std - miss, 0)) * np.sqrt(std + miss)
        return np.maximum(least - on_std, 0), np.hypot(std, miss) + on_std

    def predict(self, x: ArrayLike) -> Array:
        """N × C, or C values at a single point."""
        scores = needed(self.scores, "predict").evaluate(self.space, uncopied(self.space, x), physical=True)
        return self._shaped_like(x, self._bounded(self.field(scores)))

    def gradient(self, x: ArrayLike) -> Array:
        """N × D × C, or D × C at a single point."""
        scores = gradient(self.space, needed(self.scores, "give a gradient"), uncopied(self.space, x))
        scores[:, self.space.are_words] = math.nan
        return self._shaped_like(x, scores @ self.field.modes)

    def __repr__(self) -> str:
        return f"FieldResult(components={self.components}, terms={self.terms}, runs={self.runs})"

    def _summary(self) -> list[str]:
        mean, std = self.mean, self.std
        return [
            f"a field of {self.components:,} components, from {self.runs} runs",
            f"mean {mean.min():.6g} to {mean.max():.6g}, std {std.min():.6g} to {std.max():.6g}",
        ]


type AnyResult = Result | FieldResult
"""The result for an output of either kind."""
