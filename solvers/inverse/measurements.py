"""Measurements of an output, and their noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from solvers.arrays import Array, Integers
from solvers.fields.field import root_mean_square
from solvers.fields.result import AnyResult, FieldResult
from solvers.result import needed

# A floor on the noise, below which rounding errors would dominate the misfit.
_LEAST_SHARE_OF_STD, _LEAST_SHARE_OF_SIZE = 1e-8, 1e-14


@dataclass(frozen=True)
class Noise:
    """Independent normal noise, whose standard deviation is `absolute` plus `relative` times the value."""

    absolute: Array
    """In the output's units: one number, or one for each reading."""
    relative: float = 0.0


@dataclass(frozen=True, eq=False)
class Measurements:
    """The readings of one output, with its surrogate. A scalar is taken as a field of one component."""

    name: str
    result: AnyResult
    locations: Array
    """The L distinct components that were measured. A fraction lies between two components."""
    location_index: Integers
    """For each reading, its index in `locations`."""
    values: Array
    noise: Noise
    abscissa: tuple[str, Array] | None = None
    """The name and the values of a field's abscissa."""

    @property
    def is_field(self) -> bool:
        return isinstance(self.result, FieldResult)

    def interpolate(self, components: Array) -> Array:
        """An array of shape ... × C at the measured locations, ... × L, by linear interpolation."""
        below, above = np.floor(self.locations).astype(int), np.ceil(self.locations).astype(int)
        share = self.locations - below
        values: Array = components[..., below] * (1 - share) + components[..., above] * share
        return values

    def predict(self, x: Array) -> Array:
        """The expansion, on which the likelihood rests, at N × D points in physical units, as N × L."""
        result = self.result
        scores = needed(result.expansion, "calibrate").evaluate(result.space, x, physical=True)
        if not isinstance(result, FieldResult):
            return scores
        return np.asarray(
            self.interpolate(result.field.centre) + scores @ self.interpolate(result.field.modes)
        )

    @cached_property
    def unweighted_means(self) -> Array:
        """The mean of the readings at each location."""
        return np.bincount(self.location_index, self.values) / np.bincount(self.location_index)

    def averaged(self, sizes: Array) -> tuple[Array, Array, float]:
        """Average the repeats at each location, weighted by their precision.

        Args:
            sizes: The L values of which relative noise is a share.

        Returns:
            The L means, their L standard errors, and the chi-square of the readings about the means.
        """
        size = root_mean_square(np.append(self.values, self.result.mean))
        least = _LEAST_SHARE_OF_STD * root_mean_square(
            np.atleast_1d(self.result.std)
        ) + _LEAST_SHARE_OF_SIZE * (size or 1)
        noise = np.maximum(self.noise.absolute + self.noise.relative * sizes[self.location_index], least)
        weights = (noise.min() / noise) ** 2
        totals = np.bincount(self.location_index, weights)
        means = np.bincount(self.location_index, weights * self.values) / totals
        scatter = float(np.sum(((self.values - means[self.location_index]) / noise) ** 2))
        return means, np.maximum(noise.min() / np.sqrt(totals), least), scatter
