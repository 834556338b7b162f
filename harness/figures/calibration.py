"""Plots of a calibration's posterior. Inputs are given by their index."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import special

from harness.analysis.posterior import PRIOR_SCORES, PosteriorSummary
from harness.figures.style import INK, PALE, name_rows, plain
from solvers.arrays import Array
from solvers.inverse.likelihood import OutputLikelihood

POSTERIOR, MEASURED = "#0072B2", "#D55E00"
_BINS, _TRACED_STEPS, _MOST_BARS = 60, 400, 150
# A posterior narrower than this share of its prior would be a line beside it.
_ZOOM_BELOW = 0.06


def _few_ticks(ax: Axes) -> None:
    ax.ticklabel_format(useOffset=True)
    ax.xaxis.set_major_locator(MaxNLocator(3))


def _span(values: Array, margin: float = 0.0) -> tuple[float, float]:
    """Axis limits that hold 99.8% of the values, widened by a share of their range."""
    low, high = np.quantile(values, [0.001, 0.999])
    margin = margin * (high - low) + 1e-12 * abs(high) or 1e-12
    return low - margin, high + margin


def plot_narrowing(ax: Axes, posterior: PosteriorSummary, inputs: list[int]) -> None:
    """Each input's prior and posterior 95% interval, in normal scores, where all priors are the same."""
    quantiles = np.quantile(posterior.samples.to_numpy()[:, inputs], [0.025, 0.5, 0.975], axis=0).T
    low, middle, high = np.transpose(
        [
            np.interp(q, posterior.prior_quantiles[:, d], PRIOR_SCORES)
            for q, d in zip(quantiles, inputs, strict=True)
        ]
    )
    rows = np.arange(len(inputs))
    ax.hlines(rows, -1.96, 1.96, color=PALE, linewidth=7, label="prior, 95%")
    ax.hlines(rows, low, high, color=POSTERIOR, linewidth=2.5, label="posterior, 95%")
    ax.plot(middle, rows, "o", color=POSTERIOR, markersize=4.5, label="median")
    name_rows(ax, [posterior.names[d] for d in inputs])
    ax.set_xlabel("normal score under the prior")


def plot_marginal(ax: Axes, posterior: PosteriorSummary, d: int) -> None:
    """A histogram of one input's posterior, with its prior density."""
    values, prior = posterior.chains.draws[..., d].ravel(), posterior.prior_quantiles[:, d]
    (low, high), (least, most) = _span(values, 0.3), np.interp([-2.6, 2.6], PRIOR_SCORES, prior)
    if high - low > _ZOOM_BELOW * (most - least):
        low, high = min(_span(values)[0], least), max(_span(values)[1], most)
    edges = np.linspace(*_span(values), _BINS // 2 + 1)
    ax.stairs(
        np.histogram(values, edges)[0] / len(values) / np.diff(edges),
        edges,
        fill=True,
        color=POSTERIOR,
        alpha=0.75,
        label="posterior",
    )
    edges = np.linspace(low, high, _BINS + 1)
    density = np.diff(np.interp(edges, prior, special.ndtr(PRIOR_SCORES))) / np.diff(edges)
    ax.plot((edges[1:] + edges[:-1]) / 2, density, color=INK, linewidth=1.2, linestyle="--", label="prior")
    ax.set(xlabel=plain(posterior.names[d], 28), yticks=[])
    _few_ticks(ax)


def plot_pair(ax: Axes, posterior: PosteriorSummary, across: int, up: int, labels: tuple[bool, bool]) -> None:
    """The samples of two inputs. `labels` says whether to label each axis, as only a grid's edge is."""
    points = posterior.thinned
    ax.plot(*points[:, [across, up]].T, ".", color=POSTERIOR, markersize=2, alpha=0.3, rasterized=True)
    ax.set(xlim=_span(points[:, across], 0.05), ylim=_span(points[:, up], 0.05))
    ax.set_xlabel(plain(posterior.names[across], 20) if labels[0] else "")
    ax.set_ylabel(plain(posterior.names[up], 20) if labels[1] else "")
    _few_ticks(ax)
    ax.yaxis.set_major_locator(MaxNLocator(3))
    ax.tick_params(labelbottom=labels[0], labelleft=labels[1])


def plot_trace(ax: Axes, posterior: PosteriorSummary, d: int) -> None:
    """One input's chains after their warm-up."""
    chains = posterior.chains
    kept = chains.draws.shape[1]
    shown = np.arange(0, kept, -(-kept // _TRACED_STEPS))
    ax.plot(
        chains.steps - kept + shown, chains.draws[:, shown, d].T, linewidth=0.5, alpha=0.55, rasterized=True
    )
    ax.set(xlabel="step", ylabel=plain(posterior.names[d], 20))
    ax.set_title(f"R-hat {chains.r_hat[d]:.3f}, ESS {chains.ess[d]:,.0f}", fontsize="small", loc="right")


def _predictive_samples(posterior: PosteriorSummary, one: OutputLikelihood) -> tuple[Array, Array]:
    """The surrogate over the posterior, without and with the noise and the surrogate's error."""
    values = one.measured.predict(posterior.thinned[:: 1 + len(one.means) // 1000])
    noise = np.random.default_rng(0).standard_normal(values.shape) * np.hypot(one.noise, one.error)
    return values, values + noise


def plot_scalar_fit(ax: Axes, posterior: PosteriorSummary, one: OutputLikelihood) -> None:
    """A scalar output's posterior predictive distribution, with the mean of its measurements."""
    values, replicas = (part[:, 0] for part in _predictive_samples(posterior, one))
    edges = np.linspace(*_span(replicas), _BINS // 2 + 1)
    ax.hist(replicas, edges.tolist(), density=True, color=PALE, label="with noise and the surrogate's error")
    ax.hist(
        values, edges.tolist(), density=True, histtype="step", color=POSTERIOR, label="posterior's output"
    )
    ax.axvline(one.means[0], color=MEASURED, label="measured")
    ax.set(xlabel=plain(one.measured.name, 28), yticks=[])
    _few_ticks(ax)


def plot_field_fit(ax: Axes, posterior: PosteriorSummary, one: OutputLikelihood, residuals: bool) -> None:
    """A field's 95% predictive intervals, with its measurements. `residuals` subtracts the median."""
    measured = one.measured
    along = measured.interpolate(measured.abscissa[1]) if measured.abscissa else measured.locations
    values, replicas = _predictive_samples(posterior, one)
    middle = np.median(values, axis=0)
    origin, many = middle if residuals else 0, len(along) > _MOST_BARS
    for drawn, colour, label in (
        (replicas, PALE, "with noise and the surrogate's error"),
        (values, POSTERIOR, "posterior's output"),
    ):
        low, high = np.quantile(drawn, [0.025, 0.975], axis=0) - origin
        if many:
            ax.fill_between(
                along,
                low,
                high,
                color=colour,
                label=label,
                rasterized=True,
                zorder=3 if drawn is values else 1,
            )
        else:
            ax.vlines(
                along, low, high, color=colour, linewidth=np.clip(120 / len(along), 1.5, 6), label=label
            )
    if not residuals:
        whole = measured.result.predict(posterior.thinned[::50]).mean(axis=0)
        axis = measured.abscissa[1] if measured.abscissa else np.arange(len(whole))
        ax.plot(axis, whole, color=POSTERIOR, linewidth=1, zorder=3)
    size = 1 if many else 3.5
    ax.plot(
        along, one.means - origin, "o", color=MEASURED, markersize=size, label="measured", rasterized=many
    )
    name = plain(measured.name, 20)
    ax.set_xlabel(plain(measured.abscissa[0]) if measured.abscissa else "component")
    ax.set_ylabel(f"{name} less the posterior's median" if residuals else name)
