"""The keys of an OpenFOAM case's `model` section."""

from typing import Any

from pydantic import Field, StrictBool, field_validator

from problems.external.folder_model import FolderSettings
from problems.external.outputs import compiled
from problems.external.programs import Command
from problems.inputs.distributions import Input
from problems.openfoam.function_objects import FunctionOutput
from problems.openfoam.morphing import Box


class CaseSettings(FolderSettings):
    """What a study file says of an OpenFOAM case. `Procedure` fills in the keys that are None."""

    openfoam: str
    """The case's folder."""
    outputs: dict[str, FunctionOutput] = Field(min_length=1)
    entries: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """The dictionary entries to set, by file."""
    morph: dict[str, Box] = Field(default_factory=dict)
    mesh: list[Command] | str | None = None
    """The commands that make the mesh. By default blockMesh, unless the case comes with its mesh."""
    steps: list[Command] | str | None = None
    """The commands of a run. By default the application that controlDict names."""
    remesh: bool | None = None
    """Whether every run makes its own mesh. By default, if an input is in a mesher's dictionary."""
    warm_start: bool | None = None
    """Whether runs start from the nominal solution. By default, if the case converges on a shared mesh."""
    converged: StrictBool | str | None = None
    """What the solver's log must show, as a pattern. By default a steady case must meet residualControl."""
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
