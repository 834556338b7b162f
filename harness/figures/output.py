"""The output's density, predictions against held-out runs, and where runs fail."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from harness.analysis.case import Case, StoredProblem
from harness.analysis.failure_clusters import drawn_points, failure_clusters
from harness.errors import BadInput
from harness.figures.style import INK, PALE, band, colour_of, label_axes, plain
from harness.storage.records import VALIDATION, StreamId
from solvers.arrays import Array
from solvers.inputs.designs import design
from solvers.statistics.output_distribution import OutputDistribution

_BAND_SEEDS, _BAND_POINTS = 20, 2**13
_MOST_DOTS = 1500
_SHOWN = (0.001, 0.999)


def _thinned(rows: Array) -> Array:
    return rows[:: 1 + len(rows) // _MOST_DOTS]


def _observed(case: Case, setting: str) -> tuple[Array, str]:
    """Values of the model for a histogram, and their label: the validation runs, or else the fit's own."""
    own = case.fits[setting][case.typical_seed(setting)].held_out[0]
    runs = case.problem.records.runs_of(StreamId(case.problem.entry.key, VALIDATION))
    values = runs.successes().values.get(case.output, own[:0]) if runs else own[:0]
    if len(values := values[np.isfinite(values)]) > len(own):
        return values, f"{len(values):,} validation runs"
    return own, f"{len(own):,} model runs"


def plot_density(ax: Axes, case: Case, setting: str | None = None) -> None:
    """A surrogate's density, over a histogram of real runs. The band spans up to 20 seeds or an interval."""
    if case.axis:
        raise BadInput(f"{case.title} is a field, which has no one density. See plot_field")
    setting = case.known_setting(setting)
    result, colour = case.scalar_result(setting), colour_of(case, setting)
    observed, name = _observed(case, setting)
    ends = np.r_[result.quantile(_SHOWN), np.quantile(observed, _SHOWN) if len(observed) else []]
    margin = 0.05 * np.ptp(ends)
    x = np.linspace(ends.min() - margin, ends.max() + margin, 300)
    if len(observed):
        bins = int(np.clip(2 * len(observed) ** (1 / 3) + 3, 6, 60))
        counts, edges = np.histogram(observed, bins, (x[0], x[-1]))
        ax.stairs(counts / (len(observed) * np.diff(edges)), edges, fill=True, color=PALE, label=name)
    if len(seeds := list(case.fits[setting])[:_BAND_SEEDS]) > 1:
        z = result.space.quantiles(design("sobol", result.space.dimension, 0).points(0, _BAND_POINTS))
        values = [case.scalar_result(setting, seed).predict(result.space.to_physical(z)) for seed in seeds]
        densities = [OutputDistribution(own).density(x) if np.ptp(own) else 0 * x for own in values]
        _, low, high = band(np.transpose(densities))
    else:
        low, high = result.interval("density", at=x)
    ax.fill_between(x, low, high, color=colour, alpha=0.25, linewidth=0)
    ax.plot(x, result.density(x), color=colour, linewidth=1.6, label=plain(setting))
    for number, value in enumerate(result.quantile([0.05, 0.95])):
        label = None if number else "5% and 95% quantiles"
        ax.axvline(value, color=INK, linestyle=":", linewidth=1, label=label)
    ax.set(xlim=(x[0], x[-1]), ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    label_axes(ax, plain(case.caption, 36), "probability density")


def plot_held_out(ax: Axes, case: Case, setting: str | None = None) -> None:
    """Each run against its prediction by a fit that did not see it. Of a field, a sample of values."""
    setting = case.known_setting(setting)
    actual, predicted = map(_thinned, case.result(setting).held_out)
    if not len(actual):
        raise BadInput(f"{case.title}: {setting} has no held-out runs")
    ends = [min(actual.min(), predicted.min()), max(actual.max(), predicted.max())]
    ax.plot(ends, ends, color=INK, linestyle="--", linewidth=1, label="perfect prediction")
    size = 4.5 if len(actual) < 200 else 3
    ax.plot(actual, predicted, "o", color=colour_of(case, setting), markersize=size, alpha=0.65, mew=0)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    name = plain(case.caption, 24) + (" minus its mean," if case.axis else "")
    label_axes(ax, f"{name} from the model", f"{name} predicted")


def plot_failures(ax: Axes, problem: StoredProblem) -> None:
    """The runs in the plane of the two inputs that failures depend on most."""
    if (clusters := failure_clusters(problem)).empty:
        raise BadInput(f"{problem.title} has no failed runs to set against successful ones")
    x, failed = drawn_points(problem)
    names = [plain(problem.entry.shown.full("input", name), 30) for name in clusters["input"].iloc[:2]]
    points = np.c_[x[:, clusters.index[:2]], np.arange(len(x))][:, :2].astype(float)
    ax.plot(*_thinned(points[~failed]).T, "o", color=PALE, markersize=3.5, mew=0, label="succeeded")
    ax.plot(*_thinned(points[failed]).T, "x", color="black", markersize=5, label="failed")
    label_axes(ax, *[*names, "run"][:2])
