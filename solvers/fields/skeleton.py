"""The principal modes of a field, and the components from which they are best read off.

The modes' own scores are not fitted. Each mixes the whole field, so it is far less sparse than a component
that depends on a few inputs nearby, and it has lost the sign and the zero that `auto` makes use of.
"""

from functools import cached_property

import numpy as np

from solvers.arrays import Array, Mask
from solvers.fields.field import column_blocks
from solvers.statistics.moments import ROUNDING

_MOST_RUNS = 1000
# Eigenvalues of a Gram matrix are rounding below about this share of their sum.
_FINEST = 1e-14
# The modes left out may add this share to the squared error of the fits.
_TRUNCATION_SHARE = 0.03
# A component counts by its own size down to this share of the typical std, and by the field's below it.
# Any lower, and the noise in nearly constant components would pass for modes.
_SMALL = 0.5
_FEWEST_MODES_IN_NOISE = 16
# The lower quartile of white noise's eigenvalues is at least 0.24 of their median.
_FLAT = 0.15


class Deviations:
    """A field's runs, N × C, about their mean and in a unit in which no square overflows."""

    def __init__(self, y: Array) -> None:
        low, high = y.min(axis=0), y.max(axis=0)
        self.varies: Mask = high - low > ROUNDING * np.maximum(-low, high)
        self.unit = float((high - low)[self.varies].max(initial=0)) or 1.0
        self._y, self._middle, self._shift = y, low / 2 + high / 2, np.zeros(y.shape[1])
        self.blocks = column_blocks(*y.shape)
        self.variances: Array = np.empty(y.shape[1])
        for block in self.blocks:
            values = self.of(block)
            self._shift[block] = values.mean(axis=0)
            values -= self._shift[block]
            self.variances[block] = np.einsum("ij,ij->j", values, values) / len(y)
        self.centre: Array = self._middle + self.unit * self._shift

    def __len__(self) -> int:
        return len(self._y)

    def of(self, components: slice | list[int], rows: slice = slice(None)) -> Array:
        """Those of some components."""
        values: Array = self._y[rows, components] - self._middle[components]
        values *= self.varies[components] / self.unit
        values -= self._shift[components]
        return values

    def combined(self, weights: Array, rows: slice = slice(None)) -> Array:
        """K × C: the sums of the runs with K × N weights."""
        sums = np.empty((len(weights), len(self.varies)))
        for block in self.blocks:
            sums[:, block] = weights @ self.of(block, rows)
        return sums


class Skeleton:
    """For a field that varies."""

    def __init__(self, deviations: Deviations) -> None:
        variances = deviations.variances
        sizes = variances + _SMALL**2 * variances[deviations.varies].mean()
        self.weights: Array = (sizes * np.mean(variances / sizes, where=deviations.varies)) ** -0.5
        """They make the components' mean variance 1."""
        self._deviations, self._rows = deviations, slice(None, None, -(-len(deviations) // _MOST_RUNS))
        self.components: list[int] = []

    @cached_property
    def _spectrum(self) -> tuple[Array, Array]:
        parts = (self._deviations.of(one, self._rows) * self.weights[one] for one in self._deviations.blocks)
        values, vectors = np.linalg.eigh(sum(part @ part.T for part in parts))
        kept = values > _FINEST * values.sum()
        return values[kept][::-1], vectors[:, kept][:, ::-1]

    def rank(self, error: float) -> int:
        """The modes that are worth keeping, beside fits that miss this share of the variance."""
        values = self._spectrum[0]
        left_out = np.cumsum(values[::-1])[::-1] / values.sum()
        worthwhile = (left_out > _TRUNCATION_SHARE * error) & ~(self._noise() & (left_out < 3 * error))
        return max(int(np.count_nonzero(worthwhile)), 1)

    def _noise(self) -> Mask:
        """The modes under the threshold of Gavish and Donoho (2014), if the spectrum ends flat."""
        values = self._spectrum[0]
        lower, median = np.quantile(values, [0.25, 0.5])
        shape = len(self._spectrum[1]), len(self.weights)
        ratio = min(shape) / max(shape)
        edge = np.polyval([0.56, -0.95, 1.82, 1.43], ratio) ** 2 * median * (lower > _FLAT * median)
        noise: Mask = (values < edge) & (np.arange(len(values)) >= _FEWEST_MODES_IN_NOISE)
        return noise

    def modes(self, count: int) -> Array:
        """At most `count` × C, orthonormal in the weighted components."""
        values, vectors = self._spectrum
        modes = self._deviations.combined((vectors[:, :count] / np.sqrt(values[:count])).T, self._rows)
        modes *= self.weights
        return modes

    def extend(self, modes: Array, count: int) -> list[int]:
        """Add components up to `count`, each where those before it leave the field least certain."""
        doubt = np.einsum("ij,ij->j", modes, modes)
        noise, covariance = 1e-6 * doubt.max(), np.eye(len(modes))
        open_ = doubt > 0
        for place in range(min(count, int(open_.sum()))):
            if place == len(self.components):
                self.components.append(int(np.where(open_, doubt, -np.inf).argmax()))
            component = self.components[place]
            gain = covariance @ modes[:, component]
            gain /= np.sqrt(gain @ modes[:, component] + noise)
            covariance -= np.outer(gain, gain)
            doubt -= (gain @ modes) ** 2
            open_[component] = False
        return self.components

    def leading(self, count: int) -> list[int]:
        """The few components that say most about the field."""
        modes = self.modes(count)
        return self.extend(modes, len(modes)).copy()
