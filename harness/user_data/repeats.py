"""Runs whose points cannot be told apart, and their averages."""

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from solvers.arrays import Array, Integers

_NEAR = 1e-3
"""In standard coordinates. It takes in rounded copies of a run, and the steps of finite differences."""
_CHANCE_NEIGHBOURS = 1e-4
_TREE_DIMENSION = 5
_NEIGHBOURS = 8


def _near_pairs(z: Array) -> Integers:
    """As 2 × pairs. Enough of them to link each cluster of points that cannot be told apart."""
    count, dimension = z.shape
    radius = min(_NEAR, (_CHANCE_NEIGHBOURS / count**2) ** (1 / dimension))
    z = (z - z[0]) / np.clip(z.std(axis=0), 1e-100, 1)
    # A tree is slow in many dimensions. These weights bring no two points further apart.
    weights = np.random.default_rng(0).normal(size=(dimension, min(dimension, _TREE_DIMENSION)))
    shadows = z @ (weights / np.abs(weights).sum(axis=0))
    tree = KDTree(shadows, balanced_tree=False)
    nearest = tree.query(shadows, _NEIGHBOURS, p=np.inf, distance_upper_bound=radius)[1]
    one, rank = np.nonzero((nearest < count) & (nearest != np.arange(count)[:, None]))
    other = nearest[one, rank]
    pairs: Integers = np.array([one, other])[:, (np.abs(z[one] - z[other]) <= radius).all(axis=1)]
    return pairs


def first_copies(z: Array) -> Integers:
    """For each point, the first of those that cannot be told from it."""
    rows = np.ascontiguousarray(z + 0.0).view(f"V{8 * z.shape[1]}").ravel()
    _, distinct, label = np.unique(rows, return_index=True, return_inverse=True)
    if len(distinct) > 1 and (pairs := _near_pairs(z[distinct])).size:
        links = coo_array((np.ones(pairs.shape[1]), pairs), shape=(len(distinct),) * 2)
        label = csgraph.connected_components(links, directed=False)[1][label]
    first: Integers = np.unique(label, return_index=True)[1][label]
    return first


def averaged(values: Array, first: Integers) -> Array:
    """In each first row. From differences, so that exact copies give the value itself."""
    differences = np.zeros_like(values)
    np.add.at(differences, first, values - values[first])
    averages: Array = values + (differences.T / np.bincount(first)[first]).T
    return averages
