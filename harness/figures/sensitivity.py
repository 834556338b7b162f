"""Which inputs and terms matter, and which of them each solver picks."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from harness.analysis.case import Case
from harness.analysis.expansions import (
    sobol_indices,
    spectrum,
    term_name,
    term_sizes,
    terms_per_input,
    varies,
)
from harness.errors import BadInput
from harness.figures.style import (
    INK,
    PALE,
    Look,
    band,
    colour_of,
    finish,
    log_scale,
    name_rows,
    plain,
    series_looks,
    shortened,
    side_by_side,
)
from solvers.arrays import Array
from solvers.basis.index_sets import Term

MOST_INPUTS, MOST_TERMS = 12, 20


def _best_fit(case: Case) -> str:
    if case.best_fit is None or not varies(case):
        raise BadInput(f"{case.title} has no expansion that varies")
    return case.best_fit


def featured_fits(case: Case) -> dict[str, Look]:
    """The setting that stands for each series of expansions. A full basis has no choice of terms to show."""
    featured = {case.featured[name]: look for name, look in series_looks(case).items()}
    fits, ratios = (
        [title for title in featured if case.has_expansion(title)],
        case.medians("compression_ratio"),
    )
    return {title: featured[title] for title in [title for title in fits if ratios[title] != 1] or fits}


def input_rows(case: Case) -> dict[str, list[int]]:
    """The leading inputs, each in a row of its own, and the rest in one."""
    order = sobol_indices(case, _best_fit(case)).index.tolist()
    cut = MOST_INPUTS if len(order) > MOST_INPUTS + 1 else len(order)
    rows = {case.inputs[d]: [d] for d in order[:cut]}
    return rows | ({f"the other {len(order) - cut}": order[cut:]} if order[cut:] else {})


def _summed(by_input: Array, rows: dict[str, list[int]], join: np.ufunc = np.add) -> Array:
    return np.array([join.reduce(by_input[inputs]) for inputs in rows.values()])


def _size_label(case: Case) -> str:
    return "RMS coefficient" if case.axis else "|coefficient|"


def plot_sobol(ax: Axes, case: Case) -> None:
    """The best fit's first-order and total indices (Fig. 3.9a).

    The lesser inputs are summed. If they are dependent their indices do not add, and the largest is shown.
    """
    join = np.maximum if case.dependent else np.add
    setting, rows = _best_fit(case), input_rows(case)
    colour, y = colour_of(case, setting), np.arange(len(rows))
    for kind, name, shift, opacity in (
        ("sobol_total", "total", -0.18, 1),
        ("sobol_first", "first-order", 0.18, 0.4),
    ):
        found = band(
            _summed(np.array([getattr(fit, kind) for fit in case.fits[setting].values()]).T, rows, join)
        )
        ax.barh(y + shift, found.value, 0.36, color=colour, alpha=opacity, label=f"{name} index")
        ax.hlines(y + shift, found.low, found.high, color=INK, linewidth=1)
        if case.reference and case.reference.setting != setting and (known := getattr(case.reference, kind)):
            label = "reference" if kind == "sobol_total" else None
            ax.plot(
                _summed(np.array(known), rows, join),
                y + shift,
                "|",
                color="black",
                markersize=9,
                mew=1.6,
                label=label,
            )
    name_rows(ax, list(rows))
    ax.set_xlim(left=0)
    finish(ax, f"{case.index_name} index (share of the {'summed ' * bool(case.axis)}variance)", "input")


def plot_terms_per_input(ax: Axes, case: Case) -> None:
    """How many terms of each solver's basis involve each input (Fig. 3.9b). The lesser are averaged."""
    rows, fits = input_rows(case), featured_fits(case)
    sizes = np.array([len(inputs) for inputs in rows.values()])[:, None]
    for shift, (title, look) in zip(side_by_side(len(fits)), fits.items(), strict=True):
        found, y = band(_summed(terms_per_input(case, title), rows) / sizes), np.arange(len(rows)) + shift
        ax.hlines(y, found.low, found.high, color=look.colour, linewidth=1.2)
        ax.plot(found.value, y, label=plain(title), **look.point)
    name_rows(ax, list(rows))
    ax.set_xlim(-0.03 * ax.get_xlim()[1], max(ax.get_xlim()[1], 1.1))
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    finish(ax, "terms that involve the input", "input")


def leading_terms(case: Case) -> tuple[list[Term], Array]:
    """The best fit's largest terms, with their sizes as terms × seeds."""
    terms, sizes = spectrum(case, _best_fit(case))
    order = np.lexsort((-sizes.mean(axis=1), -np.median(sizes, axis=1)))[:MOST_TERMS]
    order = order[np.median(sizes[order], axis=1) > 0] if np.median(sizes[order[0]]) > 0 else order
    return [terms[j] for j in order], sizes[order]


def _name_terms(ax: Axes, case: Case, terms: list[Term]) -> None:
    inputs = [shortened(name, 20) for name in case.inputs]
    name_rows(ax, [term_name(term, inputs) for term in terms], 46)


def plot_coefficients(ax: Axes, case: Case) -> None:
    """The size of every coefficient of the best fit's typical seed, in the order of degree (Fig. 3.10)."""
    setting = _best_fit(case)
    expansion = case.result(setting).expansion
    assert expansion is not None
    degrees = expansion.basis.degrees
    terms = list(expansion.basis)
    order = sorted(np.flatnonzero(degrees), key=lambda j: (degrees[j], terms[j]))
    x, sizes = np.arange(1, len(order) + 1), term_sizes(case.fits[setting][case.typical_seed(setting)])[order]
    ax.vlines(x, 0, sizes, color=colour_of(case, setting), linewidth=np.clip(300 / max(len(x), 1), 0.8, 6))
    for edge in np.flatnonzero(np.diff(degrees[order])):
        ax.axvline(edge + 1.5, color=INK, linewidth=0.6, linestyle=":")
    ax.set(xlim=(0, len(x) + 1), ylim=(0, None))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.grid(False, axis="x")
    finish(ax, "term, by rising degree (a dotted line parts two degrees)", _size_label(case))


def plot_spectrum(ax: Axes, case: Case) -> None:
    """The best fit's largest coefficients, sorted (Fig. 3.11)."""
    terms, sizes = leading_terms(case)
    found, y = band(sizes), np.arange(len(terms))
    floor = np.min(found.value, where=found.value > 0, initial=sizes.max()) / 3
    ax.barh(y, np.maximum(found.value - floor, 0), 0.7, left=floor, color=PALE)
    ax.hlines(y, np.maximum(found.low, floor), np.maximum(found.high, floor), color=INK, linewidth=1)
    ax.set_xlim(floor, 1.3 * max(found.high.max(), 3 * floor))
    log_scale(ax, "x")
    _name_terms(ax, case, terms)
    finish(ax, _size_label(case), "term")


def plot_picks(ax: Axes, case: Case) -> None:
    """For the terms of `plot_spectrum`, the share of seeds on which each solver picks them (Fig. 3.11)."""
    terms, fits = leading_terms(case)[0], featured_fits(case)
    for shift, (title, look) in zip(side_by_side(len(fits)), fits.items(), strict=True):
        picked, sizes = spectrum(case, title)
        shares = dict(zip(picked, (sizes > 0).mean(axis=1), strict=True))
        x = [100 * shares.get(term, 0) for term in terms]
        ax.plot(x, np.arange(len(terms)) + shift, label=plain(title), **look.point)
    ax.set_xlim(-5, 105)
    _name_terms(ax, case, terms)
    finish(ax, "seeds that pick the term (%)", "term")
