"""From a chart to its images: SVG for the page, and PNG and PDF as files."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from harness.figures.style import INK
from harness.report.blocks import Chart

FORMATS = ("png", "pdf")
_WIDTH, _NARROW_WIDTH, _ROW_HEIGHT, _DPI = 9.6, 6.8, 3.1, 150
_LEGEND_LETTERS_PER_INCH, _LEGEND_ROW = 12.5, 0.22
_STYLE: dict[str, Any] = {
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8A9099",
    "axes.labelcolor": INK,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-4, 6),
    "axes.formatter.offset_threshold": 6,
    # A fixed place spares matplotlib measuring each axes for a title that it does not have.
    "axes.titley": 1.0,
    "grid.color": "#E4E7EB",
    "grid.linewidth": 0.6,
    "xtick.color": "#555B63",
    "ytick.color": "#555B63",
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "svg.fonttype": "none",
    "svg.hashsalt": "pce-harness",
    "pdf.fonttype": 42,
}


def _one_legend(figure: Figure) -> None:
    """Replace the panels' legends by one below them all, where it can cover no data."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, handle)
        if legend := ax.get_legend():
            legend.remove()
    if entries:
        room = figure.get_figwidth() * _LEGEND_LETTERS_PER_INCH
        in_a_row = sum(len(label) + 7 for label in entries) <= room
        columns = len(entries) if in_a_row else max(int(room / (max(map(len, entries)) + 7)), 1)
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False)
        figure.set_figheight(figure.get_figheight() + _LEGEND_ROW * -(-len(entries) // columns))


def _share_y(axes: list[Axes]) -> None:
    """Give a row of panels one y axis: names are printed once, and numbers take the widest range."""
    if axes[0].yaxis_inverted():
        for ax in axes[1:]:
            ax.set(yticklabels=[], ylabel="")
        return
    widest = max(axes, key=lambda ax: ax.get_ylim()[1] / ax.get_ylim()[0])
    limits = min(ax.get_ylim()[0] for ax in axes), max(ax.get_ylim()[1] for ax in axes)
    for ax in axes:
        if ax is not widest:
            ax.sharey(widest)
    widest.set_ylim(limits)


def _figure(chart: Chart) -> Figure:
    heights = chart.heights or [_ROW_HEIGHT] * len(chart.rows)
    columns = max(map(len, chart.rows))
    figure = Figure((_WIDTH if columns > 1 else _NARROW_WIDTH, sum(heights)), dpi=_DPI, layout="constrained")
    FigureCanvasAgg(figure)
    grid = figure.add_gridspec(len(heights), columns, height_ratios=heights, hspace=0.05, wspace=0.04)
    for row, panels in enumerate(chart.rows):
        axes = [
            figure.add_subplot(grid[row, :] if len(panels) == 1 else grid[row, n]) for n in range(len(panels))
        ]
        for panel, ax in zip(panels, axes, strict=True):
            panel(ax)
        if chart.share_y and len(axes) > 1:
            _share_y(axes)
    _one_legend(figure)
    return figure


@contextmanager
def composed(chart: Chart) -> Iterator[Figure]:
    """The figure, laid out. The report's style holds within the block, where it should be saved."""
    # From matplotlib's own defaults, since a user's settings may send text through LaTeX.
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The page leaves letters to the browser's fonts, and the files show a box for a missing one.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = _figure(chart)
        # The layout is the slowest step, so it is done once for all formats.
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)
        yield figure


def draw(chart: Chart, stem: Path | None) -> tuple[bytes, float]:
    """The SVG and its width in inches. With a `stem`, the other formats are saved under that name."""
    with composed(chart) as figure:
        for kind in FORMATS if stem else ():
            figure.savefig(f"{stem}.{kind}")
        image = BytesIO()
        figure.savefig(image, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return image.getvalue(), figure.get_figwidth()
