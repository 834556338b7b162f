"""What an error that no run can show adds to the standard errors of a fit."""

import math
from dataclasses import dataclass

import numpy as np

from solvers.arrays import Array

# The standard errors that an unseen RMS error adds, as shares of it, and for an index over the std.
_UNSEEN_MEAN, _UNSEEN_STD, _UNSEEN_SOBOL = 0.4, 0.4, 0.4
_UNSEEN_MOST = 2.2


@dataclass(frozen=True)
class Unseen:
    """What no held-out run can show.

    Attributes:
        std: The fit's, or one for each component of a field.
        share: The squared error to expect where no run is, over the variance.
        by_input: The part of that which bears on each input's indices.
        scatter: The std between repeats of a run, which the fit to their averages lacks.
        moments: The output's moments exist only below this order.
    """

    std: Array | float
    share: float
    by_input: Array
    scatter: Array | float
    moments: float

    def errors(self, runs: int) -> Array:
        """What it adds to `CrossValidation.moment_errors`, along the first axis."""
        unseen = math.sqrt(self.share) * np.asarray(self.std)
        whole = np.hypot(self.std, self.scatter)
        on_scatter = self.scatter * (self.scatter / np.where(whole, whole, 1)) / math.sqrt(2 * runs)
        errors = np.array(
            [
                _UNSEEN_MEAN * unseen,
                np.hypot(_UNSEEN_STD * unseen, on_scatter),
                unseen,
                np.hypot(unseen, self.scatter),
            ]
        )
        if self.moments <= 2:
            errors[[0, 1] if self.moments <= 1 else 1], errors[3] = math.inf, np.hypot(errors[3], whole)
        return errors

    @property
    def lacking_std(self) -> Array:
        """The most variation that the std may lack. An interaction can outweigh all the main effects."""
        return _UNSEEN_MOST * math.sqrt(self.share) * np.asarray(self.std)

    @property
    def sobol_errors(self) -> Array:
        return np.asarray(_UNSEEN_SOBOL * np.sqrt(self.by_input) + (self.moments <= 2))
