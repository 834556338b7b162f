"""Random fields among a model's inputs: the solver sees their coefficients, and the model their values."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from problems.inputs.distributions import Input
from problems.model import Array, ModelError
from problems.random_field import FieldExpansion, RandomField


def scalar_inputs(declared: Mapping[str, Any], fields: Fields) -> dict[str, Any]:
    """The declared inputs, with each random field k replaced by its coefficients k_1, k_2, …"""
    inputs, expansions = {}, fields.expansions()
    for name, one in declared.items():
        if name not in expansions:
            inputs[name] = one
            continue
        names = [f"{name}_{number}" for number in range(1, len(expansions[name].modes.shares) + 1)]
        if taken := declared.keys() & names:
            raise ModelError(f"{min(taken)} is the name of a coefficient of the field {name}. Rename either")
        inputs |= dict.fromkeys(names, one.coefficient)
    return inputs


class FieldFunction:
    """The user's function as a function of the scalar inputs, of shape D or N × D.

    It expands the coefficients of each random field, and passes the values as one argument.

    Args:
        arguments: For each argument in order, its Karhunen-Loève expansion, or None if it is a scalar.
    """

    def __init__(
        self, function: Callable[..., object], arguments: Mapping[str, FieldExpansion | None]
    ) -> None:
        try:
            inspect.signature(function).bind(**arguments)
        except TypeError as mismatch:
            raise ModelError(
                f"the model does not take the inputs {', '.join(arguments)}: {mismatch}. With a random "
                "field, its arguments must be named after the inputs"
            ) from None
        self.function, self.arguments = function, arguments

    def __call__(self, _scalars: Array) -> object:
        values: dict[str, Array | float] = {}
        start = 0
        for name, field in self.arguments.items():
            stop = start + (len(field.modes.shares) if field else 1)
            part = _scalars[..., start:stop]
            if field:
                values[name] = field(part)
            else:
                values[name] = part[:, 0] if part.ndim == 2 else part.item()
            start = stop
        return self.function(**values)


class Fields:
    """The random fields among a model's inputs.

    This is pickled with every task, so the modes are left out and each worker computes them again.

    Args:
        declared: All inputs by name, of which any may be a `RandomField`.
    """

    def __init__(self, declared: Mapping[str, Any]) -> None:
        self.names = tuple(declared)
        self.settings = {name: one for name, one in declared.items() if isinstance(one, RandomField)}
        self._expansions = {}
        for name, field in self.settings.items():
            try:
                self._expansions[name] = field.expansion()
            except ValueError as error:
                raise ModelError(f"field {name}: {error}") from None
        self.fingerprint = {f"field {name}": field.fingerprint() for name, field in self.settings.items()}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_expansions": {}}

    def expansions(self) -> dict[str, FieldExpansion]:
        """The Karhunen-Loève expansion of each random field, by name."""
        for name in self.settings.keys() - self._expansions.keys():
            if self.settings[name].fingerprint() != self.fingerprint[f"field {name}"]:
                raise ModelError(
                    f"a file of the field {name} changed while the study was running. Run it again"
                )
            self._expansions[name] = self.settings[name].expansion()
        return self._expansions

    def wrap(self, function: Callable[..., object]) -> FieldFunction:
        """Turn a function of the declared inputs into one of the scalar inputs."""
        return FieldFunction(function, {name: self.expansions().get(name) for name in self.names})


def with_fields(
    model: Callable[..., object], inputs: Mapping[str, Any]
) -> tuple[FieldFunction, dict[str, Any]]:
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
    return fields.wrap(model), {
        name: one.frozen() if isinstance(one, Input) else one for name, one in scalars.items()
    }
