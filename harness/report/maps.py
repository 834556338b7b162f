"""The section on OpenFOAM problems: their geometry, and maps of the fields on their mesh."""

from collections.abc import Iterator
from functools import partial
from itertools import batched

import numpy as np

from harness.analysis.meshes import OnMesh, boxes_of, nominal_case, on_mesh
from harness.analysis.reading import Analysis
from harness.figures.maps import View, plot_geometry, plot_map
from harness.report.blocks import Block, Chart, Panel, detailed
from harness.report.distribution import poor_fit_warning
from harness.report.fields import fit_title
from problems.openfoam.mesh import Mesh
from problems.openfoam.solution import mesh_files

TITLE = "Geometry and maps"
_MOST_INPUTS = 4


def _chart(name: str, caption: str, view: View, panels: list[Panel]) -> Chart:
    columns = 1 if view.aspect < 0.35 or len(panels) == 1 else 2
    rows = list(batched(panels, columns, strict=False))
    height = 0.8 + min(max((5.4 if columns == 1 else 3.4) * view.aspect, 0.5), 3.4)
    return Chart(name, caption, rows, [height] * len(rows))


def _maps(output: OnMesh) -> Chart:
    case, mesh = output.case, output.solution.mesh
    result = case.field_result(setting := case.known_setting(None))
    patch = output.solution.faces_of(output.patch) if output.patch else None
    peak = None if patch or mesh.empty_axes() else mesh.cell_geometry[0][result.std.argmax()]
    view = View.of(mesh, boxes_of(case.problem), peak)
    panel = partial(partial, plot_map, view=view, patch=patch)
    panels: list[Panel] = [
        panel(values=result.mean, title=f"Mean of {case.caption}"),
        panel(values=result.std, title=f"Std of {case.caption}"),
    ]
    caption = f"From {fit_title(case, setting)}, on the nominal mesh.{'' if patch else view.where}"
    if result.expansion and result.std.any() and len(case.inputs) > 1:
        totals = result.sobol_total
        leading = sorted(totals, key=lambda name: -np.nan_to_num(totals[name]))[:_MOST_INPUTS]
        maps = {name: values for name, values in result.pointwise_indices("total") if name in leading}
        for name in leading:
            panels.append(
                panel(values=maps[name], title=f"Total index of {case.input_label(name)}", is_share=True)
            )
        caption += (
            " An index is an input's share of the variance at that place, however small the std is there."
        )
    return _chart(f"{case.title} map", f"{caption} pce fields writes these for ParaView.", view, panels)


def blocks(analysis: Analysis) -> Iterator[Block]:
    cases = detailed(analysis)
    mapped = [found for case in cases if (found := on_mesh(analysis, case))]
    for output in mapped:
        yield from (*poor_fit_warning(output.case), _maps(output))
    for problem in dict.fromkeys(case.problem for case in cases):
        folder = nominal_case(analysis, problem)
        if folder and all(one.case.problem is not problem for one in mapped):
            files = mesh_files(folder)
            if all(path.exists() for path in files.values()):
                view = View.of(Mesh.from_files(files), boxes_of(problem))
                caption = f"The nominal shape of {problem.title}.{view.where}"
                yield _chart(f"{problem.title} geometry", caption, view, [partial(plot_geometry, view=view)])
