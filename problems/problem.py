"""A problem (uncertain inputs, a model and any known statistics), and the sections that describe one."""

import json
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

from problems.arguments import Arguments
from problems.inputs.distributions import Input
from problems.model import Array, Model, Settings


@dataclass(frozen=True)
class Reference:
    """Known statistics of one output, against which a solver's error is measured.

    Attributes:
        source: How the values were obtained.
        mean_se, std_se: Their standard errors, which are 0 unless they come from sampling.
        sobol_first, sobol_total: The D Sobol indices in the order of the inputs, if they are known.
    """

    mean: float
    std: float
    source: str
    mean_se: float = 0.0
    std_se: float = 0.0
    sobol_first: tuple[float, ...] | None = None
    sobol_total: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Problem:
    """A model with the distributions of its inputs.

    Attributes:
        inputs: The distributions by name, in the order of a point's values.
        references: Known statistics, by the name of the output.
        correlation: The correlations that the study file declares. Empty for independent inputs.
        constants: The inputs that do not vary.
        groups: The names of inputs that belong together, such as a morphing box's.
    """

    inputs: Mapping[str, Input]
    model: Model
    references: Mapping[str, Reference] = field(default_factory=dict)
    correlation: dict[str, Any] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)
    groups: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.model.set_inputs(self.inputs)


class ModelSettings(Settings):
    """The `model` section of a user's problem. Each kind of model has a subclass."""

    def own_inputs(self) -> dict[str, Input]:
        """The inputs that this section defines, such as a morphing box's. They follow the study's own."""
        return {}

    def own_groups(self) -> dict[str, list[str]]:
        """Those of `own_inputs` that belong together."""
        return {}

    def swept(self, folder: Path) -> list[tuple[dict[str, Any], Self]]:
        """One section for each combination of the values that this one sweeps, with those values by name."""
        return [({}, self)]

    @abstractmethod
    def build(self, names: Arguments | Sequence[str], folder: Path) -> Model:
        """Make the model, and check all that can be checked without a run.

        Args:
            names: What the model is given at a point, or the names of its values in their order.
            folder: The study file's folder, to which paths are relative.

        Raises:
            ModelError: If the model could not run at any point.
        """


class BuiltIn(Settings):
    """A built-in problem.

    A subclass declares its parameters as pydantic fields. `pce list` shows the first line of its docstring.
    Its class name is part of the key of its stored runs.
    """

    version: ClassVar[int] = 1
    """Increase it when the outputs change, so that stored runs are not reused."""

    @abstractmethod
    def build(self) -> Problem:
        """The problem with these parameters."""

    def formula(self, function: Callable[[Array], object]) -> Model:
        """Make this problem's model from a function.

        Args:
            function: Maps N × D points to N values, or to a dict of such outputs. It must be picklable.
        """
        parameters = json.dumps(self.model_dump(mode="json"), sort_keys=True)
        return Formula(function, f"{type(self).__name__} {self.version} {parameters}")


class Formula(Model):
    """The model of an analytic problem: a vectorised function, with a text as its fingerprint."""

    vectorised = True

    def __init__(self, function: Callable[[Array], object], identity: str) -> None:
        self.function = function
        self.identity = identity

    def fingerprint(self) -> dict[str, str]:
        return {"built-in model": self.identity}

    def run(self, x: Array, label: str) -> object:
        return self.function(x)
