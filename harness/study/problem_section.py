"""A study file's [[problem]] section."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pydantic import NonNegativeFloat

from harness.errors import BadInput
from harness.study.input_section import INPUT_KEYS, read_inputs
from harness.study.plan import ProblemEntry
from harness.study.settings import build, choose, field_types, sweep, table_at, take, with_known_keys
from problems import catalog
from problems.arguments import Arguments
from problems.model import Model, ModelError, Settings
from problems.problem import Problem, Reference
from solvers.inputs.space import InputSpace

_KEYS = ("name", "label", "model", *INPUT_KEYS, "reference")


@dataclass(frozen=True, eq=False)
class Subject:
    """A problem that is ready to run: its storage key, title, model and input space."""

    key: str
    title: str
    model: Model
    space: InputSpace
    work: str = ""
    """The name of the folder in which its model works."""


def _own_problem(section: Mapping[str, Any], folder: Path, place: str) -> Problem:
    """A problem with the user's own model and inputs."""
    parts = with_known_keys(section, _KEYS, place)
    where = f"{place}, model"
    if not isinstance(parts.get("model"), Mapping):
        raise BadInput(f'{place}: it needs a model, such as model.python = "model.py:function"')
    kinds = [key.lower() for key in parts["model"] if key.lower() in catalog.MODEL_KINDS]
    if len(kinds) != 1:
        keys = {key: None for kind in catalog.MODEL_KINDS for key in field_types(catalog.model_kind(kind))}
        with_known_keys(parts["model"], keys, where)
        raise BadInput(f"{where}: give exactly one of {', '.join(catalog.MODEL_KINDS)}")
    settings = build(catalog.model_kind(kinds[0]), parts["model"], where)
    own_inputs = settings.own_inputs()
    declared = read_inputs(parts, folder, place, own_inputs)
    inputs, fields = declared.inputs, declared.fields
    if twice := {*inputs, *declared.names} & own_inputs.keys():
        raise BadInput(f"{place}, inputs.{min(twice)}: the model defines an input of that name")
    inputs |= own_inputs
    if not inputs:
        example = 'inputs.width = { distribution = "normal", mean = 1, std = 0.1 }'
        raise BadInput(f"{place}: it needs inputs, such as {example}")
    model = settings.build(Arguments([*declared.names, *own_inputs], declared.constants, fields), folder)
    return Problem(inputs, model, correlation=declared.correlation, constants=declared.constants)


def _problems(
    name: Any, section: dict[str, Any], folder: Path, place: str
) -> Iterator[tuple[str, dict[str, Any], Problem]]:
    """The name, the parameters and the problem, for each problem that a section sweeps over."""
    if {"model", "inputs"} & {key.lower() for key in section}:
        yield "problem" if name is None else str(name), {}, _own_problem(section, folder, place)
        return
    if name is None:
        with_known_keys(section, (*_KEYS, "dimension"), place)
        raise BadInput(f"{place}: it needs the name of a built-in problem, or a model and inputs")
    for one in name if isinstance(name, list) and name else [name]:
        known = choose(one, catalog.BUILT_IN, "built-in problem", place)
        for settings in sweep(catalog.built_in(known), section, place):
            yield known, settings.model_dump(mode="json", exclude_none=True), settings.build()


class _Reference(Settings):
    mean: float
    std: NonNegativeFloat
    mean_se: NonNegativeFloat = 0.0
    std_se: NonNegativeFloat = 0.0
    source: str = "the study file"


def _references(section: object, place: str) -> dict[str, Reference]:
    """`reference.OUTPUT = { mean = ..., std = ... }`: known values to measure errors against."""
    return {
        output: Reference(**build(_Reference, values, f"{place}.{output}").model_dump())
        for output, values in table_at(section or {}, place).items()
    }


def read_problem(section: object, folder: Path, place: str) -> Iterator[tuple[ProblemEntry, Subject]]:
    """Each problem of a [[problem]] section, as it is stored and as it is run.

    Args:
        section: The parsed section. Lists in it make a sweep.
        folder: What file names are relative to.
        place: Where the section is, which starts each error message.
    """
    name, rest = take(table_at(section, place), "name")
    label, rest = take(rest, "label")
    references, rest = take(rest, "reference")
    place = f"{place} ({label or name})" if isinstance(label or name, str) else place
    references = _references(references, f"{place}, reference")
    try:
        for title, parameters, problem in _problems(name, rest, folder, place):
            inputs = {name: one.describe() for name, one in problem.inputs.items()}
            known = {output: asdict(one) for output, one in {**problem.references, **references}.items()}
            model = problem.model
            entry = ProblemEntry(
                str(label or title),
                parameters,
                inputs,
                model.fingerprint(),
                known,
                problem.correlation,
                problem.constants,
                model.meanings(),
                model.readers(),
            )
            yield entry, Subject(entry.key, entry.title, problem.model, _space(problem, place))
    except (ModelError, OSError) as error:
        raise BadInput(f"{place}: {error}") from None


def _space(problem: Problem, place: str) -> InputSpace:
    try:
        return InputSpace({name: one.frozen() for name, one in problem.inputs.items()}, problem.correlation)
    except ValueError as error:
        raise BadInput(f"{place}: {error}") from None
