"""The built-in problems and kinds of model, by name. Each module is imported only when a study names it."""

from pkgutil import resolve_name

from problems.benchmarks import BENCHMARKS
from problems.flows import FLOWS
from problems.problem import BuiltIn, ModelSettings

BUILT_IN = {**BENCHMARKS, **FLOWS}

MODEL_KINDS = {
    "python": "problems.python.model:PythonSettings",
    "command": "problems.external.command_model:CommandSettings",
    "openfoam": "problems.openfoam.model:OpenFoamSettings",
}
"""By the key that selects the kind in a `model` section."""


def built_in(name: str) -> type[BuiltIn]:
    """The class of a built-in problem, by its name in `BUILT_IN`."""
    kind: type[BuiltIn] = resolve_name(BUILT_IN[name])
    return kind


def model_kind(key: str) -> type[ModelSettings]:
    """The settings class of a kind of model, by its key in `MODEL_KINDS`."""
    kind: type[ModelSettings] = resolve_name(MODEL_KINDS[key])
    return kind
