"""How a case is run: what the study file says, and defaults from the case for what it leaves out."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from problems.external.placeholders import used_inputs
from problems.external.programs import Command, Programs
from problems.model import ModelError, did_you_mean
from problems.openfoam.allrun import ALLRUN, RESTORES_START, plain_steps, programs_to_watch
from problems.openfoam.case import Case
from problems.openfoam.logs import CONVERGED
from problems.openfoam.settings import CaseSettings

type Steps = list[list[str]]
"""Commands in order, each as its arguments."""


def _listed(commands: list[Command] | str | None) -> list[Command]:
    return [commands] if isinstance(commands, str) else commands or []


def _words(commands: list[Command] | str | None) -> list[str]:
    return [
        word for one in _listed(commands) for word in (one.split() if isinstance(one, str) else map(str, one))
    ]


def scripts_of(settings: CaseSettings, case: Case) -> str:
    """The commands of the case's scripts that decide how it runs."""
    return case.scripts_behind([*_words(settings.mesh), *(_words(settings.steps) or [ALLRUN])])


def _default_mesh(case: Case, has_script: bool) -> list[Command]:
    if not has_script:
        case.mesh_from_original()
    if case.has_mesh:
        if not has_script and (
            edited := [name for name in case.mesh_sources() if name in case.template.edited]
        ):
            raise ModelError(
                f"model.entries changes {edited[0]}, but the case comes with its mesh. Give model.mesh"
            )
        return []
    if "system/snappyHexMeshDict" in case.template.sources and not has_script:
        example = '["blockMesh", "snappyHexMesh -overwrite"]'
        raise ModelError(f"the case has no mesh. List the steps that make it, as in model.mesh = {example}")
    has_blocks = any(name.endswith("/blockMeshDict") for name in case.template.sources)
    is_plain = has_blocks and "system/snappyHexMeshDict" not in case.template.sources
    return ["blockMesh"] if is_plain or not has_script else []


def _solver_alone(case: Case, mesh: list[Command]) -> list[Command]:
    if not case.application:
        raise ModelError('system/controlDict names no application. Give model.steps, such as ["simpleFoam"]')
    start = [name for name in case.template.sources if name.startswith(f"{case.start}/")]
    is_set = "setFields" in _words(mesh) + case.scripts_behind(_words(mesh)).split()
    if "system/setFieldsDict" in case.template.sources and not is_set:
        texts = (case.template.text(name) for name in start)
        if all(text and not re.search(rb"internalField\s+nonuniform", text) for text in texts):
            raise ModelError(
                "the case has a setFieldsDict, but nothing says when to run setFields. Give model.steps = "
                f'["setFields", "{case.application}"], or only the solver if it is not needed'
            )
    return [[case.application]]


def _commands(settings: CaseSettings, case: Case) -> tuple[list[Command], list[Command]]:
    """Those that make the mesh, and those of a run. What the study file leaves out, Allrun decides."""
    mesh, steps = _listed(settings.mesh), _listed(settings.steps)
    if not steps and ALLRUN in case.template.sources:
        if plain := plain_steps(os.fsdecode(case.template.text(ALLRUN)), case.application or "$"):
            others: list[Command] = [[*step] for step in plain[1] if step[0] not in _words(mesh)]
            return [[*step] for step in plain[0]] if settings.mesh is None else mesh, others
        if not mesh:
            return [], [f"./{ALLRUN}"]
    if settings.mesh is None:
        mesh = _default_mesh(case, bool(case.scripts_behind(_words(steps))))
    return mesh, steps or _solver_alone(case, mesh)


def _convergence(settings: CaseSettings, case: Case) -> str | None:
    """The pattern that the log of a converged solve must match, or None if convergence is not tested."""
    if isinstance(settings.converged, str):
        return settings.converged
    return CONVERGED if (case.is_steady if settings.converged is None else settings.converged) else None


def _check_functions(settings: CaseSettings, case: Case, steps: Steps) -> None:
    """Refuse an unknown function object now, or a misspelt name would show only after a whole solve."""
    words = set(re.findall(r"[\w-]+", " ".join([case.settings_text(), *map(" ".join, steps)])))
    for name, output in settings.outputs.items():
        for function in filter(None, (term.function for term in output.terms())):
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
    scripts: dict[str, bool]
    """The steps that are the case's own scripts, each with whether it makes 0 from 0.orig."""
    watched: dict[str, str]
    """As `programs_to_watch` gives them."""
    checks_cells: bool
    """Whether checkMesh follows a step that changes the mesh. An Allrun's own mesh is taken as it is."""

    @classmethod
    def of(cls, settings: CaseSettings, case: Case, programs: Programs, names: Collection[str]) -> Self:
        """Work out the procedure for a case, and refuse settings that contradict each other."""
        mesh, steps = (
            [programs.arguments(command, f"model.{key}") for command in commands]
            for key, commands in zip(("mesh", "steps"), _commands(settings, case), strict=True)
        )
        # Only now, since a step may have brought a file into the template.
        case.template.scan(names, settings.verbatim)
        _check_functions(settings, case, steps)
        texts = {
            step[0]: text for step in [*mesh, *steps, [f"./{ALLRUN}"]] if (text := case.scripts_behind(step))
        }
        has_script = any(step[0] in texts for step in steps)
        meshing = [word for step in mesh for word in (*step, *case.scripts_behind(step).split())]
        mesh_inputs = [
            name
            for name in case.mesh_sources(set(map(os.path.normpath, meshing)))
            if name in case.template.uses
        ]
        if any(used_inputs(os.fsencode(word), names, "model.mesh") for step in mesh for word in step):
            mesh_inputs.append("model.mesh")
        if mesh_inputs and (
            settings.remesh is False or not (mesh or has_script or settings.mesh is not None)
        ):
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
        is_tested = bool(converged) and (case.has_residual_control or converged != CONVERGED)
        is_whole = steps == [[f"./{ALLRUN}"]] and not settings.steps
        by_default = case.is_steady and is_tested and not (remesh or is_whole)
        warm_start = by_default if settings.warm_start is None else settings.warm_start
        scripts = {name: bool(RESTORES_START.search(text)) for name, text in texts.items()}
        watched = programs_to_watch("\n".join(texts.values()), case.application or "", programs.search_path)
        checks_cells = bool(settings.steps or settings.mesh or settings.morph or remesh)
        return cls(mesh, steps, remesh, warm_start, converged, scripts, watched, checks_cells)

    @property
    def departs_from_allrun(self) -> bool:
        """Whether the case has an Allrun, and runs do something else than call it."""
        return f"./{ALLRUN}" in self.scripts and self.steps != [[f"./{ALLRUN}"]]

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
