"""The study file that `pce init openfoam --case` writes for a user's own case."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from harness.errors import BadInput
from problems.external.template import Template
from problems.model import ModelError
from problems.openfoam import survey
from problems.openfoam.allrun import ALLRUN
from problems.openfoam.case import Case

_LISTED_INPUTS, _LISTED_FIELDS, _SHARE = 25, 8, 0.02


def _line(keys: list[str], value: Any, is_chosen: bool = True) -> str:
    if isinstance(value, dict):
        text = f"{{ {', '.join(_line([key], one) for key, one in value.items())} }}"
    else:
        text = tomlkit.item(value).as_string()
    return f"{'' if is_chosen else '# '}{tomlkit.key(keys).as_string()} = {text}"


def _settings(case: Case) -> Iterator[str]:
    if case.is_steady and not case.has_residual_control:
        yield "# The case has no residualControl, so its last iteration counts, as it does in your own runs."
        yield "# Delete this line to count only those runs whose outputs have settled."
        yield "model.converged = false"
    parts = re.search(r"numberOfSubdomains\s+(\d+)", case.text("system/decomposeParDict"))
    if parts and "runParallel" in case.scripts_behind([ALLRUN]):
        yield f"model.cores_per_run = {parts[1]}"


def _inputs(case: Case) -> Iterator[str]:
    if not (found := survey.candidate_inputs(case)[:_LISTED_INPUTS]):
        raise ModelError("no entry of it looks like a physical quantity. Start from `pce init openfoam`")
    yield f"\n# Each std is a guess, at {_SHARE:.0%} of the case's own value. Put in what you know."
    # Two of different kinds, since a case may hold properties that its solver never reads.
    chosen = [found[0], *[one for one in found if found[0].rank < one.rank < 6][:1]]
    for one in found:
        is_chosen = one in chosen
        normal = {"distribution": "normal", "mean": one.value, "std": float(f"{_SHARE * abs(one.value):.2g}")}
        yield _line(
            ["model", "entries", one.file, *(key.strip('"') for key in one.keys)], one.text, is_chosen
        )
        yield _line(["inputs", one.name], normal, is_chosen)


def _outputs(case: Case) -> Iterator[str]:
    if not (fields := survey.candidate_fields(case)[:_LISTED_FIELDS]):
        raise ModelError(f"it has no fields in {case.start} or 0.orig")
    region = {"region": name} if (name := survey.region_of(case)) else {}
    refines = bool(re.search("[rR]efine|[tT]opo", case.text("constant/dynamicMeshDict")))
    yield '\n# A vector gives its magnitude. Add component = 1 for its first part, or patch = "NAME".'
    for field in fields:
        name, is_first = re.sub(r"\W", "_", field), field == fields[0]
        for take in ("mean", "max") if is_first else ("mean",):
            yield _line(
                ["model", "outputs", f"{name}_{take}"], {"field": field, **region, "take": take}, is_first
            )
        yield _line(
            ["model", "outputs", f"{name}_field"], {"field": field, **region}, is_first and not refines
        )
    for function in survey.function_objects(case):
        yield _line(["model", "outputs", function], {"function": function, "column": 2}, False)


def case_study(root: Path, folder: Path) -> str:
    """The text of a study file in `folder`, for the case at `root`."""
    relative = os.path.relpath(root.resolve(), folder.resolve())
    try:
        case = Case(root, Template(), ())
        case.start_from_original(case.scripts_behind([ALLRUN]), ())
        lines = [
            "[[problem]]",
            _line(["name"], root.resolve().name),
            _line(["model", "openfoam"], str(root.resolve()) if relative.startswith("../../") else relative),
            *_settings(case),
            *_inputs(case),
            *_outputs(case),
        ]
    except (ModelError, OSError) as error:
        raise BadInput(f"--case {root}: {str(error).removeprefix(f'model.openfoam: {root} ')}") from None
    return "\n".join(lines) + '\n\n[[solver]]\nname = "auto"\nbudget = 20\n'
