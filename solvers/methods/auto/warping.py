"""Monotonic changes of the output, under which it may be a much simpler function."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from solvers.arrays import Array

_POWERS = (-2, -1.5, -1, -0.75, -0.5, -0.35, -0.2, -0.1, 0, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1.25, 1.5, 2)
_GAPS = (0.15, 0.3, 0.6, 1.2, 2.5, 5)
_REACH, _FAR = 4.0, 250.0


@dataclass(frozen=True)
class Warp:
    """y = origin + unit·r, where the Box-Cox transform of r is centre + spread·t, and t is fitted."""

    origin: float
    unit: float
    power: float
    centre: float
    spread: float
    low: float = -math.inf
    high: float = math.inf
    """The transform is a straight line past these, so that it has no pole and no exploding tail."""

    def extended(self) -> Warp:
        """For a fit that is sure of itself. A logarithm has no pole, so it can then follow a long tail."""
        return replace(self, high=self.high + math.log(_FAR)) if self.power == 0 else self

    def outputs(self, t: Array) -> tuple[Array, Array]:
        """The outputs, and their slopes in t."""
        transformed = self.centre + self.spread * t
        if self.power == 1:
            return self.origin + self.unit * transformed, np.full_like(t, self.unit * self.spread)
        inside = np.clip(transformed, self.low, self.high)
        ratio = special.inv_boxcox(inside, self.power)
        slope = ratio ** (1 - self.power)
        return self.origin + self.unit * (
            ratio + (transformed - inside) * slope
        ), self.unit * self.spread * slope

    def targets(self, y: Array) -> Array:
        """The inverse of `outputs`."""
        ratio = transformed = (y - self.origin) / self.unit
        if self.power != 1:
            inside = np.clip(ratio, *special.inv_boxcox([self.low, self.high], self.power))
            transformed = special.boxcox(inside, self.power) + (ratio - inside) * inside ** (self.power - 1)
        return (transformed - self.centre) / self.spread


@dataclass(frozen=True)
class Warps:
    """The choices for one set of values. The first changes nothing."""

    choices: list[Warp]
    targets: Array
    """Choices × N, each of mean 0 and variance 1."""
    log_weights: Array
    """The log Jacobian of each, plus its log prior."""


def warps(y: Array, zero: float) -> Warps:
    """`y` has mean 0 and variance 1, and `zero` is where the physical output is 0 in those units."""
    low, high = float(y.min()), float(y.max())
    forms = []
    # Far from zero, no power bends the data.
    if 0 < max(low - zero, zero - high) < 1e3:
        forms += [(zero, power, 0.3 if power == 0 else 1.5) for power in _POWERS]
    # The likelihood grows without bound as an origin nears a repeated extreme, such as a floor of 0.
    ends = [(end, side) for end, side in ((low, -1), (high, 1)) if (y == end).sum() == 1]
    forms += [(end + side * gap * (high - low), 0, 2.5) for end, side in ends for gap in _GAPS]
    choices, targets, log_weights = [Warp(0, 1, 1, 0, 1)], [y], [0.0]
    for origin, power, penalty in forms:
        unit = float(np.median(y)) - origin
        ratios = (y - origin) / unit
        t = special.boxcox(ratios, power)
        centre, spread = float(t.mean()), float(t.std())
        limits = special.boxcox([ratios.min() / _REACH, ratios.max() * _REACH], power)
        choices.append(Warp(origin, unit, power, centre, spread, *limits))
        targets.append((t - centre) / spread)
        log_weights.append(
            (power - 1) * np.log(ratios).sum() - len(y) * math.log(abs(unit) * spread) - penalty
        )
    return Warps(choices, np.array(targets), np.array(log_weights))
