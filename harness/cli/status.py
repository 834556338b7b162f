"""How far a study has come, from its folder alone."""

from collections import Counter

from rich.console import Console

from harness.analysis.failures import RunCount, run_counts
from harness.cli.terminal import table
from harness.storage.records import DONE, FAILED, Records
from harness.storage.run_log import recover
from harness.storage.store import Store
from harness.storage.unfinished import missing_shards, unfinished_report
from harness.wording import counted

_COLUMNS = {
    "cells": "cells",
    "done": "done",
    "failed_cells": "failed",
    "runs": "runs stored",
    "failed_runs": "runs failed",
    "under_way": "tasks started",
}


def read_status(store: Store) -> tuple[Records, Counter[str]]:
    """The records, with runs that are only logged so far; and the unfinished tasks of each problem."""
    logs = [recover(path) for path in store.logs.glob("*.jsonl")]
    records = store.read_study()
    for log in logs:
        records.update(log.records)
    return records, Counter(stream.problem for log in logs for stream in log.unfinished)


def status_rows(records: Records, under_way: Counter[str]) -> list[dict[str, object]]:
    plan, counts = records.history[-1].plan, run_counts(records)
    states: dict[str, Counter[str]] = {entry.title: Counter() for entry in plan.problems}
    for cell in plan.cells():
        states[cell.problem.title][
            records.results[cell.key].state if cell.key in records.results else ""
        ] += 1
    return [
        {
            "problem": entry.title,
            "cells": states[entry.title].total(),
            "done": states[entry.title][DONE],
            "failed_cells": states[entry.title][FAILED],
            "runs": count.runs,
            "failed_runs": count.failed,
            "under_way": under_way[entry.key],
            "failures": dict(count.reasons),
        }
        for entry in plan.problems
        for count in [counts.get(entry.key, RunCount())]
    ]


def _latest_log(store: Store) -> list[str]:
    logs = sorted(store.slurm.glob("*.out"), key=lambda log: log.lstat().st_mtime)
    return [f"The latest SLURM log is {log}" for log in logs[-1:]]


def print_status(console: Console, store: Store, records: Records, under_way: Counter[str]) -> None:
    study, counts = records.history[-1], run_counts(records)
    console.print(f"{study.path}, started {study.started}")
    rows = [
        [str(row["problem"]), *(f"{row[key]:,}" for key in _COLUMNS)]
        for row in status_rows(records, under_way)
    ]
    console.print(table(["problem", *_COLUMNS.values()], rows))
    for entry in study.plan.problems:
        if entry.key in counts and counts[entry.key].failed:
            console.print(
                "\n  ".join([f"Failed runs of {entry.title}:", *counts[entry.key].commonest()]),
                soft_wrap=True,
            )
    cells = list(study.plan.cells())
    if report := unfinished_report(records, cells):
        console.print("\n".join([report, *missing_shards(records), *_latest_log(store)]), soft_wrap=True)
    else:
        console.print(f"The study is complete: {counted(len(cells), 'cell')}.")
