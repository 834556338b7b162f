"""A study file's [[problem]] table."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import NonNegativeFloat

from harness.errors import BadInput
from harness.study.plan import ProblemEntry
from harness.study.settings import build, choose, field_types, sweep, table_at, take, with_known_keys
from problems import catalog
from problems.field_inputs import Fields, scalar_inputs
from problems.inputs import Input, distribution_names, input_type
from problems.model import Model, ModelError, Settings
from problems.problem import Problem, Reference
from problems.python_model import FileModel, PythonSettings
from problems.random_field import DISTRIBUTION, RandomField
from solvers.space import MAX_DIMENSION, InputSpace

_KEYS = ("name", "label", "model", "inputs", "reference")


@dataclass(frozen=True, eq=False)
class Subject:
    """A problem that is ready to run."""

    key: str
    title: str
    model: Model
    space: InputSpace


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


def _own_problem(table: Mapping[str, Any], folder: Path, place: str) -> Problem:
    parts = with_known_keys(table, _KEYS, place)
    where = f"{place}, model"
    if not isinstance(parts.get("model"), Mapping):
        raise BadInput(f'{place}: it needs a model, such as model.python = "model.py:function"')
    kinds = [key.lower() for key in parts["model"] if key.lower() in catalog.MODEL_KINDS]
    if len(kinds) != 1:
        keys = {key: None for kind in catalog.MODEL_KINDS for key in field_types(catalog.model_kind(kind))}
        with_known_keys(parts["model"], keys, where)
        raise BadInput(f"{where}: give exactly one of {', '.join(catalog.MODEL_KINDS)}")
    settings = build(catalog.model_kind(kinds[0]), parts["model"], where)
    inputs, fields = _inputs_and_fields(parts.get("inputs", {}), f"{place}, inputs", folder)
    own_inputs = settings.own_inputs()
    if twice := inputs.keys() & own_inputs.keys():
        raise BadInput(f"{place}, inputs.{min(twice)}: the model defines an input of that name")
    inputs |= own_inputs
    if not inputs:
        example = 'inputs.width = { distribution = "normal", mean = 1, std = 0.1 }'
        raise BadInput(f"{place}: it needs inputs, such as {example}")
    if not fields.settings:
        return Problem(inputs, settings.build(list(inputs), folder))
    if not isinstance(settings, PythonSettings):
        raise BadInput(
            f"{place}, inputs.{min(fields.settings)}: only a Python model can receive a random field. Use "
            "model.python, with a function that writes the field and starts the program"
        )
    return Problem(inputs, FileModel(settings, list(inputs), folder, fields))


def _problems(
    name: Any, table: dict[str, Any], folder: Path, place: str
) -> Iterator[tuple[str, dict[str, Any], Problem]]:
    if {"model", "inputs"} & {key.lower() for key in table}:
        yield "problem" if name is None else str(name), {}, _own_problem(table, folder, place)
        return
    if name is None:
        with_known_keys(table, (*_KEYS, "dimension"), place)
        raise BadInput(f"{place}: it needs the name of a built-in problem, or a model and inputs")
    for one in name if isinstance(name, list) and name else [name]:
        known = choose(one, catalog.BUILT_IN, "built-in problem", place)
        for settings in sweep(catalog.built_in(known), table, place):
            yield known, settings.model_dump(mode="json", exclude_none=True), settings.build()


class _Reference(Settings):
    mean: float
    std: NonNegativeFloat
    mean_se: NonNegativeFloat = 0.0
    std_se: NonNegativeFloat = 0.0
    source: str = "the study file"


def _references(table: object, place: str) -> dict[str, Reference]:
    """`reference.OUTPUT = { mean = ..., std = ... }`: known values to measure errors against."""
    return {
        output: Reference(**build(_Reference, values, f"{place}.{output}").model_dump())
        for output, values in table_at(table or {}, place).items()
    }


def read_problem(table: object, folder: Path, place: str) -> Iterator[tuple[ProblemEntry, Subject]]:
    name, rest = take(table_at(table, place), "name")
    label, rest = take(rest, "label")
    references, rest = take(rest, "reference")
    place = f"{place} ({label or name})" if isinstance(label or name, str) else place
    references = _references(references, f"{place}, reference")
    try:
        for known, parameters, problem in _problems(name, rest, folder, place):
            entry = ProblemEntry(
                str(label or known),
                parameters,
                {name: one.describe() for name, one in problem.inputs.items()},
                problem.model.fingerprint(),
                {
                    output: asdict(reference)
                    for output, reference in {**problem.references, **references}.items()
                },
            )
            yield entry, Subject(entry.key, entry.title, problem.model, _space(problem, place))
    except (ModelError, OSError) as error:
        raise BadInput(f"{place}: {error}") from None


def _space(problem: Problem, place: str) -> InputSpace:
    try:
        return InputSpace({name: one.frozen() for name, one in problem.inputs.items()})
    except ValueError as error:
        raise BadInput(f"{place}: {error}") from None
