"""How long a model's runs take, and so how many should travel together."""

import math
from dataclasses import dataclass

_CHEAP_SECONDS = 1e-3
_MAX_BATCH = 20_000


@dataclass
class Pace:
    batch: int = 1
    runs: int = 0
    seconds: float = 0.0

    def add(self, runs: int, seconds: float) -> None:
        self.runs += runs
        self.seconds += seconds

    def observe(self, runs: int, seconds: float, vectorised: bool) -> None:
        """Take note of one batch."""
        self.add(runs, seconds)
        if vectorised:
            # Rounding up lets a batch grow past a fixed cost per call.
            fitting = math.ceil(2.0 * runs / max(seconds, 1e-9))
        else:
            fitting = int(0.05 * runs / max(seconds, 1e-9))
        self.batch = max(1, min(fitting, max(8 * runs, self.batch), _MAX_BATCH))

    @property
    def cheap(self) -> bool:
        """Whether the fit, and not the model, is the cost."""
        return self.runs >= 8 and self.seconds < _CHEAP_SECONDS * self.runs
