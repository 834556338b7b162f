"""A table of runs, fitted into a results folder."""

import hashlib
import json
import os
import time
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness.errors import BadInput
from harness.execution.backends.local import local_workers
from harness.execution.resume import Options, Resumption
from harness.execution.threads import with_threads_for
from harness.storage.out_folder import check_writable
from harness.storage.records import DONE, CellResult, OutputResult, Records, StreamId
from harness.storage.results import stored
from harness.storage.runs import Runs
from harness.storage.store import Journal, Store
from harness.study.output_section import FurtherOutputs
from harness.study.plan import TABLE, Plan, ProblemEntry, SolverEntry
from harness.study.reader import Study, read_solver
from harness.study.slurm_section import SlurmSettings
from harness.user_data.given_runs import GivenRuns, given_runs
from harness.user_data.inputs import InputsFile
from harness.user_data.outputs import named_columns, read_outputs
from harness.user_data.run_table import drawn_rows, points_of, read_run_table
from problems.tables import Table
from problems.tables.names import lines_named
from solvers.arrays import Array, Integers, Mask, finite_rows
from solvers.inputs.space import InputSpace
from solvers.solver import MIN_SAMPLES, Solver, SolverError

_ASKING_FOR_RUNS = {"samples", "budget", "b", "sampling_ratio", "batch"}
# A fit of fewer values ends before a second process has started.
_FEWEST_VALUES_FOR_WORKERS = 5000


@dataclass(frozen=True)
class TableOfRuns:
    """A user's table, read and checked against its inputs."""

    path: Path
    inputs_text: str
    entry: ProblemEntry
    space: InputSpace
    runs: Runs
    """Their places in the stream are their lines in the file."""
    given: GivenRuns
    rows: int
    notes: list[str]


def read_solvers(names: Sequence[str], settings: Sequence[str]) -> list[tuple[SolverEntry, Solver]]:
    """`settings` are as in a study file, but a word needs no quotes."""
    table: dict[str, Any] = {}
    for setting in settings:
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not (key and equals and value):
            raise BadInput(f"--set must look like degree=3, not {setting!r}")
        try:
            table[key] = tomllib.loads(f"value = {value}")["value"]
        except ValueError:
            table[key] = value
    solvers = list(read_solver(table | {"name": list(names) or None}, "--solver"))
    for entry, solver in solvers:
        if unused := set(entry.given) & (_ASKING_FOR_RUNS | solver.stopping_settings):
            raise BadInput(
                f"--set {min(unused)} says how many runs to make, and a fit takes all of the table's"
            )
    return list({entry.key: (entry, solver) for entry, solver in solvers}.values())


def _digest(lines: Integers, x: Array, values: dict[str, Array], notes: list[str]) -> str:
    found = hashlib.sha256(json.dumps([[(name, one.shape) for name, one in values.items()], notes]).encode())
    for array in (lines, x, *values.values()):
        found.update(np.ascontiguousarray(array).data)
    return found.hexdigest()


def _has_inputs(table: Table, names: Sequence[str], x: Array, values: dict[str, Array]) -> Mask:
    """A row may lack an input only if it has no result to lose."""
    failed = np.logical_or.reduce([~finite_rows(one) for one in values.values()])
    if failed.all():
        empty = [name for name, one in values.items() if not finite_rows(one).any()]
        raise BadInput(f"{table.path}: no row has a value for {empty[0] if empty else 'every output'}")
    for row, d in np.argwhere(np.isnan(x) & ~failed[:, None])[:1].tolist():
        raise BadInput(
            f"{table.path}, line {table.lines[row]}, column {names[d]}: the input has no value. "
            "Fill it in, or put # before the line"
        )
    return finite_rows(x)


def read_runs(
    path: Path,
    inputs: Path,
    outputs: Sequence[str] = (),
    fields: Sequence[str] = (),
    columns: Sequence[str] = (),
    second: Path | None = None,
) -> TableOfRuns:
    """Read a table of runs and its inputs file. The other arguments are those of `pce fit`."""
    file = InputsFile.read(inputs)
    table, _ = read_run_table(path, second, file.uncertain, outputs, columns)
    return runs_of(table, file, outputs, fields)


def _with_derived(
    further: FurtherOutputs, table: Table, x: Array, values: dict[str, Array], place: Path
) -> dict[str, Array]:
    """An expression may use any column, fitted or not. A column that has its name is taken as it stands."""
    further = replace(further, derived=tuple(name for name in further.derived if name not in table))
    columns = {name: table.column(name) for name in further.needed_outputs() if name in table} | values
    try:
        if further.derived and (fault := further.lacking(columns)):
            raise ValueError(fault)
        return values | further.values(x, columns)
    except ValueError as error:
        raise BadInput(f"{place}, {error}") from None


def runs_of(table: Table, file: InputsFile, outputs: Sequence[str], fields: Sequence[str]) -> TableOfRuns:
    """As `read_runs`, of a table that has been read."""
    path = table.path
    entry, space, further = file.declared(table, named_columns(table, outputs, fields))
    x = points_of(table, space)
    values, notes = read_outputs(
        table, [*space.names, *(one for one in entry.constants if one in table)], outputs, fields
    )
    whole = _has_inputs(table, space.names, x, values)
    lines, x, values = table.lines[whole], x[whole], {name: one[whole] for name, one in values.items()}
    values = _with_derived(further, replace(table, values=table.values[whole]), x, values, file.path)
    drawn = drawn_rows(table)[whole]
    if not whole.all():
        where = lines_named(table.lines[~whole].tolist())
        notes.append(f"rows that lack both an input and an output are left out: {where}")
    try:
        given = given_runs(space, x, values, lambda rows: lines_named(lines[rows].tolist()), drawn)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    notes = [f"{path.name}: {note}." for note in table.notes + notes + given.notes]
    failures = {
        line: f"no value for {name}"
        for name, one in reversed(values.items())
        for line in lines[~finite_rows(one)].tolist()
    }
    # The key follows the rows, so those of another version of the table are never taken for these.
    fingerprint = {TABLE: _digest(np.where(drawn, lines, -lines), x, values, notes)}
    entry = replace(entry, label=path.stem, parameters={}, fingerprint=fingerprint, meanings={}, readers={})
    runs = Runs(lines, x, values, np.zeros(len(x)), failures)
    return TableOfRuns(path, file.text, entry, space, runs, given, len(table), notes)


def _fit(solver: Solver, given: GivenRuns) -> tuple[list[OutputResult], float]:
    """Each output's stored result, and the CPU seconds that they took."""
    began = time.process_time()
    fits = ((name, given.fit(solver, name)) for name in given.values)
    outputs = [with_threads_for(len(given.z), partial(stored, *fit)) for fit in fits]
    return outputs, time.process_time() - began


def _fitted(
    table: TableOfRuns, solver: Solver, workers: int | None
) -> tuple[tuple[OutputResult, ...], float]:
    values = table.given.values
    if workers is None:
        workers = (os.process_cpu_count() or 1) if table.given.z.size >= _FEWEST_VALUES_FOR_WORKERS else 1
    count = min(workers, len(values))
    shares = [replace(table.given, values=dict(list(values.items())[start::count])) for start in range(count)]
    with local_workers(count) as pool:
        futures = [pool.executor.submit(_fit, solver, share) for share in shares]
        parts = [future.result() for future in futures]
    by_name = {output.name: output for outputs, _ in parts for output in outputs}
    noted = (
        replace(by_name[name], notes="\n".join(table.notes + by_name[name].notes.splitlines()))
        for name in values
    )
    return tuple(noted), sum(seconds for _, seconds in parts)


def _check_folder(store: Store, records: Records) -> None:
    """A study's results would be hidden behind the table's, and a stranger's report would be replaced."""
    if any(study.plan.designs != [TABLE] for study in records.studies.values()):
        raise BadInput(f"{store.folder} holds the results of a study. Choose another folder with --out")
    if not records and (store.folder / "report.html").exists():
        raise BadInput(
            f"{store.folder} holds a report.html of something else. Choose another folder with --out"
        )
    check_writable(store.folder)


def fit_table(
    table: TableOfRuns,
    solvers: Sequence[tuple[SolverEntry, Solver]],
    store: Store,
    workers: int | None = None,
) -> Records:
    """The table becomes the folder's current study. Earlier versions stay stored, and so do their fits."""
    plan = Plan([table.entry], [entry for entry, _ in solvers], [TABLE], [0], 0)
    study = Study(table.path, table.inputs_text, plan, {}, {}, {}, SlurmSettings())
    resumption, journal = Resumption(study, store, Options()), Journal(store)
    _check_folder(store, earlier := resumption.stored)
    failed = table.rows - int((~table.given.failed).sum())
    for cell, (_, solver) in zip(plan.cells(), solvers, strict=True):
        if earlier.is_done(cell.key):
            continue
        try:
            outputs, seconds = _fitted(table, solver, workers)
        except SolverError as error:
            too_many = cell.solver.method == "auto" and len(table.given.z) > MIN_SAMPLES
            hint = ". Try --solver omp" if too_many else ""
            reasons = [f"{cell.solver.title} cannot fit {table.path}: {error}{hint}", *table.notes]
            raise BadInput("\n".join(reasons)) from None
        result = CellResult(
            cell.key, cell.group, cell.solver.method, json.dumps(cell.solver.settings), 0, DONE
        )
        journal.unsaved.add_result(
            replace(result, runs=table.rows, failed_runs=failed, fit_seconds=seconds, outputs=outputs)
        )
    if (stream := StreamId(table.entry.key, cell.group.name)) not in earlier.runs:
        journal.unsaved.add_runs(stream, table.runs)
    resumption.record_study(shards=1)
    journal.unsaved.update(resumption.fresh)
    journal.save()
    return store.merge()
