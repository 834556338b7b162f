"""The tables that compare solver settings."""

import numpy as np

from harness.analysis import robustness
from harness.analysis.case import Case
from harness.analysis.goal import ERRORS
from harness.analysis.statistics import seeds_to_confirm
from harness.report.blocks import MOST_ROWS, Table
from harness.report.words import column, duration, number, percent, whole, whole_percent, with_interval

_MOST_PAIRS = 12
_SIGNIFICANCE = 0.05


def _rest(shown: int, total: int, name: str) -> str:
    return f" Shown are {shown} of {total:,}; {name}.csv from pce export has them all." * (total > shown)


def _shown_settings(case: Case) -> list[str]:
    """All of a small study; of a large one, an even pick from the leading series."""
    if len(case.settings) <= MOST_ROWS:
        return list(case.settings)
    titles = [title for name in case.leading_series(robustness.MOST_SERIES) for title in case.series[name]]
    return [titles[i] for i in np.unique(np.linspace(0, len(titles) - 1, MOST_ROWS).round().astype(int))]


def settings_table(case: Case) -> Table:
    table = robustness.medians(case).set_index("setting").loc[_shown_settings(case)]
    scale = case.medians("std")[case.best_moments] / 1000
    digits = int(np.clip(np.log10(max(table["mean"].abs().max(), scale) / scale), 5, 12)) if scale else 6
    columns = {
        "Setting": table.index.tolist(),
        "Seeds": column(table["seeds"], whole) if table["seeds"].nunique() > 1 else [""] * len(table),
        "Failed seeds": [f"{count:,}" if count else "" for count in table["failed_seeds"]],
        "Runs": column(table["runs"], whole),
        "Terms": column(table["terms"], whole),
        "Of basis": column(table["compression_ratio"], percent),
    }
    if case.reference:
        columns |= {
            "Error of mean": column(table["mean_error"], percent),
            "Error of std": column(table["std_error"], percent),
        }
    elif case.axis:
        columns["RMS std"] = column(table["std"], number)
    else:
        columns |= {
            "Mean": [number(mean, digits) for mean in table["mean"]],
            "Std": column(table["std"], number),
        }
    columns |= {
        f"Error of {case.index_name}": column(table["sobol_error"], percent),
        "True error": column(table["true_error"], percent),
        "CV error": column(table["cv_error"], percent),
        "Fit time": column(table["fit_seconds"], duration),
        "Model time": column(table["model_seconds"].replace(0, np.nan), duration),
    }
    note = "Medians across seeds. " * (case.seeds > 1) + "“Of basis” is the compression ratio."
    return Table(
        "Each setting",
        columns,
        note + _rest(len(table), len(case.settings), "medians"),
        folded=len(table) > 8,
    )


def robustness_table(case: Case, error: str) -> Table:
    spread, chances = robustness.spread(case, (error,)), robustness.chances(case)
    table = spread.merge(chances[["setting", "runs", "chance", "chance_low", "chance_high"]])
    table = table[table["setting"].isin(_shown_settings(case))]
    columns = {
        "Setting": table["setting"].tolist(),
        "Runs": column(table["runs"], whole),
        "Median": with_interval(table, "median", percent),
        "90% quantile": with_interval(table, "q90", percent),
        "Worst": column(table["worst"], percent),
        f"Seeds within {100 * case.goal.tolerance:g}%": with_interval(table, "chance", whole_percent),
    }
    note = (
        f"In brackets are 95% intervals. The next seed has a chance of 1 in {case.seeds + 1:,} "
        "to be worse than the worst so far." + _rest(len(table), len(chances), "spread")
    )
    return Table(case.worded(f"The {ERRORS[error]} across seeds"), columns, note, folded=len(table) > 8)


def cheapest_table(case: Case, error: str) -> Table:
    goal, every = case.goal, robustness.cheapest(case)
    table, confidence = every.head(_MOST_PAIRS), f"{100 * goal.confidence:g}%"
    choices = zip(table["cheapest"].fillna(""), table["closest"], strict=True)
    confirmed = zip(table["confirmed"].fillna(""), column(table["confirmed_runs"], whole), strict=True)
    columns = {
        "Cheapest of each series": [met or f"none; closest is {closest}" for met, closest in choices],
        "Runs": column(table["runs"], whole),
        "Median error": column(table["median_error"], percent),
        "Seeds within": with_interval(table, "chance", whole_percent),
        "Confirmed from": [f"{runs} runs" if title else "" for title, runs in confirmed],
        "Needed, median": column(table["runs_to_reach"], whole),
        f"Needed, {confidence} of seeds": column(table["runs_to_reach_at_confidence"], whole),
    }
    columns = {
        name: ["more" if text == "never" else text for text in texts] for name, texts in columns.items()
    }
    least = seeds_to_confirm(goal.confidence)
    note = (
        f"A setting is confirmed when its whole 95% interval is above {confidence}"
        + f", which takes at least {least:,} seeds" * (case.seeds < least)
        + ". A seed needs the runs from which its error stays within the tolerance;"
        + " “more” is more than was tried."
        + _rest(len(table), len(every), "cheapest")
    )
    return Table(case.worded(f"What it takes to keep {goal.in_words(error)}"), columns, note)


def paired_table(case: Case, error: str) -> Table | None:
    if (every := robustness.comparisons(case, (error,))).empty:
        return None
    table = every.head(_MOST_PAIRS)
    costs = zip(column(table["first_runs"], whole), column(table["second_runs"], whole), strict=True)
    outcomes = zip(table["p_adjusted"], table["ratio"], strict=True)
    columns = {
        "A": table["first"].tolist(),
        "B": table["second"].tolist(),
        "Runs": [f"{first} : {second}" for first, second in costs],
        "A wins": with_interval(table, "win_rate", whole_percent),
        "Error A / B": with_interval(
            table, "ratio", lambda ratio: f"{ratio:.2f}" if 0.1 <= ratio < 10 else number(ratio, 2)
        ),
        "p": ["<0.001" if p < 0.001 else number(p, 2) for p in table["p_adjusted"]],
        "Better": [
            "unclear" if p >= _SIGNIFICANCE or ratio == 1 else "AB"[ratio > 1] for p, ratio in outcomes
        ],
    }
    note = (
        "Settings of one design see the same points. In brackets are 95% intervals. The p-value is that of "
        "Wilcoxon's signed-rank test, adjusted for the number of pairs."
        + _rest(len(table), len(every), "comparisons")
    )
    return Table(case.worded(f"Seed by seed, on the {ERRORS[error]}"), columns, note, words=2)
