"""Mutual coherence: how hard the points make it to tell two terms of a basis apart."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from solvers.basis.index_sets import count_terms, truncation
from solvers.inputs.polynomials import MAX_DEGREE
from solvers.inputs.space import InputSpace
from solvers.regression.candidate_pool import inverse

MAX_TERMS = 50_000
MAX_VALUES = 100_000_000
_BLOCK = 256


def mutual_coherence(
    x: Any, inputs: Mapping[str, Any], degree: int, q_norm: float = 1.0, interaction: int | None = None
) -> float:
    """The largest |cosine| between two terms at the points `x`, from 0 (orthogonal) to 1 (the same).

    The arguments are those of `harness.fit`.
    """
    if not (1 <= degree <= MAX_DEGREE and 0 < q_norm <= 1 and (interaction is None or interaction >= 1)):
        raise ValueError(f"degree must be from 1 to {MAX_DEGREE}, q_norm in (0, 1], and interaction positive")
    space = InputSpace(inputs)
    z = space.to_standard(space.points(x))
    if not len(z) or not np.isfinite(z).all():
        raise ValueError("x must have rows, and only values that the distributions can give")
    count = count_terms(space.dimension, degree, q_norm, interaction)
    if count > (most := min(MAX_TERMS, MAX_VALUES // len(z))):
        raise ValueError(f"the basis has {count:,} terms, and the limit is {most:,}. Lower degree or q_norm")
    values = truncation(space.dimension, degree, q_norm, interaction).evaluate(space.polynomials(z, degree))
    values *= inverse(np.linalg.norm(values, axis=1))[:, None]
    largest = 0.0
    for start in range(0, count, _BLOCK):
        cosines = values[start : start + _BLOCK] @ values[start:].T
        np.fill_diagonal(cosines, 0)
        largest = max(largest, cosines.max(), -cosines.min())
    return min(float(largest), 1.0)
