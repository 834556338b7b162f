"""The S-shaped duct of Petrou (2025), section 4.3, Eq. 4.1 and Table 4.5."""

from typing import Any

from pydantic import PositiveFloat

from problems.flows.flow_case import COARSE_DUCT_SOLUTION, FlowCase

INFERRED_SIGMA = 0.038
"""A tenth of the duct's height. Petrou (2025) prints 0.1 m, at which many draws invert cells."""


class SBend(FlowCase):
    """Total pressure loss of an S-shaped duct, with 50 uncertain shape inputs (needs OpenFOAM)."""

    sigma: PositiveFloat = INFERRED_SIGMA

    def model_section(self) -> dict[str, Any]:
        box = {"low": [-1.1, -0.21], "high": [1.1, 0.39], "control_points": [9, 5], "fixed": [2, 0]}
        fluxes = [
            {"function": name, "column": "weightedSum(pTotal)"} for name in ("inletPower", "outletPower")
        ]
        return {
            "openfoam": "s_bend",
            "morph": {"cp": {**box, "std": self.sigma}},
            "outputs": {"pressure_loss": {"sum": fluxes, "scale": -1}},
        }

    def coarse_entries(self) -> dict[str, dict[str, Any]]:
        return {
            "system/blockMeshDict": {"upstream": 12, "bend": 23, "downstream": 15, "across": 30},
            "system/fvSolution": COARSE_DUCT_SOLUTION,
        }
