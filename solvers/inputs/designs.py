"""Designs as endless streams of points in the unit cube, where an index always gives the same point."""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from typing import Literal, Protocol, get_args

import numpy as np
from scipy.stats import qmc

from solvers.arrays import Array, Integers

DesignName = Literal["random", "sobol", "lhs"]
DESIGNS: tuple[str, ...] = get_args(DesignName)
MAX_POINTS = 10**9

_SOBOL_BITS = 32
# Spreading takes N × N memory, and gains next to nothing on large designs.
_MAX_SPREAD_POINTS = 2000
_EDGE = 2.0**-53


def seed_from(*parts: object) -> int:
    """A seed hashed from named parts, so that no two purposes share their random numbers."""
    return int.from_bytes(hashlib.sha256("/".join(map(str, parts)).encode()).digest()[:16])


class Design(Protocol):
    def points(self, start: int, stop: int) -> Array:
        """Points `start` to `stop` − 1, strictly inside the unit cube."""


class RandomDesign:
    def __init__(self, dimension: int, seed: int) -> None:
        self.dimension, self.seed = dimension, seed

    def points(self, start: int, stop: int) -> Array:
        bits = np.random.PCG64(self.seed)
        bits.advance(start * self.dimension)
        return np.maximum(np.random.Generator(bits).random((stop - start, self.dimension)), _EDGE)


class SobolDesign:
    def __init__(self, dimension: int, seed: int) -> None:
        self.engine = qmc.Sobol(dimension, bits=_SOBOL_BITS, rng=np.random.default_rng(seed))
        self.head: Array = self.engine.random(128)

    def points(self, start: int, stop: int) -> Array:
        # Small studies stay within the head, which also spares scipy's warning about a first draw whose
        # size is no power of 2.
        corners = self.head[start:stop]
        if stop > len(self.head):
            start = max(start, len(self.head))
            if start < self.engine.num_generated:
                self.engine.reset().random(len(self.head))
            if start > self.engine.num_generated:
                self.engine.fast_forward(start - self.engine.num_generated)
            corners = np.concatenate([corners, self.engine.random(stop - start)])
        centres: Array = corners + 2.0 ** -(_SOBOL_BITS + 1)
        return centres


def _spread(levels: Integers, rng: np.random.Generator) -> None:
    """Raise the smallest distance by swaps within columns, in integers so that all machines agree."""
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
        if number == 0 and 2 < self.size <= _MAX_SPREAD_POINTS:
            _spread(levels, rng)
        points: Array = np.clip((levels + rng.random(levels.shape)) / self.size, _EDGE, 1 - _EDGE)
        return points

    def points(self, start: int, stop: int) -> Array:
        numbers = range(start // self.size, (stop - 1) // self.size + 1)
        parts = [self._block(n)[max(start - n * self.size, 0) : stop - n * self.size] for n in numbers]
        return np.concatenate(parts)


def design(name: str, dimension: int, seed: int, size: int = 0) -> Design:
    """`name` is one of `DESIGNS`, or any other word for a random stream of its own. Only `lhs` has a size."""
    hashed = seed_from(name, dimension, seed)
    if name == "lhs":
        return LatinHypercube(dimension, hashed, size)
    return SobolDesign(dimension, hashed) if name == "sobol" else RandomDesign(dimension, hashed)
