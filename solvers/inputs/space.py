"""The inputs' joint distribution, and the maps between physical values, standard coordinates and scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from solvers.arrays import Array, Integers
from solvers.inputs.copula import gaussian_copula
from solvers.inputs.declared_correlation import nested, pairs
from solvers.inputs.hermite_series import SCORES, WEIGHTS
from solvers.inputs.marginals import Map, Marginal, are_samples, marginal
from solvers.inputs.measured import checked_samples
from solvers.inputs.polynomials import evaluate_recurrence

MAX_DIMENSION = 2000
# Measured values far beyond the runs get a note if they hold more than this share of an input's variance.
_NOTABLE_SHARE = 0.1


class InputSpace:
    """The joint distribution of the inputs: their marginals, joined by a Gaussian copula.

    Points are N × D, with columns in the order of `names`, in one of three coordinates:

    - x, *physical*: what the model takes.
    - z, *standard*: each input's own standard variable, in which its polynomials are orthonormal. These are
      correlated if the inputs are.
    - u, *scores*: independent standard normal variables.

    Args:
        inputs: By name, each input's distribution, measured samples, or values with their weights.
        correlation: The correlations, in any form that `declared_correlation.pairs` reads.

    Attributes:
        names: The inputs' names.
        dimension: Their number, D.
        distributions: By name, each input as it was given. Samples are sorted.
        marginals: Each input's `Marginal`.
        correlation: The correlations as nested dictionaries, as in a study file.
        copula: The copula, or None if the inputs are independent.
        dependent: Whether any inputs are correlated.
        regular: Whether no input is correlated or measured. Correlations and measured outliers leave rare
            regions in which the polynomials are large.
        levels: The values of each discrete input, by its column.
        are_discrete, are_words: For each input.
        highest_powers: The degree at which each input's polynomials end.
        direction_inputs, first_directions: Each of the `directions`' input, and each input's first.

    Raises:
        ValueError: If a distribution or a correlation is invalid. The message names it.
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
            if are_samples(distribution) and not self.marginals[-1].levels:
                self.distributions[name] = checked_samples(distribution)
        try:
            declared, by_name = pairs(correlation, self.names), dict(zip(inputs, self.marginals, strict=True))
            self.copula = gaussian_copula(declared, by_name) if declared else None
        except ValueError as error:
            raise ValueError(f"correlation: {error}") from None
        self.correlation, self.dependent = nested(declared), bool(declared)
        self.regular = not (self.dependent or any(one.samples for one in self.marginals))
        self.levels = {d: one.levels for d, one in enumerate(self.marginals) if one.levels}
        self.are_discrete = np.array([one.levels is not None for one in self.marginals])
        self.are_words = np.array([bool(one.levels and one.levels.words) for one in self.marginals])
        self.highest_powers: Integers = np.array([one.family.highest for one in self.marginals])
        counts = np.where(self.are_words, self.highest_powers, 1)
        self.direction_inputs: Integers = np.repeat(np.arange(self.dimension), counts)
        self.first_directions: Integers = counts.cumsum() - counts
        self._loc = np.array([m.loc for m in self.marginals])
        self._scale = np.array([m.scale for m in self.marginals])
        self._transforms = [(d, m.transform) for d, m in enumerate(self.marginals) if m.transform]
        self._a = np.array([m.family.a for m in self.marginals]).T[:, :, None]
        self._b = np.array([m.family.b for m in self.marginals]).T[:, :, None]

    def points(self, x: Any) -> Array:
        """A user's points as N × D. A table's columns are matched by name, an array's by position."""
        if hasattr(x, "keys"):
            if missing := [name for name in self.names if name not in x]:
                raise ValueError(f"x has no column {missing[0]!r}; its columns are {list(x.keys())}")
            x = np.column_stack([self.encoded(d, x[name]) for d, name in enumerate(self.names)])
        elif self.are_words.any() and (cells := np.asarray(x, object)).size % self.dimension == 0:
            columns = cells.reshape(-1, self.dimension).T
            x = np.reshape(
                np.transpose([self.encoded(d, one.tolist()) for d, one in enumerate(columns)]), cells.shape
            )
        points = np.asarray(x, dtype=float)
        if points.ndim < 2 and (self.dimension == 1 or points.size == self.dimension):
            points = points.reshape(-1, self.dimension)
        if points.ndim != 2 or points.shape[1] != self.dimension:
            raise ValueError(f"x must be N × {self.dimension}, a column per input, not {points.shape}")
        return points

    def encoded(self, d: int, column: Any) -> Any:
        """One input's column with its words, if it has any, as physical values."""
        try:
            return self.levels[d].encoded(np.atleast_1d(column)) if self.are_words[d] else column
        except ValueError as error:
            raise ValueError(f"input {self.names[d]!r}: {error}") from None

    def decoded(self, x: Array) -> list[list[Any]]:
        """The D columns of physical points as a user gives them, with words and whole numbers."""
        return [
            self.levels[d].decoded(one) if d in self.levels else one.tolist() for d, one in enumerate(x.T)
        ]

    def directions(self, z: Array) -> Array:
        """The inputs with mean 0 and std 1 at N points, as rows. An input of k words has k − 1 rows."""
        if not self.are_words.any():
            return np.asarray(self.polynomials(z, 1)[1])
        powers = 1 + np.arange(len(self.direction_inputs)) - self.first_directions[self.direction_inputs]
        return np.asarray(self.polynomials(z, int(powers.max()))[powers, self.direction_inputs])

    def to_standard(self, x: Array) -> Array:
        """The standard coordinates z of physical points x."""
        z: Array = (x - self._loc) / self._scale
        for d, transform in self._transforms:
            with np.errstate(invalid="ignore", divide="ignore"):
                z[:, d] = transform.forward(z[:, d])
        return z

    def slopes(self, x: Array) -> Array:
        """Each input's derivative dz/dx at physical points, N × D."""
        slopes: Array = np.ones_like(x) / self._scale
        for d, transform in self._transforms:
            with np.errstate(invalid="ignore", divide="ignore"):
                slopes[:, d] *= transform.slope((x[:, d] - self._loc[d]) / self._scale[d])
        return slopes

    def to_physical(self, z: Array) -> Array:
        """The physical points x that have the standard coordinates z."""
        t = z.copy() if self._transforms else z
        for d, transform in self._transforms:
            t[:, d] = transform.inverse(z[:, d])
        x: Array = self._loc + self._scale * t
        for d, levels in self.levels.items():
            x[:, d] = levels.snapped(x[:, d])
        return x

    def _by_marginal(self, method: str, points: Array) -> Array:
        """Apply that method of each marginal to its column. Columns that share it take one call."""
        columns: dict[Map, list[int]] = {}
        for d, one in enumerate(self.marginals):
            columns.setdefault(getattr(one, method), []).append(d)
        values = np.empty_like(points, dtype=float)
        for function, shared in columns.items():
            chosen = shared if len(columns) > 1 else slice(None)
            values[:, chosen] = function(points[:, chosen])
        return values

    def quantiles(self, unit: Array) -> Array:
        """Standard coordinates that follow the joint distribution, from uniform points of the unit cube."""
        return self.from_scores(special.ndtri(unit)) if self.copula else self.marginal_quantiles(unit)

    def medians(self) -> Array:
        """The physical point at which each input has its median."""
        point: Array = self.to_physical(self.marginal_quantiles(np.full((1, self.dimension), 0.5)))[0]
        return point

    def marginal_quantiles(self, probabilities: Array) -> Array:
        """Each input's own quantiles in standard coordinates, whatever the copula."""
        return self._by_marginal("quantile", probabilities)

    def probabilities(self, z: Array) -> Array:
        """Each input's own CDF at the standard coordinates z."""
        return self._by_marginal("cdf", z)

    def from_scores(self, u: Array) -> Array:
        """Standard coordinates with the joint distribution, from independent standard normal scores."""
        if self.copula:
            u = u.astype(float)
            u[:, self.copula.inputs] = u[:, self.copula.inputs] @ self.copula.factor.T
        return self._by_marginal("from_score", u)

    def scores(self, z: Array) -> Array:
        """The independent standard normal scores of the standard coordinates z. It inverts `from_scores`."""
        u = self._by_marginal("to_score", z)
        if self.copula:
            u[:, self.copula.inputs] = self.copula.decorrelate(u[:, self.copula.inputs])
        return u

    def notes_on(self, z: Array) -> list[str]:
        """A warning for each measured input with much of its variance far beyond the runs at the points z."""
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
        """The values of each input's orthonormal polynomials, from which `IndexSet.evaluate` builds terms.

        Args:
            z: Points in standard coordinates, N × D.
            degree: The highest degree.
            inputs: The columns to evaluate. By default, all.

        Returns:
            An array of (degree + 1) × inputs × N.
        """
        return evaluate_recurrence(self._a[:, inputs], self._b[:, inputs], z.T[inputs], degree)
