"""The rows of a sampled surface, in an order that no decomposition or deformation changes."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from problems.model import Array
from problems.openfoam.mesh import Mesh
from problems.openfoam.morphing import Indices
from problems.tables.numbers import Unreadable

_WRITTEN_PRECISION = 2e-5
"""Of a coordinate with OpenFOAM's default of six digits, relative to the largest."""


def in_mesh_order(places: Array, mesh_folder: Path, at_points: bool) -> Indices:
    """By the number of the boundary face, or of the point, that each row lies at."""
    mesh = Mesh.read(mesh_folder)
    faces = mesh.boundary(empty=False)
    known = mesh.points[np.unique(faces.corners)] if at_points else faces.centres_and_areas(mesh.points)[0].T
    distances, numbers = KDTree(known).query(places)
    if distances.max() > _WRITTEN_PRECISION * np.abs(places).max():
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


def in_curve_order(places: Array, positions: Array) -> Indices:
    """By position, if that leads along one curve and does not jump between two sides of a body."""
    order = np.argsort(positions)
    nearest = KDTree(places[order]).query(places[order], k=[2])[1][:, 0]
    if (np.diff(positions[order]) == 0).any() or (np.abs(nearest - np.arange(len(order))) > 1).any():
        raise Unreadable(
            "the surface is no single curve along that column. Sample one side of a two-dimensional body, "
            "or leave out along and at to take every face"
        )
    return order
