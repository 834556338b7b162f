"""The section on the shape of each output's distribution."""

from collections.abc import Iterator
from functools import partial

from harness.analysis.case import Case
from harness.analysis.expansions import distribution, varies
from harness.analysis.pointwise import shown_settings
from harness.analysis.reading import Analysis
from harness.figures import plot_density, plot_held_out
from harness.report import fields
from harness.report.blocks import Block, Chart, Panel, Paragraph, Table, detailed, headed
from harness.report.words import BAND, chance, number, objective, resolved
from solvers.result import FAIR_ERROR

TITLE = "Distribution"


def poor_fit_warning(case: Case) -> list[Block]:
    poor = case.best_fit and case.fit_errors[case.best_fit] >= FAIR_ERROR
    return [
        Paragraph("The fit is poor, so what follows describes the expansion and not the model.", True)
    ] * bool(poor)


def _shape(case: Case) -> Table:
    columns, std = {}, case.result().std
    for statistic, at, value in distribution(case)[["statistic", "at", "value"]].to_numpy():
        if statistic in ("skewness", "kurtosis"):
            columns[statistic.capitalize()] = f"{round(value, 2) + 0:.2f}"
        elif statistic == "quantile":
            columns["Median" if at == 0.5 else f"{at:.0%} quantile"] = resolved(value, std / 10)
        elif statistic == "robust_objective":
            columns[objective(at)] = resolved(value, std / 10)
        elif statistic == "exceedance":
            columns[f"Chance above {number(at, 12)}"] = chance(value)
    note = "A normal distribution has skewness 0 and kurtosis 3. The tails are the least sure."
    return Table("Shape of the distribution", {name: [text] for name, text in columns.items()}, note, words=0)


def _blocks(case: Case) -> list[Block]:
    if case.axis:
        return [
            block
            for title in shown_settings(case)
            for block in (
                *poor_fit_warning(case) * (title == case.best_fit),
                *fields.blocks(case, case.axis, title),
            )
        ]
    if not (setting := case.best_fit) or not varies(case) or not case.result().std:
        return []
    panels: list[Panel] = [partial(plot_density, case=case)]
    seeds = len(case.fits[setting])
    caption = f"The density that {setting} gives"
    caption += f" on seed {case.typical_seed(setting)}, whose error is the median; the band is {BAND}" * (
        seeds > 1
    )
    if len(case.result().held_out[0]):
        panels.append(partial(plot_held_out, case=case))
        caption += ". At the right, each run is predicted by a fit that did not see it"
        if case.settings[setting].solver.method == "auto":
            caption += ", and the misses are rescaled to the size expected of the final fit"
    return [*poor_fit_warning(case), Chart(f"{case.title} density", f"{caption}.", [panels]), _shape(case)]


def blocks(analysis: Analysis) -> Iterator[Block]:
    for case in detailed(analysis):
        yield from headed(analysis, case, _blocks(case))
