"""The first section: the mean and std of each output, and how far to trust them."""

import math
from collections.abc import Iterator

import numpy as np

from harness.analysis.case import Case
from harness.analysis.expansions import sobol_indices, varies
from harness.analysis.failure_clusters import failure_clusters
from harness.analysis.reading import Analysis
from harness.analysis.references import NEGLIGIBLE_FAILURES, standard_errors
from harness.analysis.robustness import cheapest
from harness.figures.style import band
from harness.report import fields, words
from harness.report.blocks import MOST_CASES, Block, Card, Paragraph, Table, detailed
from harness.report.words import column, listed, number, only_if, percent, whole, whole_percent
from harness.storage.records import FAILED
from harness.study.plan import TABLE
from harness.wording import counted
from solvers.statistics.intervals import FAIR_ERROR, verdict

TITLE = "The answer"
_MOST_LISTED = 500
_MEANINGS = {
    "good": "The mean, the std and the Sobol indices can be used.",
    "fair": "The mean and the leading Sobol indices can be used, the std only roughly, and the tails not.",
    "poor": "Do not rely on its std, Sobol indices or quantiles: add runs, or try another solver.",
}


def _verdict(case: Case) -> str | None:
    if case.is_constant:
        return "constant"
    return verdict(case.fit_errors.get(case.best_moments, math.nan))


def _moment(case: Case, name: str) -> tuple[str, str]:
    """The median of the mean or the std across seeds, and a remark on its uncertainty."""
    rows, std = case.rows_of(case.best_moments), case.medians("std")[case.best_moments]
    values = rows[name].to_numpy()
    # The error of one seed sets the digits, since a few seeds may agree by luck.
    error = np.nan_to_num(standard_errors(rows)[name == "std"], nan=std / 100, posinf=std) * math.sqrt(
        len(values)
    )
    if len(values) == 1:
        ends = rows[[f"{name}_low", f"{name}_high"]].to_numpy()[0]
        (fit,) = case.fits[case.best_moments].values()
        if math.isinf(fit.statistics[f"{name}_high"]):
            return number(values[0], 2), "by these runs; the true one does not exist"
        error = (ends[1] - ends[0]) / 4 if ends[0] < ends[1] else error
        value, *texts = (words.rounded_to(one, error, std) for one in (values[0], *np.nan_to_num(ends)))
        return value, f"95% interval {texts[0]} to {texts[1]}" if texts[0] != texts[1] else ""
    middle, low, high = map(float, band(values))
    seeds = "on 80% of seeds"
    if len(values) < 10:
        low, high, seeds = values.min(), values.max(), f"over {len(values)} seeds"
    texts = [words.rounded_to(value, max(error, (high - low) / 2), std) for value in (middle, low, high)]
    return texts[0], f"{texts[1]} to {texts[2]} {seeds}" if texts[1] != texts[2] else ""


def _fit_quality(case: Case) -> Iterator[Paragraph]:
    if case.is_constant:
        yield Paragraph(
            "The output did not vary from run to run, so it has no distribution and no sensitivities."
        )
        return
    if not (setting := case.best_fit):
        return
    if not (word := verdict(case.fit_errors[setting])):
        yield Paragraph("The fit could not be tested on runs that it did not see. Add validation runs.", True)
        return
    tests = {"cv_error": "in cross-validation", "true_error": "on the validation runs"}
    if any(fit.limits.unseen_std for fit in case.fits[setting].values()):
        tests["cv_error"] = "by estimate, with what the runs cannot show"
    missed = [
        f"{text} {where}"
        for name, where in tests.items()
        if (text := words.missed_share(case.medians(name)[setting]))
    ]
    if case.fit_errors[setting] >= 1:
        missed[-1] += ", so it predicts no better than the mean"
    subject = "The fit" if setting == case.best_moments else f"The best expansion, {setting},"
    variance = "whole field's variance" if case.axis else "variance"
    share = missed[0].replace("% ", f"% of the {variance} ", 1)
    meaning = case.with_index_name(_MEANINGS[word])
    yield Paragraph(
        f"{subject} is {word}: it misses {listed([share, *missed[1:]])}. {meaning}", word == "poor"
    )
    errors = np.fmax(*(case.grid(name)[case.grid_row[setting]] for name in tests))
    if word != "poor" and (poor := int((errors >= FAIR_ERROR).sum())):
        yield Paragraph(
            f"On {poor} of {np.count_nonzero(~np.isnan(errors))} seeds the fit is poor or failed.", True
        )


def _against_reference(case: Case) -> Iterator[Paragraph]:
    reference = case.reference
    if reference and reference.setting != case.best_moments:
        mean, std = (percent(case.medians(name)[case.best_moments]) for name in ("mean_error", "std_error"))
        seed = " on the median seed" if len(case.fits[case.best_moments]) > 1 else ""
        unit = " of the std" if reference.mean_is_zero else ""
        norm = ", as root mean squares along the field" if case.axis else ""
        yield Paragraph(
            f"Against the reference, the mean is off by {mean}{unit} and the std by {std}{seed}{norm}."
        )


def _leading_inputs(case: Case) -> Iterator[Paragraph]:
    if varies(case) and len(case.inputs) > 1 and not case.fit_is_poor:
        top = sobol_indices(case).head(3)[["input", "sobol_first", "sobol_total"]]
        names = [
            f"{case.input_label(name)} "
            f"({listed(column([first, total] if case.dependent else [total], whole_percent))})"
            for name, first, total in top.itertuples(index=False)
            if max(first, total) >= 0.01
        ]
        measure = (
            "first-order and total Kucherenko index, since the inputs are correlated"
            if case.dependent
            else "total Sobol index"
        )
        if names:
            subject = "The variance, summed over the field," if case.axis else "The variance"
            yield Paragraph(f"{subject} depends most on {listed(names)}, by {measure}.")


def _notes(case: Case) -> list[str]:
    fits = case.fits[case.best_moments].values()
    return list(dict.fromkeys(line for fit in fits for line in fit.notes.splitlines()))


def _shared_notes(analysis: Analysis) -> list[str]:
    """The notes that every output has, such as those on a table of runs, so that they are given once."""
    each = list(map(_notes, analysis.cases))
    return [note for note in each[0] if all(note in notes for notes in each)] if each[1:] else []


def _advice(case: Case) -> Iterator[Paragraph]:
    if case.is_constant:
        return
    if case.best_fit and not case.axis and (half := case.medians("prediction_half_width")[case.best_fit]) > 0:
        yield Paragraph(f"The surrogate predicts 95% of new runs to within {number(half, 2)}{case.unit}.")
    if case.thresholds and varies(case) and not case.axis:
        for at in case.thresholds:
            result = case.scalar_result()
            above = words.chance_within(
                float(result.exceedance(at)), *map(float, result.interval("exceedance", at=at))
            )
            yield Paragraph(f"By the surrogate, the chance of a value above {number(at, 12)} is {above}.")
    if case.seeds == 1:
        setting = case.settings[case.best_moments]
        if setting.solver.seeded and setting.design != TABLE and case.has_expansion(setting.title):
            yield Paragraph(
                "This is one seed, so it does not show how much the answer depends on the points drawn."
            )
    elif len(case.settings) > 1 and case.criterion and len(frame := cheapest(case)):
        best, goal = frame.iloc[0], case.goal
        aim = case.with_index_name(goal.in_words(case.criterion))
        if isinstance(best["cheapest"], str):
            doubt = (
                "" if best["confirmed"] == best["cheapest"] else " More seeds are needed to be sure of that."
            )
            cost = whole(best["runs"])
            yield Paragraph(
                f"The cheapest setting that keeps {aim} is {best['cheapest']}, at {cost} runs.{doubt}"
            )
        else:
            other = " besides the reference" if case.reference and case.reference.setting else ""
            closest = f"; {best['closest']} comes closest, with {whole_percent(best['chance'])}"
            yield Paragraph(f"No setting{other} keeps {aim}{only_if(best['chance'], closest)}.")


def _failures(case: Case) -> Iterator[Paragraph]:
    rows = case.rows_of(case.best_moments)
    if failed := rows["failed_runs"].sum():
        share, bias = float(failed / rows["runs"].sum()), ""
        if share > NEGLIGIBLE_FAILURES and len(clusters := failure_clusters(case.problem)):
            names = clusters.loc[clusters["clustered"], "input"].tolist()[:3]
            bias = f" The failures cluster in {listed(names)}, which can bias the answer." if names else ""
        yield Paragraph(f"Of the runs behind this answer, {percent(share)} failed.{bias}", bool(bias))


def _card(case: Case, shared_notes: list[str]) -> Card:
    setting, seeds = case.best_moments, len(case.fits[case.best_moments])
    runs = whole(case.medians("runs")[setting])
    if case.axis:
        numbers = fields.numbers(case, case.axis)
    else:
        moments = {"Mean": _moment(case, "mean"), "Standard deviation": _moment(case, "std")}
        numbers = [(name, value + case.unit, remark) for name, (value, remark) in moments.items()]
    numbers.append((f"Model runs, each of {seeds:,} seeds" if seeds > 1 else "Model runs", runs, setting))
    finders = _fit_quality, _against_reference, _failures, _leading_inputs, fields.findings
    findings = [
        *(Paragraph(note, True) for note in _notes(case) if note not in shared_notes),
        *(part for find in finders for part in find(case)),
        *_advice(case),
    ]
    return Card(case.title, _verdict(case), numbers, findings)


def _overview(analysis: Analysis) -> Table:
    cases = analysis.cases[:_MOST_LISTED]
    columns = {
        "Problem and output": [case.title for case in cases],
        "From": [case.best_moments for case in cases],
        **{
            name.capitalize(): [
                fields.span(case, name) if case.axis else _moment(case, name)[0] for case in cases
            ]
            for name in ("mean", "std")
        },
        "Runs": [whole(case.medians("runs")[case.best_moments]) for case in cases],
        "Variance missed": [
            words.missed_share(case.fit_errors.get(case.best_moments, math.nan)) for case in cases
        ],
        "Fit": [_verdict(case) or "" for case in cases],
    }
    note = (
        f"The rest of this page details {len(detailed(analysis))} of these {len(analysis.cases):,}. "
        "Choose others with --problem and --output; pce export has them all."
    )
    has_field = any(case.axis for case in cases)
    spans = "A field has the least and the largest value of its components. " if has_field else ""
    return Table("All outputs", columns, spans + only_if(len(analysis.cases) > MOST_CASES, note), words=2)


def _study_warnings(analysis: Analysis) -> Iterator[Paragraph]:
    """Warnings about cells that have not ended or have failed."""
    cells = counted(sum(len(source.cells) for source in analysis.sources), "cell")
    if waiting := sum(source.waiting for source in analysis.sources):
        text = f"The study is not finished: there is no result yet for {waiting:,} of its {cells}."
        yield Paragraph(f"{text} What follows may change.", True)
    if failed := sum(source.count(FAILED) for source in analysis.sources):
        yield Paragraph(f"{failed:,} of the study's {cells} failed. See “Failures” for the reasons.", True)
    answered = {case.problem for case in analysis.cases}
    if missing := [problem.title for problem in analysis.problems if problem not in answered]:
        names = [*missing[:5], f"{len(missing) - 5:,} more"] if len(missing) > 6 else missing
        yield Paragraph(f"There is no answer for {listed(names)}.", True)


def blocks(analysis: Analysis) -> Iterator[Block]:
    yield from _study_warnings(analysis)
    shared_notes = _shared_notes(analysis)
    yield from (Paragraph(note, True) for note in shared_notes)
    if len(analysis.cases) > 2:
        yield _overview(analysis)
    for case in detailed(analysis):
        yield _card(case, shared_notes)
