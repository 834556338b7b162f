"""What the report says and shows of a field in place of one number's statistics."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from harness import figures
from harness.analysis import pointwise
from harness.analysis.case import Axis, Case
from harness.figures.fields import STRETCHES
from harness.report.blocks import Block, Chart, Panel, Paragraph, Table
from harness.report.words import chance, number, objective, percent, resolved, whole_percent
from harness.wording import counted
from solvers.arrays import Array
from solvers.fields.result import QUANTILE_POINTS
from solvers.result import FAIR_ERROR

_LISTED = 11


def _place(axis: Axis, component: int) -> str:
    return f"{axis.label} = {number(axis.positions[component])}" if axis.output else f"component {component}"


def span(case: Case, name: str) -> str:
    """The least and the largest of the components' means or stds."""
    result = case.along(case.best_moments)
    values = getattr(result, name)
    doubt = max(np.ptp(values), result.std.max()) / 100
    return " to ".join(dict.fromkeys(resolved(end, doubt) for end in (values.min(), values.max())))


def numbers(case: Case, axis: Axis) -> list[tuple[str, str, str]]:
    """For the card."""
    result = case.along(case.best_moments)
    found = [("Mean, along the field", span(case, "mean"), counted(result.components, "component"))]
    if not result.std.any():
        return [*found, ("Standard deviation", "0", "")]
    peak = int(result.std.argmax())
    std, (low, high) = result.std[peak], (end[peak] for end in result.interval("std"))
    value, *ends = (
        resolved(one, np.nan_to_num((high - low) / 4, nan=std / 100), std)
        for one in (std, *np.nan_to_num([low, high]))
    )
    interval = f"; 95% interval {ends[0]} to {ends[1]}" * (ends[0] != ends[1])
    return [*found, ("Largest standard deviation", value, f"at {_place(axis, peak)}{interval}")]


def findings(case: Case) -> Iterator[Paragraph]:
    if not (axis := case.axis) or case.is_constant:
        return
    if len(case.fits[case.best_moments]) > 1:
        seed = case.typical_seed(case.best_moments)
        yield Paragraph(f"The mean and the std are those of seed {seed}, a typical one.")
    if not case.best_fit:
        return
    result, size = case.along(), len(axis.positions)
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
            f"The surrogate is least sure at {_place(axis, int(widths.argmax()))}, where it predicts 95% of "
            f"new runs to within {number(widths.max(), 2)}."
        )


def _table(case: Case, axis: Axis, setting: str) -> Table:
    every = pointwise.statistics(case, setting)
    places = np.unique(np.linspace(0, len(every) - 1, _LISTED).round().astype(int))
    table = every.iloc[places]

    def texts(name: str, doubts: Array) -> list[str]:
        return [resolved(value, doubt) for value, doubt in zip(table[name], doubts, strict=True)]

    doubts = table["std"].to_numpy() / 10
    columns = {f"At {axis.label}": [number(place, 6) for place in axis.positions[places]]}
    headings = {"mean": "Mean", "std": "Std", "q05": "5% quantile", "q50": "Median", "q95": "95% quantile"}
    for name, heading in (headings | {"robust_objective": objective(case.goal.weight)}).items():
        columns |= {heading: texts(name, doubts)} if name in table else {}
    if "cv_error" in table:
        for at in case.thresholds:
            shares = table[f"exceedance_{at:.12g}"]
            columns[f"Chance above {number(at, 12)}"] = [chance(one, 20 / QUANTILE_POINTS) for one in shares]
        columns["Variance missed"] = list(map(percent, table["cv_error"]))
    note = f"Shown are {len(table)} of {len(every):,} components; pointwise.csv from pce export has them all."
    return Table(f"Along the field, from {setting}", columns, note * (len(table) < len(every)), words=0)


def source(case: Case, setting: str) -> str:
    return setting + f" on seed {case.typical_seed(setting)}" * (len(case.fits[setting]) > 1)


def blocks(case: Case, axis: Axis, setting: str) -> Iterator[Block]:
    def panel(plot: Callable[..., None], **options: bool) -> Panel:
        return partial(plot, case=case, setting=setting, **options)

    name = f"{case.title} field" + " sampled" * (not case.has_expansion(setting))
    long = f" Each of {STRETCHES} stretches is drawn by its least and largest value." * (
        len(axis.positions) > 2 * STRETCHES
    )
    if not case.along(setting).std.any():
        yield Chart(
            name,
            f"The mean from {source(case, setting)}, whose std is 0.{long}",
            [[panel(figures.plot_field)]],
        )
        return
    yield Chart(
        name,
        f"From {source(case, setting)}. Above: the mean, and how runs spread around it. Below: the same with "
        "the mean taken out, and the std. The intervals say how well the mean and the std are known. Each "
        f"band holds for one component at a time, not for a whole curve.{long}",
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
