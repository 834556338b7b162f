"""Several problems in one figure."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from harness.analysis.case import Case
from harness.analysis.robustness import MOST_SERIES
from harness.analysis.statistics import Estimate
from harness.errors import BadInput
from harness.figures import style
from harness.figures.style import LABELS, SOLVER_LOOKS, TOLERANCE_LINE, Look
from solvers.basis.index_sets import count_terms

_SAMPLING_RATIO = 3


def _featured(cases: Sequence[Case]) -> dict[str, Look]:
    """The looks of the settings that stand for the cases' series, by title."""
    if not cases:
        raise BadInput("there is no case to draw")
    settings = {
        case.featured[name]: case.settings[case.featured[name]]
        for case in cases
        for name in style.series_looks(case)
    }
    return dict(list(zip(settings, style.looks(settings.values()), strict=True))[:MOST_SERIES])


def _bands(cases: Sequence[Case], setting: str, quantity: str) -> Estimate:
    """A setting's median and band of a quantity on each case. NaN where a case lacks the setting."""
    rows = [
        case.grid(quantity)[case.grid_row[setting]] if setting in case.grid_row else np.full(1, np.nan)
        for case in cases
    ]
    return Estimate(*np.array([style.band(row) for row in rows]).T)


def plot_errors_by_problem(ax: Axes, cases: Sequence[Case], quantity: str) -> None:
    """One kind of error, for each solver on each problem. After Petrou (2025), Fig. 5.1."""
    featured = _featured(cases)
    for shift, (title, look) in zip(style.offsets(len(featured)), featured.items(), strict=True):
        found, y = style.for_log_axis(_bands(cases, title, quantity)), np.arange(len(cases)) + shift
        if np.isfinite(found.value).any():
            style.draw_dots(ax, found, y, look, title)
    if any(style.is_held_to_tolerance(case, quantity) for case in cases):
        ax.plot([cases[0].goal.tolerance] * 2, [0, 1], transform=ax.get_xaxis_transform(), **TOLERANCE_LINE)
    style.log_scale(ax, "x", percent=True)
    names = [f"{case.problem.entry.label}: {case.output}" for case in cases]
    style.name_rows(ax, names if len(set(names)) == len(names) else [case.title for case in cases], 44)
    kinds = " or ".join(dict.fromkeys(case.index_name for case in cases))
    style.label_axes(ax, LABELS.get(quantity, quantity).replace("Sobol", kinds), "problem")


def plot_cost_by_dimension(ax: Axes, cases: Sequence[Case]) -> None:
    """Each solver's runs against the number of inputs, beside those of a full expansion (NSPCE).

    After Petrou (2025), Figs. 3.1 and 5.2.
    """
    cases = sorted({case.problem: case for case in cases}.values(), key=lambda case: len(case.inputs))
    x, featured = np.array([len(case.inputs) for case in cases]), _featured(cases)
    degrees = Counter(one.solver.settings.get("degree") for case in cases for one in case.settings.values())
    degree = next((degree for degree, _ in degrees.most_common() if isinstance(degree, int)), 2)
    dimensions = np.unique(np.geomspace(x[0], x[-1], 50).round().astype(int))
    ax.plot(
        dimensions,
        [float(_SAMPLING_RATIO * count_terms(int(dimension), degree)) for dimension in dimensions],
        color=SOLVER_LOOKS["ols"][0],
        linestyle="--",
        linewidth=1.2,
        label=f"NSPCE: degree {degree}, {_SAMPLING_RATIO} runs a term",
    )
    for title, look in featured.items():
        found = _bands(cases, title, "runs")
        ran = np.isfinite(found.value)
        joined = len(set(x[ran])) == ran.sum() and look.colour != SOLVER_LOOKS["ols"][0]
        ax.vlines(x, found.low, found.high, color=look.colour, linewidth=1.2)
        ax.plot(x[ran], found.value[ran], label=style.plain(title), **(look.line if joined else look.point))
    style.log_scale(ax, "y")
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    style.label_axes(ax, "number of inputs D", LABELS["runs"])
