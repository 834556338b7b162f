"""The designs that engineers bring, as probabilities in the unit cube. Each has about `size` rows."""

from collections.abc import Callable
from itertools import combinations, product

import numpy as np
from models import Array
from scipy import linalg
from scipy.stats import qmc

type Design = Callable[[np.random.Generator, int, int], Array]


def _levels(rng: np.random.Generator, count: int) -> Array:
    edge = rng.choice([0.01, 0.05, 0.16])
    return np.linspace(edge, 1 - edge, count)


def factorial(rng: np.random.Generator, dimension: int, size: int) -> Array:
    """Two levels: all the corners, or the columns of a Hadamard matrix. Half have a centre point."""
    if 2**dimension <= size:
        signs = np.array(list(product([0, 1], repeat=dimension)))
    else:
        rows = 2 ** (size.bit_length() - 1)
        signs = (linalg.hadamard(rows)[:, 1 + rng.choice(rows - 1, dimension, replace=False)] + 1) // 2
    return np.vstack([_levels(rng, 2)[signs], np.full((rng.choice(2), dimension), 0.5)])


def grid(rng: np.random.Generator, dimension: int, size: int) -> Array:
    """A full grid, or a Box-Behnken design where that would be too large."""
    if 3**dimension <= 3 * size:
        return np.array(list(product(_levels(rng, max(round(size ** (1 / dimension)), 3)), repeat=dimension)))
    levels, rows = _levels(rng, 2), [np.full(dimension, 0.5)]
    for pair, values in product(combinations(range(dimension), 2), product(levels, repeat=2)):
        rows.append(rows[0].copy())
        rows[-1][list(pair)] = values
    return np.array(rows)


def one_at_a_time(rng: np.random.Generator, dimension: int, size: int) -> Array:
    steps = _levels(rng, 2 * int(np.clip(size // dimension // 2, 1, 4))) - 0.5
    return 0.5 + np.vstack([np.zeros(dimension), np.kron(np.eye(dimension), steps[:, None])])


def taguchi(rng: np.random.Generator, dimension: int, size: int) -> Array:
    """The orthogonal array L25, of five levels, or L27, of three."""
    count, digits = (5, 2) if dimension <= 6 and rng.choice(2) else (3, 3)
    rows = np.array(list(product(range(count), repeat=digits)))
    columns = [row for row in rows[1:] if row[row > 0][0] == 1]
    return _levels(rng, count)[rows @ np.transpose(columns[:dimension]) % count]


def saltelli(rng: np.random.Generator, dimension: int, size: int) -> Array:
    blocks = qmc.Sobol(2 * dimension, rng=rng).random(64)[: max(size // (dimension + 2), 4)]
    a, b = np.hsplit(blocks, 2)
    return np.vstack([a, b, *(np.where(swapped, b, a) for swapped in np.eye(dimension, dtype=bool))])


def morris(rng: np.random.Generator, dimension: int, size: int) -> Array:
    """Trajectories on a grid of four or six levels."""
    count, rows = rng.choice([4, 6]), []
    for _ in range(max(size // (dimension + 1), 4)):
        rows.append(rng.integers(count, size=dimension))
        for d in rng.permutation(dimension):
            rows.append((rows[-1] + count // 2 * (np.arange(dimension) == d)) % count)
    return _levels(rng, count)[np.array(rows)]


def replicates(rng: np.random.Generator, dimension: int, size: int) -> Array:
    return np.repeat(qmc.LatinHypercube(dimension, rng=rng).random(size), rng.integers(2, 6), axis=0)


SAMPLED: dict[str, Design] = {
    "random": lambda rng, dimension, size: rng.random((size, dimension)),
    "lhs": lambda rng, dimension, size: qmc.LatinHypercube(dimension, rng=rng).random(size),
    "sobol": lambda rng, dimension, size: qmc.Sobol(dimension, rng=rng).random(256)[:size],
}
DESIGNED: dict[str, Design] = {
    one.__name__: one for one in (factorial, grid, one_at_a_time, taguchi, saltelli, morris, replicates)
}
