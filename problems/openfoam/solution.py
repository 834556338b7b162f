"""A field as OpenFOAM wrote it: its values in the cells, on a patch and along a line."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from problems.model import Array, ModelError, did_you_mean
from problems.openfoam.case import time_folders
from problems.openfoam.foam_files import existing, opened
from problems.openfoam.mesh import MESH_FILES, Mesh
from problems.tables.numbers import Unreadable

COMPUTED = ("wallShearStress", "yPlus", "wallHeatFlux", "vorticity", "Q", "MachNo", "CourantNo")
"""The fields that a solver computes with -postProcess -func NAME."""
WIDTHS = {"Scalar": 1, "Vector": 3, "SphericalTensor": 1, "SymmTensor": 6, "Tensor": 9}
SURFACE = "finite-area"
"""The region of fields on a surface mesh, whose cells are faces of the volume mesh."""
_LIKE_THEIR_CELLS = ("zeroGradient", "empty", "wedge")
_MIRRORS = ("slip", "symmetry", "symmetryPlane")


def times_with(case: Path, field: str, region: str) -> list[Path]:
    """The time folders that have a field, from the earliest."""
    return [time for time in time_folders(case) if existing(time / region / field)]


def mesh_files(case: Path, region: str = "", time: Path | None = None) -> dict[str, Path]:
    """The files of the mesh at a time, by default the first: the latest that were written until then."""
    earlier = [one for one in time_folders(case) if time and float(one.name) <= float(time.name)]
    region = "" if region == SURFACE else region
    folders = [folder / region / "polyMesh" for folder in (*reversed(earlier), case / "constant")]
    return {
        name: next(filter(None, (existing(one / name) for one in folders)), folders[-1] / name)
        for name in MESH_FILES
    }


@dataclass(frozen=True)
class Solution:
    """One field of one region, at one time. Its values are places × components."""

    case: Path
    time: Path
    field: str
    region: str = ""

    @classmethod
    def written(cls, case: Path, field: str, region: str) -> list[Self]:
        """The field at each time that has it."""
        if not (times := times_with(case, field, region)):
            last = [*time_folders(case)[-1:], case / "none"][0]
            known = sorted(
                path.name.removesuffix(".gz") for path in (last / region).glob("*") if path.is_file()
            )
            regions = [path.parent.name for path in case.glob("constant/*/polyMesh")]
            hint = (
                f"\nGive its region, one of {', '.join(regions)}" if regions and region not in regions else ""
            )
            raise Unreadable(
                f"no field {field} was written.{did_you_mean(field, known)}{hint}\n"
                f"The last time has: {', '.join(known) or 'nothing'}"
            )
        return [cls(case, time, field, region) for time in times]

    @property
    def path(self) -> Path:
        return existing(path := self.time / self.region / self.field) or path

    @cached_property
    def mesh(self) -> Mesh:
        if not (files := mesh_files(self.case, self.region, self.time))["owner"].exists():
            raise Unreadable("the case has no mesh")
        return Mesh.from_files(files)

    def _entries(self, *paths: tuple[str, ...]) -> list[Any]:
        try:
            with opened(self.path) as file:
                return [file.get(path) for path in (("FoamFile", "class"), *paths)]
        except ModelError as error:
            raise Unreadable(str(error)) from None

    def _shaped(self, values: Any, kind: str) -> Array:
        """A uniform value gives one row."""
        if not (width := WIDTHS.get(kind.removeprefix("vol").removeprefix("area").removesuffix("Field"))):
            raise Unreadable(f"{self.field} is a {kind}, and only fields of cells can be read")
        try:
            return np.asarray(values, float).reshape(-1, width)
        except TypeError, ValueError:
            raise Unreadable(f"{self.field} has no plain values at the time {self.time.name}") from None

    @cached_property
    def cells(self) -> Array:
        kind, values = self._entries(("internalField",))
        rows = self._shaped(values, kind)
        return rows if len(rows) > 1 else rows.repeat(len(self.sizes), axis=0)

    @cached_property
    def sizes(self) -> Array:
        """The volume or the area of each cell. A case without a mesh, as chemFoam's are, has one cell."""
        if not mesh_files(self.case, self.region, self.time)["owner"].exists():
            return np.ones(1)
        if self.region != SURFACE:
            return self.mesh.cell_geometry[1]
        with opened(self.case / "constant" / SURFACE / "faMesh/faceLabels") as file:
            return np.asarray(np.linalg.norm(self.mesh.face_geometry[1][file[None]], axis=1))

    def faces_of(self, patch: str) -> slice:
        """The numbers of a patch's faces."""
        patches = dict(self.mesh.patches)
        if patch not in patches or not patches[patch]["nFaces"]:
            raise Unreadable(
                f"the mesh has no faces on {patch!r}.{did_you_mean(patch, patches.keys() - {patch})}\n"
                f"It has: {', '.join(patches)}"
            )
        return slice(start := int(patches[patch]["startFace"]), start + int(patches[patch]["nFaces"]))

    def on_patch(self, patch: str) -> Array:
        """Some conditions write no values, since theirs follow from the cells beside them."""
        faces = self.faces_of(patch)
        kind, condition, values = self._entries(*(("boundaryField", patch, key) for key in ("type", "value")))
        if values is not None:
            return np.broadcast_to(
                rows := self._shaped(values, kind), (faces.stop - faces.start, rows.shape[1])
            )
        beside = self.cells[self.mesh.owners[faces]]
        if condition == "noSlip":
            return np.zeros_like(beside)
        if condition in _LIKE_THEIR_CELLS or (condition in _MIRRORS and beside.shape[1] == 1):
            return beside
        if condition in _MIRRORS and beside.shape[1] == 3:
            normals = self.mesh.face_geometry[1][faces]
            across = np.sum(beside * normals, axis=1) / np.sum(normals**2, axis=1)
            return np.asarray(beside - across[:, None] * normals)
        raise Unreadable(f"the condition {condition} of {patch} writes no values. Use a function object")

    def at(self, points: Array) -> Array:
        """At N × 3 points: each cell's value, and the slope that fits its neighbours, within their range."""
        mesh, rows = self.mesh, []
        centres, inner = mesh.cell_geometry[0], mesh.owners[: len(mesh.neighbours)]
        for point, cell in zip(points, mesh.cells_at(points).tolist(), strict=True):
            if cell < 0:
                raise Unreadable(f"the line leaves the mesh\nAt ({' '.join(f'{one:g}' for one in point)})")
            around = np.concatenate([[cell], mesh.neighbours[inner == cell], inner[mesh.neighbours == cell]])
            values, offsets = self.cells[around], centres[around] - centres[cell]
            lengths = np.linalg.norm(offsets[1:], axis=1)[:, None]
            slope = np.linalg.lstsq(offsets[1:] / lengths, (values[1:] - values[0]) / lengths, 1e-3)[0]
            rows.append(np.clip(values[0] + (point - centres[cell]) @ slope, values.min(0), values.max(0)))
        return np.array(rows)
