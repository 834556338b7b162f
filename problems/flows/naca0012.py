"""The NACA0012 aerofoil of Petrou (2025), section 4.1 and Table 4.1."""

from typing import Any

from problems.flows.flow_case import FlowCase


class Naca0012(FlowCase):
    """Lift of a NACA0012 at Reynolds number 1,000, with 8 uncertain shape inputs (needs OpenFOAM)."""

    def model_section(self) -> dict[str, Any]:
        free = [[2, 1], [2, 2], [3, 1], [3, 2]]
        box = {"low": [0.1, -0.25], "high": [0.9, 0.25], "control_points": [6, 4], "free": free, "std": 1e-4}
        return {
            "openfoam": "naca0012",
            "morph": {"cp": box},
            "outputs": {"lift": {"function": "coefficients", "column": "Cl"}},
        }

    def coarse_entries(self) -> dict[str, dict[str, Any]]:
        return {
            "system/blockMeshDict": {"nose": 28, "tail": 35, "wake": 25, "outwards": 14},
            "system/fvSolution": {"relaxationFactors.equations.U": 0.9},
        }
