"""What a study would cost, without running or writing anything."""

from typing import Any

from harness.cli.terminal import Terminal, table
from harness.execution.forecast import forecast, most_runs, new_runs
from harness.execution.resume import Resumption
from harness.wording import counted


def dry_run_rows(resumption: Resumption) -> list[dict[str, Any]]:
    """One row for each cell, as `pce run --dry-run --json` prints it."""
    return [
        {
            "cell": cell.key,
            "problem": cell.problem.title,
            "solver": cell.solver.title,
            "design": cell.group.design,
            "seed": cell.group.seed,
            "done": resumption.stored.is_done(cell.key),
            "most_runs": None if obstacle else most_runs(resumption, cell),
            "error": obstacle,
        }
        for cells in resumption.groups.values()
        for cell in cells
        for obstacle in [resumption.study.obstacles.get((cell.group.problem, cell.solver.key))]
    ]


def print_dry_run(console: Terminal, resumption: Resumption) -> None:
    for line, _ in forecast(resumption):
        console.say(line)
    settings: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for row in dry_run_rows(resumption):
        settings.setdefault((row["problem"], row["solver"]), []).append(row)
    lines = []
    for (problem, solver), rows in settings.items():
        done, most = sum(row["done"] for row in rows), rows[0]["error"] or f"{rows[0]['most_runs']:,}"
        lines.append([problem, solver, f"{len(rows):,}", f"{done:,}", most])
    console.print(table(["problem", "solver", "cells", "done", "most runs per cell"], lines, left=2))
    groups, left = resumption.groups, resumption.left()
    console.say(
        f"\n{counted(sum(map(len, groups.values())), 'cell')} in {counted(len(groups), 'group')}, "
        f"{sum(map(len, left.values())):,} to run. At most "
        f"{counted(new_runs(resumption, left), 'new model run')}, and one more for each that fails."
    )
