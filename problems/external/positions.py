"""Interpolating a curve onto fixed positions, so that a field has the same components in every run."""

from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from problems.model import Array, Settings
from problems.tables.numbers import Unreadable

EVEN_EXAMPLE = "at = { low = 0, high = 1, points = 101 }"
_ROUNDING = 1e-6
"""A curve may end short of a position by this share of its length, since summed time steps are rounded."""


class Positions(Settings):
    """Evenly spaced positions, both ends included."""

    low: float
    high: float
    points: int = Field(ge=2, le=1_000_000)

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be less than high")
        return self


def spelt_out(at: Positions | list[float]) -> Array:
    """The positions that the key `at` gives, as an increasing array."""
    if isinstance(at, Positions):
        return np.linspace(at.low, at.high, at.points)
    if len(at) < 2 or any(one >= following for one, following in pairwise(at)):
        raise ValueError("at must list two or more positions, each larger than the one before")
    return np.array(at)


def interpolated(positions: Array, values: Array, at: Array) -> Array:
    """Interpolate a curve linearly at the positions `at`. Its own positions may ascend or descend.

    Raises:
        Unreadable: If the curve's positions are not monotone, or do not span `at`.
    """
    if len(positions) != len(values):
        raise Unreadable(f"there are {len(values):,} values, but {len(positions):,} positions")
    if positions[0] > positions[-1]:
        positions, values = positions[::-1], values[::-1]
    if len(back := np.flatnonzero(np.diff(positions) < 0)):
        raise Unreadable(f"the positions turn back, so they give no single curve\nAt {positions[back[0]]:g}")
    slack = _ROUNDING * np.ptp(positions)
    if at[0] < positions[0] - slack or at[-1] > positions[-1] + slack:
        raise Unreadable(
            f"the rows do not span the positions in at, {at[0]:.9g} to {at[-1]:.9g}, and nothing is "
            f"extrapolated\nThey run from {positions[0]:.9g} to {positions[-1]:.9g}"
        )
    return np.interp(at, positions, values)
