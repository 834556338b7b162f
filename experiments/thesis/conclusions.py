"""Print the tables of docs/thesis-conclusions.md from what reproduce.py has stored.

.venv/bin/python experiments/thesis/conclusions.py [results/thesis]
"""

import sys
from collections.abc import Iterable
from pathlib import Path

from harness.analysis import Case, Goal, analyse
from harness.analysis.robustness import cheapest, compare
from harness.analysis.statistics import proportion
from harness.report.words import percent, whole, whole_percent

OMP, ESCAPE = "omp b=5 degree=2", "escape degree=2 m=2"
MEAN_BOUND, STD_BOUND = 0.01, 0.022


def print_table(headings: list[str], rows: Iterable[list[str]]) -> None:
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def accuracy(case: Case, setting: str) -> list[str]:
    rows = case.rows_of(setting)
    mean, std = rows["mean_error"], rows["std_error"]
    share, low, high = proportion(((mean < MEAN_BOUND) & (std < STD_BOUND)).sum(), len(rows))
    return [
        case.problem.entry.label,
        setting.replace(" degree=2", ""),
        str(len(rows)),
        *(f"{percent(errors.median())} / {percent(errors.max())}" for errors in (mean, std)),
        f"{whole_percent(share)} ({whole_percent(low)} to {whole_percent(high)})",
    ]


def rivalry(case: Case) -> list[str]:
    cells = [case.problem.entry.label, str(len(case.inputs))]
    for quantity in ("terms", "runs"):
        medians, wins = case.medians(quantity), compare(case, ESCAPE, OMP, quantity)["win_rate"]
        cells += [f"{whole(medians[ESCAPE])} : {whole(medians[OMP])}", whole_percent(wins)]
    errors = compare(case, ESCAPE, OMP, "std_error")
    return [
        *cells,
        "{ratio:.2f} ({ratio_low:.2f} to {ratio_high:.2f})".format(**errors),
        f"{errors['p_value']:.2g}",
    ]


def reliability(case: Case, setting: str) -> list[str]:
    rows = case.rows_of(setting)
    errors = [
        percent(rows[name].median()) if case.has(name) else ""
        for name in ("loo_error", "cv_error", "true_error")
    ]
    return [case.problem.entry.label, setting.replace(" degree=2", ""), *errors]


def choice(case: Case) -> Iterable[list[str]]:
    for row in cheapest(case).sort_values("series", ascending=False).itertuples():
        if row.series.startswith(("omp degree=2", "escape")):
            met = isinstance(row.cheapest, str)
            setting = (row.cheapest if met else f"none; closest is {row.closest}").replace(" degree=2", "")
            interval = f"{whole_percent(row.chance_low)} to {whole_percent(row.chance_high)}"
            yield [
                case.problem.entry.label,
                setting,
                whole(row.runs),
                f"{whole_percent(row.chance)} ({interval})",
            ]


def main(root: Path) -> None:
    folders = [folder for name in ("analytic", "flows") if (folder := root / name).exists()]
    cases = analyse(*folders, goal=Goal(STD_BOUND)).cases
    both = [(case, setting) for case in cases for setting in (OMP, ESCAPE)]
    print_table(
        [
            "Problem",
            "Solver",
            "Seeds",
            "Error of mean, median / worst",
            "Error of std, median / worst",
            "Seeds within both",
        ],
        (accuracy(*pair) for pair in both),
    )
    print_table(
        ["Problem", "Cheapest setting", "Runs", "Seeds within"],
        (row for case in cases for row in choice(case)),
    )
    print_table(
        ["Problem", "D", "Terms", "ESCAPE sparser", "Runs", "ESCAPE cheaper", "Ratio of std errors", "p"],
        map(rivalry, cases),
    )
    print_table(
        ["Problem", "Solver", "LOO", "Cross-validation", "Validation runs"],
        (reliability(*pair) for pair in both),
    )


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "results/thesis"))
