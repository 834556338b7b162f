"""Random fields among a model's inputs: the solver sees their coefficients, and the model their values."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from problems.arguments import Arguments
from problems.inputs.distributions import Input
from problems.model import Array, ModelError
from problems.random_field import FieldExpansion, Fields


def coefficient_names(name: str, field: FieldExpansion) -> list[str]:
    """Those of a random field k are k_1, k_2, …"""
    return [f"{name}_{number}" for number in range(1, len(field.modes.shares) + 1)]


def scalar_inputs(declared: Mapping[str, Any], fields: Fields) -> dict[str, Any]:
    """The declared inputs, with each random field k replaced by its coefficients."""
    inputs, expansions = {}, fields.expansions()
    for name, one in declared.items():
        if name not in expansions:
            inputs[name] = one
            continue
        names = coefficient_names(name, expansions[name])
        if taken := declared.keys() & names:
            raise ModelError(f"{min(taken)} is the name of a coefficient of the field {name}. Rename either")
        inputs |= dict.fromkeys(names, one.coefficient)
    return inputs


def _called_at(function: Callable[..., object], arguments: Arguments, _scalars: Array) -> object:
    return function(**arguments.at(_scalars))


def with_fields(
    model: Callable[..., object], inputs: Mapping[str, Any]
) -> tuple[Callable[[Array], object], dict[str, Any]]:
    """Prepare a model that takes random fields for `harness.propagate`.

    Args:
        model: A function with one argument for each input, under the input's name. A random field
            arrives as an array of its values.
        inputs: Distributions and `RandomField`s, by name.

    Returns:
        The model as a function of scalar inputs, and those inputs. A random field k becomes its
        Karhunen-Loève coefficients k_1, k_2, …
    """
    fields = Fields(inputs)
    scalars = scalar_inputs(inputs, fields)
    try:
        inspect.signature(model).bind(**inputs)
    except TypeError as mismatch:
        raise ModelError(
            f"the model does not take the inputs {', '.join(inputs)}: {mismatch}. With a random field, its "
            "arguments must be named after the inputs"
        ) from None
    return partial(_called_at, model, Arguments(list(inputs), fields=fields)), {
        name: one.frozen() if isinstance(one, Input) else one for name, one in scalars.items()
    }
