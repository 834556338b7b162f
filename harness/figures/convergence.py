"""A quantity against the number of runs, or against a solver's setting, with bands across the seeds."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import offset_copy

from harness.analysis.case import Case
from harness.analysis.goal import ERRORS
from harness.analysis.statistics import Estimate, quantile
from harness.figures import style
from harness.figures.style import INK, LABELS, PALE, TOLERANCE_LINE, Look
from harness.study.plan import titled
from harness.study.settings import choose
from solvers.arrays import Array

_MOST_MARKERS, _MOST_TICKS = 15, 9
_DODGE_POINTS = 5
_NOISE_BAND: dict[str, Any] = {"color": PALE, "alpha": 0.45, "linewidth": 0, "zorder": 0.5}


def _is_error(quantity: str) -> bool:
    return quantity in ERRORS or quantity == "loo_error"


def _label(case: Case, quantity: str) -> str:
    if quantity in ("mean", "std"):
        summary = {"mean": "average ", "std": "RMS "}[quantity] if case.axis else ""
        return f"{summary}{quantity} of {style.plain(case.caption, 24)}"
    in_stds = quantity == "mean_error" and case.reference and case.reference.mean_is_zero
    label = case.with_index_name(LABELS.get(quantity, quantity.replace("_", " ")))
    return f"{label} / std" if in_stds else label


def _band(case: Case, quantity: str, settings: list[str]) -> Estimate:
    found = style.band(case.grid(quantity)[case.grid_rows(settings)])
    return style.for_log_axis(found) if _is_error(quantity) else found


def _draw_line(ax: Axes, x: Array, y: Estimate, look: Look, label: str, opacity: float = 0.18) -> None:
    ax.fill_between(x, y.low, y.high, color=look.colour, alpha=opacity, linewidth=0)
    ax.plot(x, y.value, label=style.plain(label), markevery=1 + len(x) // _MOST_MARKERS, **look.line)


def _draw_series(ax: Axes, case: Case, estimates: dict[str, Estimate]) -> None:
    """Draw each series against its runs. One with a single cost is a point, set apart from others there."""
    costs, series = quantile(case.grid("runs"), 0.5), style.series_looks(case)
    shown = {name: y for name, y in estimates.items() if np.isfinite(y.value).any()}
    runs = {name: costs[case.grid_rows(case.series[name])] for name in shown}
    for name, y in shown.items():
        x, look = runs[name], series[name]
        if np.ptp(x):
            _draw_line(ax, x, y, look, name, 0.18 if len(shown) < 5 else 0.08)
            continue
        alike = [other for other in shown if (runs[other] == x[0]).all()]
        shift = (alike.index(name) - (len(alike) - 1) / 2) * _DODGE_POINTS
        moved = offset_copy(ax.transData, ax.get_figure(), shift, units="points")  # type: ignore[arg-type]
        ax.plot([x, x], [y.low, y.high], color=look.colour, linewidth=1.2, transform=moved)
        ax.plot(x, y.value, label=style.plain(name), transform=moved, **look.point)
        ax.update_datalim(np.c_[np.r_[x / 1.1, x, x * 1.1], np.r_[y.low, y.value, y.high]])
    ax.autoscale_view()
    style.log_scale(ax, "x")


def _draw_reference(ax: Axes, case: Case, quantity: str) -> None:
    """Draw the reference of a moment, or the tolerance and the reference's noise for an error."""
    if quantity in ("mean", "std") and case.reference:
        value, error = getattr(case.reference, quantity), getattr(case.reference, f"{quantity}_se")
        ax.axhline(value, color=INK, linestyle="--", linewidth=1, label="reference", zorder=1)
        if error:
            ax.axhspan(value - 2 * error, value + 2 * error, **_NOISE_BAND)
    if not _is_error(quantity):
        return
    if style.is_held_to_tolerance(case, quantity):
        ax.plot([0, 1], [case.goal.tolerance] * 2, transform=ax.get_yaxis_transform(), **TOLERANCE_LINE)
    style.log_scale(ax, "y", percent=True)
    bottom, top = ax.get_ylim()
    if case.reference and (noise := case.reference.noise(quantity)) > bottom:
        ax.axhspan(bottom, noise, label="within the reference's noise", **_NOISE_BAND)
        ax.set_ylim(bottom, top)


def plot_convergence(ax: Axes, case: Case, quantity: str) -> None:
    """A moment, an error or any other column of the results against the number of runs.

    After Petrou (2025), Figs. 4.3 to 4.5.
    """
    _draw_series(
        ax, case, {name: _band(case, quantity, case.series[name]) for name in style.series_looks(case)}
    )
    _draw_reference(ax, case, quantity)
    style.label_axes(ax, LABELS["runs"], _label(case, quantity))


def plot_chance(ax: Axes, case: Case) -> None:
    """The share of seeds within the tolerance against cost, with its 95% interval."""
    rows = {name: case.grid_rows(case.series[name]) for name in style.series_looks(case)}
    _draw_series(
        ax, case, {name: Estimate(*(part[own] for part in case.chance)) for name, own in rows.items()}
    )
    ax.axhline(
        case.goal.confidence, color=INK, linestyle="-.", linewidth=1, label="confidence wanted", zorder=1
    )
    ax.set_ylim(-0.03, 1.03)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.label_axes(ax, LABELS["runs"], f"seeds within {case.goal.tolerance_text}")


def swept_settings(case: Case, setting: str, key: str) -> list[str]:
    """The settings that differ from this one only in `key`, by its rising value."""

    def rest(title: str) -> object:
        one = case.settings[title]
        others = {name: value for name, value in one.solver.settings.items() if name != key}
        return one.solver.label, one.solver.method, one.design, others

    wanted = rest(setting)
    values = {
        title: case.settings[title].solver.settings[key] for title in case.fits if rest(title) == wanted
    }
    numeric = all(isinstance(value, int | float) for value in values.values())
    return sorted(values, key=values.__getitem__) if numeric else list(values)


def plot_sweep(ax: Axes, case: Case, setting: str, key: str, quantity: str) -> None:
    """A quantity as one key of a setting varies, such as b or m. After Petrou (2025), Figs. 3.7 and 3.8."""
    own = case.settings[case.known_setting(setting)]
    key = choose(key, own.solver.settings, "key", own.title)
    titles, runs = swept_settings(case, own.title, key), case.medians("runs")
    x = np.arange(len(titles), dtype=float)
    look = style.series_looks(case).get(own.series) or style.looks([own])[0]
    fixed = {name: own.solver.settings[name] for name in own.solver.given if name != key}
    _draw_line(ax, x, _band(case, quantity, titles), look, f"{titled(own.solver.label, fixed)}, by {key}")
    step = 1 + (len(titles) - 1) // _MOST_TICKS
    values = [case.settings[title].solver.settings[key] for title in titles]
    words = [style.plain(f"{value:g}" if isinstance(value, float) else str(value), 10) for value in values]
    ax.set_xticks(
        x[::step], [f"{word}\n({runs[t]:,.0f})" for word, t in zip(words, titles, strict=True)][::step]
    )
    _draw_reference(ax, case, quantity)
    style.label_axes(ax, f"{key} of {style.plain(own.solver.label, 24)} (model runs)", _label(case, quantity))
