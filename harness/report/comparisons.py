"""The section that compares solvers and their settings."""

import math
from collections.abc import Iterator
from functools import partial

from harness import figures
from harness.analysis.case import Case
from harness.analysis.reading import Analysis
from harness.analysis.robustness import MOST_SERIES
from harness.analysis.statistics import NEGLIGIBLE
from harness.figures.convergence import swept_settings
from harness.report.blocks import Block, Chart, Heading, Panel, Paragraph, case_by_case
from harness.report.comparison_tables import cheapest_table, paired_table, robustness_table, settings_table
from harness.report.words import BAND, number, only_if, percent, rounded_to
from harness.study.plan import TABLE

TITLE = "Comparisons"
_MOST_SWEEPS, _MOST_PROBLEMS = 3, 16


def _with_standard_error(value: float, error: float, std: float) -> str:
    if error > NEGLIGIBLE * std:
        return f"{rounded_to(value, error)} ± {number(error, 2)}"
    return number(value, 6) if abs(value) > NEGLIGIBLE * std else "0"


def _reference(case: Case) -> Iterator[Paragraph]:
    if not (reference := case.reference):
        in_a_file = not case.axis and case.settings[case.best_moments].design != TABLE
        or_else = ", or give reference values in the study file" if in_a_file else ""
        yield Paragraph(
            "There is no reference, so the errors of the mean and std are unknown. Name a solver with "
            f"--reference{or_else}."
        )
        return
    mean, std = (
        _with_standard_error(reference.mean, reference.mean_se, reference.std),
        _with_standard_error(reference.std, reference.std_se, reference.std),
    )
    if case.axis:
        text = "Errors are root mean squares along the field, relative to that of the reference"
    else:
        text = f"The reference is mean {mean} and std {std}"
        text += only_if("±" in mean + std, " (± one standard error)")
    text += (
        only_if(math.isnan(reference.std_se), ", of unknown uncertainty") + f". Source: {reference.source}."
    )
    if reference.mean_is_zero:
        text += " The mean is near zero, so its error is given as a share of the std."
    yield Paragraph(text)
    if (noise := reference.noise(case.criterion or "")) > case.goal.tolerance / 2:
        text = f"Errors under {percent(noise)} are within the reference's own noise"
        yield Paragraph(f"{text}, so it can hardly decide a tolerance of {case.goal.tolerance_text}.", True)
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

    bands = f" Lines are medians, and bands and bars span {BAND}." if case.seeds > 1 else ""
    hidden = len(case.series) - MOST_SERIES
    shown = f" The {hidden:,} less accurate series are left out." if hidden > 0 else ""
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
    bars = f" Points are medians, and bars span {BAND}." if any(case.seeds > 1 for case in cases) else ""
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
    yield from case_by_case(analysis, _blocks)
