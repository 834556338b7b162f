"""The result for an output with many components."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn, cast

import numpy as np
from numpy.typing import ArrayLike

from solvers.arrays import Array
from solvers.basis.derivatives import gradient
from solvers.basis.expansion import Expansion
from solvers.fields.field import Field
from solvers.fields.refits import FieldRefits
from solvers.inputs.declared_correlation import SENSITIVITY_NOTE
from solvers.inputs.designs import design
from solvers.inputs.points import uncopied
from solvers.result import Result
from solvers.statistics.covariances import Covariances, covariances

QUANTILE_POINTS = 2**12
_BLOCK = 512


@dataclass(eq=False, repr=False, kw_only=True)
class FieldResult(Result):
    """Statistics have the C components as their last axis. Errors and `sobol_*` are summed over them."""

    field: Field

    @property
    def components(self) -> int:
        return len(self.field.centre)

    @property
    def errors(self) -> FieldRefits:
        return cast(FieldRefits, self.refits)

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
    def mean(self) -> Any:
        return self.field(self._scores.mean)

    @property
    def std(self) -> Any:
        return np.hypot(self._explained_std, self.field.unexplained_std)

    @property
    def mean_se(self) -> Any:
        return math.nan if self.expansion else self.errors.pointwise_errors[0]

    @property
    def std_se(self) -> Any:
        return math.nan if self.expansion else self.errors.pointwise_errors[1]

    def _pointwise(self, parts: Array) -> dict[str, Array]:
        whole = self._variances(self._scores.covariance)
        whole[whole == 0] = math.nan
        return {
            name: self._variances(part) / whole for name, part in zip(self.space.names, parts, strict=True)
        }

    @cached_property
    def sobol_first_pointwise(self) -> dict[str, Array]:
        """NaN where a component is constant."""
        return self._pointwise(self._scores.first)

    @cached_property
    def sobol_total_pointwise(self) -> dict[str, Array]:
        return self._pointwise(self._scores.total)

    def _aggregated(self, parts: Array) -> dict[str, float]:
        """The pointwise indices, averaged with the variances as weights (Gamboa et al., 2014)."""
        modes = self.field.modes / (self._directions[0].max() or 1)
        overlaps = modes @ modes.T
        whole = float(np.vdot(self._scores.covariance, overlaps)) or math.nan
        return dict(zip(self.space.names, (np.tensordot(parts, overlaps) / whole).tolist(), strict=True))

    @cached_property
    def sobol_first(self) -> dict[str, float]:
        return self._aggregated(self._scores.first)

    @cached_property
    def sobol_total(self) -> dict[str, float]:
        return self._aggregated(self._scores.total)

    def component(self, index: int) -> Result:
        """One component's expansion, for its density, its higher moments or its group indices."""
        scores = self._expansion("give a component's result")
        coefficients = scores.coefficients @ self.field.modes[:, [index]]
        coefficients[0] += self.field.centre[index]
        unexplained = float(self.field.unexplained_std[index])
        return Result(
            self.space, self.runs, Expansion(scores.basis, coefficients), unexplained_std=unexplained
        )

    def _one_at_a_time(self, *arguments: object, **keywords: object) -> NoReturn:
        raise ValueError("a field gives this for one component at a time: call it on result.component(i)")

    sobol = density = _one_at_a_time

    @cached_property
    def _shape(self) -> tuple[float, float]:
        self._one_at_a_time()

    @cached_property
    def _sampled_scores(self) -> Array:
        z = self.space.quantiles(design("sobol", self.space.dimension, 0).points(0, QUANTILE_POINTS))
        return self._expansion("give a distribution").evaluate(self.space, z)

    def _sorted_blocks(self) -> Any:
        for start in range(0, self.components, _BLOCK):
            block = slice(start, start + _BLOCK)
            values = self.field.modes[:, block].T @ self._sampled_scores.T + self.field.centre[block, None]
            values.sort()
            yield values

    def quantile(self, probability: ArrayLike) -> Array:
        wanted = np.asarray(probability, float)
        if not ((wanted >= 0) & (wanted <= 1)).all():
            raise ValueError(f"a probability lies between 0 and 1, such as 0.95; {wanted} does not")
        ranks = np.rint(wanted * (QUANTILE_POINTS - 1)).astype(int)
        return np.concatenate([values.T[ranks] for values in self._sorted_blocks()], axis=-1)

    def exceedance(self, threshold: ArrayLike) -> Array:
        """For one threshold. Below about 0.005 it is too coarse."""
        limit = np.asarray(threshold, float).item()
        return np.concatenate([np.mean(values > limit, axis=1) for values in self._sorted_blocks()])

    def interval(self, name: str, level: float = 0.95, *, x: ArrayLike | None = None) -> Any:
        """Each component's own interval; for the indices, that of the aggregated ones."""
        on_mean, on_std, on_prediction = self.errors.half_widths(level)
        match name:
            case "mean":
                return self.mean - on_mean, self.mean + on_mean
            case "std":
                std, miss = self.std, self.errors.pointwise_errors[2]
                least = np.sqrt(np.maximum(std - miss, 0)) * np.sqrt(std + miss)
                return np.maximum(least - on_std, 0), np.hypot(std, miss) + on_std
            case "prediction" if x is not None:
                predicted = self.predict(x)
                return predicted - on_prediction, predicted + on_prediction
        return super().interval(name, level, x=x)

    def predict(self, x: ArrayLike) -> Array:
        """N × C, or C values at a single point."""
        scores = self._expansion("predict").evaluate(self.space, uncopied(self.space, x), physical=True)
        return self._at_one_point(x, self.field(scores))

    def gradient(self, x: ArrayLike) -> Array:
        """N × D × C, or D × C at a single point."""
        scores = gradient(self.space, self._expansion("give a gradient"), uncopied(self.space, x))
        return self._at_one_point(x, scores @ self.field.modes)

    def __repr__(self) -> str:
        return f"FieldResult(components={self.components}, terms={self.terms}, runs={self.runs})"

    def __str__(self) -> str:
        mean, std = self.mean, self.std
        lines = [
            f"a field of {self.components:,} components, from {self.runs} runs",
            f"mean {mean.min():.6g} to {mean.max():.6g}, std {std.min():.6g} to {std.max():.6g}",
        ]
        if self.verdict:
            lines.append(f"{self.terms} terms, cv_error {self.cv_error:.2g}: the fit is {self.verdict}")
        return "\n".join([*lines, *[SENSITIVITY_NOTE] * self.space.dependent, *self.notes])
