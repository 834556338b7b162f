"""The keys of an OpenFOAM case's `model` section."""

from typing import Any

from pydantic import Field, NonNegativeFloat, StrictBool, field_validator

from problems.external.folder_model import FolderSettings
from problems.external.outputs import compiled
from problems.external.programs import Command
from problems.inputs.distributions import Input
from problems.openfoam.morphing import Box
from problems.openfoam.outputs import CaseOutput

SETTLED = 1e-3


class CaseSettings(FolderSettings):
    """What a study file says of an OpenFOAM case. `Procedure` fills in the keys that are None."""

    openfoam: str
    """The case's folder."""
    outputs: dict[str, CaseOutput] = Field(min_length=1)
    entries: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """The dictionary entries to set, by file."""
    morph: dict[str, Box] = Field(default_factory=dict)
    mesh: list[Command] | str | None = None
    """The commands that make the mesh. By default those of Allrun, or blockMesh if there is no mesh."""
    steps: list[Command] | str | None = None
    """The commands of a run. By default Allrun, or else the application that controlDict names."""
    remesh: bool | None = None
    """Whether every run makes its own mesh. By default, if an input is in a mesher's dictionary."""
    warm_start: bool | None = None
    """Whether runs start from the nominal solution. By default, if a trial shows that to be harmless."""
    converged: StrictBool | str | None = None
    """What the solver's log must show, as a pattern. By default a steady case must converge or settle."""
    settled: NonNegativeFloat = SETTLED
    """The share by which an output may move over the last tenth of the iterations, and count as settled."""
    installation: str | None = None

    @field_validator("converged")
    @classmethod
    def _valid_pattern(cls, value: bool | str | None) -> bool | str | None:
        if isinstance(value, str):
            compiled(value)
        return value

    def own_groups(self) -> dict[str, list[str]]:
        return {name: box.input_names(name) for name, box in self.morph.items()}

    def own_inputs(self) -> dict[str, Input]:
        return {key: one for name, box in self.morph.items() for key, one in box.inputs(name).items()}
