"""What a study would cost, without running or writing anything."""

from collections import Counter
from typing import Any

from harness.cli.terminal import Terminal, table
from harness.execution.cell import lineage
from harness.execution.resume import Resumption
from harness.storage.records import VALIDATION, StreamId, chosen_name, drawn_name
from harness.study.plan import Cell, GroupId
from harness.wording import counted
from solvers.requests import Draw


def _pays_its_whole_budget(resumption: Resumption, cell: Cell) -> bool:
    """Whether a cell is sure to use its budget: it has no tolerance, and no runs to share or reuse."""
    settings, owner = cell.solver.settings, StreamId(cell.group.problem, cell.group.name)
    alone = len(resumption.groups[cell.group]) == 1 and not resumption.known_of(owner).records
    return alone and "budget" in settings and not settings.get("tolerance")


def _bound(resumption: Resumption, cell: Cell, fewest: bool = False) -> tuple[str, int]:
    """The stream that the cell draws on, and the most successful runs that it can need, or the fewest."""
    study = resumption.study
    solver, space = study.solvers[cell.solver.key], study.subjects[cell.group.problem].space
    _, design, seed = cell.group
    first, runs = next(solver.solve(space)), solver.most_runs(space)
    if fewest and not _pays_its_whole_budget(resumption, cell):
        runs = first.count if isinstance(first, Draw) else len(first.points)
    if isinstance(first, Draw) and not solver.chooses_points:
        return drawn_name(design, seed, first.count), runs
    return chosen_name(design, seed, lineage(solver), 0), runs


def new_runs(resumption: Resumption, left: dict[GroupId, list[Cell]], fewest: bool = False) -> int:
    """The most new runs that these cells can need, or the `fewest`, apart from replacing failed runs."""
    needs: Counter[StreamId] = Counter()
    for group, cells in left.items():
        for cell in cells:
            if (group.problem, cell.solver.key) not in resumption.study.obstacles:
                name, runs = _bound(resumption, cell, fewest)
                needs[StreamId(group.problem, name)] = max(runs, needs[StreamId(group.problem, name)])
                needs[StreamId(group.problem, VALIDATION)] = resumption.study.plan.validation
    for stream, need in needs.items():
        if stored := resumption.stored.runs_of(stream):
            needs[stream] -= int((stored.successes().index < need + len(stored.failures)).sum())
    return sum(max(need, 0) for need in needs.values())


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
            "most_runs": None if obstacle else _bound(resumption, cell)[1],
            "error": obstacle,
        }
        for cells in resumption.groups.values()
        for cell in cells
        for obstacle in [resumption.study.obstacles.get((cell.group.problem, cell.solver.key))]
    ]


def print_dry_run(console: Terminal, resumption: Resumption) -> None:
    for notice in resumption.notices:
        console.say(notice)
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
