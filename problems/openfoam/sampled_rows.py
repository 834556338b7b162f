"""The rows of a sampled surface, in an order that no decomposition or deformation changes."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from problems.model import Array
from problems.openfoam.mesh import Mesh
from problems.openfoam.morphing import Indices
from problems.tables.numbers import Unreadable

_WRITTEN_PRECISION = 2e-5
"""The error of a coordinate written with OpenFOAM's default six digits, relative to the largest."""


def in_mesh_order(coordinates: Array, mesh_folder: Path, at_points: bool) -> Indices:
    """The order that sorts rows by the boundary face that each lies on.

    Args:
        coordinates: Rows × 3.
        at_points: Whether the rows lie at mesh points, and not at the centres of faces.
    """
    mesh = Mesh.read(mesh_folder)
    faces = mesh.boundary(empty=False)
    known = mesh.points[np.unique(faces.corners)] if at_points else faces.centres_and_areas(mesh.points)[0].T
    distances, numbers = KDTree(known).query(coordinates)
    if distances.max() > _WRITTEN_PRECISION * np.abs(coordinates).max():
        raise Unreadable(
            "the surface is not made of the faces of patches, so its rows may differ from run to run. "
            "Sample a patch without triangulating it, or a set of points, or give along and at"
        )
    if len(np.unique(numbers)) < len(numbers):
        raise Unreadable(
            "two rows of the surface lie at one place. Raise writePrecision, sample the two sides of a "
            "baffle apart, or set interpolate false"
        )
    return np.argsort(numbers)


def in_curve_order(coordinates: Array, positions: Array, at: Array | None = None) -> Indices:
    """The rows in the order of their positions. Refused if that jumps between the two sides of a body.

    Args:
        at: Keep only the rows that interpolation at these positions needs.
    """
    order = np.argsort(positions)
    if at is not None:
        low, high = positions[positions <= at[0]], positions[positions >= at[-1]]
        ends = (low.max() if len(low) else -np.inf), (high.min() if len(high) else np.inf)
        order = order[(ends[0] <= positions[order]) & (positions[order] <= ends[1])]
    nearest = KDTree(coordinates[order]).query(coordinates[order], k=[2])[1][:, 0]
    if (np.diff(positions[order]) == 0).any() or (np.abs(nearest - np.arange(len(order))) > 1).any():
        raise Unreadable(
            "the surface is no single curve along that column. Sample one side of a two-dimensional body, "
            "or leave out along and at to take every face"
        )
    return order
