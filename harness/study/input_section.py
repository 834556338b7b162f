"""The `inputs` of a study's problem, or of a file of inputs."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from harness.errors import BadInput
from harness.study.plan import ProblemEntry
from harness.study.settings import build, choose, table_at, take, with_known_keys
from problems.field_inputs import scalar_inputs
from problems.inputs.distributions import Input, Samples, distribution_names, input_from, input_type
from problems.model import ModelError, Settings
from problems.random_field import DISTRIBUTION, Fields, RandomField
from problems.tables import read_table
from solvers.inputs.declared_correlation import listed, nested, pairs
from solvers.inputs.measured import checked_samples
from solvers.inputs.space import MAX_DIMENSION, InputSpace

INPUT_KEYS = ("inputs", "correlation")
_MISTYPED_NUMBER = re.compile(r"\d[^\w\s]\d|^\W*\d+\W*$")


@dataclass(frozen=True)
class Declared:
    """The declared scalar inputs, the random fields that some of them belong to, and their correlation."""

    inputs: dict[str, Input]
    fields: Fields
    names: list[str]
    """As declared: those of random fields, and of constants, are among them."""
    constants: dict[str, Any]
    correlation: dict[str, Any] = field(default_factory=dict)


class _SampleSource(Settings):
    values: Any = None
    file: str | None = None
    column: str | PositiveInt | None = None


def _column(path: Path, column: str | int | None, name: str) -> Any:
    """An input's samples from a table. The default column is the only one, or has the input's name."""
    table = read_table(path, [name if column is None else str(column)])
    if isinstance(column, int) and str(column) not in table and column <= len(table.names):
        column = table.names[column - 1]
    if column is None and len(table.names) > 1 and name not in table:
        raise BadInput(f"{path} has the columns {listed(table.names)}. Name one with the key column")
    if column is None and name not in table and table.has_header and _MISTYPED_NUMBER.search(table.names[0]):
        raise BadInput(
            f"{path} starts with {table.names[0]!r}. If that is a sample, write it as a plain number; "
            "if it is the column's name, give it as the key column"
        )
    return table.column(str(column or (name if name in table else table.names[0])))


def _samples(parameters: object, name: str, place: str, folder: Path) -> Samples:
    source = build(_SampleSource, parameters, place)
    if (source.file is None) == (source.values is None) or (source.column and not source.file):
        raise BadInput(f"{place}: samples need either values, or a file and perhaps its column")
    try:
        values = source.values if source.file is None else _column(folder / source.file, source.column, name)
        return Samples(values=checked_samples(values).tolist())
    except (BadInput, ValueError) as error:
        raise BadInput(f"{place}: {error}") from None


def _inputs_and_fields(section: object, place: str, folder: Path) -> tuple[dict[str, Input], Fields]:
    """The scalar inputs and the random fields. Each coefficient of a random field is a scalar input."""
    declared: dict[str, Input | RandomField] = {}
    if (count := len(table_at(section, place))) > MAX_DIMENSION:
        raise BadInput(f"{place}: there are {count:,} inputs, and the limit is {MAX_DIMENSION:,}")
    for name, description in table_at(section, place).items():
        where = f"{place}.{name}"
        if not name.strip() or not name.isprintable():
            raise BadInput(f"{place}: {name!r} cannot be the name of an input")
        distribution, parameters = take(table_at(description, where), "distribution")
        if distribution is None:
            # A key that looks like a misspelt "distribution" gets a suggestion.
            others = [key for key in parameters if "dist" not in key.lower()]
            with_known_keys(parameters, ["distribution", *others], where)
            raise BadInput(f"{where}: the key 'distribution' is missing")
        known = choose(distribution, (*distribution_names(), DISTRIBUTION), "distribution", where)
        if known == DISTRIBUTION:
            declared[name] = build(RandomField, parameters, where).within(folder)
        elif known == Samples.distribution:
            declared[name] = _samples(parameters, name, where, folder)
        else:
            declared[name] = build(input_type(known), parameters, where)
    try:
        fields = Fields(declared)
        return scalar_inputs(declared, fields), fields
    except ModelError as error:
        raise BadInput(f"{place}: {error}") from None


def read_inputs(parts: Mapping[str, Any], folder: Path, place: str, others: Iterable[str] = ()) -> Declared:
    """Read the inputs and their correlation.

    Args:
        parts: A section, of which only the `INPUT_KEYS` are read.
        folder: What file names are relative to.
        place: Where the section is, which starts each error message.
        others: Inputs that the model defines, which a correlation may name too.
    """
    section = table_at(parts.get("inputs", {}), f"{place}, inputs")
    constants = {name: one for name, one in section.items() if isinstance(one, int | float | str)}
    for name, value in constants.items():
        if isinstance(value, float) and not math.isfinite(value):
            raise BadInput(f"{place}, inputs.{name}: a constant must be finite, not {value}")
    uncertain = {name: one for name, one in section.items() if name not in constants}
    inputs, fields = _inputs_and_fields(uncertain, f"{place}, inputs", folder)
    try:
        correlation = nested(pairs(parts.get("correlation"), [*inputs, *others]))
        return Declared(inputs, fields, list(section), constants, correlation)
    except ValueError as error:
        raise BadInput(f"{place}, correlation: {error}") from None


def space_of(entry: ProblemEntry) -> InputSpace:
    """The input space of a stored problem. Raises `ValueError` for inputs that cannot be expanded."""
    inputs = {name: input_from(description).frozen() for name, description in entry.inputs.items()}
    return InputSpace(inputs, entry.correlation)
