"""The wing weight function, with the normal inputs of Petrou (2025), Eq. 3.28 and Table 3.10."""

import numpy as np

from problems.inputs.distributions import Normal
from problems.model import Array
from problems.problem import BuiltIn, Problem, Reference

MEAN_AND_STD = {
    "wing_area": (175, 14.43),
    "fuel_weight": (260, 23.09),
    "aspect_ratio": (8, 1.15),
    "sweep": (0, 5.773),
    "dynamic_pressure": (30.5, 8.38),
    "taper_ratio": (0.75, 0.14),
    "thickness_ratio": (0.13, 0.029),
    "load_factor": (4.25, 1.01),
    "gross_weight": (2100, 231.08),
    "paint_weight": (0.0525, 0.0159),
}


def wing_weight(x: Array) -> dict[str, Array]:
    area, fuel, aspect, sweep, pressure, taper, thickness, load_factor, gross, paint = x.T
    cosine = np.cos(np.radians(sweep))
    # A normal input is negative in 1.5e-4 of the draws; the NaN makes that a failed run.
    with np.errstate(invalid="ignore"):
        structure = (
            0.036
            * area**0.758
            * fuel**0.0035
            * (aspect / cosine**2) ** 0.6
            * pressure**0.006
            * taper**0.04
            * (100 * thickness / cosine) ** -0.3
            * (load_factor * gross) ** 0.49
        )
    return {"weight": structure + area * paint}


class WingWeight(BuiltIn):
    """Weight of a light aircraft's wing, in pounds."""

    def build(self) -> Problem:
        inputs = {name: Normal(mean=mean, std=std) for name, (mean, std) in MEAN_AND_STD.items()}
        source = "products of one-dimensional integrals; Petrou's Table 3.11 prints 268.121 and 49.402"
        reference = Reference(268.20328, 48.96892, source)
        return Problem(inputs, self.formula(wing_weight), {"weight": reference})
