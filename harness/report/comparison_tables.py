"""The tables that compare solver settings."""

import numpy as np

from harness.analysis import robustness
from harness.analysis.case import Case
from harness.analysis.goal import ERRORS
from harness.analysis.statistics import seeds_to_confirm
from harness.report import words
from harness.report.blocks import MOST_ROWS, Table
from harness.report.words import column, number, only_if, percent, whole, whole_percent, with_interval

_MOST_PAIRS = 12
_SIGNIFICANCE = 0.05


def _note_on_the_rest(shown: int, total: int, name: str) -> str:
    return (
        f" Shown are {shown} of {total:,}; {name}.csv from pce export has them all." if total > shown else ""
    )


def _shown_settings(case: Case) -> list[str]:
    """All the settings of a small study, or an even selection from a large one's leading series."""
    if len(case.settings) <= MOST_ROWS:
        return list(case.settings)
    titles = [title for name in case.leading_series(robustness.MOST_SERIES) for title in case.series[name]]
    return [titles[i] for i in words.evenly_picked(len(titles), MOST_ROWS)]


def settings_table(case: Case) -> Table:
    """Each setting's medians across seeds."""
    frame = robustness.medians(case).set_index("setting").loc[_shown_settings(case)]
    scale = case.medians("std")[case.best_moments] / 1000
    digits = int(np.clip(np.log10(max(frame["mean"].abs().max(), scale) / scale), 5, 12)) if scale else 6
    columns = {
        "Setting": frame.index.tolist(),
        "Seeds": column(frame["seeds"], whole) if frame["seeds"].nunique() > 1 else [""] * len(frame),
        "Failed seeds": [f"{count:,}" if count else "" for count in frame["failed_seeds"]],
        "Runs": column(frame["runs"], whole),
        "Terms": column(frame["terms"], whole),
        "Of basis": column(frame["compression_ratio"], percent),
    }
    if case.reference:
        columns["Error of mean"] = column(frame["mean_error"], percent)
        columns["Error of std"] = column(frame["std_error"], percent)
    elif case.axis:
        columns["RMS std"] = column(frame["std"], number)
    else:
        columns["Mean"] = [number(mean, digits) for mean in frame["mean"]]
        columns["Std"] = column(frame["std"], number)
    columns |= {
        f"Error of {case.index_name}": column(frame["sobol_error"], percent),
        "True error": column(frame["true_error"], percent),
        "CV error": column(frame["cv_error"], percent),
        "Fit time": column(frame["fit_seconds"], words.duration),
        "Model time": column(frame["model_seconds"].replace(0, np.nan), words.duration),
    }
    note = only_if(case.seeds > 1, "Medians across seeds. ") + "“Of basis” is the compression ratio."
    note += _note_on_the_rest(len(frame), len(case.settings), "medians")
    return Table("Each setting", columns, note, folded=len(frame) > 8)


def robustness_table(case: Case, error: str) -> Table:
    """Each setting's error across seeds, and its chance to meet the tolerance."""
    spread, chances = robustness.spread(case, (error,)), robustness.chances(case)
    frame = spread.merge(chances[["setting", "runs", "chance", "chance_low", "chance_high"]])
    frame = frame[frame["setting"].isin(_shown_settings(case))]
    columns = {
        "Setting": frame["setting"].tolist(),
        "Runs": column(frame["runs"], whole),
        "Median": with_interval(frame, "median", percent),
        "90% quantile": with_interval(frame, "q90", percent),
        "Worst": column(frame["worst"], percent),
        f"Seeds within {case.goal.tolerance_text}": with_interval(frame, "chance", whole_percent),
    }
    note = (
        f"In brackets are 95% intervals. The next seed has a chance of 1 in {case.seeds + 1:,} "
        "to be worse than the worst so far." + _note_on_the_rest(len(frame), len(chances), "spread")
    )
    return Table(
        case.with_index_name(f"The {ERRORS[error]} across seeds"), columns, note, folded=len(frame) > 8
    )


def cheapest_table(case: Case, error: str) -> Table:
    """The cheapest setting of each series that meets the goal."""
    goal, every = case.goal, robustness.cheapest(case)
    frame, confidence = every.head(_MOST_PAIRS), f"{100 * goal.confidence:g}%"
    choices = zip(frame["cheapest"].fillna(""), frame["closest"], strict=True)
    confirmed = zip(frame["confirmed"].fillna(""), column(frame["confirmed_runs"], whole), strict=True)
    columns = {
        "Cheapest of each series": [met or f"none; closest is {closest}" for met, closest in choices],
        "Runs": column(frame["runs"], whole),
        "Median error": column(frame["median_error"], percent),
        "Seeds within": with_interval(frame, "chance", whole_percent),
        "Confirmed from": [f"{runs} runs" if title else "" for title, runs in confirmed],
        "Needed, median": column(frame["runs_to_reach"], whole),
        f"Needed, {confidence} of seeds": column(frame["runs_to_reach_at_confidence"], whole),
    }
    columns = {
        name: ["more" if text == "never" else text for text in texts] for name, texts in columns.items()
    }
    least = seeds_to_confirm(goal.confidence)
    note = (
        f"A setting is confirmed when its whole 95% interval is above {confidence}"
        + only_if(case.seeds < least, f", which takes at least {least:,} seeds")
        + ". A seed needs the runs from which its error stays within the tolerance;"
        + " “more” is more than was tried."
        + _note_on_the_rest(len(frame), len(every), "cheapest")
    )
    return Table(case.with_index_name(f"What it takes to keep {goal.in_words(error)}"), columns, note)


def paired_table(case: Case, error: str) -> Table | None:
    """Pairs of settings, compared seed by seed."""
    if (every := robustness.comparisons(case, (error,))).empty:
        return None
    frame = every.head(_MOST_PAIRS)
    costs = zip(column(frame["first_runs"], whole), column(frame["second_runs"], whole), strict=True)
    outcomes = zip(frame["p_adjusted"], frame["ratio"], strict=True)
    columns = {
        "A": frame["first"].tolist(),
        "B": frame["second"].tolist(),
        "Runs": [f"{first} : {second}" for first, second in costs],
        "A wins": with_interval(frame, "win_rate", whole_percent),
        "Error A / B": with_interval(
            frame, "ratio", lambda ratio: f"{ratio:.2f}" if 0.1 <= ratio < 10 else number(ratio, 2)
        ),
        "p": ["<0.001" if p < 0.001 else number(p, 2) for p in frame["p_adjusted"]],
        "Better": [
            "unclear" if p >= _SIGNIFICANCE or ratio == 1 else "B" if ratio > 1 else "A"
            for p, ratio in outcomes
        ],
    }
    note = (
        "Settings of one design see the same points. In brackets are 95% intervals. The p-value is that of "
        "Wilcoxon's signed-rank test, adjusted for the number of pairs."
        + _note_on_the_rest(len(frame), len(every), "comparisons")
    )
    return Table(case.with_index_name(f"Seed by seed, on the {ERRORS[error]}"), columns, note, words=2)
