"""How long a model's runs take, and so how many of them go into one batch."""

import math
from dataclasses import dataclass

_CHEAP_SECONDS = 1e-3
_MAX_BATCH = 20_000
_SECONDS_PER_BATCH, _SECONDS_PER_VECTORISED_BATCH = 0.05, 2.0


@dataclass
class Pace:
    """The size of a model's next batch, and the count and total time of its runs so far."""

    batch: int = 1
    runs: int = 0
    seconds: float = 0.0

    def add(self, runs: int, seconds: float) -> None:
        self.runs += runs
        self.seconds += seconds

    def observe(self, runs: int, seconds: float, vectorised: bool) -> None:
        """Add one batch, and size the next by its speed. A batch grows at most eightfold."""
        self.add(runs, seconds)
        if vectorised:
            # Rounding up lets a batch grow past a fixed cost per call.
            fitting = math.ceil(_SECONDS_PER_VECTORISED_BATCH * runs / max(seconds, 1e-9))
        else:
            fitting = int(_SECONDS_PER_BATCH * runs / max(seconds, 1e-9))
        self.batch = max(1, min(fitting, max(8 * runs, self.batch), _MAX_BATCH))

    @property
    def cheap(self) -> bool:
        """Whether runs are so quick that the fit, and not the model, takes most of the time."""
        return self.runs >= 8 and self.seconds < _CHEAP_SECONDS * self.runs
