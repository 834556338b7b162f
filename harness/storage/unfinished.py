"""Saying which cells of a study have no result, and why."""

from collections.abc import Sequence

from harness.storage.records import FAILED, PENDING, Records
from harness.study.plan import Cell
from harness.wording import counted

_SHOWN = 5


def _abridged(lines: list[str]) -> list[str]:
    return [*lines[:_SHOWN], f"  and {len(lines) - _SHOWN:,} more"] if len(lines) > _SHOWN else lines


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
    return "\n".join(lines) or None


def missing_shards(records: Records) -> list[str]:
    """A line that names the shards with cells still to run, if the study was last run in shards."""
    study = records.history[-1]
    ended = {key for key, result in records.results.items() if result.state != PENDING}
    groups = enumerate(study.plan.groups().values())
    missing = {number % study.shards for number, cells in groups if any(c.key not in ended for c in cells)}
    listed = ",".join(map(str, sorted(missing)))
    return [f"Unfinished shards of {study.shards}: {listed}"] if study.shards > 1 and missing else []
