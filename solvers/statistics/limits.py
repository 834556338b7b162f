"""What the runs say of an output's distribution, apart from any fit."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """In the output's units. The defaults say nothing.

    Attributes:
        low, high: Bounds that the output plainly keeps.
        smallest, largest: The extreme values of the runs.
        failing_share: The probability of a region of the inputs in which the model fails.
        unseen_std: The RMS error to expect where the runs cannot show one, that region included.
        scatter: The std between repeats of a run, which the fit to their averages lacks.
        moments: The output's moments exist only below this order.
    """

    low: float = -math.inf
    high: float = math.inf
    smallest: float = math.nan
    largest: float = math.nan
    failing_share: float = 0.0
    unseen_std: float = 0.0
    scatter: float = 0.0
    moments: float = math.inf

    @property
    def is_bounded(self) -> bool:
        return self.low > -math.inf or self.high < math.inf


NO_LIMITS = Limits()
