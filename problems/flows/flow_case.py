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
"""Multigrid does not pay on a thousand cells."""


class FlowCase(BuiltIn):
    resolution: Literal["full", "coarse"] = "coarse"
    """The thesis' number of cells, or about a sixteenth of it."""

    @abstractmethod
    def model_table(self) -> dict[str, Any]:
        """At full resolution, as a study file would give it."""

    @abstractmethod
    def coarse_entries(self) -> dict[str, dict[str, Any]]: ...

    def _references(self, case: str) -> dict[str, Reference]:
        """They hold for the coarse mesh, with every other parameter at its default."""
        stored = json.loads(REFERENCES.read_text()).get(case, {})
        applies = self.model_dump() == type(self)(resolution="coarse").model_dump()
        return {output: Reference(**values) for output, values in stored.items() if applies}

    def flow_inputs(self) -> dict[str, Input]:
        """Besides those of the morphing box."""
        return {}

    def build(self) -> Problem:
        table = self.model_table()
        if self.resolution == "coarse":
            table["entries"] = table.get("entries", {}) | self.coarse_entries()
        settings = OpenFoamSettings.model_validate(table)
        inputs = self.flow_inputs() | settings.own_inputs()
        return Problem(inputs, settings.build(list(inputs), CASES), self._references(settings.openfoam))
