"""Input distributions as a study file describes them."""

from problems.inputs.distributions import Input, Normal, Uniform

__all__ = ["Input", "Normal", "Uniform"]
