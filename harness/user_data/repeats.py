"""Runs whose points cannot be told apart, and their averages."""

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from solvers.arrays import Array, Integers

_NEAR = 1e-3
"""The largest distance between repeats, in standard coordinates. It covers rounding and gradient steps."""
_CHANCE_NEIGHBOURS = 1e-4
_TREE_DIMENSION = 5
_NEIGHBOURS = 8


def _near_pairs(z: Array) -> Integers:
    """The indices of close points, as 2 × pairs. There are enough pairs to link each cluster."""
    count, dimension = z.shape
    radius = min(_NEAR, (_CHANCE_NEIGHBOURS / count**2) ** (1 / dimension))
    z = (z - z[0]) / np.clip(z.std(axis=0), 1e-100, 1)
    # A tree is slow in many dimensions, so search a random projection that increases no distance.
    weights = np.random.default_rng(0).normal(size=(dimension, min(dimension, _TREE_DIMENSION)))
    projected = z @ (weights / np.abs(weights).sum(axis=0))
    tree = KDTree(projected, balanced_tree=False)
    nearest = tree.query(projected, _NEIGHBOURS, p=np.inf, distance_upper_bound=radius)[1]
    one, rank = np.nonzero((nearest < count) & (nearest != np.arange(count)[:, None]))
    other = nearest[one, rank]
    pairs: Integers = np.array([one, other])[:, (np.abs(z[one] - z[other]) <= radius).all(axis=1)]
    return pairs


def first_copies(z: Array) -> Integers:
    """For each of the points `z` (N × D), the index of the first that cannot be told from it."""
    rows = np.ascontiguousarray(z + 0.0).view(f"V{8 * z.shape[1]}").ravel()
    _, distinct, label = np.unique(rows, return_index=True, return_inverse=True)
    if len(distinct) > 1 and (pairs := _near_pairs(z[distinct])).size:
        links = coo_array((np.ones(pairs.shape[1]), pairs), shape=(len(distinct),) * 2)
        label = csgraph.connected_components(links, directed=False)[1][label]
    first: Integers = np.unique(label, return_index=True)[1][label]
    return first


def averaged(values: Array, first: Integers) -> Array:
    """The values, with the mean of each group of repeats in its first row. `first` is from `first_copies`."""
    # Averaging differences lets exact copies give the value itself.
    differences = np.zeros_like(values)
    np.add.at(differences, first, values - values[first])
    averages: Array = values + (differences.T / np.bincount(first)[first]).T
    return averages
