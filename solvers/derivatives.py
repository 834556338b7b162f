"""Derivatives of an expansion by the physical inputs."""

import numpy as np

from solvers.arrays import Array
from solvers.expansion import Expansion
from solvers.space import InputSpace


def gradient(space: InputSpace, expansion: Expansion, x: Array) -> Array:
    """At N × D physical points, as N × D × components."""
    raise NotImplementedError(np)
