"""Saying which cells of a study have no result, and why."""

from collections.abc import Sequence

from harness.storage.records import FAILED, PENDING, Records
from harness.study.plan import Cell, ProblemEntry
from harness.wording import counted

_SHOWN = 5


def _abridged(lines: list[str]) -> list[str]:
    return [*lines[:_SHOWN], f"  and {len(lines) - _SHOWN:,} more"] if len(lines) > _SHOWN else lines


def _done_before_an_edit(records: Records, missing: Sequence[Cell]) -> list[str]:
    """A line for each problem whose missing cells were done with an earlier version of its model."""

    def place(cell: Cell) -> tuple[object, ...]:
        return cell.problem.title, cell.solver.key, cell.group.name

    wanted = {place(cell): cell.problem for cell in missing}
    found: dict[str, tuple[ProblemEntry, ProblemEntry, set[object]]] = {}
    for cell in (cell for study in records.history[:-1] for cell in study.plan.cells()):
        now = wanted.get(place(cell))
        if now and now.simulation != cell.problem.simulation and records.is_done(cell.key):
            found.setdefault(now.title, (cell.problem, now, set()))[2].add(place(cell))
    return [
        f"{title}: {len(cells):,} of those ran before {', '.join(changes) or 'the model changed'}. "
        "If that changes no result, run again with --runs-still-hold."
        for title, (old, now, cells) in found.items()
        for changes in [now.version.changes_since(old.version)[:_SHOWN]]
    ]


def unfinished_report(records: Records, cells: Sequence[Cell]) -> str | None:
    """A message that lists the cells that failed or have not run, or None if every cell is done."""
    failed: dict[str, list[Cell]] = {}
    missing = []
    for cell in cells:
        result = records.results.get(cell.key)
        if result and result.state == FAILED:
            failed.setdefault(result.error.partition("\n")[0], []).append(cell)
        elif not records.is_done(cell.key):
            missing.append(cell)
    lines = []
    if failed:
        lines.append(f"{sum(map(len, failed.values())):,} of {counted(len(cells), 'cell')} failed:")
        described = []
        for first, *alike in failed.values():
            others = f" and {len(alike):,} more" if alike else ""
            error = records.results[first.key].error.replace("\n", "\n    ")
            described.append(f"  {first.title}{others}: {error}")
        lines += _abridged(described)
        if any(records.results[alike[0].key].failed_runs for alike in failed.values()):
            lines.append(
                "If the cause lay outside the model's files, mend it and run again with --retry-failed."
            )
    if missing:
        lines.append(f"{len(missing):,} of {counted(len(cells), 'cell')} not run:")
        lines += _abridged([f"  {cell.title}" for cell in missing])
        lines += _done_before_an_edit(records, missing)
    return "\n".join(lines) or None


def failed_outputs(records: Records, cells: Sequence[Cell]) -> list[str]:
    """A message for each output that has no result in a cell whose other outputs have."""
    found: dict[tuple[str, str], list[str]] = {}
    for cell in cells:
        for name, reason in (
            records.results[cell.key].failed_outputs.items() if records.is_done(cell.key) else ()
        ):
            found.setdefault((cell.problem.title, name), []).append(reason)
    return [
        f"{title}: {name} has no result{f' in {len(reasons):,} cells' if reasons[1:] else ''}: {reasons[0]}"
        for (title, name), reasons in found.items()
    ]


def missing_shards(records: Records) -> list[str]:
    """A line that names the shards with cells still to run, if the study was last run in shards."""
    study = records.history[-1]
    ended = {key for key, result in records.results.items() if result.state != PENDING}
    groups = enumerate(study.plan.groups().values())
    missing = {number % study.shards for number, cells in groups if any(c.key not in ended for c in cells)}
    listed = ",".join(map(str, sorted(missing)))
    return [f"Unfinished shards of {study.shards}: {listed}"] if study.shards > 1 and missing else []
