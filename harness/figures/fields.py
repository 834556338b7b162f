"""Statistics along a field."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from harness.analysis import pointwise
from harness.analysis.case import Axis, Case
from harness.analysis.expansions import sobol_indices, varies
from harness.analysis.statistics import NEGLIGIBLE
from harness.errors import BadInput
from harness.figures.style import INK, colour_of, finish, log_scale, plain, series_looks
from harness.study.settings import choose
from solvers.arrays import Array
from solvers.result import FAIR_ERROR, GOOD_ERROR

MOST_LINES = 6
STRETCHES = 400
"""A long field is drawn by the least and the largest value in each of so many."""
_MOST_MARKED, _MARKS = 25, 8
_INPUT_LOOKS = (
    *(("#0072B2", "-"), ("#D55E00", "--"), ("#009E73", "-.")),
    *(("#CC79A7", ":"), ("#E69F00", "-"), ("#000000", "--")),
)
_INTERVAL = "#E69F00"


def _axis(case: Case) -> Axis:
    if not case.axis:
        raise BadInput(f"{case.title} is one number, not a field")
    return case.axis


def outline(x: Array, y: Array) -> tuple[Array, Array]:
    """Few enough points for a light figure, without the loss of any peak."""
    if len(x) <= 2 * STRETCHES:
        return x, y
    distance = np.abs(x - x[0])
    starts = np.unique(distance.searchsorted(np.linspace(0, distance[-1], STRETCHES, endpoint=False)))
    ends = np.append(starts[1:], len(x)) - 1
    low, high, falls = np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts), y[starts] > y[ends]
    y = np.where(falls[:, None], np.column_stack([high, low]), np.column_stack([low, high]))
    return np.c_[x[starts], x[ends]].ravel(), y.ravel()


def _line(ax: Axes, case: Case, y: Any, **look: Any) -> None:
    x = _axis(case).positions
    marks = {"marker": "o", "markersize": 3.5} if len(x) <= _MOST_MARKED else {}
    ax.plot(*outline(x, np.asarray(y)), **{"linewidth": 1.4, **marks, **look})


def _band(ax: Axes, case: Case, low: Any, high: Any, **look: Any) -> None:
    (x, below), (_, above) = (outline(_axis(case).positions, np.asarray(y)) for y in (low, high))
    if _axis(case).output is None and len(x) <= _MOST_MARKED:
        # Without an abscissa, there may be nothing between two components.
        ax.bar(x, above - below, 0.6, below, linewidth=0, **look)
        ax.use_sticky_edges = False
    else:
        ax.fill_between(x, below, above, linewidth=0, **look)


def _finish(ax: Axes, case: Case, label: str) -> None:
    axis = _axis(case)
    # The whole field, also where a quantity is undefined at its ends.
    ax.update_datalim([(end, 1) for end in axis.positions[[0, -1]]], updatey=False)
    ax.autoscale_view()
    ax.xaxis.set_major_locator(
        MaxNLocator(6, steps=[1, 2, 5, 10], integer=axis.output is None, min_n_ticks=1)
    )
    finish(ax, plain(axis.label, 36), label)


def _statistics(case: Case, setting: str | None) -> tuple[pd.DataFrame, str]:
    _axis(case)
    setting = case.known_setting(setting or case.best_moments)
    return pointwise.statistics(case, setting), colour_of(case, setting)


def plot_field(ax: Axes, case: Case, setting: str | None = None, centred: bool = False) -> None:
    """The mean with its interval, and the spread of the runs. `centred` subtracts the mean from all."""
    table, colour = _statistics(case, setting)
    mean, std = table["mean"], table["std"]
    bands = [(mean - std, mean + std, "mean ± std", colour, 0.3)]
    if "q05" in table:
        bands = [
            (table["q01"], table["q99"], "1% to 99% of runs", colour, 0.12),
            (table["q05"], table["q95"], "5% to 95% of runs", colour, 0.22),
        ]
    bands.append((table["mean_low"], table["mean_high"], "95% interval", _INTERVAL, 0.75))
    origin = mean * centred
    for low, high, label, shade, opacity in bands if std.any() else ():
        _band(ax, case, low - origin, high - origin, color=shade, alpha=opacity, label=label)
    _line(ax, case, mean - origin, color=colour, label="mean", linewidth=0.6 if centred else 1.4)
    _finish(ax, case, plain(case.output, 24) + " minus its mean" * centred)


def plot_field_std(ax: Axes, case: Case, setting: str | None = None) -> None:
    """The std with its interval."""
    table, colour = _statistics(case, setting)
    _band(ax, case, table["std_low"], table["std_high"], color=_INTERVAL, alpha=0.75, label="95% interval")
    _line(ax, case, table["std"], color=colour)
    ax.set_ylim(bottom=0)
    _finish(ax, case, f"std of {plain(case.output, 24)}")


def plot_field_error(ax: Axes, case: Case, setting: str | None = None, relative: bool = False) -> None:
    """The RMS error on held-out runs, or with `relative` the share of each component's variance missed."""
    table, colour = _statistics(case, case.known_setting(setting))
    if "cv_error" not in table or table["cv_error"].isna().all():
        raise BadInput(f"{case.title}: {table['setting'].iloc[0]} has no held-out runs that vary")
    if not relative:
        _line(ax, case, table["held_out_error"], color=colour)
        ax.set_ylim(bottom=0)
        _finish(ax, case, f"RMS error of {plain(case.output, 24)}")
        return
    _line(ax, case, np.maximum(table["cv_error"], NEGLIGIBLE), color=colour)
    for level, style, label in ((GOOD_ERROR, ":", "good below"), (FAIR_ERROR, "--", "poor above")):
        _line(ax, case, np.full(len(table), level), color=INK, ls=style, linewidth=1, marker="", label=label)
    log_scale(ax, "y", percent=True)
    _finish(ax, case, "variance missed")


def plot_field_sobol(ax: Axes, case: Case, kind: str = "total") -> None:
    """The `first` or `total` indices of the leading inputs at each component."""
    _axis(case)
    kind = choose(kind, ("first", "total"), "kind of index", case.title)
    if not varies(case):
        raise BadInput(f"{case.title} has no expansion that varies")
    indices = getattr(case.along(), f"sobol_{kind}_pointwise")
    names = sobol_indices(case)["input"].tolist()
    for name, (colour, style) in zip(names, _INPUT_LOOKS, strict=False):
        _line(ax, case, indices[name], color=colour, linestyle=style, label=plain(name, 30))
    if rest := [indices[name] for name in names[MOST_LINES:]]:
        label = f"largest of the other {len(rest)}" if rest[1:] else plain(names[-1], 30)
        _line(ax, case, np.max(rest, axis=0), color="#9AA0A8", linewidth=1, label=label, zorder=1.5)
    ax.set_ylim(-0.02, 1.02)
    _finish(ax, case, f"{'first-order' if kind == 'first' else kind} {case.index_name} index")


def plot_field_by_solver(ax: Axes, case: Case, quantity: str) -> None:
    """The `mean` or the `std` that each solver gives on its typical seed."""
    spacing = 1 + min(len(_axis(case).positions), 2 * STRETCHES) // _MARKS
    quantity = choose(quantity, ("mean", "std"), "quantity", case.title)
    for name, look in series_looks(case).items():
        title = case.featured[name]
        style = look.line | {"markevery": spacing, "linewidth": 1.1, "markersize": 4}
        _line(ax, case, getattr(case.along(title), quantity), label=plain(title), **style)
    if case.reference and case.reference.curves is not None:
        known = case.reference.curves[int(quantity == "std")]
        _line(ax, case, known, color=INK, linestyle="--", linewidth=1, marker="", label="reference")
    _finish(ax, case, f"{quantity} of {plain(case.output, 24)}")
