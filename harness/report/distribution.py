"""The section on the shape of each output's distribution."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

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
    warning = Paragraph("The fit is poor, so what follows describes the surrogate and not the model.", True)
    return [warning] if case.fit_is_poor else []


def _texts(statistic: str, numbers: list[float], std: float) -> list[str]:
    """A value and the ends of its interval, with the digits that the interval supports."""
    value, low, high = numbers
    if statistic == "exceedance":
        return ["" if math.isnan(one) else chance(one) for one in numbers]
    if not math.isfinite(value):
        return ["does not exist" if statistic == "skewness" else "infinite", "", ""]
    if statistic in ("skewness", "kurtosis"):
        return ["" if math.isnan(one) else f"{round(one, 2) + 0:.2f}" for one in numbers]
    # A quantile that is tiny beside the std keeps its own digits.
    step = min(max(std / 10, np.nan_to_num(high - low) / 4), abs(value) or math.inf)
    return ["" if math.isnan(one) else rounded_to(one, step) for one in numbers]


def _shape(case: Case) -> Table:
    columns, std = {"": ["Estimate", "95% interval, from", "to"]}, case.scalar_result().std
    for statistic, at, *numbers in distribution(case)[["statistic", "at", "value", "low", "high"]].to_numpy():
        match statistic:
            case "skewness" | "kurtosis":
                name = statistic.capitalize()
            case "quantile":
                name = "Median" if at == 0.5 else f"{at:.0%} quantile"
            case "robust_objective":
                name = objective(at)
            case "exceedance":
                name = f"Chance above {number(at, 12)}"
            case _:
                continue
        columns[name] = _texts(statistic, numbers, std)
    rows = 3 if any(texts[1] for texts in list(columns.values())[1:]) else 1
    note = "A normal distribution has skewness 0 and kurtosis 3. The tails are the least sure."
    return Table("Shape of the distribution", {name: texts[:rows] for name, texts in columns.items()}, note)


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
    elif len(case.result().held_out[0]):
        caption += ", with its 95% interval"
    if len(case.result().held_out[0]):
        panels.append(partial(plot_held_out, case=case))
        caption += ". At the right, each run is predicted by a fit that did not see it"
        if case.settings[setting].solver.method == "auto":
            caption += ", and the misses are rescaled to the size expected of the final fit"
    return [*poor_fit_warning(case), Chart(f"{case.title} density", f"{caption}.", [panels]), _shape(case)]


def blocks(analysis: Analysis) -> Iterator[Block]:
    return case_by_case(analysis, _blocks)
