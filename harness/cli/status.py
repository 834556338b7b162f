"""How far a study has come, from its folder alone."""

from collections import Counter

from harness.analysis.failures import RunCount, run_counts
from harness.cli.terminal import Terminal, table
from harness.storage.records import DONE, FAILED, PENDING, Records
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
    """The records, including runs that are only in logs so far, and each problem's unfinished tasks."""
    logs = [recover(path) for path in store.logs.glob("*.jsonl")]
    records = store.read_study()
    for log in logs:
        records.update(log.records)
    return records, Counter(stream.checked.problem for log in logs for stream in log.unfinished)


def status_rows(records: Records, under_way: Counter[str]) -> list[dict[str, object]]:
    """One row for each problem, as `pce status --json` prints it."""
    plan, counts = records.history[-1].plan, run_counts(records)
    states: dict[str, Counter[str]] = {entry.title: Counter() for entry in plan.problems}
    for cell in plan.cells():
        result = records.results.get(cell.key)
        states[cell.problem.title][result.state if result else PENDING] += 1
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


def print_status(console: Terminal, store: Store, records: Records, under_way: Counter[str]) -> None:
    study, counts = records.history[-1], run_counts(records)
    console.print(f"{study.path}, started {study.started}")
    rows = status_rows(records, under_way)
    lines = [[str(row["problem"]), *(f"{row[key]:,}" for key in _COLUMNS)] for row in rows]
    console.print(table(["problem", *_COLUMNS.values()], lines))
    for entry in study.plan.problems:
        if entry.key in counts and counts[entry.key].failed:
            console.say("\n  ".join([f"Failed runs of {entry.title}:", *counts[entry.key].commonest()]))
    cells = list(study.plan.cells())
    if report := unfinished_report(records, cells):
        console.say("\n".join([report, *missing_shards(records)]))
        if logs := sorted(store.slurm.glob("*.out"), key=lambda log: log.lstat().st_mtime):
            console.say(f"The latest SLURM log is {logs[-1]}")
    else:
        console.print(f"The study is complete: {counted(len(cells), 'cell')}.")
