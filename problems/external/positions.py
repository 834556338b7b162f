"""Fixed positions, onto which curves of any length are interpolated."""

from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from problems.model import Array, Settings
from problems.tables.numbers import Unreadable

EVEN_EXAMPLE = "at = { low = 0, high = 1, points = 101 }"
_ROUNDING = 1e-6
"""A curve may end short of a position by this share of its length, as a sum of time steps does."""


class Positions(Settings):
    """Evenly spaced, with both ends."""

    low: float
    high: float
    points: int = Field(ge=2, le=1_000_000)

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be less than high")
        return self


def spelt_out(at: Positions | list[float]) -> Array:
    if isinstance(at, Positions):
        return np.linspace(at.low, at.high, at.points)
    if len(at) < 2 or any(one >= following for one, following in pairwise(at)):
        raise ValueError("at must list two or more positions, each larger than the one before")
    return np.array(at)


def interpolated(positions: Array, values: Array, at: Array) -> Array:
    """Along straight lines between the rows, which may run either way."""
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
