"""Statistics along a field."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from harness.analysis import pointwise
from harness.analysis.case import Case
from harness.analysis.expansions import sobol_indices, varying_fit
from harness.analysis.statistics import NEGLIGIBLE
from harness.errors import BadInput
from harness.figures.style import INK, colour_of, label_axes, log_scale, plain, series_looks
from harness.study.settings import choose
from solvers.arrays import Array
from solvers.statistics.intervals import FAIR_ERROR, GOOD_ERROR

MOST_LINES = 6
SEGMENTS = 400
"""A long field is cut into this many segments, each drawn by its least and largest value."""
_MOST_MARKED, _MARKS = 25, 8
_INPUT_LOOKS = (
    *(("#0072B2", "-"), ("#D55E00", "--"), ("#009E73", "-.")),
    *(("#CC79A7", ":"), ("#E69F00", "-"), ("#000000", "--")),
)
_INTERVAL = "#E69F00"


def outline(x: Array, y: Array) -> tuple[Array, Array]:
    """A curve thinned to two points per segment, which keeps the figure light and loses no peak."""
    if len(x) <= 2 * SEGMENTS:
        return x, y
    distance = np.abs(x - x[0])
    starts = np.unique(distance.searchsorted(np.linspace(0, distance[-1], SEGMENTS, endpoint=False)))
    ends = np.append(starts[1:], len(x)) - 1
    low, high, falls = np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts), y[starts] > y[ends]
    y = np.where(falls[:, None], np.column_stack([high, low]), np.column_stack([low, high]))
    return np.c_[x[starts], x[ends]].ravel(), y.ravel()


def _line(ax: Axes, case: Case, y: Any, **look: Any) -> None:
    x = case.field_axis().positions
    marks = {"marker": "o", "markersize": 3.5} if len(x) <= _MOST_MARKED else {}
    ax.plot(*outline(x, np.asarray(y)), **{"linewidth": 1.4, **marks, **look})


def _band(ax: Axes, case: Case, low: Any, high: Any, **look: Any) -> None:
    (x, below), (_, above) = (outline(case.field_axis().positions, np.asarray(y)) for y in (low, high))
    if case.field_axis().output is None and len(x) <= _MOST_MARKED:
        # Without an abscissa, there may be nothing between two components.
        ax.bar(x, above - below, 0.6, below, linewidth=0, **look)
        ax.use_sticky_edges = False
    else:
        ax.fill_between(x, below, above, linewidth=0, **look)


def _label_axes(ax: Axes, case: Case, label: str) -> None:
    axis = case.field_axis()
    # The whole field, also where a quantity is undefined at its ends.
    ax.update_datalim([(end, 1) for end in axis.positions[[0, -1]]], updatey=False)
    ax.autoscale_view()
    ax.xaxis.set_major_locator(
        MaxNLocator(6, steps=[1, 2, 5, 10], integer=axis.output is None, min_n_ticks=1)
    )
    label_axes(ax, plain(axis.label, 36), label)


def _statistics(case: Case, setting: str | None) -> tuple[pd.DataFrame, str]:
    case.field_axis()
    setting = case.known_setting(setting or case.best_moments)
    return pointwise.statistics(case, setting), colour_of(case, setting)


def plot_field(ax: Axes, case: Case, setting: str | None = None, centred: bool = False) -> None:
    """A field's mean with its interval, and the spread of the runs. `centred` subtracts the mean."""
    frame, colour = _statistics(case, setting)
    mean, std = frame["mean"], frame["std"]
    bands = [(mean - std, mean + std, "mean ± std", colour, 0.3)]
    if "q05" in frame:
        bands = [
            (frame["q01"], frame["q99"], "1% to 99% of runs", colour, 0.12),
            (frame["q05"], frame["q95"], "5% to 95% of runs", colour, 0.22),
        ]
    bands.append((frame["mean_low"], frame["mean_high"], "95% interval", _INTERVAL, 0.75))
    origin = mean if centred else 0
    for low, high, label, shade, opacity in bands if std.any() else ():
        _band(ax, case, low - origin, high - origin, color=shade, alpha=opacity, label=label)
    _line(ax, case, mean - origin, color=colour, label="mean", linewidth=0.6 if centred else 1.4)
    name = plain(case.caption, 24)
    _label_axes(ax, case, f"{name} minus its mean" if centred else name)


def plot_field_std(ax: Axes, case: Case, setting: str | None = None) -> None:
    """A field's std with its 95% interval."""
    frame, colour = _statistics(case, setting)
    _band(ax, case, frame["std_low"], frame["std_high"], color=_INTERVAL, alpha=0.75, label="95% interval")
    _line(ax, case, frame["std"], color=colour)
    ax.set_ylim(bottom=0)
    _label_axes(ax, case, f"std of {plain(case.caption, 24)}")


def plot_field_error(ax: Axes, case: Case, setting: str | None = None, relative: bool = False) -> None:
    """The RMS error on held-out runs, or with `relative` the share of each component's variance missed."""
    frame, colour = _statistics(case, case.known_setting(setting))
    if "cv_error" not in frame or frame["cv_error"].isna().all():
        raise BadInput(f"{case.title}: {frame['setting'].iloc[0]} has no held-out runs that vary")
    if not relative:
        _line(ax, case, frame["held_out_error"], color=colour)
        ax.set_ylim(bottom=0)
        _label_axes(ax, case, f"RMS error of {plain(case.caption, 24)}")
        return
    _line(ax, case, np.maximum(frame["cv_error"], NEGLIGIBLE), color=colour)
    for level, style, label in ((GOOD_ERROR, ":", "good below"), (FAIR_ERROR, "--", "poor above")):
        _line(ax, case, np.full(len(frame), level), color=INK, ls=style, linewidth=1, marker="", label=label)
    log_scale(ax, "y", percent=True)
    _label_axes(ax, case, "variance missed")


def plot_field_sobol(ax: Axes, case: Case, kind: str = "total") -> None:
    """The `first` or `total` indices of the leading inputs at each component."""
    case.field_axis()
    kind = choose(kind, ("first", "total"), "kind of index", case.title)
    indices = getattr(case.field_result(varying_fit(case)), f"sobol_{kind}_pointwise")
    names = sobol_indices(case)["input"].tolist()
    for name, (colour, style) in zip(names, _INPUT_LOOKS, strict=False):
        _line(ax, case, indices[name], color=colour, linestyle=style, label=plain(case.input_label(name), 30))
    if rest := [indices[name] for name in names[MOST_LINES:]]:
        label = f"largest of the other {len(rest)}" if rest[1:] else plain(names[-1], 30)
        _line(ax, case, np.max(rest, axis=0), color="#9AA0A8", linewidth=1, label=label, zorder=1.5)
    ax.set_ylim(-0.02, 1.02)
    _label_axes(ax, case, f"{'first-order' if kind == 'first' else kind} {case.index_name} index")


def plot_field_by_solver(ax: Axes, case: Case, quantity: str) -> None:
    """The `mean` or the `std` that each solver gives on its typical seed."""
    spacing = 1 + min(len(case.field_axis().positions), 2 * SEGMENTS) // _MARKS
    quantity = choose(quantity, ("mean", "std"), "quantity", case.title)
    for name, look in series_looks(case).items():
        title = case.featured[name]
        style = look.line | {"markevery": spacing, "linewidth": 1.1, "markersize": 4}
        _line(ax, case, getattr(case.field_result(title), quantity), label=plain(title), **style)
    if case.reference and case.reference.curves is not None:
        known = case.reference.curves[int(quantity == "std")]
        _line(ax, case, known, color=INK, linestyle="--", linewidth=1, marker="", label="reference")
    _label_axes(ax, case, f"{quantity} of {plain(case.caption, 24)}")
