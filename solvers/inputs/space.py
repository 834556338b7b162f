"""The input map: between physical values, standard coordinates and probabilities."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy import special

from solvers.arrays import Array, Integers
from solvers.inputs.copula import gaussian_copula
from solvers.inputs.declared_correlation import nested, pairs
from solvers.inputs.hermite_series import SCORES, WEIGHTS
from solvers.inputs.marginals import Marginal, are_samples, marginal
from solvers.inputs.measured import checked_samples
from solvers.inputs.polynomials import recurrence_table

MAX_DIMENSION = 2000
_NOTABLE_SHARE = 0.1


class InputSpace:
    """The inputs' joint law. All points are N × D, with columns in the order of `names`.

    Standard coordinates and polynomials are each input's own, so they are correlated if the inputs are.
    """

    def __init__(self, inputs: Mapping[str, Any], correlation: Any = None) -> None:
        if not isinstance(inputs, Mapping) or not inputs:
            raise ValueError('inputs must map names to distributions, as in {"a": stats.norm(0, 1)}')
        if len(inputs) > MAX_DIMENSION:
            raise ValueError(f"there are {len(inputs):,} inputs, and the limit is {MAX_DIMENSION:,}")
        self.names = tuple(inputs)
        self.distributions = dict(inputs)
        self.dimension = len(inputs)
        self.marginals: list[Marginal] = []
        built: dict[int, Marginal] = {}
        for name, distribution in inputs.items():
            try:
                if id(distribution) not in built:
                    built[id(distribution)] = marginal(distribution)
            except ValueError as error:
                raise ValueError(f"input {name!r}: {error}") from None
            self.marginals.append(built[id(distribution)])
            if are_samples(distribution):
                self.distributions[name] = checked_samples(distribution)
        try:
            declared, by_name = pairs(correlation, self.names), dict(zip(inputs, self.marginals, strict=True))
            self.copula = gaussian_copula(declared, by_name) if declared else None
        except ValueError as error:
            raise ValueError(f"correlation: {error}") from None
        self.correlation, self.dependent = nested(declared), bool(declared)
        self.regular = not (self.dependent or any(one.samples for one in self.marginals))
        """False where correlations or measured outliers leave rare regions in which polynomials are large."""
        self._loc = np.array([m.loc for m in self.marginals])
        self._scale = np.array([m.scale for m in self.marginals])
        self._transforms = [(d, m.transform) for d, m in enumerate(self.marginals) if m.transform]
        self._a = np.array([m.family.a for m in self.marginals]).T[:, :, None]
        self._b = np.array([m.family.b for m in self.marginals]).T[:, :, None]

    def _columns_by(self, attribute: str) -> Iterator[tuple[Any, list[int] | slice]]:
        columns: dict[Any, list[int]] = {}
        for d, one in enumerate(self.marginals):
            columns.setdefault(getattr(one, attribute), []).append(d)
        for function, shared in columns.items():
            yield function, shared if len(columns) > 1 else slice(None)

    def points(self, x: Any) -> Array:
        """A user's points as N × D. A table's columns are matched by name, and an array's by position."""
        if hasattr(x, "keys"):
            if missing := [name for name in self.names if name not in x]:
                raise ValueError(f"x has no column {missing[0]!r}; its columns are {list(x.keys())}")
            x = np.column_stack([x[name] for name in self.names])
        points = np.asarray(x, dtype=float)
        if points.ndim < 2 and (self.dimension == 1 or points.size == self.dimension):
            points = points.reshape(-1, self.dimension)
        if points.ndim != 2 or points.shape[1] != self.dimension:
            raise ValueError(f"x must be N × {self.dimension}, a column per input, not {points.shape}")
        return points

    def to_standard(self, x: Array) -> Array:
        z: Array = (x - self._loc) / self._scale
        for d, transform in self._transforms:
            with np.errstate(invalid="ignore", divide="ignore"):
                z[:, d] = transform.forward(z[:, d])
        return z

    def slopes(self, x: Array) -> Array:
        """dz/dx at physical points."""
        slopes: Array = np.ones_like(x) / self._scale
        for d, transform in self._transforms:
            with np.errstate(invalid="ignore", divide="ignore"):
                slopes[:, d] *= transform.slope((x[:, d] - self._loc[d]) / self._scale[d])
        return slopes

    def to_physical(self, z: Array) -> Array:
        t = z.copy() if self._transforms else z
        for d, transform in self._transforms:
            t[:, d] = transform.inverse(z[:, d])
        x: Array = self._loc + self._scale * t
        return x

    def _each(self, function: str, points: Array) -> Array:
        values = np.empty_like(points, dtype=float)
        for apply, columns in self._columns_by(function):
            values[:, columns] = apply(points[:, columns])
        return values

    def quantiles(self, unit: Array) -> Array:
        """Standard coordinates that follow the joint law, from uniform points of the unit cube."""
        if not self.copula:
            return self.marginal_quantiles(unit)
        return self.from_scores(special.ndtri(unit))

    def marginal_quantiles(self, probabilities: Array) -> Array:
        """Each input's own quantiles, in standard coordinates. The inverse of `probabilities`."""
        return self._each("quantile", probabilities)

    def probabilities(self, z: Array) -> Array:
        return self._each("cdf", z)

    def from_scores(self, u: Array) -> Array:
        """Standard coordinates that follow the joint law, from independent standard normal ones."""
        if self.copula:
            u = u.astype(float)
            u[:, self.copula.inputs] = u[:, self.copula.inputs] @ self.copula.factor.T
        return self._each("from_score", u)

    def scores(self, z: Array) -> Array:
        """The inverse of `from_scores`."""
        u = self._each("to_score", z)
        if self.copula:
            u[:, self.copula.inputs] = self.copula.decorrelate(u[:, self.copula.inputs])
        return u

    def log_density(self, z: Array) -> Array:
        """Of the joint law of the standard coordinates, N values."""
        values: Array = self._each("log_density", z).sum(axis=1)
        if self.copula:
            values += self.copula.log_density(self._each("to_score", z)[:, self.copula.inputs])
        return values

    def notes_on(self, z: Array) -> list[str]:
        """What to know of a fit to runs at these points: they may miss the samples that matter most."""
        notes = []
        for d, one in enumerate(self.marginals):
            if one.samples:
                values, low, high = one.from_score(SCORES), z[:, d].min(), z[:, d].max()
                far = np.abs(values - (low + high) / 2) > high - low
                if (share := WEIGHTS @ (far * values**2)) > _NOTABLE_SHARE:
                    notes.append(
                        f"{self.names[d]} has samples far beyond all the runs, which hold "
                        f"{min(share, 1):.0%} of its variance. The statistics extrapolate to them: add runs "
                        "there, or remove outliers."
                    )
        return notes

    def polynomials(self, z: Array, degree: int, inputs: Integers | slice = slice(None)) -> Array:
        """The univariate polynomials of the chosen inputs, as (degree + 1) × inputs × N."""
        return recurrence_table(self._a[:, inputs], self._b[:, inputs], z.T[inputs], degree)
