"""The `inputs` of a study's problem, or of a file of inputs."""

import fnmatch
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from harness.errors import BadInput
from harness.study.captions import Captions
from harness.study.plan import ProblemEntry
from harness.study.settings import build, choose, table_at, take, with_known_keys
from problems.arguments import Arguments, Constant
from problems.field_inputs import coefficient_names, scalar_inputs
from problems.inputs.distributions import (
    NAMED,
    Discrete,
    Input,
    Samples,
    distribution_names,
    input_from,
    input_type,
)
from problems.model import ModelError, Settings
from problems.random_field import DISTRIBUTION, Fields, RandomField
from problems.tables import read_table
from problems.tables.cells import is_number
from problems.tables.names import is_pattern
from solvers.inputs.declared_correlation import listed, nested, pairs
from solvers.inputs.discrete import Levels, has_few_values
from solvers.inputs.measured import checked_samples, sampled_words
from solvers.inputs.space import MAX_DIMENSION, InputSpace

INPUT_KEYS = ("inputs", "correlation", "groups")
_MISTYPED_NUMBER = re.compile(r"\d[^\w\s]\d|^\W*\d+\W*$")


@dataclass(frozen=True)
class Declared:
    """What a section declares of its inputs.

    Attributes:
        inputs: The uncertain ones. Each coefficient of a random field is one.
        arguments: What a model is given of them, with the first value of each constant.
        sweeps: The values of the constants that are swept.
        groups: The inputs of each group.
    """

    inputs: dict[str, Input]
    arguments: Arguments
    sweeps: dict[str, list[Constant]]
    groups: dict[str, list[str]]
    captions: Captions
    correlation: dict[str, Any]


class _SampleSource(Settings):
    values: Any = None
    file: str | None = None
    column: str | PositiveInt | None = None
    smooth: bool | None = None
    """Whether they stand for a continuous distribution. By default, unless they look discrete."""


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
    at = table.position(chosen := str(column or (name if name in table else table.names[0])))
    if at in table.words and not any(map(is_number, set(words := table.words[at].tolist()))):
        return list(filter(None, words))
    return table.column(chosen)


def _samples(parameters: object, name: str, place: str, folder: Path) -> Input:
    source = build(_SampleSource, parameters, place)
    if (source.file is None) == (source.values is None) or (source.column and not source.file):
        raise BadInput(f"{place}: samples need either values, or a file and perhaps its column")
    if isinstance(source.values, str):
        raise BadInput(
            f'{place}: values is a list of the samples. For a table, write file = "{source.values}"'
        )
    try:
        values = source.values if source.file is None else _column(folder / source.file, source.column, name)
        if (words := sampled_words(values)) is None:
            values = checked_samples(values)
            if source.smooth or (source.smooth is None and not has_few_values(values)):
                return Samples(values=values.tolist())
        levels = Levels.of_samples(values if words is None else words)
        return Discrete(values=tuple(levels.given_values), weights=tuple(levels.given.values()))
    except (BadInput, ValueError) as error:
        raise BadInput(f"{place}: {error}") from None


def _inputs_and_fields(
    section: Mapping[str, Any], place: str, folder: Path
) -> tuple[dict[str, Input], Fields]:
    """The scalar inputs and the random fields. Each coefficient of a random field is a scalar input."""
    declared: dict[str, Input | RandomField] = {}
    for name, description in section.items():
        where = f"{place}.{name}"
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


def _constant_values(given: object, place: str) -> list[Constant]:
    values: list[Any] = given if isinstance(given, list) else [given]
    for value in values or [None]:
        if not isinstance(value, int | float | str) or (
            isinstance(value, float) and not math.isfinite(value)
        ):
            raise BadInput(
                f"{place}: a constant is a finite number or a word, or a list of them to sweep over"
            )
        if isinstance(value, str) and (value.partition("(")[0].strip().lower() in NAMED and len(values) == 1):
            raise BadInput(
                f'{place}: write a distribution as {{ distribution = "normal", mean = 1, std = 0.1 }}, or '
                "this "
                f"word as {{ value = {value!r} }}"
            )
    return values


def _constants(section: Mapping[str, Any], place: str) -> dict[str, list[Constant]]:
    """The values of each constant, which is written bare or under the key `value`."""
    constants = {}
    for name, given in section.items():
        if not isinstance(given, Mapping):
            constants[name] = _constant_values(given, f"{place}.{name}")
        elif [key.lower() for key in given] == ["value"]:
            (value,) = given.values()
            constants[name] = (
                [value] if isinstance(value, str) else _constant_values(value, f"{place}.{name}")
            )
    return constants


def _groups(
    section: object, names: Sequence[str], defaults: Mapping[str, list[str]], place: str
) -> dict[str, list[str]]:
    """A member is an input, a pattern, or a default group, such as a random field."""
    groups = {name: own for name, own in defaults.items() if 1 < len(own) < len(names)}
    for group, members in table_at(section or {}, place).items():
        found: list[str] = []
        for member in members if isinstance(members, list) and members else [members]:
            if isinstance(member, str) and is_pattern(member) and member not in names:
                if not (own := fnmatch.filter(names, member)):
                    raise BadInput(f"{place}.{group}: {member!r} matches no input")
            else:
                known = choose(member, [*names, *defaults], "uncertain input", f"{place}.{group}")
                own = [known] if known in names else defaults[known]
            found += own
        groups[group] = list(dict.fromkeys(found))
    return groups


def read_inputs(
    parts: Mapping[str, Any],
    folder: Path,
    place: str,
    own_inputs: Mapping[str, Input] | None = None,
    own_groups: Mapping[str, list[str]] | None = None,
) -> Declared:
    """Read the inputs, their correlation and their groups.

    Args:
        parts: A section, of which only the `INPUT_KEYS` are read.
        folder: What file names are relative to.
        place: Where the section is, which starts each error message.
        own_inputs, own_groups: Those that the model defines. They follow the section's.
    """
    captions, where, own_inputs = Captions(), f"{place}, inputs", own_inputs or {}
    section = dict(table_at(parts.get("inputs", {}), where))
    if len(section) > MAX_DIMENSION:
        raise BadInput(f"{where}: there are {len(section):,} inputs, and the limit is {MAX_DIMENSION:,}")
    for name, given in section.items():
        if not name.strip() or not name.isprintable():
            raise BadInput(f"{where}: {name!r} cannot be the name of an input")
        section[name] = (
            captions.taken("input", name, given, f"{where}.{name}") if isinstance(given, Mapping) else given
        )
    constants = _constants(section, where)
    inputs, fields = _inputs_and_fields(
        {n: one for n, one in section.items() if n not in constants}, where, folder
    )
    if twice := {*inputs, *section} & own_inputs.keys():
        raise BadInput(f"{where}.{min(twice)}: the model defines an input of that name")
    inputs |= own_inputs
    arguments = Arguments(
        [*section, *own_inputs],
        {name: values[0] for name, values in constants.items()},
        fields if fields.settings else None,
        {name: one.words for name, one in inputs.items() if one.words},
        {name for name, one in inputs.items() if one.is_whole},
    )
    defaults = {name: coefficient_names(name, one) for name, one in fields.expansions().items()} | dict(
        own_groups or {}
    )
    groups = _groups(parts.get("groups"), list(inputs), defaults, f"{place}, groups")
    sweeps = {name: list(dict.fromkeys(values)) for name, values in constants.items() if len(values) > 1}
    try:
        correlation = nested(pairs(parts.get("correlation"), list(inputs)))
    except ValueError as error:
        raise BadInput(f"{place}, correlation: {error}") from None
    return Declared(inputs, arguments, sweeps, groups, captions, correlation)


_last_space: dict[str, InputSpace] = {}
"""Each cell of a problem asks for the same one."""


def space_of(entry: ProblemEntry) -> InputSpace:
    """The input space of a stored problem. Raises `ValueError` for inputs that cannot be expanded."""
    if entry.distribution_key not in _last_space:
        inputs = {name: input_from(description).frozen() for name, description in entry.inputs.items()}
        _last_space.clear()
        _last_space[entry.distribution_key] = InputSpace(inputs, entry.correlation)
    return _last_space[entry.distribution_key]
