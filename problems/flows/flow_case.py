"""A built-in problem that is an OpenFOAM case."""

import json
from abc import abstractmethod
from pathlib import Path
from typing import Any, Literal

from problems.inputs.distributions import Input
from problems.openfoam.model import OpenFoamSettings
from problems.problem import BuiltIn, Problem, Reference

CASES = Path(__file__).with_name("cases")
REFERENCES = Path(__file__).with_name("references.json")
"""Written by experiments/flows/store_references.py."""

COARSE_DUCT_SOLUTION = {"solvers.p.solver": "PCG", "relaxationFactors.equations.U": 0.8}
"""The fvSolution entries of the coarse ducts. On a thousand cells, PCG is faster than multigrid."""


class FlowCase(BuiltIn):
    """A built-in OpenFOAM problem, on a full or a coarse mesh."""

    resolution: Literal["full", "coarse"] = "coarse"
    """The number of cells in Petrou (2025), or about a sixteenth of it."""

    @abstractmethod
    def model_section(self) -> dict[str, Any]:
        """The `model` section at full resolution, as a study file would give it."""

    @abstractmethod
    def coarse_entries(self) -> dict[str, dict[str, Any]]:
        """The `model.entries` that make the case coarse."""

    def _references(self, case: str) -> dict[str, Reference]:
        """The stored references, if the mesh is coarse and every other parameter has its default."""
        stored = json.loads(REFERENCES.read_text()).get(case, {})
        applies = self.model_dump() == type(self)(resolution="coarse").model_dump()
        return {output: Reference(**values) for output, values in stored.items() if applies}

    def flow_inputs(self) -> dict[str, Input]:
        """The inputs besides those of the morphing box."""
        return {}

    def build(self) -> Problem:
        section = self.model_section()
        if self.resolution == "coarse":
            section["entries"] = section.get("entries", {}) | self.coarse_entries()
        settings = OpenFoamSettings.model_validate({"warm_start": True, **section})
        inputs = self.flow_inputs() | settings.own_inputs()
        model = settings.build(list(inputs), CASES)
        return Problem(inputs, model, self._references(settings.openfoam), groups=settings.own_groups())
