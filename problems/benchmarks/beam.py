"""The simply supported beam of Petrou (2025), Eq. 3.29 at mid-span, and Table 3.12."""

from pydantic import Field

from problems.inputs.distributions import Normal
from problems.model import Array
from problems.problem import BuiltIn, Problem, Reference

MEAN_AND_STD = {
    "width": (0.15, 0.0075),
    "height": (0.3, 0.015),
    "length": (5, 0.05),
    "modulus": (3e10, 4.5e9),
    "load": (1e4, 2e3),
}
DUMMY_WEIGHT = 1e-10


def deflection(x: Array) -> dict[str, Array]:
    width, height, length, modulus, load = x[:, :5].T
    bending = 5 * load * length**4 / (32 * modulus * width * height**3)
    return {"deflection": bending + DUMMY_WEIGHT * x[:, 5:].sum(axis=1)}


class Beam(BuiltIn):
    """Deflection of a simply supported beam, with five real inputs and any number of dummies."""

    dimension: int = Field(20, ge=5, le=2000)

    def build(self) -> Problem:
        inputs = {name: Normal(mean=mean, std=std) for name, (mean, std) in MEAN_AND_STD.items()}
        inputs |= dict.fromkeys((f"dummy_{i}" for i in range(6, self.dimension + 1)), Normal(mean=1, std=1))
        mean = 0.00838419 + DUMMY_WEIGHT * (self.dimension - 20)
        reference = Reference(mean, 0.00260981, "products of one-dimensional integrals")
        return Problem(inputs, self.formula(deflection), {"deflection": reference})
