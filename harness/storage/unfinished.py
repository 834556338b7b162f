"""Saying which cells of a study have no result, and why."""

from collections.abc import Sequence

from harness.storage.records import FAILED, PENDING, Records
from harness.study.plan import Cell
from harness.wording import counted

_SHOWN = 5


def _some(lines: list[str]) -> list[str]:
    return lines[:_SHOWN] + [f"  and {len(lines) - _SHOWN:,} more"] * (len(lines) > _SHOWN)


def unfinished_report(records: Records, cells: Sequence[Cell]) -> str | None:
    """None when every cell is done."""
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
            described.append(
                f"  {first.title}{others}: " + records.results[first.key].error.replace("\n", "\n    ")
            )
        lines += _some(described)
        if any(records.results[alike[0].key].failed_runs for alike in failed.values()):
            lines.append(
                "If the cause lay outside the model's files, mend it and run again with --retry-failed."
            )
    if missing:
        lines.append(f"{len(missing):,} of {counted(len(cells), 'cell')} not run:")
        lines += _some([f"  {cell.title}" for cell in missing])
    return "\n".join(lines) or None


def missing_shards(records: Records) -> list[str]:
    """A line that names the shards with cells still to run, if the study was last run in shards."""
    study = records.history[-1]
    missing = {
        number % study.shards
        for number, cells in enumerate(study.plan.groups().values())
        if any(
            cell.key not in records.results or records.results[cell.key].state == PENDING for cell in cells
        )
    }
    listed = ",".join(map(str, sorted(missing)))
    return [f"Unfinished shards of {study.shards}: {listed}"] * (study.shards > 1 and bool(missing))
