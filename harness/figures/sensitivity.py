"""Which inputs and terms matter, and which of them each solver picks."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from harness.analysis.case import Case
from harness.analysis.expansions import (
    indices_by_seed,
    sobol_indices,
    spectrum,
    term_name,
    term_sizes,
    terms_per_input,
    varying_fit,
)
from harness.figures import style
from harness.figures.style import INK, PALE, Look
from solvers.arrays import Array
from solvers.basis.index_sets import Term

MOST_INPUTS, MOST_TERMS = 12, 20


def featured_fits(case: Case) -> dict[str, Look]:
    """The looks of the featured settings that select terms, or if none does, of all with an expansion."""
    featured = {case.featured[name]: look for name, look in style.series_looks(case).items()}
    fits = [title for title in featured if case.has_expansion(title)]
    ratios = case.medians("compression_ratio")
    return {title: featured[title] for title in [title for title in fits if ratios[title] != 1] or fits}


def input_rows(case: Case) -> dict[str, list[int]]:
    """The inputs' indices in each row of a plot: one for each leading input, and the rest together."""
    order = sobol_indices(case, varying_fit(case)).index.tolist()
    cut = MOST_INPUTS if len(order) > MOST_INPUTS + 1 else len(order)
    rows = {case.inputs[d]: [d] for d in order[:cut]}
    return rows | ({f"the other {len(order) - cut}": order[cut:]} if order[cut:] else {})


def _by_row(by_input: Array, rows: dict[str, list[int]], join: np.ufunc = np.add) -> Array:
    return np.array([join.reduce(by_input[inputs]) for inputs in rows.values()])


def _size_label(case: Case) -> str:
    return "RMS coefficient" if case.axis else "|coefficient|"


def plot_sobol(ax: Axes, case: Case) -> None:
    """The best fit's first-order and total indices. After Petrou (2025), Fig. 3.9a.

    The minor inputs share a row, with the sum of their indices. Those of correlated inputs do not add, so
    then it has the largest.
    """
    join = np.maximum if case.dependent else np.add
    setting, rows = varying_fit(case), input_rows(case)
    colour, y = style.colour_of(case, setting), np.arange(len(rows))
    for kind, name, shift, opacity in (
        ("sobol_total", "total", -0.18, 1),
        ("sobol_first", "first-order", 0.18, 0.4),
    ):
        found = style.band(_by_row(indices_by_seed(case, setting, kind), rows, join))
        ax.barh(y + shift, found.value, 0.36, color=colour, alpha=opacity, label=f"{name} index")
        ax.hlines(y + shift, found.low, found.high, color=INK, linewidth=1)
        if case.reference and case.reference.setting != setting and (known := getattr(case.reference, kind)):
            label = "reference" if kind == "sobol_total" else None
            x = _by_row(np.array(known), rows, join)
            ax.plot(x, y + shift, "|", color="black", markersize=9, mew=1.6, label=label)
    style.name_rows(ax, list(map(case.input_label, rows)))
    ax.set_xlim(left=0)
    variance = "summed variance" if case.axis else "variance"
    style.label_axes(ax, f"{case.index_name} index (share of the {variance})", "input")


def plot_terms_per_input(ax: Axes, case: Case) -> None:
    """How many of each solver's terms involve each input, averaged over the minor inputs.

    After Petrou (2025), Fig. 3.9b.
    """
    rows, fits = input_rows(case), featured_fits(case)
    sizes = np.array([len(inputs) for inputs in rows.values()])[:, None]
    for shift, (title, look) in zip(style.offsets(len(fits)), fits.items(), strict=True):
        found, y = (
            style.band(_by_row(terms_per_input(case, title), rows) / sizes),
            np.arange(len(rows)) + shift,
        )
        style.draw_dots(ax, found, y, look, title)
    style.name_rows(ax, list(map(case.input_label, rows)))
    ax.set_xlim(-0.03 * ax.get_xlim()[1], max(ax.get_xlim()[1], 1.1))
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    style.label_axes(ax, "terms that involve the input", "input")


def leading_terms(case: Case) -> tuple[list[Term], Array]:
    """The best fit's largest terms, with their sizes as terms × seeds."""
    terms, sizes = spectrum(case, varying_fit(case))
    order = np.lexsort((-sizes.mean(axis=1), -np.median(sizes, axis=1)))[:MOST_TERMS]
    order = order[np.median(sizes[order], axis=1) > 0] if np.median(sizes[order[0]]) > 0 else order
    return [terms[j] for j in order], sizes[order]


def _name_terms(ax: Axes, case: Case, terms: list[Term]) -> None:
    inputs = [style.shortened(name, 20) for name in case.inputs]
    style.name_rows(ax, [term_name(term, inputs) for term in terms], 46)


def plot_coefficients(ax: Axes, case: Case) -> None:
    """The size of every coefficient of the best fit, by degree. After Petrou (2025), Fig. 3.10."""
    setting = varying_fit(case)
    expansion = case.result(setting).expansion
    assert expansion is not None
    degrees = expansion.basis.degrees
    terms = list(expansion.basis)
    order = sorted(np.flatnonzero(degrees), key=lambda j: (degrees[j], terms[j]))
    x, sizes = np.arange(1, len(order) + 1), term_sizes(case.fits[setting][case.typical_seed(setting)])[order]
    ax.vlines(
        x, 0, sizes, color=style.colour_of(case, setting), linewidth=np.clip(300 / max(len(x), 1), 0.8, 6)
    )
    for edge in np.flatnonzero(np.diff(degrees[order])):
        ax.axvline(edge + 1.5, color=INK, linewidth=0.6, linestyle=":")
    ax.set(xlim=(0, len(x) + 1), ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.grid(False, axis="x")
    style.label_axes(ax, "term, by rising degree (a dotted line parts two degrees)", _size_label(case))


def plot_spectrum(ax: Axes, case: Case) -> None:
    """The best fit's largest coefficients, sorted. After Petrou (2025), Fig. 3.11."""
    terms, sizes = leading_terms(case)
    found, y = style.band(sizes), np.arange(len(terms))
    floor = np.min(found.value, where=found.value > 0, initial=sizes.max()) / 3
    ax.barh(y, np.maximum(found.value - floor, 0), 0.7, left=floor, color=PALE)
    ax.hlines(y, np.maximum(found.low, floor), np.maximum(found.high, floor), color=INK, linewidth=1)
    ax.set_xlim(floor, 1.3 * max(found.high.max(), 3 * floor))
    style.log_scale(ax, "x")
    _name_terms(ax, case, terms)
    style.label_axes(ax, _size_label(case), "term")


def plot_picks(ax: Axes, case: Case) -> None:
    """The share of seeds on which each solver selects the terms of `plot_spectrum`.

    After Petrou (2025), Fig. 3.11.
    """
    terms, fits = leading_terms(case)[0], featured_fits(case)
    for shift, (title, look) in zip(style.offsets(len(fits)), fits.items(), strict=True):
        picked, sizes = spectrum(case, title)
        shares = dict(zip(picked, (sizes > 0).mean(axis=1), strict=True))
        x = [100 * shares.get(term, 0) for term in terms]
        ax.plot(x, np.arange(len(terms)) + shift, label=style.plain(title), **look.point)
    ax.set_xlim(-5, 105)
    _name_terms(ax, case, terms)
    style.label_axes(ax, "seeds that pick the term (%)", "term")
