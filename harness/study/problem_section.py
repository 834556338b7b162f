"""A study file's [[problem]] section."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import NonNegativeFloat

from harness.errors import BadInput
from harness.study.captions import Captions
from harness.study.input_section import INPUT_KEYS, read_inputs
from harness.study.output_section import (
    OUTPUT_KEYS,
    FurtherOutputs,
    read_axes,
    read_derived,
    with_derived_inputs,
    without_captions,
)
from harness.study.plan import ProblemEntry
from harness.study.settings import build, choose, field_types, sweep, table_at, take, with_known_keys
from problems import catalog
from problems.arguments import Arguments
from problems.expressions import Expression
from problems.inputs.distributions import Input
from problems.model import Model, ModelError, RunFailed, Settings, did_you_mean, nominal_point
from problems.problem import ModelSettings, Problem, Reference
from solvers.fields.common_axis import Along
from solvers.inputs.space import InputSpace

MAX_SWEPT_CONSTANTS = 1000
_KEYS = ("name", "label", "model", *INPUT_KEYS, *OUTPUT_KEYS, "reference")


@dataclass(frozen=True, eq=False)
class Subject:
    """A problem that is ready to run: its storage key, title, model and input space."""

    key: str
    title: str
    model: Model
    space: InputSpace
    work: str = ""
    """The name of the folder in which its model works."""
    further_outputs: FurtherOutputs = field(default_factory=FurtherOutputs)


class _Found(NamedTuple):
    """One of the problems that a section sweeps over."""

    name: str
    parameters: dict[str, Any]
    problem: Problem
    further_outputs: FurtherOutputs = FurtherOutputs()
    captions: Captions | None = None


def _check_outputs(further: FurtherOutputs, problem: Problem, captions: Captions, place: str) -> None:
    """Try each expression at the inputs' medians, and the names of the outputs if the model can tell them."""
    names = problem.model.output_names()
    if names is not None:
        if fault := further.lacking(names):
            raise BadInput(f"{place}, {fault}")
        for key in (key for key in captions if key.startswith("output ") and "." not in key):
            choose(
                key.removeprefix("output "),
                [*names, *further.expressions, *problem.model.taken()],
                "output",
                f"{place}, outputs",
            )
    try:
        further.values(
            nominal_point(problem.inputs)[None], dict.fromkeys(further.needed_outputs(), np.ones(1))
        )
    except ValueError as error:
        raise BadInput(f"{place}, derived: {error}") from None


def _own_problems(name: str, section: Mapping[str, Any], folder: Path, place: str) -> Iterator[_Found]:
    """The problems with the user's own model and inputs: one for each combination of the swept constants."""
    parts = with_known_keys(section, _KEYS, place)
    where = f"{place}, model"
    if not isinstance(parts.get("model"), Mapping):
        raise BadInput(f'{place}: it needs a model, such as model.python = "model.py:function"')
    kinds = [key.lower() for key in parts["model"] if key.lower() in catalog.MODEL_KINDS]
    if len(kinds) != 1:
        keys = {key: None for kind in catalog.MODEL_KINDS for key in field_types(catalog.model_kind(kind))}
        with_known_keys(parts["model"], keys, where)
        raise BadInput(f"{where}: give exactly one of {', '.join(catalog.MODEL_KINDS)}")
    captions = Captions()
    settings = build(catalog.model_kind(kinds[0]), without_captions(parts["model"], captions, where), where)
    declared = read_inputs(parts, folder, place, settings.own_inputs(), settings.own_groups())
    if not declared.inputs:
        example = 'inputs.width = { distribution = "normal", mean = 1, std = 0.1 }'
        raise BadInput(
            f"{place}: it needs inputs{' that are uncertain' if declared.arguments.inputs else ''}, such as "
            f"{example}"
        )
    captions.update(declared.captions)
    expressions = read_derived(parts.get("derived"), declared.arguments, captions, place)
    axes = read_axes(parts.get("outputs"), captions, place)
    variants = settings.swept(folder)
    if (count := len(variants) * prod(map(len, declared.sweeps.values()))) > MAX_SWEPT_CONSTANTS:
        raise BadInput(
            f"{place}: the constants have {count:,} combinations, and the limit is {MAX_SWEPT_CONSTANTS:,}"
        )
    for (entries, variant), *values in product(variants, *declared.sweeps.values()):
        swept = dict(zip(declared.sweeps, values, strict=True))
        constants = {**declared.arguments.constants, **swept}
        arguments = with_derived_inputs(replace(declared.arguments, constants=constants), expressions)
        _check_derived_inputs(arguments, declared.inputs, place)
        model = _built(variant, arguments, expressions, folder, place)
        problem = Problem(declared.inputs, model, {}, declared.correlation, constants, declared.groups)
        own_axes = {name: Along(axis) for name, axis in model.axes().items()} | axes
        further = FurtherOutputs.of(arguments, expressions, model.taken(), own_axes)
        _check_outputs(further, problem, captions, place)
        yield _Found(name, entries | swept, problem, further, captions)


def _check_derived_inputs(arguments: Arguments, inputs: Mapping[str, Input], place: str) -> None:
    try:
        with suppress(RunFailed):  # A quotient may be infinite at the medians alone.
            arguments.at(nominal_point(inputs)) if arguments.derived else None
    except ValueError as error:
        raise BadInput(f"{place}, derived: {error}") from None


def _built(
    settings: ModelSettings,
    arguments: Arguments,
    expressions: Mapping[str, Expression],
    folder: Path,
    place: str,
) -> Model:
    """A misspelt input makes its expression look like one of outputs, so the model would lack it."""
    try:
        return settings.build(arguments, folder)
    except ModelError as error:
        for name, one in expressions.items():
            unknown = one.unknown([*arguments.inputs, *expressions])
            if unknown and re.search(rf"(\{{ *|'){name}\b", str(error)):
                hint = did_you_mean(unknown[0], arguments.names)
                raise BadInput(
                    f"{place}, derived.{name}: the model uses it, and {unknown[0]} is not an input.{hint}"
                ) from None
        raise


def _problems(name: Any, section: dict[str, Any], folder: Path, place: str) -> Iterator[_Found]:
    if {"model", "inputs"} & {key.lower() for key in section}:
        yield from _own_problems("problem" if name is None else str(name), section, folder, place)
        return
    if name is None:
        with_known_keys(section, (*_KEYS, "dimension"), place)
        raise BadInput(f"{place}: it needs the name of a built-in problem, or a model and inputs")
    for one in name if isinstance(name, list) and name else [name]:
        known = choose(one, catalog.BUILT_IN, "built-in problem", place)
        for settings in sweep(catalog.built_in(known), section, place):
            yield _Found(known, settings.model_dump(mode="json", exclude_none=True), settings.build())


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
        for title, parameters, problem, further, captions in _problems(name, rest, folder, place):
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
                further.describe(),
                {
                    name: own
                    for name, own in problem.groups.items()
                    if captions is not None or len(own) < len(inputs)
                },
                dict(captions or {}),
            )
            yield (
                entry,
                Subject(
                    entry.key, entry.title, problem.model, _space(problem, place), further_outputs=further
                ),
            )
    except (ModelError, OSError) as error:
        raise BadInput(f"{place}: {error}") from None


def _space(problem: Problem, place: str) -> InputSpace:
    try:
        return InputSpace({name: one.frozen() for name, one in problem.inputs.items()}, problem.correlation)
    except ValueError as error:
        raise BadInput(f"{place}: {error}") from None
