"""What `pce check` shows of morphing boxes: a picture, and how often they invert cells."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from scipy.stats import binomtest

from harness.cli.terminal import Terminal
from problems.model import ModelError
from problems.openfoam.cuts import cut
from problems.openfoam.mesh import Faces, Mesh
from problems.openfoam.model import OpenFoamModel
from problems.openfoam.morphed_mesh import cut_sides
from problems.openfoam.morphing import Box
from solvers.arrays import Array

_SHAPES = 5
_LEAST_VISIBLE = 0.01
"""Displacements under this share of the box are drawn larger."""


def _magnification(box: Box) -> int:
    """The power of ten by which a box's displacements are multiplied to make them visible."""
    share = max(box.stds.values()) / min(np.subtract(box.high, box.low))
    return int(10 ** max(np.ceil(np.log10(_LEAST_VISIBLE / share)), 0))


def _draw_box(axes: Axes, box: Box, shown: list[int]) -> None:
    lattice, names = [box.lattice()[i] for i in shown], [box.axes[i] for i in shown]
    low, high = np.array(box.low)[shown], np.array(box.high)[shown]
    axes.add_patch(Rectangle((low[0], low[1]), *(high - low), fill=False, color="0.4", linestyle="--"))
    free = np.array(box.free_points)[:, shown]
    axes.plot(*np.reshape(np.meshgrid(*lattice), (2, -1)), "o", color="tab:blue", ms=4, label="fixed")
    axes.plot(lattice[0][free[:, 0]], lattice[1][free[:, 1]], "o", color="tab:red", ms=6, label="free")
    margin = 0.2 * (high - low)
    axes.set(xlim=(low[0] - margin[0], high[0] + margin[0]), ylim=(low[1] - margin[1], high[1] + margin[1]))
    axes.set(xlabel=names[0], ylabel=names[1], aspect="equal")
    # The indices by which `free` and the names of the inputs know a control point.
    axes.secondary_xaxis("top").set_ticks(lattice[0], list(map(str, range(len(lattice[0])))), color="0.4")
    axes.secondary_yaxis("right").set_ticks(lattice[1], list(map(str, range(len(lattice[1])))), color="0.4")


def _draw_view(row: list[Axes], mesh: Mesh, shapes: list[Array], name: str, box: Box, normal: int) -> None:
    """Draw one box along the axis `normal`: the boundary's shapes, and beside them one deformed mesh."""
    inside = mesh.points[box.contains(mesh.points), normal]
    level, factor = (inside.min() + inside.max()) / 2, _magnification(box)
    larger = [mesh.points + factor * (shape - mesh.points) for shape in shapes]

    def lines(axes: Axes, faces: Faces, shape: Array, color: str, width: float, label: str = "") -> None:
        segments = list(cut(faces, mesh.points, shape, normal, level)[0])
        axes.add_collection(LineCollection(segments, colors=color, linewidths=width, label=label))

    boundary = mesh.boundary(empty=False)
    for number, shape in enumerate(larger):
        lines(row[0], boundary, shape, "tab:green", 0.8, "" if number else "random draws")
    lines(row[0], boundary, mesh.points, "black", 1.5, "nominal boundary")
    lines(row[1], mesh.faces, larger[0], "0.55", 0.3)
    lines(row[1], boundary, larger[0], "tab:green", 1.5)
    where = "" if mesh.empty_axes() else f" at {'xyz'[normal]} = {level:.3g}"
    magnified = f", displacements × {factor:,}" if factor > 1 else ""
    for axes, title in zip(row, ["shapes", "the mesh of one draw"], strict=True):
        _draw_box(axes, box, [i for i, column in enumerate(box.columns) if column != normal])
        axes.set_title(f"{name}: {title}{where}{magnified}")


def _figure(mesh: Mesh, boxes: dict[str, Box], shapes: list[Array]) -> Figure:
    views = [
        (name, box, normal)
        for name, box in boxes.items()
        for normal in (2, 1, 0)
        if len(box.axes) == 3 or normal not in box.columns
    ]
    spans = [np.subtract(box.high, box.low)[np.not_equal(box.columns, normal)] for _, box, normal in views]
    heights = [1.2 + 5.5 * min(height / width, 1) for width, height in spans]
    figure = Figure(figsize=(13, sum(heights) + 0.4), layout="constrained")
    rows = figure.subplots(len(views), 2, squeeze=False, height_ratios=heights)
    for row, view in zip(rows, views, strict=True):
        _draw_view(list(row), mesh, shapes, *view)
    figure.legend(*rows[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def check_morphing(model: OpenFoamModel, draws: Array, picture: Path, console: Terminal) -> None:
    """Deform the mesh at each of the N × D `draws`, print how many invert cells, and save a picture."""
    mesh, morphed, inverting = model.mesh(), model.morphed_mesh(), 0
    shapes: list[Array] = []
    for x in draws:
        points = morphed.deformed(model.values_at(x))
        inverting += morphed.count_inverted(points) > 0
        shapes += [points] if len(shapes) < _SHAPES else []
    low, high = binomtest(inverting, len(draws)).proportion_ci()
    message = (
        f"  Draws that invert cells: {inverting:,} of {len(draws):,}, or {inverting / len(draws):.1%} "
        f"({low:.1%} to {high:.1%} with 95% confidence)."
    )
    if inverting:
        console.warn(f"{message} Those runs would fail.")
    else:
        console.say(message)
    for name, box in model.boxes.items():
        for side in cut_sides(box, mesh):
            console.warn(
                f"  The {side} side of the box {name} moves and crosses the mesh, which gets a step there."
            )
    try:
        _figure(mesh, model.boxes, shapes).savefig(picture, dpi=130)
    except OSError as error:
        raise ModelError(f"cannot write {picture}: {error.strerror}") from None
    console.say(f"  The box and {len(shapes)} shapes are drawn in {picture}")
