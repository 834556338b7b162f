"""Metropolis proposals that follow a curved posterior, however thin precise measurements make it.

The log posterior is −|F(u)|²/2, where F stacks the prior's normal scores u on the whitened misfits. So F
traces a surface, and the coordinates w of its tangent plane at a point are about standard normal: exactly
so for a linear model. A proposal steps in w and returns to the surface, as in Zappa, Holmes-Cerfon and
Goodman (2018), "Monte Carlo on manifolds". It is refused unless the same rule leads back.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from solvers.arrays import Array, Integers, Mask

Surface = Callable[[Array], Array]
"""F at N × D points."""

_DIFFERENCE = 1e-6
_MOST_ITERATIONS = 12
# In standard deviations of the posterior.
_ARRIVED, _SAME_POINT = 1e-3, 2e-2
_ACCEPTANCE = 0.45


def squares(vectors: Array) -> Array:
    total: Array = np.einsum("...i,...i", vectors, vectors)
    return total


def jacobians(surface: Surface, u: Array) -> tuple[Array, Array]:
    """F and its derivatives. Differences need nothing of the prior but its quantiles, and cost one call."""
    count, dimension = u.shape
    shifted = u[:, None] + _DIFFERENCE * np.eye(dimension + 1, dimension, -1)
    values = surface(shifted.reshape(-1, dimension)).reshape(count, dimension + 1, -1)
    return values[:, 0], (values[:, 1:] - values[:, :1]).mT / _DIFFERENCE


@dataclass
class Planes:
    """The tangent planes at N points, where the Jacobian is `axes` times the inverse of `spread`."""

    u: Array
    values: Array
    axes: Array
    spread: Array

    @classmethod
    def at(cls, surface: Surface, u: Array) -> Planes:
        values, slopes = jacobians(surface, u)
        axes, triangle = np.linalg.qr(slopes)
        return cls(u.copy(), values, axes, np.linalg.inv(triangle))

    def __getitem__(self, rows: Integers | Mask) -> Planes:
        return Planes(*(getattr(self, part.name)[rows] for part in fields(self)))

    def __setitem__(self, rows: Integers | Mask, other: Planes) -> None:
        for part in fields(self):
            getattr(self, part.name)[rows] = getattr(other, part.name)

    @property
    def log_volume(self) -> Array:
        volume: Array = np.log(np.abs(self.spread.diagonal(axis1=1, axis2=2))).sum(axis=1)
        return volume

    @property
    def log_mass(self) -> Array:
        """Laplace's approximation, for a point that is a mode."""
        return self.log_volume - squares(self.values) / 2

    def coordinates(self, values: Array) -> Array:
        w: Array = (values[:, None] @ self.axes)[:, 0]
        return w

    def lift(self, surface: Surface, w: Array) -> tuple[Array, Array, Mask]:
        """The points with these coordinates, by Broyden's method: u, F, and whether each was found."""
        u, values, inverse = self.u.copy(), self.values.copy(), self.spread.copy()
        miss = w - self.coordinates(values)
        going, found = np.ones(len(u), bool), np.zeros(len(u), bool)
        for _ in range(_MOST_ITERATIONS):
            step = (inverse @ miss[..., None])[..., 0]
            # Scores reach some tens at most, so such a step has lost its way.
            going &= squares(step) < 1e4
            if not going.any():
                break
            u[going] += step[going]
            values[going] = surface(u[going])
            miss = w - self.coordinates(values)
            found |= going & (squares(miss) < _ARRIVED**2)
            going &= ~found
            left = (inverse @ miss[..., None])[..., 0]
            weight = np.einsum("ni,ni->n", step, step - left)
            inverse += (left / weight[:, None])[..., None] * (step[:, None] @ inverse)
        return u, values, found

    def reach(self, surface: Surface, values: Array) -> Mask:
        """Whether each plane leads to the point with these values, and not to another sheet."""
        _, reached, found = self.lift(surface, self.coordinates(values))
        return found & (squares(reached - values) < _SAME_POINT**2)


class Proposals:
    """Each method is a proposal function of `emcee.moves.MHMove`."""

    def __init__(self, surface: Surface, modes: Planes, start: Array) -> None:
        self._surface, self._modes = surface, modes
        self._known = Planes.at(surface, start)
        self._log_step = 0.0
        self.tuning = True

    def _planes(self, u: Array) -> Planes:
        if (moved := (u != self._known.u).any(axis=1)).any():
            self._known[moved] = Planes.at(self._surface, u[moved])
        return self._known

    def glide(self, u: Array, random: np.random.RandomState) -> tuple[Array, Array]:
        """A Crank-Nicolson step in each chain's own plane. The longest is an independent draw."""
        here, noise = self._planes(u), random.standard_normal(u.shape)
        # Some steps are much shorter, for places where the surface bends more.
        step = np.minimum(np.exp(self._log_step - 0.7 * random.exponential(size=(len(u), 1))), 1)
        kept = np.sqrt(1 - step**2)
        new, values, found = here.lift(self._surface, kept * here.coordinates(here.values) + step * noise)
        new[~found] = u[~found]
        there = Planes.at(self._surface, new)
        back = (there.coordinates(here.values) - kept * there.coordinates(values)) / step
        ratio = (squares(noise) - squares(back)) / 2 + there.log_volume - here.log_volume
        ratio[~(found & there.reach(self._surface, here.values))] = -np.inf
        chance = np.nan_to_num(np.exp(np.minimum(ratio + (squares(here.values) - squares(values)) / 2, 0)))
        if self.tuning:
            self._log_step = min(self._log_step + 0.3 * (chance.mean() - _ACCEPTANCE), 2.0)
        here[chance > 0.5] = there[chance > 0.5]
        return new, ratio

    def _nearest_mode(self, u: Array) -> Integers:
        nearest: Integers = squares(u[:, None] - self._modes.u).argmin(axis=1)
        return nearest

    def jump(self, u: Array, random: np.random.RandomState) -> tuple[Array, Array]:
        """An independent draw in the plane of any mode. The way back is by that of the nearest."""
        here, noise = self._planes(u), random.standard_normal(u.shape)
        chosen = random.randint(len(self._modes.u), size=len(u))
        source, target = self._modes[self._nearest_mode(u)], self._modes[chosen]
        new, _, found = target.lift(self._surface, noise)
        found &= (self._nearest_mode(new) == chosen) & source.reach(self._surface, here.values)
        new[~found] = u[~found]

        def log_density(planes: Planes, point: Planes) -> Array:
            tilt = np.linalg.slogdet(planes.axes.mT @ point.axes).logabsdet
            density: Array = tilt - point.log_volume - squares(planes.coordinates(point.values)) / 2
            return density

        ratio = log_density(source, here) - log_density(target, Planes.at(self._surface, new))
        return new, np.where(found, ratio, -np.inf)
