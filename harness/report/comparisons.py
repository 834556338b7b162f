"""The section that sets solvers and their settings against each other."""

import math
from collections.abc import Iterator
from functools import partial

from harness import figures
from harness.analysis.case import Case
from harness.analysis.reading import Analysis
from harness.analysis.robustness import MOST_SERIES
from harness.analysis.statistics import NEGLIGIBLE
from harness.figures.convergence import swept_settings
from harness.report.blocks import Block, Chart, Heading, Panel, Paragraph, detailed, headed
from harness.report.comparison_tables import cheapest_table, paired_table, robustness_table, settings_table
from harness.report.words import BAND, number, percent, resolved
from harness.study.plan import TABLE

TITLE = "Comparisons"
_MOST_SWEEPS, _MOST_PROBLEMS = 3, 16


def _known(value: float, error: float, std: float) -> str:
    if error > NEGLIGIBLE * std:
        return f"{resolved(value, error)} ± {number(error, 2)}"
    return number(value, 6) if abs(value) > NEGLIGIBLE * std else "0"


def _reference(case: Case) -> Iterator[Paragraph]:
    if not (known := case.reference):
        in_a_file = not case.axis and case.settings[case.best_moments].design != TABLE
        yield Paragraph(
            "There is no reference, so the errors of the mean and std are unknown. Name a solver with "
            f"--reference{', or give reference values in the study file' * in_a_file}."
        )
        return
    mean, std = _known(known.mean, known.mean_se, known.std), _known(known.std, known.std_se, known.std)
    yield Paragraph(
        (
            "Errors are root mean squares along the field, relative to that of the reference"
            if case.axis
            else f"The reference is mean {mean} and std {std}"
            + " (± one standard error)" * ("±" in mean + std)
        )
        + ", of unknown uncertainty" * math.isnan(known.std_se)
        + f". Source: {known.source}."
        + " The mean is near zero, so its error is given as a share of the std." * known.mean_is_zero
    )
    if (noise := known.noise(case.criterion or "")) > case.goal.tolerance / 2:
        text = f"Errors under {percent(noise)} are within the reference's own noise"
        yield Paragraph(
            f"{text}, so it can hardly decide a tolerance of {100 * case.goal.tolerance:g}%.", True
        )
    if case.reference_mixes_regions:
        yield Paragraph(
            "Runs fail, so an expansion and Monte Carlo describe different regions, and the one is no fair "
            "reference for the other.",
            True,
        )


def _sweeps(case: Case) -> list[list[Panel]]:
    found: dict[tuple[str, str], str] = {}
    for setting in (case.settings[case.featured[name]] for name in case.leading_series(MOST_SERIES)):
        for key in setting.swept:
            if (setting.solver.label, key) not in found and len(swept_settings(case, setting.title, key)) > 2:
                found[setting.solver.label, key] = setting.title
    quantities = ("mean_error", "std_error") if case.axis and case.has("std_error") else ("mean", "std")
    return [
        [partial(figures.plot_sweep, case=case, setting=title, key=key, quantity=name) for name in quantities]
        for (_, key), title in list(found.items())[:_MOST_SWEEPS]
    ]


def _charts(case: Case) -> Iterator[Chart]:
    def against_cost(*quantities: str) -> list[Panel]:
        return [
            partial(figures.plot_convergence, case=case, quantity=one) for one in quantities if case.has(one)
        ]

    bands = f" Lines are medians, and bands and bars span {BAND}." * (case.seeds > 1)
    hidden = len(case.series) - MOST_SERIES
    shown = f" The {hidden:,} less accurate series are left out." * (hidden > 0)
    caption, panels = f"The mean and the std against cost.{bands}{shown}", against_cost("mean", "std")
    if case.axis:
        caption = f"The mean and the std from each solver, on a typical seed.{shown}"
        panels = [partial(figures.plot_field_by_solver, case=case, quantity=name) for name in ("mean", "std")]
    yield Chart(f"{case.title} moments", caption, [panels])
    panels, caption = against_cost("mean_error", "std_error", "sobol_error"), ""
    if panels:
        caption = f"Errors against the reference.{bands} "
    if case.criterion and case.seeds > 1:
        panels.append(partial(figures.plot_chance, case=case))
        caption += "The share of seeds within the tolerance has its 95% interval."
    if panels:
        yield Chart(
            f"{case.title} errors", caption, [panels[:2], panels[2:]] if len(panels) > 3 else [panels]
        )
    if panels := against_cost("true_error", "cv_error", "loo_error"):
        caption = (
            "The share of the variance that a fit misses. Leave-one-out takes the chosen terms as given, "
            "so it flatters a solver that selects them."
        )
        yield Chart(f"{case.title} prediction", caption, [panels], share_y=True)
    if rows := _sweeps(case):
        yield Chart(f"{case.title} sweeps", f"One setting at a time.{bands}", rows, [2.6] * len(rows))


def _is_exact(case: Case) -> bool:
    return case.has("moment_error") and not (case.grid("moment_error") > NEGLIGIBLE).any()


def _blocks(case: Case) -> list[Block]:
    several, error = len(case.settings) > 1, case.criterion
    if case.is_constant or not (several or case.seeds > 1 or case.reference):
        return []
    parts: list[Block] = [*_reference(case)]
    if _is_exact(case):
        return [*parts, Paragraph("Every result is exact, to rounding."), settings_table(case)]
    if error and several and case.seeds > 1:
        parts.append(cheapest_table(case, error))
    parts += _charts(case) if len(case.fits) > 1 else []
    if error and case.seeds > 1:
        parts += filter(None, [paired_table(case, error), robustness_table(case, error)])
    return [*parts, settings_table(case)]


def _across_problems(cases: list[Case]) -> Iterator[Chart]:
    bars = f" Points are medians, and bars span {BAND}." * any(case.seeds > 1 for case in cases)
    judged = [case for case in cases if case.has("std_error") and not _is_exact(case)][:_MOST_PROBLEMS]
    if len(judged) > 1:
        panels = [
            partial(figures.plot_errors_by_problem, cases=judged, quantity=name)
            for name in ("mean_error", "std_error")
        ]
        caption = (
            f"Errors on each problem, with each swept solver at its default or its middle setting.{bars}"
        )
        if near_zero := [case.title for case in judged if case.reference and case.reference.mean_is_zero]:
            caption += f" The error of the mean is a share of the std for {'; '.join(near_zero)}."
        marks = min(max(len(case.series) for case in judged), MOST_SERIES)
        yield Chart("errors by problem", caption, [panels], [1 + len(judged) * max(0.4, 0.1 * marks)], True)
    by_dimension = {len(case.inputs): case for case in cases}
    if len(by_dimension) > 1:
        drawn = cases if len(cases) <= _MOST_PROBLEMS else [*by_dimension.values()]
        panel = partial(figures.plot_cost_by_dimension, cases=drawn)
        yield Chart("cost by dimension", f"Cost against the number of inputs.{bars}", [[panel]], [3.4])


def blocks(analysis: Analysis) -> Iterator[Block]:
    if charts := list(_across_problems(analysis.cases)):
        yield Heading("Across problems")
        yield from charts
    for case in detailed(analysis):
        yield from headed(analysis, case, _blocks(case))
