"""Any continuous distribution, restricted to an interval."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


class Truncated:
    """A frozen `scipy.stats` distribution, conditioned on lying between `low` and `high`.

    It has only the methods that bases and designs use. `scipy.stats.truncate` is no substitute: it takes
    only scipy's newer kind of distribution, whose converted classes cannot be pickled for the workers.

    Attributes:
        parent: The distribution before truncation.
        mass: The parent's probability of the interval.
    """

    def __init__(self, parent: Any, low: float, high: float) -> None:
        self.parent = parent
        start, end = parent.support()
        self.low, self.high = max(low, float(start)), min(high, float(end))
        self.mass = float(self._between(self.low, self.high)) if self.low < self.high else 0.0

    def _between(self, low: ArrayLike, high: ArrayLike) -> Any:
        # The survival function avoids cancellation in the upper tail.
        below = self.parent.cdf(low)
        return np.where(
            below < 0.5, self.parent.cdf(high) - below, self.parent.sf(low) - self.parent.sf(high)
        )

    def _quantile(self, below: Any, above: Any) -> Any:
        below = self.parent.cdf(self.low) + below * self.mass
        above = self.parent.sf(self.high) + above * self.mass
        x = np.where(below < 0.5, self.parent.ppf(below), self.parent.isf(above))
        return np.clip(x, self.low, self.high)

    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def logpdf(self, x: Any) -> Any:
        inside = (x >= self.low) & (x <= self.high)
        return np.where(inside, self.parent.logpdf(x) - np.log(self.mass), -np.inf)

    def cdf(self, x: Any) -> Any:
        return self._between(self.low, np.clip(x, self.low, self.high)) / self.mass

    def sf(self, x: Any) -> Any:
        return self._between(np.clip(x, self.low, self.high), self.high) / self.mass

    def ppf(self, probability: Any) -> Any:
        return self._quantile(probability, 1 - probability)

    def isf(self, probability: Any) -> Any:
        return self._quantile(1 - probability, probability)
