"""Cutting a mesh by a plane, for pictures."""

import numpy as np

from problems.model import Array
from problems.openfoam.mesh import Faces, Mesh
from problems.openfoam.morphing import Indices


def cut(faces: Faces, points: Array, shape: Array, axis: int, level: float) -> tuple[Array, Indices]:
    """The line segments in which a plane cuts the undeformed faces, moved to where `shape` has them.

    Args:
        faces: The faces to cut.
        points: The undeformed points of the mesh, P × 3.
        shape: The deformed points, P × 3.
        axis: The coordinate that is constant on the plane.
        level: Its value there.

    Returns:
        S × 2 × 2: the two ends of each segment, in the other two coordinates. And the face of each.
    """
    heights = points[:, axis] - level
    crossing = (heights[faces.corners] > 0) != (heights[faces.next_corners] > 0)
    one, other = faces.corners[crossing], faces.next_corners[crossing]
    share = (heights[one] / (heights[one] - heights[other]))[:, None]
    # The edges of a face cross the plane an even number of times, and they are listed together.
    ends: Array = np.delete(shape[one] + share * (shape[other] - shape[one]), axis, axis=1)
    return ends.reshape(-1, 2, 2), np.repeat(np.arange(len(faces.sizes)), faces.sizes)[crossing][::2]


def cut_cells(mesh: Mesh, axis: int, level: float) -> tuple[Array, Indices]:
    """T × 3 × 2 triangles that fill the cut of each cell, and the cell of each."""
    segments, faces = cut(mesh.faces, mesh.points, mesh.points, axis, level)
    inner = faces < len(mesh.neighbours)
    segments = np.concatenate([segments, segments[inner]])
    cells = np.concatenate([mesh.owners[faces], mesh.neighbours[faces[inner]]])
    sums = np.column_stack([np.bincount(cells, column) for column in segments.mean(axis=1).T])
    middles = sums[cells] / np.bincount(cells)[cells, None]
    return np.concatenate([segments, middles[:, None]], axis=1), cells


def thinnest_axis(mesh: Mesh) -> int:
    """The direction in which a 2D mesh is empty, or in which any other is least extended."""
    extents = np.ptp(mesh.points, axis=0)
    return min(
        map("xyz".index, mesh.empty_axes() or "zyx"),
        key=lambda axis: round(float(extents[axis] / extents.max()), 6),
    )
