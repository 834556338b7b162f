"""A built-in problem that is an OpenFOAM case."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, Literal

from problems.inputs import Input
from problems.openfoam.settings import OpenFoamSettings
from problems.problem import BuiltIn, Problem, Reference

CASES = Path(__file__).with_name("cases")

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

    @abstractmethod
    def coarse_references(self) -> dict[str, Reference]:
        """What experiments/flows/references.toml gives."""

    def flow_inputs(self) -> dict[str, Input]:
        """Besides those of the morphing box."""
        return {}

    def build(self) -> Problem:
        table, coarse = self.model_table(), self.resolution == "coarse"
        if coarse:
            table["entries"] = table.get("entries", {}) | self.coarse_entries()
        settings = OpenFoamSettings.model_validate(table)
        inputs = self.flow_inputs() | settings.own_inputs()
        return Problem(
            inputs, settings.build(list(inputs), CASES), self.coarse_references() if coarse else {}
        )
