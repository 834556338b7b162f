"""The mutual coherence of a basis at a design: how hard the points make it to tell two terms apart."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from solvers.basis.space_terms import truncated, truncated_count
from solvers.inputs.polynomials import MAX_DEGREE
from solvers.inputs.space import InputSpace
from solvers.regression.candidate_pool import reciprocal

MAX_TERMS = 50_000
MAX_VALUES = 100_000_000
_BLOCK = 256


def mutual_coherence(
    x: Any, inputs: Mapping[str, Any], degree: int, q_norm: float = 1.0, interaction: int | None = None
) -> float:
    """The largest |cosine| between two terms of a basis, as vectors of their values at the points.

    That is the maximum over i ≠ j of |ψᵢ·ψⱼ| / (‖ψᵢ‖ ‖ψⱼ‖).

    Args:
        x: The points in physical units: N × D, or a table with a column for each input.
        inputs: The inputs' distributions by name, as for `harness.fit`.
        degree: The highest degree of a term.
        q_norm: The norm in which a term's degree is measured. Below 1, the basis is hyperbolic.
        interaction: The most inputs in one term. By default there is no limit.

    Returns:
        A number from 0, where all terms are orthogonal, to 1, where two cannot be told apart.

    Raises:
        ValueError: If a setting is out of range, a point cannot be standardised, or the basis is too large.
    """
    if not (1 <= degree <= MAX_DEGREE and 0 < q_norm <= 1 and (interaction is None or interaction >= 1)):
        raise ValueError(f"degree must be from 1 to {MAX_DEGREE}, q_norm in (0, 1], and interaction positive")
    space = InputSpace(inputs)
    z = space.to_standard(space.points(x))
    if not len(z) or not np.isfinite(z).all():
        raise ValueError("x must have rows, and only values that the distributions can give")
    count = truncated_count(space, degree, q_norm, interaction)
    if count > (most := min(MAX_TERMS, MAX_VALUES // len(z))):
        raise ValueError(f"the basis has {count:,} terms, and the limit is {most:,}. Lower degree or q_norm")
    values = (terms := truncated(space, degree, q_norm, interaction)).evaluate(
        space.polynomials(z, terms.max_power)
    )
    values *= reciprocal(np.linalg.norm(values, axis=1))[:, None]
    largest = 0.0
    for start in range(0, count, _BLOCK):
        cosines = values[start : start + _BLOCK] @ values[start:].T
        np.fill_diagonal(cosines, 0)
        largest = max(largest, cosines.max(), -cosines.min())
    return min(float(largest), 1.0)
