"""Sample moments that can be merged, so that Monte Carlo never needs all its values at once."""

import math
from dataclasses import dataclass

import numpy as np

from solvers.arrays import Array


@dataclass(frozen=True)
class Moments:
    """The first four moments of a sample. `a + b` gives those of two samples together.

    No power of the values themselves is stored, so nothing overflows.

    Attributes:
        count: The number of values, n.
        mean: Their mean.
        spread: Their standard deviation with the divisor n.
        skewness: Their third standardised moment.
        kurtosis: Their fourth standardised moment, which is 3 for a normal distribution.
    """

    count: int = 0
    mean: float = 0.0
    spread: float = 0.0
    skewness: float = 0.0
    kurtosis: float = 0.0

    @classmethod
    def of(cls, values: Array) -> Moments:
        """The moments of these values."""
        if not len(values):
            return cls()
        mean, spread, standard = standardise(values)
        squares = standard * standard
        count = len(values)
        return cls(count, mean, spread, float(squares @ standard) / count, float(squares @ squares) / count)

    def __add__(self, other: Moments) -> Moments:
        if not (self.count and other.count):
            return self if self.count else other
        count = self.count + other.count
        mean = self.mean + (other.mean - self.mean) * (other.count / count)
        unit = max(self.spread, other.spread, abs(other.mean - self.mean))
        if unit <= ROUNDING * abs(mean):
            return Moments(count, mean)
        second = third = fourth = 0.0
        for part in (self, other):
            weight, s, shift = part.count / count, part.spread / unit, (part.mean - mean) / unit
            skew = part.skewness * s**3
            second += weight * (s**2 + shift**2)
            third += weight * (skew + 3 * shift * s**2 + shift**3)
            fourth += weight * (part.kurtosis * s**4 + 4 * shift * skew + 6 * (shift * s) ** 2 + shift**4)
        return Moments(count, mean, unit * math.sqrt(second), third / second**1.5, fourth / second**2)

    @property
    def std(self) -> float:
        """The sample standard deviation, with the divisor n − 1."""
        return self.spread * math.sqrt(self.count / (self.count - 1))

    @property
    def mean_se(self) -> float:
        """The standard error of the mean."""
        return self.std / math.sqrt(self.count)

    @property
    def std_se(self) -> float:
        """The standard error of `std`, to first order, from the variance of a sample variance."""
        excess = self.kurtosis - (self.count - 3) / (self.count - 1)
        return self.std * math.sqrt(max(excess, 0) / self.count) / 2


ROUNDING = 4 * float(np.finfo(float).eps)
"""Values that differ by less than this share of their size are taken to be the same."""


def standardise(values: Array) -> tuple[float, float, Array]:
    """The mean, the standard deviation (with the divisor n), and (values − mean) / std, without overflow.

    Values that differ only by rounding have a std of 0, and are standardised to 0.
    """
    low, high = float(values.min()), float(values.max())
    middle, width = low / 2 + high / 2, high - low
    if width <= ROUNDING * max(abs(low), abs(high)):
        return middle, 0.0, np.zeros_like(values)
    scaled = (values - middle) / width
    centre = float(scaled.sum()) / len(values)
    scaled -= centre
    spread = math.sqrt(scaled.dot(scaled) / len(values))
    return middle + centre * width, spread * width, scaled / spread
