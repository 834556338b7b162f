"""One colour and marker for each solver, and the labels and scales that all figures share."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from harness.analysis.case import Case
from harness.analysis.robustness import MOST_SERIES
from harness.analysis.statistics import NEGLIGIBLE, Estimate, quantile
from harness.analysis.sweeps import Setting
from solvers.arrays import Array

# Okabe and Ito's palette, and three of Paul Tol's. The markers tell solvers apart without any colour.
SOLVER_LOOKS = {
    "omp": ("#0072B2", "o"),
    "escape": ("#D55E00", "^"),
    "ols": ("#009E73", "s"),
    "monte_carlo": ("#777777", "X"),
    "lars": ("#E69F00", "D"),
    "bpdn": ("#CC79A7", "v"),
    "subspace_pursuit": ("#56B4E9", "P"),
    "forward_backward": ("#882255", "<"),
    "basis_selection": ("#999933", ">"),
    "sparse_grid": ("#332288", "p"),
    "auto": ("#000000", "*"),
}
INK, PALE = "#333333", "#C4C9CF"
TOLERANCE_LINE: dict[str, Any] = {"color": INK, "linestyle": ":", "linewidth": 1.2, "label": "tolerance"}
_OTHER_SOLVER = ("#AA4499", "h")
_LINES = ("-", "--", ":", "-.")
_VARIANT_MARKERS = "osD^vP<>"

LABELS = {
    "moment_error": "larger error of mean and std",
    "mean_error": "error of the mean",
    "std_error": "error of the std",
    "sobol_error": "largest error of a Sobol index",
    "true_error": "error on validation runs",
    "cv_error": "cross-validation error",
    "loo_error": "leave-one-out error",
    "runs": "model runs",
}


class Look(NamedTuple):
    """The colour, marker and line style of a series."""

    colour: str
    marker: str
    variant: int = 0
    """Its number among the series of one solver, which share a colour."""

    @property
    def line(self) -> dict[str, Any]:
        return {
            "color": self.colour,
            "marker": self.marker,
            "markersize": 5,
            "markerfacecolor": "white" if self.variant else self.colour,
            "linestyle": _LINES[self.variant % len(_LINES)],
            "linewidth": 1.5,
        }

    @property
    def point(self) -> dict[str, Any]:
        return self.line | {"linestyle": "none"}


def looks(settings: Iterable[Setting]) -> list[Look]:
    """A look for each setting. Those of one solver differ in marker and line style."""
    seen: Counter[str] = Counter()
    found = []
    for method in (setting.solver.method for setting in settings):
        colour, marker = SOLVER_LOOKS.get(method, _OTHER_SOLVER)
        markers = marker + _VARIANT_MARKERS.replace(marker, "")
        found.append(Look(colour, markers[max(seen[method] - 1, 0) % len(markers)], seen[method]))
        seen[method] += 1
    return found


def series_looks(case: Case) -> dict[str, Look]:
    """The looks of the series that figures show, by name."""
    shown = case.leading_series(MOST_SERIES)
    return dict(zip(shown, looks(case.settings[case.featured[name]] for name in shown), strict=True))


def is_held_to_tolerance(case: Case, quantity: str) -> bool:
    """Whether the tolerance applies to this quantity, so that its plot should show it."""
    parts = ("mean_error", "std_error") if case.criterion == "moment_error" else ()
    return quantity in (case.criterion, *parts)


def colour_of(case: Case, setting: str) -> str:
    return looks([case.settings[setting]])[0].colour


def shortened(text: str, width: int) -> str:
    """The text cut in the middle, since names that begin alike often differ at the end."""
    return f"{text[: width // 2]}…{text[1 - width // 2 :]}" if len(text) > width else text


def plain(text: str, width: int = 48) -> str:
    """A user's text as a label: shortened, and escaped so that matplotlib shows it as it is."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    text = shortened(text, width).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def band(values: Array) -> Estimate:
    """The median, and the middle 80% of the seeds."""
    return Estimate(*(quantile(values, probability) for probability in (0.5, 0.1, 0.9)))


def for_log_axis(errors: Estimate) -> Estimate:
    """Errors made fit for a logarithmic axis: no zero, and infinity as a gap or a tall band."""
    value, low, high = (np.maximum(part, NEGLIGIBLE) for part in errors)
    top = 10 * np.max(high, where=np.isfinite(high), initial=0.1)
    missing = ~np.isfinite(value)
    return Estimate(*(np.where(missing, np.nan, part) for part in (value, low, np.minimum(high, top))))


def log_scale(ax: Axes, which: Literal["x", "y"], percent: bool = False) -> None:
    """Make an axis logarithmic, with numbers written in full. Call it after the data are drawn."""
    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    low, high = ax.get_xlim() if which == "x" else ax.get_ylim()
    decades = math.log10(high / low)
    if decades < 0.8:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=not percent and low > 2))
    else:
        steps = (1, 2, 5) if decades < 2.2 else (1, 3) if decades < 3.2 else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=6 if which == "y" else 5))
    axis.set_minor_locator(ticker.NullLocator())
    axis.set_major_formatter(lambda value, _: f"{100 * value:g}%" if percent else f"{value:,g}")


def name_rows(ax: Axes, names: Sequence[str], width: int = 30) -> None:
    """Label the y axis with a row for each name, the first at the top."""
    ax.set_yticks(range(len(names)), [plain(name, width) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.grid(False, axis="y")
    for row in range(1, len(names), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="#F3F4F6", linewidth=0, zorder=0)


def offsets(count: int) -> Array:
    """The offsets that set `count` marks side by side within a row."""
    return (np.arange(count) - (count - 1) / 2) * min(0.8 / max(count, 1), 0.25)


def draw_dots(ax: Axes, x: Estimate, y: Array, look: Look, label: str) -> None:
    """A dot at each value, on a horizontal bar that spans its interval."""
    ax.hlines(y, x.low, x.high, color=look.colour, linewidth=1.2)
    ax.plot(x.value, y, label=plain(label), **look.point)


def label_axes(ax: Axes, x: str, y: str) -> None:
    """Label both axes, and add a legend if anything drawn has a label."""
    ax.set(xlabel=x, ylabel=y)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, fontsize="small")
