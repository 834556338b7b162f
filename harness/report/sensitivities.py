"""The section on which inputs and terms matter."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness import figures
from harness.analysis.case import Case
from harness.analysis.expansions import MOST_SEEDS, group_table, sobol_indices, varies
from harness.analysis.reading import Analysis
from harness.figures.sensitivity import MOST_INPUTS, MOST_TERMS, featured_fits, input_rows, leading_terms
from harness.report.blocks import Block, Chart, Panel, Paragraph, Table, case_by_case
from harness.report.distribution import poor_fit_warning
from harness.report.fields import fit_title
from harness.report.words import BAND, column, only_if
from problems.tables.names import listed
from solvers.inputs.declared_correlation import SENSITIVITY_NOTE

TITLE = "Sensitivities"
_MOST_LISTED = 100
_UNDER_DEPENDENCE = Paragraph(f"{SENSITIVITY_NOTE} Neither kind sums to 1.")


def _height(rows: int, marks_per_row: int) -> float:
    return 0.9 + rows * max(0.22, 0.055 * marks_per_row)


def _index(value: float) -> str:
    return f"{value:.3f}".replace("nan", "")


def _table(case: Case) -> Table:
    frame = sobol_indices(case).head(_MOST_LISTED)
    columns = {"Input": frame["input"].tolist()}
    fit, *other_seeds = case.fits[case.known_setting(None)].values()
    places = [case.inputs.index(name) for name in columns["Input"]]
    columns["Input"] = list(map(case.input_label, columns["Input"]))
    for row, (kind, name) in enumerate((("sobol_first", "First-order"), ("sobol_total", "Total"))):
        ranges = zip(column(frame[f"{kind}_q10"], _index), column(frame[f"{kind}_q90"], _index), strict=True)
        columns[name] = column(frame[kind], _index)
        columns[f"{name}, 95% interval"] = [
            f"{_index(low)} to {_index(high)}" if low < high and not other_seeds else ""
            for low, high in np.array(fit.sobol_intervals())[:, row, places].T
        ]
        columns[f"{name}, 80% of seeds"] = [f"{low} to {high}" if low != high else "" for low, high in ranges]
        columns[f"{name}, reference"] = column(frame[f"{kind}_reference"], _index)
    note = f"These are the leading {_MOST_LISTED} inputs." if len(case.inputs) > _MOST_LISTED else ""
    return Table(f"{case.index_name} indices as numbers", columns, note, folded=True)


def _groups(case: Case) -> Table:
    frame = group_table(case)
    columns = {
        "Group": frame["group"].tolist(),
        "Inputs": [listed(one.split(", "), 6) for one in frame["inputs"]],
    }
    for kind, name in (("first", "First-order"), ("total", "Total")):
        ends = zip(column(frame[f"{kind}_low"], _index), column(frame[f"{kind}_high"], _index), strict=True)
        columns[name] = column(frame[kind], _index)
        columns[f"{name}, 95% interval"] = [f"{low} to {high}" if low else "" for low, high in ends]
    seeds = " These are of the seed with the median error." if case.seeds > 1 else ""
    note = f"A group's first-order index includes the interactions within it.{seeds}"
    return Table(f"{case.index_name} indices of groups", columns, note, words=2)


def _along_the_field(case: Case, setting: str) -> Chart:
    return Chart(
        f"{case.title} pointwise {case.index_name}",
        f"Each input's share of the variance at each component, from {fit_title(case, setting)}. "
        "There is none where a component is constant.",
        [[partial(figures.plot_field_sobol, case=case, kind=kind) for kind in ("first", "total")]],
    )


def _blocks(case: Case) -> list[Block]:
    if not case.best_fit or not varies(case):
        return []
    solvers, seeds = len(featured_fits(case)), len(case.fits[case.best_fit])
    lines = f" Lines span {BAND}." if seeds > 1 else ""
    limit = f" Terms are counted on the first {MOST_SEEDS} seeds." if case.seeds > MOST_SEEDS else ""
    joined = "the largest" if case.dependent else "a sum"
    has_rest = len(case.inputs) > MOST_INPUTS + 1
    rest = f" The last row is {joined} at the left, and a mean at the right." if has_rest else ""
    variance = "the variance summed over the field" if case.axis else "the variance"
    kinds = ", alone (first-order) and with its interactions (total)" if not case.dependent else ""
    sobol = Chart(
        f"{case.title} {case.index_name.lower()}",
        f"Left: each input's share of {variance}, from {case.best_fit}{kinds}. "
        f"Right: how many of a solver's terms it appears in.{rest}{lines}{limit}",
        [[partial(figures.plot_sobol, case=case), partial(figures.plot_terms_per_input, case=case)]],
        [_height(len(input_rows(case)), max(solvers, 5)) + 0.3],
        share_y=True,
    )
    sorted_terms: list[Panel] = [partial(figures.plot_spectrum, case=case)]
    picks = solvers > 1 or seeds > 1
    if picks:
        sorted_terms.append(partial(figures.plot_picks, case=case))
    rows, heights = [sorted_terms], [_height(len(leading_terms(case)[0]), solvers)]
    caption = f"The largest coefficients of {case.best_fit}"
    if case.medians("terms")[case.best_fit] > MOST_TERMS:
        rows, heights = [[partial(figures.plot_coefficients, case=case)], *rows], [1.7, *heights]
        caption = f"Above: all the coefficients of {case.best_fit}. Below: the largest of them"
    caption += only_if(picks, ", and how often each solver picks those terms") + f".{lines}"
    if case.dependent:
        caption += " The terms are correlated, so their sizes are no shares of the variance."
    spectrum = Chart(f"{case.title} spectrum", caption, rows, heights, share_y=True)
    parts = poor_fit_warning(case)
    if len(case.inputs) > 1:
        parts += [_UNDER_DEPENDENCE] if case.dependent else []
        parts += [_groups(case)] if case.problem.entry.groups else []
        parts += [sobol, _table(case)]
        parts += [_along_the_field(case, case.best_fit)] if case.axis else []
    return [*parts, spectrum]


def blocks(analysis: Analysis) -> Iterator[Block]:
    return case_by_case(analysis, _blocks)
