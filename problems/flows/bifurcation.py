"""The bifurcating duct of Petrou (2025), section 4.2 and Table 4.3."""

from typing import Any

from problems.flows.flow_case import COARSE_DUCT_SOLUTION, FlowCase
from problems.inputs.distributions import Input, Normal


class Bifurcation(FlowCase):
    """Flow rate through one branch of a duct, with 24 shape inputs and the inlet speed (needs OpenFOAM)."""

    def flow_inputs(self) -> dict[str, Input]:
        return {"inlet_velocity": Normal(mean=1, std=0.2)}

    def model_section(self) -> dict[str, Any]:
        box = {
            "low": [0.14, 0.04],
            "high": [0.24, 0.12],
            "control_points": [7, 4],
            "fixed": [2, 0],
            "std": 0.01,
        }
        return {
            "openfoam": "bifurcation",
            "entries": {"0/U": {"boundaryField.inlet.value": "uniform ({{ inlet_velocity }} 0 0)"}},
            "morph": {"cp": box},
            "outputs": {"flow_rate": {"function": "flowRate", "column": "sum(phi)"}},
        }

    def coarse_entries(self) -> dict[str, dict[str, Any]]:
        return {
            "system/blockMeshDict": {"along": 13, "across": 12},
            "system/fvSolution": COARSE_DUCT_SOLUTION,
        }
