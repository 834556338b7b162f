"""The section on the shape of each output's distribution."""

from collections.abc import Iterator
from functools import partial

from harness.analysis.case import Case
from harness.analysis.expansions import distribution, varies
from harness.analysis.pointwise import shown_settings
from harness.analysis.reading import Analysis
from harness.figures import plot_density, plot_held_out
from harness.report import fields
from harness.report.blocks import Block, Chart, Panel, Paragraph, Table, case_by_case
from harness.report.words import BAND, chance, number, objective, rounded_to

TITLE = "Distribution"


def poor_fit_warning(case: Case) -> list[Block]:
    warning = Paragraph("The fit is poor, so what follows describes the expansion and not the model.", True)
    return [warning] if case.fit_is_poor else []


def _shape(case: Case) -> Table:
    columns, std = {}, case.scalar_result().std
    for statistic, at, value in distribution(case)[["statistic", "at", "value"]].to_numpy():
        if statistic in ("skewness", "kurtosis"):
            columns[statistic.capitalize()] = f"{round(value, 2) + 0:.2f}"
        elif statistic == "quantile":
            columns["Median" if at == 0.5 else f"{at:.0%} quantile"] = rounded_to(value, std / 10)
        elif statistic == "robust_objective":
            columns[objective(at)] = rounded_to(value, std / 10)
        elif statistic == "exceedance":
            columns[f"Chance above {number(at, 12)}"] = chance(value)
    note = "A normal distribution has skewness 0 and kurtosis 3. The tails are the least sure."
    return Table("Shape of the distribution", {name: [text] for name, text in columns.items()}, note, words=0)


def _blocks(case: Case) -> list[Block]:
    if case.axis:
        parts: list[Block] = []
        for title in shown_settings(case):
            parts += poor_fit_warning(case) if title == case.best_fit else []
            parts += fields.blocks(case, case.axis, title)
        return parts
    if not (setting := case.best_fit) or not varies(case) or not case.result().std:
        return []
    panels: list[Panel] = [partial(plot_density, case=case)]
    caption = f"The density that {setting} gives"
    if len(case.fits[setting]) > 1:
        caption += f" on seed {case.typical_seed(setting)}, whose error is the median; the band is {BAND}"
    if len(case.result().held_out[0]):
        panels.append(partial(plot_held_out, case=case))
        caption += ". At the right, each run is predicted by a fit that did not see it"
        if case.settings[setting].solver.method == "auto":
            caption += ", and the misses are rescaled to the size expected of the final fit"
    return [*poor_fit_warning(case), Chart(f"{case.title} density", f"{caption}.", [panels]), _shape(case)]


def blocks(analysis: Analysis) -> Iterator[Block]:
    return case_by_case(analysis, _blocks)
