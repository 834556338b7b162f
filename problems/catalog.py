"""The names that a study file may use. Each module is imported only when a study names it."""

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
"""By the key of the `model` table that selects the kind."""


def built_in(name: str) -> type[BuiltIn]:
    kind: type[BuiltIn] = resolve_name(BUILT_IN[name])
    return kind


def model_kind(key: str) -> type[ModelSettings]:
    kind: type[ModelSettings] = resolve_name(MODEL_KINDS[key])
    return kind
