"""Pictures of an OpenFOAM mesh, and of values on it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection, LineCollection, PolyCollection
from matplotlib.patches import Rectangle

from harness.figures.style import INK
from problems.openfoam.cuts import cut, cut_cells, thinnest_axis
from problems.openfoam.mesh import Mesh
from problems.openfoam.morphing import Box, Indices
from solvers.arrays import Array


@dataclass(frozen=True)
class View:
    """A plane through a mesh, on which the coordinate `axis` has the value `level`."""

    mesh: Mesh
    axis: int
    level: float
    boxes: Mapping[str, Box]

    @classmethod
    def of(cls, mesh: Mesh, boxes: Mapping[str, Box], through: Array | None = None) -> View:
        """Across the thinnest direction, through a point or else the middle."""
        heights = mesh.points[:, axis := thinnest_axis(mesh)]
        level = (heights.min() + heights.max()) / 2 if through is None or mesh.empty_axes() else through[axis]
        # A plane of faces would give no cut.
        return cls(mesh, axis, float(level + 1e-7 * np.ptp(heights)), boxes)

    @property
    def shown(self) -> list[int]:
        return [axis for axis in range(3) if axis != self.axis]

    @property
    def aspect(self) -> float:
        """Height over width."""
        width, height = np.ptp(self.mesh.points[:, self.shown], axis=0)
        return float(height / width)

    @property
    def where(self) -> str:
        """A sentence on the plane, after a space. A 2D mesh needs none."""
        level = round(self.level, 5 - int(np.log10(np.ptp(self.mesh.points[:, self.axis]))))
        return "" if self.mesh.empty_axes() else f" The cut is at {'xyz'[self.axis]} = {level + 0:.4g}."

    @cached_property
    def cells(self) -> tuple[Array, Indices]:
        return cut_cells(self.mesh, self.axis, self.level)


def plot_geometry(ax: Axes, view: View) -> None:
    """The boundary, and each morphing box with its free control points."""
    mesh = view.mesh
    outline, _ = cut(mesh.boundary(empty=False), mesh.points, mesh.points, view.axis, view.level)
    ax.add_collection(
        LineCollection(list(outline), colors=INK, linewidths=0.7, rasterized=len(outline) > 2000)
    )
    for box in (box for box in view.boxes.values() if set(view.shown) <= set(box.columns)):
        own = [list(box.columns).index(axis) for axis in view.shown]
        low, size = np.array(box.low)[own], np.subtract(box.high, box.low)[own]
        ax.add_patch(Rectangle((low[0], low[1]), *size, fill=False, color="#D55E00", linestyle="--"))
        free = np.array(box.free_points)
        ax.plot(
            *(box.lattice()[i][free[:, i]] for i in own),
            "o",
            color="#D55E00",
            ms=3,
            label="free control points",
        )
    ax.autoscale_view()
    ax.grid(False)
    ax.set(
        xlabel="xyz"[view.shown[0]],
        ylabel="xyz"[view.shown[1]],
        aspect="equal" if view.aspect > 0.05 else "auto",
    )


def _on_patch(ax: Axes, view: View, values: Array, patch: slice) -> Collection:
    """A patch of a 2D mesh is a line. Any other is seen from the side that shows most of it."""
    mesh, chosen = view.mesh, np.zeros(len(view.mesh.owners), bool)
    chosen[patch] = True
    faces = mesh.faces[chosen]
    if mesh.empty_axes():
        segments, cut_faces = cut(faces, mesh.points, mesh.points, view.axis, view.level)
        plot_geometry(ax, view)
        return LineCollection(list(segments), array=values[cut_faces], linewidths=4, rasterized=True)
    centres, areas = (part[patch] for part in mesh.face_geometry)
    axis = int(np.abs(areas).sum(axis=0).argmax())
    polygons = np.split(np.delete(mesh.points[faces.corners], axis, axis=1), faces.starts[1:])
    order, names = np.argsort(centres[:, axis]), "xyz".replace("xyz"[axis], "")
    ax.set(xlabel=names[0], ylabel=names[1], aspect="equal")
    return PolyCollection(
        [polygons[n] for n in order], array=values[order], antialiased=False, rasterized=True
    )


def plot_map(
    ax: Axes, view: View, values: Array, title: str, patch: slice | None = None, is_share: bool = False
) -> None:
    """Values in the cells, or on the faces `patch`. Shares are coloured from 0 to 1."""
    if patch:
        shapes = _on_patch(ax, view, values, patch)
    else:
        triangles, cells = view.cells
        shapes = PolyCollection(triangles, array=values[cells], antialiased=False, rasterized=True, zorder=0)  # type: ignore[arg-type]
        plot_geometry(ax, view)
    if is_share:
        shapes.set(cmap="magma", clim=(0, 1))
    ax.add_collection(shapes)
    ax.autoscale_view()
    ax.set_title(title.replace("$", r"\$"), loc="left", fontsize="medium")
    ax.figure.colorbar(shapes, cax=ax.inset_axes((1.02, 0, 0.025, 1)))
