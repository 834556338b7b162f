"""The parts of the report for an output that is a field."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from harness import figures
from harness.analysis import pointwise
from harness.analysis.case import Axis, Case
from harness.figures.fields import SEGMENTS
from harness.report.blocks import Block, Chart, Panel, Paragraph, Table
from harness.report.words import chance, evenly_picked, number, objective, percent, rounded_to, whole_percent
from harness.wording import counted
from solvers.fields.result import QUANTILE_POINTS
from solvers.statistics.intervals import FAIR_ERROR

_LISTED = 11


def _position(axis: Axis, component: int) -> str:
    return f"{axis.label} = {number(axis.positions[component])}" if axis.output else f"component {component}"


def span(case: Case, name: str) -> str:
    """The least and the largest of the components' means or stds."""
    result = case.field_result(case.best_moments)
    values = getattr(result, name)
    uncertainty = max(np.ptp(values), result.std.max()) / 100
    return " to ".join(dict.fromkeys(rounded_to(end, uncertainty) for end in (values.min(), values.max())))


def numbers(case: Case, axis: Axis) -> list[tuple[str, str, str]]:
    """The headline numbers of a field's card."""
    result = case.field_result(case.best_moments)
    found = [("Mean, along the field", span(case, "mean"), counted(result.components, "component"))]
    if not result.std.any():
        return [*found, ("Standard deviation", "0", "")]
    peak = int(result.std.argmax())
    std, (low, high) = result.std[peak], (end[peak] for end in result.interval("std"))
    value, *ends = (
        rounded_to(one, np.nan_to_num((high - low) / 4, nan=std / 100), std)
        for one in (std, *np.nan_to_num([low, high]))
    )
    interval = f"; 95% interval {ends[0]} to {ends[1]}" if ends[0] != ends[1] else ""
    return [*found, ("Largest standard deviation", value, f"at {_position(axis, peak)}{interval}")]


def findings(case: Case) -> Iterator[Paragraph]:
    """The remarks on a field's card: constant components, and where the fit is weakest."""
    if not (axis := case.axis) or case.is_constant:
        return
    if len(case.fits[case.best_moments]) > 1:
        seed = case.typical_seed(case.best_moments)
        yield Paragraph(f"The mean and the std are those of seed {seed}, a typical one.")
    if not case.best_fit:
        return
    result, size = case.field_result(), len(axis.positions)
    error, std = result.errors.error_std, result.std
    if constant := int(((std == 0) & ~(error > 0)).sum()):
        yield Paragraph(f"{constant:,} of the {size:,} components did not vary from run to run.")
    poor = (error > 0) & (error >= np.sqrt(FAIR_ERROR) * std)
    if poor.any() and case.fit_errors[case.best_fit] < FAIR_ERROR:
        share = whole_percent(float(np.sum((std[poor] / std.max()) ** 2) / np.sum((std / std.max()) ** 2)))
        yield Paragraph(
            f"The fit is poor at {poor.sum():,} of the {size:,} components, "
            f"which hold {share} of the variance.",
            True,
        )
    if (widths := result.errors.half_widths(0.95)[2]).max() > 0:
        yield Paragraph(
            f"The surrogate is least sure at {_position(axis, int(widths.argmax()))}, where it predicts "
            f"95% of new runs to within {number(widths.max(), 2)}."
        )


def _table(case: Case, axis: Axis, setting: str) -> Table:
    every = pointwise.statistics(case, setting)
    shown = evenly_picked(len(every), _LISTED)
    frame = every.iloc[shown]

    columns = {f"At {axis.label}": [number(place, 6) for place in axis.positions[shown]]}
    headings = {"mean": "Mean", "std": "Std", "q05": "5% quantile", "q50": "Median", "q95": "95% quantile"}
    for name, heading in (headings | {"robust_objective": objective(case.goal.weight)}).items():
        if name in frame:
            columns[heading] = list(map(rounded_to, frame[name], frame["std"] / 10, strict=True))
    if "cv_error" in frame:
        for at in case.thresholds:
            shares = frame[f"exceedance_{at:.12g}"]
            columns[f"Chance above {number(at, 12)}"] = [chance(one, 20 / QUANTILE_POINTS) for one in shares]
        columns["Variance missed"] = list(map(percent, frame["cv_error"]))
    note = f"Shown are {len(frame)} of {len(every):,} components; pointwise.csv from pce export has them all."
    return Table(
        f"Along the field, from {setting}", columns, note if len(frame) < len(every) else "", words=0
    )


def fit_title(case: Case, setting: str) -> str:
    """The setting's title, with its typical seed if it has several."""
    return f"{setting} on seed {case.typical_seed(setting)}" if len(case.fits[setting]) > 1 else setting


def blocks(case: Case, axis: Axis, setting: str) -> Iterator[Block]:
    def panel(plot: Callable[..., None], **options: bool) -> Panel:
        return partial(plot, case=case, setting=setting, **options)

    name = f"{case.title} field" if case.has_expansion(setting) else f"{case.title} field sampled"
    is_long = len(axis.positions) > 2 * SEGMENTS
    long = f" Each of {SEGMENTS} stretches is drawn by its least and largest value." if is_long else ""
    if not case.field_result(setting).std.any():
        caption = f"The mean from {fit_title(case, setting)}, whose std is 0.{long}"
        yield Chart(name, caption, [[panel(figures.plot_field)]])
        return
    yield Chart(
        name,
        f"From {fit_title(case, setting)}. Above: the mean, and how runs spread around it. Below: the same "
        "with the mean taken out, and the std. The intervals say how well the mean and the std are known. "
        f"Each band holds for one component at a time, not for a whole curve.{long}",
        [
            [panel(figures.plot_field)],
            [panel(figures.plot_field, centred=True), panel(figures.plot_field_std)],
        ],
        [3.0, 2.7],
    )
    yield _table(case, axis, setting)
    if case.has_expansion(setting) and pointwise.statistics(case, setting)["cv_error"].notna().any():
        yield Chart(
            f"{case.title} held out",
            "The error of predicting runs that the fit did not see: in the output's units, and as a share of "
            "each component's variance.",
            [[panel(figures.plot_field_error), panel(figures.plot_field_error, relative=True)]],
            [2.7],
        )
