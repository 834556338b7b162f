"""Deforming a mesh by its morphing boxes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from problems.model import Array, ModelError
from problems.openfoam.mesh import Cells, Faces, Mesh
from problems.openfoam.morphing import Box, Embedding


def _check_fit(box: Box, mesh: Mesh, place: str) -> None:
    if wrong := set(mesh.empty_axes()) & set(box.axes):
        plane = "".join(axis for axis in "xyz" if axis != min(wrong))
        raise ModelError(
            f'{place}: the mesh is empty in {min(wrong)}, so give two coordinates and plane = "{plane}"'
        )
    if not box.contains(mesh.points).any():
        low, high = (ends(mesh.points[:, box.columns], axis=0).round(9).tolist() for ends in (np.min, np.max))
        raise ModelError(f"{place}: no point of the mesh is in the box. The mesh spans {low} to {high}")


def cut_sides(box: Box, mesh: Mesh) -> Iterator[str]:
    """The sides of a box, such as "high y", that move and cut through the mesh, so that it shears there."""
    inside = box.contains(mesh.points)
    beyond = mesh.faces.next_corners[inside[mesh.faces.corners] & ~inside[mesh.faces.next_corners]]
    for column, position, outwards in box.open_sides():
        if (outwards * (mesh.points[beyond, column] - position) > 0).any():
            yield f"{'low' if outwards < 0 else 'high'} {'xyz'[column]}"


@dataclass(frozen=True)
class MorphedMesh:
    """A mesh embedded in its morphing boxes: all that a run needs to deform it and check its cells.

    Where boxes overlap, their displacements add.
    """

    boxes: Mapping[str, Box]
    points: Array
    embeddings: list[Embedding]
    cells: Cells
    """The cells that can move."""
    sound: NDArray[np.bool_]
    """Which of them are valid before deformation. A few bad cells from the mesher must not fail a run."""

    @classmethod
    def of(cls, mesh: Mesh, boxes: Mapping[str, Box]) -> Self:
        """Embed a mesh in the boxes."""
        moving = np.zeros(len(mesh.points), bool)
        for name, box in boxes.items():
            _check_fit(box, mesh, f"model.morph.{name}")
            moving |= box.contains(mesh.points)
        cells = mesh.cells_touching(moving)
        embeddings = [box.embed(mesh.points) for box in boxes.values()]
        return cls(boxes, mesh.points, embeddings, cells, ~cells.inverted(mesh.points))

    def save(self, folder: Path) -> None:
        """Write the arrays as .npy files, for `load`."""
        arrays = {"points": self.points, "sound": self.sound, **vars(self.cells.faces), **vars(self.cells)}
        del arrays["faces"]
        for number, embedding in enumerate(self.embeddings):
            arrays[f"inside{number}"] = embedding.inside
            arrays |= {f"basis{number}.{axis}": basis for axis, basis in enumerate(embedding.bases)}
        for name, array in arrays.items():
            np.save(folder / f"{name}.npy", array)

    @classmethod
    def load(cls, folder: Path, boxes: Mapping[str, Box]) -> Self:
        saved = {path.stem: np.load(path) for path in folder.glob("*.npy")}
        faces = Faces(saved["sizes"], saved["corners"])
        cells = Cells(faces, saved["side_faces"], saved["side_cells"], saved["side_signs"])
        embeddings = [
            Embedding(saved[f"inside{i}"], [saved[f"basis{i}.{axis}"] for axis in range(len(box.axes))])
            for i, box in enumerate(boxes.values())
        ]
        return cls(boxes, saved["points"], embeddings, cells, saved["sound"])

    def deformed(self, values: Mapping[str, float]) -> Array:
        """The P × 3 points of the deformed mesh, for the values of the inputs by name."""
        points = self.points.copy()
        for (name, box), embedding in zip(self.boxes.items(), self.embeddings, strict=True):
            moves = box.control_moves(np.array([values[one] for one in box.input_names(name)]))
            points[embedding.inside] += embedding.displacements(moves)
        return points

    def count_inverted(self, points: Array) -> int:
        """The number of cells that are inverted at these P × 3 points, and were not before."""
        return int(np.count_nonzero(self.cells.inverted(points) & self.sound))
