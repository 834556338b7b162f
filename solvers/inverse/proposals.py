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

type Residuals = Callable[[Array], Array]
"""The function F, from N × D normal scores to N × M residuals."""

_FINITE_DIFFERENCE_STEP = 1e-6
_MOST_ITERATIONS = 12
# In standard deviations of the posterior.
_PROJECTION_TOLERANCE, _SAME_POINT = 1e-3, 2e-2
_TARGET_ACCEPTANCE = 0.45


def squared_norm(vectors: Array) -> Array:
    """The sum of squares along the last axis."""
    total: Array = np.einsum("...i,...i", vectors, vectors)
    return total


def jacobians(residuals: Residuals, u: Array) -> tuple[Array, Array]:
    """F at N × D points, N × M, and its Jacobians, N × M × D.

    Forward differences need nothing of the prior but its quantiles, and take one call of F.
    """
    count, dimension = u.shape
    shifted = u[:, None] + _FINITE_DIFFERENCE_STEP * np.eye(dimension + 1, dimension, -1)
    values = residuals(shifted.reshape(-1, dimension)).reshape(count, dimension + 1, -1)
    return values[:, 0], (values[:, 1:] - values[:, :1]).mT / _FINITE_DIFFERENCE_STEP


@dataclass
class TangentPlanes:
    """The tangent planes of the surface F at N points, from the QR decompositions of the Jacobians.

    Attributes:
        u: The points' normal scores, N × D.
        values: F there, N × M.
        q: An orthonormal basis of each plane, N × M × D.
        inverse_r: The map from a plane's coordinates w to u, N × D × D.
    """

    u: Array
    values: Array
    q: Array
    inverse_r: Array

    @classmethod
    def at(cls, residuals: Residuals, u: Array) -> TangentPlanes:
        values, slopes = jacobians(residuals, u)
        q, triangle = np.linalg.qr(slopes)
        return cls(u.copy(), values, q, np.linalg.inv(triangle))

    def __getitem__(self, rows: Integers | Mask) -> TangentPlanes:
        return TangentPlanes(*(getattr(self, part.name)[rows] for part in fields(self)))

    def __setitem__(self, rows: Integers | Mask, other: TangentPlanes) -> None:
        for part in fields(self):
            getattr(self, part.name)[rows] = getattr(other, part.name)

    @property
    def log_volume(self) -> Array:
        """The log-determinant of the map from w to u."""
        volume: Array = np.log(np.abs(self.inverse_r.diagonal(axis1=1, axis2=2))).sum(axis=1)
        return volume

    @property
    def log_mass(self) -> Array:
        """The log of the posterior mass around a mode by Laplace's approximation, up to a constant."""
        return self.log_volume - squared_norm(self.values) / 2

    def coordinates(self, values: Array) -> Array:
        """The N × D coordinates w of N × M values of F, each in its own plane."""
        w: Array = (values[:, None] @ self.q)[:, 0]
        return w

    def project(self, residuals: Residuals, w: Array) -> tuple[Array, Array, Mask]:
        """Find the points of the surface that have the N × D coordinates w, by Broyden's method.

        Returns:
            Their normal scores, their values of F, and whether each search converged.
        """
        u, values, inverse = self.u.copy(), self.values.copy(), self.inverse_r.copy()
        miss = w - self.coordinates(values)
        going, found = np.ones(len(u), bool), np.zeros(len(u), bool)
        for _ in range(_MOST_ITERATIONS):
            step = (inverse @ miss[..., None])[..., 0]
            # Normal scores reach some tens at most, so a step of 100 means divergence.
            going &= squared_norm(step) < 1e4
            if not going.any():
                break
            u[going] += step[going]
            values[going] = residuals(u[going])
            miss = w - self.coordinates(values)
            found |= going & (squared_norm(miss) < _PROJECTION_TOLERANCE**2)
            going &= ~found
            left = (inverse @ miss[..., None])[..., 0]
            weight = np.einsum("ni,ni->n", step, step - left)
            inverse += (left / weight[:, None])[..., None] * (step[:, None] @ inverse)
        return u, values, found

    def leads_to(self, residuals: Residuals, values: Array) -> Mask:
        """Whether projecting from each plane finds the point with these values, and not another sheet."""
        _, reached, found = self.project(residuals, self.coordinates(values))
        return found & (squared_norm(reached - values) < _SAME_POINT**2)


class Proposals:
    """The proposal functions for `emcee.moves.MHMove`, with their step size.

    Each takes the chains' points, and returns new points and the log of the Hastings ratios. While `tuning`
    is true, the step size adapts.
    """

    def __init__(self, residuals: Residuals, modes: TangentPlanes, start: Array) -> None:
        self._surface, self._modes = residuals, modes
        self._cached_planes = TangentPlanes.at(residuals, start)
        self._log_step = 0.0
        self.tuning = True

    def _planes(self, u: Array) -> TangentPlanes:
        if (moved := (u != self._cached_planes.u).any(axis=1)).any():
            self._cached_planes[moved] = TangentPlanes.at(self._surface, u[moved])
        return self._cached_planes

    def local_step(self, u: Array, random: np.random.RandomState) -> tuple[Array, Array]:
        """A preconditioned Crank-Nicolson step in each chain's plane. The longest is an independent draw."""
        here, noise = self._planes(u), random.standard_normal(u.shape)
        # Some steps are much shorter, for places where the surface bends more.
        step = np.minimum(np.exp(self._log_step - 0.7 * random.exponential(size=(len(u), 1))), 1)
        kept = np.sqrt(1 - step**2)
        new, values, found = here.project(self._surface, kept * here.coordinates(here.values) + step * noise)
        new[~found] = u[~found]
        there = TangentPlanes.at(self._surface, new)
        back = (there.coordinates(here.values) - kept * there.coordinates(values)) / step
        ratio = (squared_norm(noise) - squared_norm(back)) / 2 + there.log_volume - here.log_volume
        ratio[~(found & there.leads_to(self._surface, here.values))] = -np.inf
        acceptance = np.nan_to_num(
            np.exp(np.minimum(ratio + (squared_norm(here.values) - squared_norm(values)) / 2, 0))
        )
        if self.tuning:
            self._log_step = min(self._log_step + 0.3 * (acceptance.mean() - _TARGET_ACCEPTANCE), 2.0)
        here[acceptance > 0.5] = there[acceptance > 0.5]
        return new, ratio

    def _nearest_mode(self, u: Array) -> Integers:
        nearest: Integers = squared_norm(u[:, None] - self._modes.u).argmin(axis=1)
        return nearest

    def mode_jump(self, u: Array, random: np.random.RandomState) -> tuple[Array, Array]:
        """An independent draw in the plane of a random mode. The reverse move uses the nearest mode's."""
        here, noise = self._planes(u), random.standard_normal(u.shape)
        chosen = random.randint(len(self._modes.u), size=len(u))
        source, target = self._modes[self._nearest_mode(u)], self._modes[chosen]
        new, _, found = target.project(self._surface, noise)
        found &= (self._nearest_mode(new) == chosen) & source.leads_to(self._surface, here.values)
        new[~found] = u[~found]

        def log_density(planes: TangentPlanes, point: TangentPlanes) -> Array:
            tilt = np.linalg.slogdet(planes.q.mT @ point.q).logabsdet
            density: Array = tilt - point.log_volume - squared_norm(planes.coordinates(point.values)) / 2
            return density

        ratio = log_density(source, here) - log_density(target, TangentPlanes.at(self._surface, new))
        return new, np.where(found, ratio, -np.inf)
