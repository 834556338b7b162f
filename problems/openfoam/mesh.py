"""A polyhedral mesh: reading it, writing its points, and finding inverted cells."""

import gzip
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from problems.model import Array
from problems.openfoam.foam_files import existing, header, opened
from problems.openfoam.morphing import Indices

MESH_FILES = ("points", "faces", "owner", "neighbour", "boundary")


def _contents(path: Path) -> Any:
    with opened(path) as file:
        return file[None]


def write_points(folder: Path, points: Array) -> None:
    """Write P × 3 points into a polyMesh folder, in binary, which is exact and far faster than text."""
    (folder / "points.gz").unlink(missing_ok=True)
    start = header("vectorField", "points", "binary") + b"%d\n(" % len(points)
    (folder / "points").write_bytes(start + points.astype("<f8").tobytes() + b")\n")


@dataclass(frozen=True)
class Faces:
    """F polygonal faces.

    Attributes:
        sizes: The number of corners of each face.
        corners: The point indices of the corners, face after face.
    """

    sizes: Indices
    corners: Indices

    @classmethod
    def read(cls, path: Path) -> Self:
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if b"faceCompactList" in data[:4096]:
            offsets, corners = _contents(path)
            return cls(np.diff(offsets).astype(np.intp), corners.astype(np.intp))
        # foamlib takes minutes on a few thousand faces in text, if some have over four corners.
        listed = re.findall(rb"(\d+)\s*\(([\d\s]+)\)", data)
        corners = np.fromstring(b" ".join(face for _, face in listed), np.intp, sep=" ")
        return cls(np.array([int(size) for size, _ in listed], np.intp), corners)

    @property
    def starts(self) -> Indices:
        """Where each face begins in `corners`."""
        return np.cumsum(self.sizes) - self.sizes

    @property
    def next_corners(self) -> Indices:
        """For each of `corners`, the next corner around its face."""
        following = np.roll(self.corners, -1)
        following[self.starts + self.sizes - 1] = self.corners[self.starts]
        return following

    def __getitem__(self, chosen: NDArray[np.bool_]) -> Faces:
        return Faces(self.sizes[chosen], self.corners[np.repeat(chosen, self.sizes)])

    def touching(self, points: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """A mask of the faces that have a corner in a mask of points."""
        return np.logical_or.reduceat(points[self.corners], self.starts)

    def centres_and_areas(self, points: Array) -> tuple[Array, Array]:
        """The centres and area vectors, 3 × F each, for P × 3 points.

        As in OpenFOAM, a face is a fan of triangles around the mean of its corners.
        """
        starts, coordinates = self.starts, np.ascontiguousarray(points.T)
        one, other = coordinates.take(self.corners, axis=1), coordinates.take(self.next_corners, axis=1)
        middles = np.add.reduceat(one, starts, axis=1) / self.sizes
        apex = np.repeat(middles, self.sizes, axis=1)
        one -= apex
        other -= apex
        normals = np.array([one[i - 2] * other[i - 1] - one[i - 1] * other[i - 2] for i in range(3)])
        weights = np.sqrt(np.einsum("ij,ij->j", normals, normals)) + np.finfo(float).tiny
        moments = np.add.reduceat(weights * (one + other), starts, axis=1)
        offsets = moments / (3 * np.add.reduceat(weights, starts))
        return middles + offsets, np.add.reduceat(normals, starts, axis=1) / 2


@dataclass(frozen=True)
class Cells:
    """Some cells of a mesh. A side is a pair of a cell and one of its faces, so an internal face has two."""

    faces: Faces
    side_faces: Indices
    side_cells: Indices
    side_signs: Array
    """1 where the face's normal points out of the cell, and −1 where it points in."""

    def _sides(self, points: Array) -> tuple[Array, Array]:
        """The centre and the outward area vector of each side, 3 × S each."""
        centres, areas = (part.take(self.side_faces, axis=1) for part in self.faces.centres_and_areas(points))
        return centres, areas * self.side_signs

    def _centroids_and_volumes(self, centres: Array, areas: Array) -> tuple[Array, Array]:
        """3 × C and C. As in OpenFOAM, a cell is made of pyramids on its faces."""

        def cell_means(values: Array, weights: Array) -> Array:
            sums = np.array([np.bincount(self.side_cells, row * weights) for row in values])
            with np.errstate(all="ignore"):
                return np.asarray(sums / np.bincount(self.side_cells, weights))

        apexes = cell_means(centres, np.ones(len(self.side_cells))).take(self.side_cells, axis=1)
        volumes = np.einsum("ij,ij->j", areas, centres - apexes) / 3
        return cell_means(0.75 * centres + 0.25 * apexes, volumes), np.bincount(
            self.side_cells, volumes
        ).astype(float)

    def geometry(self, points: Array) -> tuple[Array, Array]:
        """The C × 3 centroids and the C volumes, for P × 3 points."""
        centroids, volumes = self._centroids_and_volumes(*self._sides(points))
        return centroids.T, volumes

    def inverted(self, points: Array) -> NDArray[np.bool_]:
        """A mask of the cells whose centroid lies outside one of their faces, for P × 3 points.

        This is checkMesh's test of face pyramids. The pyramids add up to the volume, so it also finds every
        cell whose volume is not positive.
        """
        centres, areas = self._sides(points)
        centroids = self._centroids_and_volumes(centres, areas)[0].take(self.side_cells, axis=1)
        return np.bincount(self.side_cells, ~(np.einsum("ij,ij->j", areas, centres - centroids) > 0)) > 0


@dataclass(frozen=True)
class Mesh:
    """An OpenFOAM polyMesh, with P × 3 points, and the owner cell of each face."""

    points: Array
    faces: Faces
    owners: Indices
    neighbours: Indices
    """The other cell of each internal face. Internal faces come first."""
    patches: list[tuple[str, dict[str, Any]]]

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read a polyMesh folder, in text or binary, compressed or not."""
        return cls.from_files({name: existing(folder / name) or folder / name for name in MESH_FILES})

    @classmethod
    def from_files(cls, files: Mapping[str, Path]) -> Self:
        """From the path of each of `MESH_FILES`."""
        owners, neighbours = (np.asarray(_contents(files[name]), np.intp) for name in ("owner", "neighbour"))
        points, patches = np.asarray(_contents(files["points"]), float), _contents(files["boundary"])
        return cls(points, Faces.read(files["faces"]), owners, neighbours, patches)

    @property
    def cell_count(self) -> int:
        return int(max(self.owners.max(), self.neighbours.max(initial=0))) + 1

    @cached_property
    def face_geometry(self) -> tuple[Array, Array]:
        """The centres and the area vectors, F × 3 each."""
        centres, areas = self.faces.centres_and_areas(self.points)
        return centres.T, areas.T

    @cached_property
    def _cells(self) -> Cells:
        return self.cells_touching(np.ones(len(self.points), bool))

    @cached_property
    def cell_geometry(self) -> tuple[Array, Array]:
        """The C × 3 centroids and the C volumes."""
        return self._cells.geometry(self.points)

    def cells_at(self, places: Array) -> Indices:
        """The cell that holds each of N × 3 places, or −1. A rounding error outside still counts."""
        corners, sides = self.points[self.faces.corners], self._cells
        low, high = np.full((2, self.cell_count, 3), [[[np.inf]], [[-np.inf]]])
        for ends, extreme in ((low, np.minimum), (high, np.maximum)):
            extreme.at(ends, sides.side_cells, extreme.reduceat(corners, self.faces.starts)[sides.side_faces])
        slack = 1e-3 * (high - low)
        low, high, found = low - slack, high + slack, np.full(len(places), -1)
        near = np.flatnonzero(((low <= places.max(axis=0)) & (high >= places.min(axis=0))).all(axis=1))
        own = np.isin(sides.side_cells, near)
        cells, (centres, areas) = (
            sides.side_cells[own],
            (part[sides.side_faces[own]] for part in self.face_geometry),
        )
        depths = np.einsum("ij,ij->i", areas, centres - self.cell_geometry[0][cells])
        for number, place in enumerate(places):
            rows = np.isin(cells, near[((low[near] <= place) & (place <= high[near])).all(axis=1)])
            # How far beyond each face it lies, where the cell's centre is at −1.
            beyond = np.einsum("ij,ij->i", areas[rows], place - centres[rows]) / depths[rows]
            worst = {cell: beyond[cells[rows] == cell].max() for cell in set(cells[rows].tolist())}
            if worst and min(worst.values()) < 0.05:
                found[number] = min(worst, key=worst.__getitem__)
        return found

    def boundary(self, empty: bool) -> Faces:
        """The faces of the `empty` patches (the front and back of a 2D mesh), or those of all the others."""
        chosen = np.zeros(len(self.owners), bool)
        for _, patch in self.patches:
            chosen[patch["startFace"] :][: patch["nFaces"]] = (patch["type"] == "empty") == empty
        return self.faces[chosen]

    def empty_axes(self) -> str:
        """The directions in which OpenFOAM solves nothing, such as "z" for a 2D mesh."""
        if not len((faces := self.boundary(empty=True)).sizes):
            return ""
        sizes = np.abs(faces.centres_and_areas(self.points)[1]).sum(axis=1)
        return "".join(axis for axis, size in zip("xyz", sizes, strict=True) if size > 1e-6 * sizes.max())

    def cells_touching(self, points: NDArray[np.bool_]) -> Cells:
        """The cells that have a corner in a mask of points."""
        side_faces = np.concatenate([np.arange(len(self.owners)), np.arange(len(self.neighbours))])
        side_cells = np.concatenate([self.owners, self.neighbours])
        signs = np.repeat([1.0, -1.0], [len(self.owners), len(self.neighbours)])
        kept = (np.bincount(side_cells, self.faces.touching(points)[side_faces]) > 0)[side_cells]
        used = np.bincount(side_faces, kept) > 0
        cells = np.unique(side_cells[kept], return_inverse=True)[1]
        return Cells(self.faces[used], (np.cumsum(used) - 1)[side_faces[kept]], cells, signs[kept])
