"""From runs that the user brings, to what a solver may be given."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from harness.data_checks import RowNamer, disagreements, rows_named
from harness.errors import BadInput
from solvers.arrays import Array, Integers, Mask, finite_rows
from solvers.solver import MIN_SAMPLES
from solvers.space import InputSpace

_NEAR = 1e-3
"""In standard coordinates. It takes in rounded copies of a run, and the steps of finite differences."""
_CHANCE_NEIGHBOURS = 1e-4
_TREE_DIMENSION = 5
_NEIGHBOURS = 8
_NOTABLE_SCATTER = 1e-4


@dataclass(frozen=True)
class GivenRuns:
    z: Array
    values: dict[str, Array]
    """Both for the distinct points that have every output."""
    failed: Mask
    """Of the rows given."""
    notes: list[str]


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


def _first_copies(z: Array) -> Integers:
    """For each point, the first of those that cannot be told from it."""
    rows = np.ascontiguousarray(z + 0.0).view(f"V{8 * z.shape[1]}").ravel()
    _, distinct, label = np.unique(rows, return_index=True, return_inverse=True)
    if len(distinct) > 1 and (pairs := _near_pairs(z[distinct])).size:
        links = coo_array((np.ones(pairs.shape[1]), pairs), shape=(len(distinct),) * 2)
        label = csgraph.connected_components(links, directed=False)[1][label]
    first: Integers = np.unique(label, return_index=True)[1][label]
    return first


def _averaged(values: Array, first: Integers) -> Array:
    """In each first row. From differences, so that exact copies give the value itself."""
    differences = np.zeros_like(values)
    np.add.at(differences, first, values - values[first])
    averages: Array = values + (differences.T / np.bincount(first)[first]).T
    return averages


def given_runs(
    space: InputSpace, x: Array, outputs: Mapping[str, Array], named: RowNamer = rows_named
) -> GivenRuns:
    """Leaves out failed runs, and joins repeats: a held-out run whose copy is fitted would hide the error."""
    z = space.to_standard(x)
    if not np.isfinite(z).all():
        row, d = np.argwhere(~np.isfinite(z))[0].tolist()
        raise BadInput(
            f"{named([row])} has {space.names[d]} = {x[row, d]:g}, which its distribution cannot give"
        )
    failed: Mask = np.logical_or.reduce([~finite_rows(values) for values in outputs.values()])
    good = np.flatnonzero(~failed)
    first = _first_copies(z[good])
    kept = first == np.arange(len(good))
    repeats = good[~kept]
    if len(repeats) and kept.sum() < MIN_SAMPLES:
        raise BadInput(f"a fit takes {MIN_SAMPLES} different points, and these rows repeat {kept.sum()}")

    checked = np.delete(np.arange(len(z)), repeats)
    notes = disagreements(space, x[checked], z[checked], lambda rows: named(checked[rows].tolist()))
    if failed.any():
        where = named(np.flatnonzero(failed).tolist())
        notes.append(
            f"{failed.sum():,} of {len(z):,} rows have no finite output, and are left out of the fit: {where}"
        )
    z, values = z[good], {name: one[good] for name, one in outputs.items()}
    if len(repeats):
        notes.append(
            f"rows that repeat an earlier row's inputs are averaged with it: {named(repeats.tolist())}"
        )
        for name, one in values.items():
            averages = _averaged(one, first)
            scatter = ((one - averages[first]) ** 2).sum() / len(repeats)
            if scatter > _NOTABLE_SCATTER * (variance := one.var(axis=0).sum()):
                notes.append(
                    f"{name} differs between those repeats by {scatter / variance:.2%} of its variance. "
                    "The statistics are those of the averages"
                )
            values[name] = averages[kept]
        z = _averaged(z, first)[kept]
    return GivenRuns(z, values, failed, notes)
