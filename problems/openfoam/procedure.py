"""How a case is run: what the study file says, and defaults from the case for what it leaves out."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from problems.external.placeholders import used_inputs
from problems.external.programs import Command, Programs
from problems.model import ModelError, did_you_mean
from problems.openfoam.case import Case
from problems.openfoam.logs import CONVERGED
from problems.openfoam.settings import CaseSettings

type Steps = list[list[str]]
"""Commands in order, each as its arguments."""


def _resolved(commands: list[Command] | str, programs: Programs, key: str) -> Steps:
    listed = [commands] if isinstance(commands, str) else commands
    return [programs.arguments(command, f"model.{key}") for command in listed]


def _default_mesh(case: Case) -> list[Command]:
    if case.has_mesh:
        if edited := [name for name in case.mesh_sources() if name in case.template.edited]:
            raise ModelError(
                f"model.entries changes {edited[0]}, but the case comes with its mesh. Give model.mesh"
            )
        return []
    if "system/snappyHexMeshDict" in case.template.sources:
        example = '["blockMesh", "snappyHexMesh -overwrite"]'
        raise ModelError(f"the case has no mesh. List the steps that make it, as in model.mesh = {example}")
    return ["blockMesh"]


def _default_steps(case: Case) -> list[Command]:
    if not case.application:
        raise ModelError('system/controlDict names no application. Give model.steps, such as ["simpleFoam"]')
    return [[case.application]]


def _convergence(settings: CaseSettings, case: Case) -> str | None:
    """The pattern that the log of a converged solve must match, or None if convergence is not tested."""
    if isinstance(settings.converged, str):
        return settings.converged
    if not (case.is_steady if settings.converged is None else settings.converged):
        return None
    if "residualControl" not in case.settings_text():
        raise ModelError(
            "system/fvSolution has no residualControl, so nothing would tell a converged run from one "
            "that is not. Add it, or set model.converged = false to take whatever the last iteration gives"
        )
    return CONVERGED


def _check_functions(settings: CaseSettings, case: Case, steps: Steps) -> None:
    """Refuse an unknown function object now, or a misspelt name would show only after a whole solve."""
    words = set(re.findall(r"[\w-]+", " ".join([case.settings_text(), *map(" ".join, steps)])))
    for name, output in settings.outputs.items():
        for function in output.functions():
            spellings = [*re.findall(r"[\w-]+", function)[:1], function.partition("_")[0]]
            if words.isdisjoint(spellings):
                known = re.findall(r"(\w+)\s*\{", case.text("system/controlDict").partition("functions")[2])
                hint = did_you_mean(function, known) or " Add it under functions in system/controlDict"
                raise ModelError(f"model.outputs.{name}: the case has no function object {function!r}.{hint}")


@dataclass(frozen=True)
class Procedure:
    """The keys of `CaseSettings` that say how a case is run, with their defaults filled in."""

    mesh: Steps
    steps: Steps
    remesh: bool
    warm_start: bool
    converged: str | None

    @classmethod
    def of(cls, settings: CaseSettings, case: Case, programs: Programs, names: Collection[str]) -> Self:
        """Work out the procedure for a case, and refuse settings that contradict each other."""
        steps = _resolved(settings.steps or _default_steps(case), programs, "steps")
        mesh = _resolved(_default_mesh(case) if settings.mesh is None else settings.mesh, programs, "mesh")
        # Only now, since a step may have brought a file into the template.
        case.template.scan(names, settings.verbatim)
        _check_functions(settings, case, steps)
        mesh_inputs = [name for name in case.mesh_sources() if name in case.template.uses]
        if any(used_inputs(os.fsencode(word), names, "model.mesh") for step in mesh for word in step):
            mesh_inputs.append("model.mesh")
        if mesh_inputs and (settings.remesh is False or (not mesh and settings.mesh is None)):
            raise ModelError(
                f"{mesh_inputs[0]} holds an input, but the mesh would not be made again for each run. "
                "Give the steps that make it in model.mesh, and leave model.remesh out"
            )
        remesh = bool(mesh_inputs or settings.remesh)
        if remesh and (settings.morph or settings.warm_start):
            key, cause = "morph" if settings.morph else "warm_start", (mesh_inputs or ["model.remesh"])[0]
            raise ModelError(f"model.{key} needs one mesh for all runs, but {cause} gives each its own")
        if settings.warm_start and not case.is_steady:
            raise ModelError(
                "model.warm_start: the case is transient, so other initial fields would change its result"
            )
        converged = _convergence(settings, case)
        # Without a test of convergence, the result depends on where the iterations start.
        by_default = case.is_steady and bool(converged) and not remesh
        warm_start = by_default if settings.warm_start is None else settings.warm_start
        return cls(mesh, steps, remesh, warm_start, converged)

    @property
    def steps_of_a_run(self) -> Steps:
        return self.mesh + self.steps if self.remesh else self.steps

    def fingerprint(self, programs: Programs) -> dict[str, str]:
        return {
            "mesh steps": "; ".join(map(programs.portable, self.mesh)),
            "steps": "; ".join(map(programs.portable, self.steps)),
            "remeshing": str(self.remesh),
            "warm start": str(self.warm_start),
            "test of convergence": str(self.converged),
        }
