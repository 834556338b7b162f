"""A case across its seeds: how accurate each setting is, how often, and at what cost."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from harness.analysis.case import Case
from harness.analysis.goal import ERRORS
from harness.analysis.statistics import Estimate, bootstrapped, count, paired, quantile, runs_to_reach
from solvers.arrays import Array

QUANTITIES = (
    *("mean", "std", *ERRORS, "loo_error"),
    *("runs", "terms", "compression_ratio", "fit_seconds", "model_seconds"),
)
QUANTILES = {"q10": 0.1, "median": 0.5, "q90": 0.9, "worst": 1.0}
MOST_SERIES = 8
_PAIRS_PER_SERIES = 3


def _columns(name: str, estimate: Estimate) -> dict[str, object]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def medians(case: Case) -> pd.DataFrame:
    """A row per setting, with the median of every quantity."""
    failed = case.rows["error"].notna().groupby(case.rows["setting"]).sum()
    return pd.DataFrame(
        {
            "setting": list(case.settings),
            "seeds": count(case.grid("runs")),
            "failed_seeds": failed[list(case.settings)].to_numpy(),
            **{name: quantile(case.grid(name), 0.5) for name in QUANTITIES},
        }
    )


def spread(case: Case, quantities: tuple[str, ...] = QUANTITIES) -> pd.DataFrame:
    """A row per setting and quantity: its quantiles and its largest value, with bootstrap intervals."""
    parts = []
    for name in quantities:
        grid = case.grid(name)
        columns: dict[str, object] = {"setting": list(case.settings), "quantity": name, "seeds": count(grid)}
        for heading, probability in QUANTILES.items():
            columns |= _columns(heading, bootstrapped(grid, probability))
        parts.append(pd.DataFrame(columns))
    frame = pd.concat(parts).sort_index(kind="stable")
    return frame[frame["seeds"] > 0]


def chances(case: Case) -> pd.DataFrame:
    """A row per setting: the share of seeds within the tolerance, with its interval."""
    if case.criterion is None:
        return pd.DataFrame()
    errors = case.grid(case.criterion)
    frame = pd.DataFrame(
        {
            "setting": list(case.settings),
            "error": case.criterion,
            "tolerance": case.goal.tolerance,
            "seeds": count(errors),
            "runs": quantile(case.grid("runs"), 0.5),
            **_columns("chance", case.chance),
        }
    )
    return frame[frame["seeds"] > 0]


def cheapest(case: Case) -> pd.DataFrame:
    """A row per series: its cheapest setting that meets the goal, and the runs that one seed needs.

    `cheapest` meets the tolerance on the stated share of the seeds, and `confirmed` does so even at the
    low end of that share's interval. Where none does, the chance shown is that of `closest`.
    """
    if case.criterion is None:
        return pd.DataFrame()
    goal, errors, runs = case.goal, case.grid(case.criterion), case.grid("runs")
    chance, cost, typical = case.chance, quantile(runs, 0.5), quantile(errors, 0.5)
    titles, judged, rows, needs = list(case.settings), count(errors) > 0, [], []
    for series, members in case.series.items():
        if not (judged_rows := [row for row in case.grid_rows(members) if judged[row]]):
            continue
        met, confirmed = (
            next((row for row in judged_rows if share[row] >= goal.confidence), None)
            for share in (chance.value, chance.low)
        )
        shown = min(judged_rows, key=lambda row: (-chance.value[row], typical[row])) if met is None else met
        needs.append(runs_to_reach(runs[judged_rows], errors[judged_rows], goal.tolerance))
        rows.append(
            {
                "series": series,
                "cheapest": None if met is None else titles[met],
                "closest": titles[shown] if met is None else None,
                "runs": cost[shown],
                **_columns("chance", Estimate(*(part[shown] for part in chance))),
                "median_error": typical[shown],
                "confirmed": None if confirmed is None else titles[confirmed],
                "confirmed_runs": np.nan if confirmed is None else cost[confirmed],
            }
        )
    needed = np.array(needs)
    frame = pd.DataFrame(rows).join(
        pd.DataFrame(
            _columns("runs_to_reach", bootstrapped(needed, 0.5))
            | _columns("runs_to_reach_at_confidence", bootstrapped(needed, goal.confidence))
        )
    )
    unmet = frame["cheapest"].isna()
    rank = frame["runs"].where(~unmet, -frame["chance"])
    return frame.iloc[np.lexsort((frame["median_error"], -frame["chance"], rank, unmet))]


def _by_seed(case: Case, setting: str, quantity: str) -> Array:
    """A setting's values on each seed. A deterministic solver's one value is repeated for all."""
    values: Array = case.grid(quantity)[case.grid_row[setting]]
    return values if case.settings[setting].solver.seeded else np.full_like(values, quantile(values, 0.5))


def compare(case: Case, first: str, second: str, quantity: str | None = None) -> dict[str, object]:
    """Compare two settings seed by seed. Less is better.

    Args:
        case: The problem and output.
        first: One setting's title.
        second: The other's.
        quantity: A numeric column of the results. The default is the error that the tolerance applies to.

    Returns:
        The first's `win_rate` and the median `ratio` of first to second, each with `_low` and `_high`;
        the `p_value` of Wilcoxon's signed-rank test; and the runs of each.
    """
    quantity, costs = quantity or case.criterion or "runs", case.grid("runs")
    first, second = case.known_setting(first), case.known_setting(second)
    found = paired(_by_seed(case, first, quantity), _by_seed(case, second, quantity))
    return {
        "first": first,
        "second": second,
        "quantity": quantity,
        "seeds": found.seeds,
        "first_runs": float(quantile(costs[case.grid_row[first]], 0.5)),
        "second_runs": float(quantile(costs[case.grid_row[second]], 0.5)),
        **_columns("win_rate", found.win_rate),
        **_columns("ratio", found.ratio),
        "p_value": found.p_value,
    }


def _pairs_to_compare(case: Case) -> list[tuple[str, str]]:
    """For each two series, their featured settings, and then some settings that are nearest in cost.

    Among many series, the pairs with the most accurate setting come first.
    """
    runs, featured, matched = case.medians("runs"), [], []
    for one, other in combinations(case.leading_series(MOST_SERIES), 2):
        if not any(case.settings[case.featured[name]].solver.seeded for name in (one, other)):
            continue
        featured.append((case.featured[one], case.featured[other]))
        first, second = case.series[one], case.series[other]
        gaps = np.abs(np.log([runs[title] for title in first])[:, None] - np.log([runs[t] for t in second]))
        nearest, back = gaps.argmin(axis=1), gaps.argmin(axis=0)
        mutual = [(first[i], second[j]) for i, j in enumerate(nearest) if back[j] == i]
        matched += [mutual[i] for i in np.linspace(0, len(mutual) - 1, _PAIRS_PER_SERIES).astype(int)]
    errors = case.medians(case.criterion or "runs")
    if len(featured) > MOST_SERIES:
        featured.sort(key=lambda pair: np.nan_to_num(np.fmin(errors[pair[0]], errors[pair[1]]), nan=np.inf))
    return list(dict.fromkeys(featured + matched))


def comparisons(case: Case, quantities: tuple[str, ...] | None = None) -> pd.DataFrame:
    """Paired comparisons between series. `p_adjusted` allows for their number (Benjamini-Hochberg)."""
    parts, pairs = [], _pairs_to_compare(case)
    for quantity in quantities or filter(None, (case.criterion, "runs", "terms")):
        rows = [row for pair in pairs if (row := compare(case, *pair, quantity))["seeds"]]
        if rows:
            part = pd.DataFrame(rows)
            parts.append(part.assign(p_adjusted=stats.false_discovery_control(part["p_value"])))
    return pd.concat(parts) if parts else pd.DataFrame()
