"""The `inputs` of a study's problem, or of a file of inputs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.errors import BadInput
from harness.study.plan import ProblemEntry
from harness.study.settings import build, choose, table_at, take, with_known_keys
from problems.field_inputs import Fields, scalar_inputs
from problems.inputs import Input, distribution_names, input_from, input_type
from problems.model import ModelError
from problems.random_field import DISTRIBUTION, RandomField
from solvers.declared_correlation import nested, pairs
from solvers.space import MAX_DIMENSION, InputSpace

INPUT_KEYS = ("inputs", "correlation")


@dataclass(frozen=True)
class Declared:
    inputs: dict[str, Input]
    fields: Fields
    correlation: dict[str, Any] = field(default_factory=dict)


def _inputs_and_fields(table: object, place: str, folder: Path) -> tuple[dict[str, Input], Fields]:
    """A random field gives an input for each of its coefficients. Its files are relative to `folder`."""
    declared: dict[str, Input | RandomField] = {}
    if (count := len(table_at(table, place))) > MAX_DIMENSION:
        raise BadInput(f"{place}: there are {count:,} inputs, and the limit is {MAX_DIMENSION:,}")
    for name, description in table_at(table, place).items():
        where = f"{place}.{name}"
        if not name.strip() or not name.isprintable():
            raise BadInput(f"{place}: {name!r} cannot be the name of an input")
        distribution, parameters = take(table_at(description, where), "distribution")
        if distribution is None:
            with_known_keys(
                parameters, ["distribution", *(k for k in parameters if "dist" not in k.lower())], where
            )
            raise BadInput(f"{where}: the key 'distribution' is missing")
        known = choose(distribution, (*distribution_names(), DISTRIBUTION), "distribution", where)
        if known == DISTRIBUTION:
            declared[name] = build(RandomField, parameters, where).within(folder)
        else:
            declared[name] = build(input_type(known), parameters, where)
    try:
        fields = Fields(declared)
        return scalar_inputs(declared, fields), fields
    except ModelError as error:
        raise BadInput(f"{place}: {error}") from None


def read_inputs(parts: Mapping[str, Any], folder: Path, place: str, others: Iterable[str] = ()) -> Declared:
    """From a table that has some of `INPUT_KEYS`. `others` are inputs that the model defines."""
    inputs, fields = _inputs_and_fields(parts.get("inputs", {}), f"{place}, inputs", folder)
    try:
        return Declared(inputs, fields, nested(pairs(parts.get("correlation"), [*inputs, *others])))
    except ValueError as error:
        raise BadInput(f"{place}, correlation: {error}") from None


def space_of(entry: ProblemEntry) -> InputSpace:
    """Raises `ValueError` for inputs that cannot be expanded."""
    inputs = {name: input_from(table).frozen() for name, table in entry.inputs.items()}
    return InputSpace(inputs, entry.correlation)
