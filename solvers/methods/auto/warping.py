"""Monotonic transforms of the output, under which it may be a much simpler function (Box and Cox, 1964)."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from solvers.arrays import Array, Integers
from solvers.methods.auto.settings import WARPS


@dataclass(frozen=True)
class Warp:
    """y = origin + unit·r, where the Box-Cox transform of r is centre + spread·t for the latent value t."""

    origin: float
    unit: float
    power: float
    centre: float
    spread: float
    low: float = -math.inf
    high: float = math.inf
    """The transform is a straight line past these, so that it has no pole and no exploding tail."""

    def extended(self) -> Warp:
        """The warp of a fit that is nearly exact. A logarithm has no pole, so it can follow a long tail."""
        reach = math.log(WARPS.exact_reach)
        return replace(self, low=self.low - reach, high=self.high + reach)

    def straight_above(self, t: float) -> Warp:
        """The warp that grows no faster beyond this latent value, if it is heading for a pole."""
        return replace(self, high=min(self.high, self.centre + self.spread * t)) if self.power < 0 else self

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

    def latent(self, y: Array) -> Array:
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
    latent: Array
    """Choices × N, each of mean 0 and variance 1."""
    log_weights: Array
    """The log Jacobian of each, plus its log prior."""

    def of_runs(self, rows: Integers) -> Warps:
        """The log Jacobian is a sum over the runs, so a share of the runs has that share of it."""
        return Warps(self.choices, self.latent[:, rows], self.log_weights * len(rows) / self.latent.shape[1])


def warps(y: Array, zero: float, shifted: bool = True) -> Warps:
    """The warps to try. `y` has mean 0 and variance 1, and `zero` is the physical 0 in those units.

    Args:
        shifted: Whether to try logarithms about other origins than the physical 0.
    """
    low, high = float(y.min()), float(y.max())
    forms = []
    # Far from zero, no power bends the data.
    if 0 < max(low - zero, zero - high) < 1e3:
        forms += [(zero, p, WARPS.power_penalty if p else WARPS.logarithm_penalty) for p in WARPS.powers]
    # The likelihood grows without bound as an origin nears a repeated extreme, such as a floor of 0.
    ends = [(end, side) for end, side in ((low, -1), (high, 1)) if shifted and (y == end).sum() == 1]
    forms += [
        (end + side * gap * (high - low), 0, WARPS.gap_penalty) for end, side in ends for gap in WARPS.gaps
    ]
    choices, latent, log_weights = [Warp(0, 1, 1, 0, 1)], [y], [0.0]
    for origin, power, penalty in forms:
        unit = float(np.median(y)) - origin
        ratios = (y - origin) / unit
        t = special.boxcox(ratios, power)
        centre, spread = float(t.mean()), float(t.std())
        limits = special.boxcox([ratios.min() / WARPS.reach, ratios.max() * WARPS.reach], power)
        choices.append(Warp(origin, unit, power, centre, spread, *limits))
        latent.append((t - centre) / spread)
        log_weights.append(
            (power - 1) * np.log(ratios).sum() - len(y) * math.log(abs(unit) * spread) - penalty
        )
    return Warps(choices, np.array(latent), np.array(log_weights))
