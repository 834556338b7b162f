"""Designs as endless streams of points in the unit cube, where an index always gives the same point."""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from typing import Protocol

import numpy as np
from scipy.stats import qmc

from solvers.arrays import Array, Integers

DESIGNS = ("random", "sobol", "lhs")
MAX_POINTS = 10**9

_SOBOL_BITS = 32
# The maximin search takes N × N memory, and gains next to nothing on large designs.
_MAX_MAXIMIN_POINTS = 2000
# Points keep this far from 0 and 1, where quantiles may be infinite.
_EDGE = 2.0**-53


def seed_from(*parts: object) -> int:
    """A seed hashed from named parts, so that no two purposes share their random numbers."""
    return int.from_bytes(hashlib.sha256("/".join(map(str, parts)).encode()).digest()[:16])


class Design(Protocol):
    """An endless sequence of points in the unit cube, of which any part can be asked for."""

    def points(self, start: int, stop: int) -> Array:
        """Points `start` to `stop` − 1, as (stop − start) × D, strictly inside the unit cube."""


class RandomDesign:
    """Independent uniform points."""

    def __init__(self, dimension: int, seed: int) -> None:
        self.dimension, self.seed = dimension, seed

    def points(self, start: int, stop: int) -> Array:
        bits = np.random.PCG64(self.seed)
        bits.advance(start * self.dimension)
        return np.maximum(np.random.Generator(bits).random((stop - start, self.dimension)), _EDGE)


class SobolDesign:
    """A scrambled Sobol sequence. Points are shifted by half a step of its 32-bit grid, so none is 0."""

    def __init__(self, dimension: int, seed: int) -> None:
        self.engine = qmc.Sobol(dimension, bits=_SOBOL_BITS, rng=np.random.default_rng(seed))
        self.first: Array = self.engine.random(128)

    def points(self, start: int, stop: int) -> Array:
        # The stored first points serve small studies, and avoid scipy's warning about a first draw whose
        # size is no power of 2.
        corners = self.first[start:stop]
        if stop > len(self.first):
            start = max(start, len(self.first))
            if start < self.engine.num_generated:
                self.engine.reset().random(len(self.first))
            if start > self.engine.num_generated:
                self.engine.fast_forward(start - self.engine.num_generated)
            corners = np.concatenate([corners, self.engine.random(stop - start)])
        return corners + 2.0 ** -(_SOBOL_BITS + 1)


def _maximin(levels: Integers, rng: np.random.Generator) -> None:
    """Raise the smallest distance between the points of a Latin hypercube, in place.

    Each step tries to swap one coordinate of the most crowded point with that of another point. `levels` is
    N × D and holds integers, so that all machines agree on the result.
    """
    count, dimension = levels.shape
    far = np.iinfo(np.int64).max // 2
    squares = (levels**2).sum(axis=1)
    products = (levels.astype(float) @ levels.T.astype(float)).astype(np.int64)
    distances = squares[:, None] + squares - 2 * products
    np.fill_diagonal(distances, far)
    nearest = distances.min(axis=1)
    tries = np.arange(16)
    for _ in range(min(4 * count, 1000)):
        point = int(nearest.argmin())
        others = (point + rng.integers(1, count, len(tries))) % count
        columns = rng.integers(dimension, size=len(tries))
        along = levels[:, columns].T
        change = (levels[others, columns][:, None] - along) ** 2 - (along[:, [point]] - along) ** 2
        change[:, point] = change[tries, others] = 0
        moved = np.stack([distances[point] + change, distances[others] - change])
        smallest = moved.min(axis=(0, 2))
        best = int(smallest.argmax())
        if smallest[best] > nearest[point]:
            pair = [point, int(others[best])]
            levels[pair, columns[best]] = levels[pair[::-1], columns[best]]
            stale = (distances[pair] == nearest).any(axis=0)
            stale[pair] = True
            distances[pair], distances[:, pair] = moved[:, best], moved[:, best].T
            nearest = np.minimum(nearest, moved[:, best].min(axis=0))
            nearest[stale] = distances[stale].min(axis=1)


class LatinHypercube:
    """A maximin Latin hypercube of `size` points, continued by plain ones of the same size."""

    def __init__(self, dimension: int, seed: int, size: int) -> None:
        self.dimension, self.seed, self.size = dimension, seed, size
        self._block: Callable[[int], Array] = lru_cache(maxsize=2)(self._make_block)

    def _make_block(self, number: int) -> Array:
        rng = np.random.default_rng([self.seed, self.size, number])
        levels = rng.permuted(np.tile(np.arange(self.size)[:, None], self.dimension), axis=0)
        if number == 0 and 2 < self.size <= _MAX_MAXIMIN_POINTS:
            _maximin(levels, rng)
        return np.clip((levels + rng.random(levels.shape)) / self.size, _EDGE, 1 - _EDGE)

    def points(self, start: int, stop: int) -> Array:
        numbers = range(start // self.size, (stop - 1) // self.size + 1)
        parts = [self._block(n)[max(start - n * self.size, 0) : stop - n * self.size] for n in numbers]
        return np.concatenate(parts)


def design(name: str, dimension: int, seed: int, size: int = 0) -> Design:
    """The design of this name.

    Args:
        name: One of `DESIGNS`. Any other word gives a random design, independent of those of other names.
        dimension: The number of inputs.
        seed: The seed, which is hashed together with the name and the dimension.
        size: The number of points in a Latin hypercube. The other designs ignore it.
    """
    hashed = seed_from(name, dimension, seed)
    if name == "lhs":
        return LatinHypercube(dimension, hashed, size)
    return SobolDesign(dimension, hashed) if name == "sobol" else RandomDesign(dimension, hashed)
