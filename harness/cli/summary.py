"""The summary of a study's results in the terminal."""

import math
from collections.abc import Sequence

import numpy as np
from rich.console import Console
from rich.text import Text

from harness.analysis.failures import failure_caveat, run_counts
from harness.cli.terminal import table
from harness.storage.records import CellResult, OutputResult, Records
from harness.storage.results import group_indices, restored
from harness.storage.unfinished import failed_outputs
from harness.study.input_section import space_of
from harness.study.plan import Cell, ProblemEntry
from harness.wording import counted
from solvers.inputs.declared_correlation import SENSITIVITY_NOTE
from solvers.statistics.intervals import verdict

type Fits = list[tuple[CellResult, OutputResult]]
"""The results of one solver setting for one output, with an entry for each seed."""

_COLOURS = {"good": "green", "fair": "yellow", "poor": "bold red"}
_MOST_INPUTS, _MOST_GROUP_SEEDS = 10, 100


def _values(fits: Fits, statistic: str) -> list[float]:
    return [output.statistics[statistic] for _, output in fits]


def _median(fits: Fits, statistic: str) -> float:
    return float(np.median(_values(fits, statistic)))


def _number(value: float, digits: int) -> str:
    return "" if math.isnan(value) else f"{value:.{digits}g}"


def _moment(fits: Fits, name: str) -> str:
    """The mean or the std as text: with the scatter across seeds, or above one seed's interval."""
    value = _number(_median(fits, name), 6)
    if len(fits) > 1:
        return f"{value} ± {np.std(_values(fits, name), ddof=1):.2g}"
    low, high = _median(fits, f"{name}_low"), _median(fits, f"{name}_high")
    if math.isinf(high):
        return f"{value}\n(no bound)"
    if not high - low > 1e-9 * abs(high):
        return value
    digits = min(2 + int(math.log10(max(abs(low), abs(high)) / (high - low) + 1)), 10)
    return f"{value}\n({low:.{digits}g} to {high:.{digits}g})"


def _verdict(fits: Fits) -> Text:
    word = verdict(_median(fits, "cv_error"), _median(fits, "true_error"))
    if word is None:
        return Text("constant" if _median(fits, "std") == 0 else "")
    poor = list(map(verdict, _values(fits, "cv_error"), _values(fits, "true_error"), strict=True)).count(
        "poor"
    )
    return Text(f"{word} ({poor} poor)" if word != "poor" and poor else word, _COLOURS[word])


def _row(title: str, fits: Fits) -> dict[str, str | Text]:
    terms = [len(output.expansion.basis) for _, output in fits if output.expansion]
    return {
        "solver": title,
        "mean": _moment(fits, "mean"),
        "std": _moment(fits, "std"),
        "runs": f"{np.median([cell.runs for cell, _ in fits]):,.0f}",
        "reused": f"{reused:,.0f}" if (reused := np.median([cell.reused_runs for cell, _ in fits])) else "",
        "stopped by": " or ".join(sorted({output.stopped_by for _, output in fits})),
        "terms": f"{np.median(terms):.0f}" if terms else "",
        "cv_error": _number(_median(fits, "cv_error"), 2),
        "true_error": _number(_median(fits, "true_error"), 2),
        "fit": _verdict(fits),
    }


def _print_statistics(console: Console, settings: dict[str, Fits]) -> None:
    rows = [_row(title, fits) for title, fits in settings.items()]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    console.print(table(headings, [[row[heading] for heading in headings] for row in rows]))


def _group_rows(problem: ProblemEntry, fits: Fits, with_intervals: bool) -> list[list[str]]:
    found = [
        group_indices(restored(space_of(problem), *fit), problem.groups) for fit in fits[:_MOST_GROUP_SEEDS]
    ]

    def index(group: str, kind: str) -> str:
        value, low, high = (
            np.median([one[group][kind + end] for one in found]) for end in ("", "_low", "_high")
        )
        return f"{value:.3f} ({low:.3f} to {high:.3f})" if with_intervals else f"{value:.3f}"

    return [[group, index(group, "first"), index(group, "total")] for group in problem.groups]


def _print_sensitivities(console: Console, problem: ProblemEntry, settings: dict[str, Fits]) -> None:
    usable = {
        title: fits
        for title, fits in settings.items()
        if not any(np.isnan(o.sobol_total).any() for _, o in fits)
    }
    if not usable:
        return
    best = min(usable, key=lambda title: np.nan_to_num(_median(usable[title], "cv_error"), nan=math.inf))
    first = np.median([output.sobol_first for _, output in usable[best]], axis=0)
    total = np.median([output.sobol_total for _, output in usable[best]], axis=0)
    order, names = np.argsort(-total, kind="stable"), list(problem.inputs)
    low, high = usable[best][0][1].sobol_intervals()
    single = len(usable[best]) == 1 and not np.isnan(low).any()

    def index(value: float, kind: int, d: int) -> str:
        return f"{value:.3f} ({low[kind, d]:.3f} to {high[kind, d]:.3f})" if single else f"{value:.3f}"

    rows = [
        [problem.shown.full("input", names[d]), index(first[d], 0, d), index(total[d], 1, d)]
        for d in order[:_MOST_INPUTS]
    ]
    if len(rest := order[_MOST_INPUTS:]):
        rows.append([f"{len(rest)} more, each", "", f"≤ {total[rest[0]]:.3f}"])
    console.print()
    kind = "Kucherenko" if problem.correlation else "Sobol"
    console.print(table([f"{kind} indices from {best}", "first", "total"], rows))
    if problem.groups:
        console.print()
        console.print(
            table(["groups of inputs", "first", "total"], _group_rows(problem, usable[best], single))
        )
    if problem.correlation:
        console.print(SENSITIVITY_NOTE, soft_wrap=True)


def print_summary(console: Console, records: Records, cells: Sequence[Cell]) -> None:
    """Print each output's statistics and sensitivities for these cells, then notes and warnings."""
    designs = {cell.group.design for cell in cells}
    problems = {cell.problem.title: cell.problem for cell in cells}
    found: dict[tuple[str, str], dict[str, Fits]] = {}
    for cell in cells:
        setting = cell.solver.title + (f", {cell.group.design}" if len(designs) > 1 else "")
        for output in records.results[cell.key].outputs if records.is_done(cell.key) else ():
            fits = found.setdefault((cell.problem.title, output.name), {}).setdefault(setting, [])
            fits.append((records.results[cell.key], output))

    for (title, name), settings in found.items():
        seeds = max(map(len, settings.values()))
        over = f"medians of {seeds} seeds, ± their standard deviation" if seeds > 1 else "with 95% intervals"
        heading, field = (
            (f"{title}: {problems[title].shown.full('output', name)}", "bold"),
            next(iter(settings.values()))[0][1].field,
        )
        if field and not (field.modes.any() or field.unexplained_std.any()):
            console.print(
                Text.assemble(heading, f" has the same {len(field.centre):,} values in every run\n")
            )
            continue
        console.print(Text.assemble(heading, f" ({over})"), soft_wrap=True)
        if field:
            console.print(
                f"A field of {len(field.centre):,} components: its average mean, its root mean square std, "
                "and indices of its summed variance. `pce report` draws each component's.",
                soft_wrap=True,
            )
        _print_statistics(console, settings)
        _print_sensitivities(console, problems[title], settings)
        console.print()

    every = [fits for settings in found.values() for fits in settings.values()]
    notes = (line for fits in every for _, output in fits for line in output.notes.splitlines())
    for note in [*dict.fromkeys(notes), *failed_outputs(records, cells)]:
        console.print(note, style="yellow", soft_wrap=True)
    if any(fits[0][1].expansion for fits in every):
        console.print(
            "cv_error is the share of the variance that the fit is expected to miss on new runs.",
            soft_wrap=True,
        )
    if any(_verdict(fits).plain == "poor" for fits in every):
        advice = (
            "Where the fit is poor, do not rely on its std or Sobol indices: add runs, or try another solver."
        )
        console.print(advice, style=_COLOURS["poor"], soft_wrap=True)
    counts = run_counts(records)
    failing = {
        title: counts[p.key] for title, p in problems.items() if p.key in counts and counts[p.key].failed
    }
    for title, count in failing.items():
        lines = [f"{title}: {count.failed:,} of {counted(count.runs, 'run')} failed.", *count.commonest()]
        console.print("\n  ".join(lines), style="yellow", soft_wrap=True)
    affected = [bool(output.expansion) for fits in every for cell, output in fits if cell.failed_runs]
    if affected:
        console.print(failure_caveat(affected), style="yellow", soft_wrap=True)
