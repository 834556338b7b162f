"""What the user counts as accurate enough, and which values of the output matter to them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.errors import BadInput
from harness.study.settings import choose

ERRORS = {
    "moment_error": "error of mean and std",
    "mean_error": "error of the mean",
    "std_error": "error of the std",
    "sobol_error": "error of the Sobol indices",
    "true_error": "prediction error on validation runs",
    "cv_error": "cross-validation error",
}


@dataclass(frozen=True)
class Goal:
    """The accuracy that settings are judged by, and the statistics that the user asks for."""

    tolerance: float = 0.01
    """The largest acceptable relative error."""
    confidence: float = 0.9
    """The share of seeds that must be within the tolerance."""
    error: str | None = None
    """One of `ERRORS`. By default the first of moment_error, true_error and cv_error that a case has."""
    weight: float = 1.0
    """λ in the robust objective μ + λσ."""
    thresholds: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """Values whose exceedance probability is wanted, by output name. The empty name means every output."""

    @property
    def tolerance_text(self) -> str:
        return f"{100 * self.tolerance:g}%"

    def in_words(self, error: str) -> str:
        """The goal as a phrase, such as "the error of the std within 1% on 90% of seeds"."""
        return f"the {ERRORS[error]} within {self.tolerance_text} on {100 * self.confidence:g}% of seeds"

    def __post_init__(self) -> None:
        for name, example in (("tolerance", "0.02 or 2%"), ("confidence", "0.9 or 90%")):
            if not 0 < (value := getattr(self, name)) < 1:
                raise BadInput(f"the {name} must lie between 0 and 1, such as {example}, not {value:g}")
        if self.error is not None:
            object.__setattr__(self, "error", choose(self.error, ERRORS, "error", "error"))
        if not math.isfinite(self.weight):
            raise BadInput(f"the weight must be a finite number, not {self.weight}")
        for values in self.thresholds.values():
            if not all(map(math.isfinite, values)):
                raise BadInput(f"a threshold must be a finite number, not {values}")
