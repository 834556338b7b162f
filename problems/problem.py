"""A problem: uncertain inputs, a model, and what is known of the answer."""

import json
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from problems.inputs.distributions import Input
from problems.model import Array, Model, Settings


@dataclass(frozen=True)
class Reference:
    """Known statistics of one output. The standard errors are 0 for a closed form."""

    mean: float
    std: float
    source: str
    mean_se: float = 0.0
    std_se: float = 0.0
    sobol_first: tuple[float, ...] | None = None
    sobol_total: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Problem:
    inputs: Mapping[str, Input]
    model: Model
    references: Mapping[str, Reference] = field(default_factory=dict)
    """By output name."""
    correlation: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.model.set_inputs(self.inputs)


class BuiltIn(Settings):
    """A built-in problem. Its fields are its parameters, and its docstring's first line is its summary."""

    version: ClassVar[int] = 1
    """Raise it when the outputs change, so that stored runs are not reused."""

    @abstractmethod
    def build(self) -> Problem: ...

    def formula(self, function: Callable[[Array], object]) -> Model:
        """Wrap a picklable function of N × D values as this problem's model."""
        parameters = json.dumps(self.model_dump(mode="json"), sort_keys=True)
        return Formula(function, f"{type(self).__name__} {self.version} {parameters}")


class Formula(Model):
    vectorised = True

    def __init__(self, function: Callable[[Array], object], identity: str) -> None:
        self.function = function
        self.identity = identity

    def fingerprint(self) -> dict[str, str]:
        return {"built-in model": self.identity}

    def run(self, x: Array, label: str) -> object:
        return self.function(x)
