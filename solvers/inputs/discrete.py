"""An input that takes only certain values: whole numbers, listed numbers, or words.

A word's physical value is its place in alphabetical order, from 0. No method depends on that order: each
of the k − 1 polynomials of k words counts as being of degree 1.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solvers.arrays import Array, Integers, Mask
from solvers.inputs.polynomials import MAX_DEGREE, Family

MOST_WORDS, MOST_VALUES = 30, 1_000_000
FEW_VALUES = 30
_LARGEST_COUNT = 1e6
"""A whole number past this is a measurement in small units, such as a modulus in pascals."""
_NEGLIGIBLE_TAIL = 1e-12
_ORTHONORMAL = 1e-7


def _is_word(value: object) -> bool:
    return isinstance(value, str | bool | np.bool_)


def has_few_values(samples: Array) -> bool:
    """Whether samples are those of a discrete input: two of being whole, few and repeated."""
    count = len(np.unique(samples))
    are_whole = bool((samples == samples.round()).all() and np.abs(samples).max() <= _LARGEST_COUNT)
    return are_whole + (count <= FEW_VALUES) + (len(samples) >= 2 * count) >= 2


class Levels:
    """The values of a discrete input, and their probabilities.

    Args:
        weights: A weight for each value. They need not sum to 1.

    Attributes:
        values: The physical values, in rising order.
        given: The weights as they were given, in the same order.
        words: What each stands for, if they are words.
        mean, std: Of the physical values, from which the standard variable z is (x − mean) / std.
    """

    def __init__(self, weights: Mapping[Any, float]) -> None:
        try:
            given = {value: float(weight) for value, weight in weights.items()}
        except TypeError, ValueError:
            raise ValueError(
                'a dict must map each value to its weight, as in {"steel": 2, "iron": 1}'
            ) from None
        if not all(0 <= weight < math.inf for weight in given.values()):
            raise ValueError("its weights must be finite, and not negative")
        kept = [value for value, weight in given.items() if weight]
        if len(kept) < 2:
            raise ValueError("it has only one value, so it is not uncertain. Make it a constant")
        self.words: tuple[Any, ...] | None = None
        if any(map(_is_word, kept)):
            if len(kept) > MOST_WORDS:
                raise ValueError(f"it has {len(kept):,} different words, and the limit is {MOST_WORDS}")
            self.words = tuple(kept := sorted(kept, key=str))
        else:
            kept.sort()
        self.values: Array = np.arange(len(kept), dtype=float) if self.words else np.array(kept, float)
        if not np.isfinite(self.values).all():
            raise ValueError("its values must be finite")
        self.given = {value: given[value] for value in kept}
        self.weights: Array = np.array(list(self.given.values())) / math.fsum(given.values())
        self.mean = float(self.weights @ self.values)
        self.std = float(np.hypot.reduce(np.sqrt(self.weights) * (self.values - self.mean)))
        self._nodes = (self.values - self.mean) / self.std
        self._below = np.append(0, self.weights.cumsum())

    @classmethod
    def of_samples(cls, samples: NDArray[Any]) -> Levels:
        values, counts = np.unique(samples, return_counts=True)
        return cls(dict(zip(values.tolist(), counts.tolist(), strict=True)))

    @classmethod
    def of_distribution(cls, distribution: Any) -> Levels:
        """From a discrete distribution with the classic methods of `scipy.stats`, less its farthest tails."""
        if hasattr(kind := getattr(distribution, "dist", distribution), "xk"):
            values = kind.xk + (distribution.support()[0] - kind.xk[0])
            return cls(dict(zip(values.tolist(), kind.pk.tolist(), strict=True)))
        low, high = distribution.support()
        if math.isnan(low):
            raise ValueError("its parameters are outside its domain")
        middle = float(distribution.ppf(0.5))
        # A search for a far quantile of a heavy tail would not end.
        reach = MOST_VALUES / 2
        if high - low > MOST_VALUES and distribution.pmf([middle - reach, middle + reach]).max() > 1e-20:
            raise ValueError(f"it has over {MOST_VALUES:,} likely values. Give it a continuous distribution")
        if high - low > MOST_VALUES:
            low, high = distribution.ppf(_NEGLIGIBLE_TAIL), distribution.isf(_NEGLIGIBLE_TAIL)
        values = np.arange(low, high + 1, dtype=float)
        weights = distribution.pmf(values)
        return cls(dict(zip(values.tolist(), (weights * (weights > _NEGLIGIBLE_TAIL)).tolist(), strict=True)))

    @cached_property
    def family(self) -> Family:
        """The discrete orthonormal polynomials, by Lanczos' method. Those of k values end at degree k − 1."""
        a, b = np.zeros(MAX_DEGREE + 1), np.append(0, np.ones(MAX_DEGREE))
        vectors, highest = [np.sqrt(self.weights)], min(len(self.values) - 1, MAX_DEGREE)
        for n in range(highest + 1):
            following = self._nodes * vectors[n]
            a[n] = following @ vectors[n]
            if n < highest:
                for vector in vectors * 2 if len(self.values) < 1000 else vectors[-2:]:
                    following -= (following @ vector) * vector
                b[n + 1] = np.linalg.norm(following)
                vectors.append(following / b[n + 1])
        # The recurrence loses its digits at high degrees, where values are far apart.
        errors = np.linalg.norm(Family(a, b)(self._nodes, highest) * vectors[0] - vectors, axis=1)
        highest = int(np.argmax(np.append(errors, math.inf) > (1e-4 if self.words else _ORTHONORMAL))) - 1
        a[highest + 1 :], b[highest + 1 :] = 0, 1
        return Family(a, b, highest)

    def places(self, x: Array) -> Integers:
        """The index of the value nearest to each physical x."""
        return np.searchsorted((self.values[1:] + self.values[:-1]) / 2, x)

    def holds(self, x: Array, rounding: float = 1e-3) -> Mask:
        """Whether each physical x is one of the values, to within a share of their smallest gap."""
        return np.asarray(np.abs(x - self.values[self.places(x)]) <= rounding * np.diff(self.values).min())

    def snapped(self, x: Array) -> Array:
        """The same values without their rounding errors."""
        return np.where(self.holds(x, 1e-6), self.values[self.places(x)], x)

    def quantile(self, probability: Array) -> Array:
        return np.asarray(self._nodes[np.searchsorted(self._below[1:-1], probability, side="right")])

    def cdf(self, z: Array) -> Array:
        """The middle of each value's share of the probability, which `quantile` takes back to that value."""
        return np.asarray(np.interp(z, self._nodes, self._below[:-1] + self.weights / 2))

    def encoded(self, column: NDArray[Any]) -> Array:
        """The physical values of words, in any letter case. A missing word gives NaN, and a number stays."""
        assert self.words
        if column.dtype.kind in "fiu" and not any(not _is_word(word) for word in self.words):
            return column.astype(float)
        codes = {str(word).casefold(): float(place) for place, word in enumerate(self.words)}
        codes |= {str(word): float(place) for place, word in enumerate(self.words)}
        found, inverse = np.unique(column.astype(str), return_inverse=True)
        values = []
        for word in found.tolist():
            # A spreadsheet may have been given it after an apostrophe.
            code = codes.get(word, codes.get(word.strip().removeprefix("'").casefold(), math.nan))
            if math.isnan(code) and word not in ("", "nan", "None", "<NA>"):
                raise ValueError(f"{word!r} is not one of its words: {', '.join(map(str, self.words))}")
            values.append(code)
        return np.array(values)[inverse]

    @cached_property
    def given_values(self) -> list[Any]:
        """As a model gets them: words, or whole numbers as `int`."""
        is_whole = (self.values == self.values.round()).all() and np.abs(self.values).max() < 2**53
        return list(self.words or (self.values.astype(int) if is_whole else self.values).tolist())

    def decoded(self, x: Array) -> list[Any]:
        """Physical values as a user gives them. One that is no level stays a number."""
        found = zip(self.places(x).tolist(), self.holds(x, 1e-6).tolist(), x.tolist(), strict=True)
        return [self.given_values[place] if is_level else number for place, is_level, number in found]
