"""The layout of results.h5 and of the journal's files, as docs/hdf5.md describes it."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, fields, replace
from io import BytesIO
from itertools import starmap
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import DTypeLike, NDArray

from harness.errors import BadInput
from harness.storage.columns import (
    read_column,
    read_ragged,
    read_rows,
    spans,
    write_columns,
    write_ragged,
    write_stacked,
)
from harness.storage.migration import migrate_from_1
from harness.storage.records import (
    STATISTICS,
    Block,
    CellResult,
    OutputResult,
    Records,
    Simulation,
    StreamId,
    StudyRecord,
)
from harness.storage.runs import Runs, output_names
from harness.study.plan import GroupId, Version
from solvers.arrays import Array
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet
from solvers.fields.cross_validation import FieldCrossValidation
from solvers.fields.field import Field
from solvers.statistics.intervals import CrossValidation
from solvers.statistics.limits import Limits
from solvers.statistics.moments import Moments

FORMAT, FORMAT_VERSION = "pce-harness", 2

_STUDY_COLUMNS = ("text", "plan", "versions", "path", "started", "revision", "shards")
_CELL_COLUMNS = ("revision", "state", "error", "runs", "failed_runs", "fit_seconds", "model_seconds")
_ORIGIN_COLUMNS, _UNREAD_COLUMNS = ("reused_row", "reused_from"), ("unread_row", "unread_output", "unread")
_BLOCK_COLUMNS = ("start", "stop", "failed", "first_failure", "seconds")
_LATER_ERRORS = "lacking_std", "projection_error", "unseen_error", "spread"
"""These, `limits` and the optional arrays may be absent from a file of format version 1."""
_FIELD_ERRORS = ("pointwise_errors", "error_std", "error_scores", "error_modes")
_NOTHING = np.empty(0)
_SIGNS_OF_DAMAGE = (OSError, LookupError, ValueError, RuntimeError, TypeError, OverflowError, AttributeError)


def _rows[Remark](runs: Runs, remarks: dict[int, Remark]) -> list[tuple[int, Remark]]:
    """Remarks on runs by their rows, and not by their places in the stream."""
    return [(row, remarks[i]) for row, i in enumerate(runs.index.tolist()) if i in remarks] if remarks else []


def _write_runs(group: h5py.Group, streams: dict[str, Runs]) -> None:
    names = output_names(list(streams.values()))
    parts = [runs.with_outputs(names) for runs in streams.values()]
    starts = np.cumsum([0, *map(len, parts)])
    failures = [
        (start + row, reason)
        for start, part in zip(starts, parts, strict=False)
        for row, reason in _rows(part, part.failures)
    ]
    origins = [
        (s + row, key)
        for s, part in zip(starts, parts, strict=False)
        for row, key in _rows(part, part.origins)
    ]
    unread = [
        (start + row, name, reason)
        for start, part in zip(starts, parts, strict=False)
        for row, reasons in _rows(part, part.unread)
        for name, reason in reasons.items()
    ]
    for names_of_columns, rows in ((_ORIGIN_COLUMNS, origins), (_UNREAD_COLUMNS, unread)):
        if rows:
            write_columns(
                group, **dict(zip(names_of_columns, map(list, zip(*rows, strict=True)), strict=True))
            )
    write_columns(
        group,
        stream=list(streams),
        stream_offsets=starts,
        index=np.concatenate([part.index for part in parts]),
        x=np.concatenate([part.x for part in parts]),
        seconds=np.concatenate([part.seconds for part in parts]),
        outputs=list(names),
        failed_row=np.array([row for row, _ in failures], np.int64),
        failure=[reason for _, reason in failures],
    )
    values = group.create_group("y")
    for number, name in enumerate(names):
        write_stacked(values, str(number), [part.values[name] for part in parts])


def _read_runs(group: h5py.Group, problem: str, records: Records) -> None:
    index, x, seconds, offsets = (group[name][()] for name in ("index", "x", "seconds", "stream_offsets"))
    values = {name: group["y"][str(number)][()] for number, name in enumerate(read_column(group, "outputs"))}
    streams = []
    for number, name in enumerate(read_column(group, "stream")):
        rows = slice(offsets[number], offsets[number + 1])
        own = {output: column[rows] for output, column in values.items()}
        streams.append(Runs(index[rows], x[rows], own, seconds[rows], {}))
        records.add_runs(StreamId(problem, name), streams[-1])

    def remarks(*columns: str) -> Iterator[tuple[Any, ...]]:
        for row, *rest in read_rows(group, *columns) if columns[0] in group else ():
            yield streams[int(offsets.searchsorted(row, "right")) - 1], int(index[row]), *rest

    for runs, place, reason in remarks("failed_row", "failure"):
        runs.failures[place] = reason
    for runs, place, origin in remarks(*_ORIGIN_COLUMNS):
        runs.origins[place] = origin
    for runs, place, output, reason in remarks(*_UNREAD_COLUMNS):
        runs.unread.setdefault(place, {})[output] = reason


def _write_batches(group: h5py.Group, batches: dict[str, tuple[Array, str]]) -> None:
    points, histories = zip(*batches.values(), strict=True)
    offsets = np.cumsum([0, *map(len, points)])
    write_columns(
        group, stream=list(batches), stream_offsets=offsets, x=np.concatenate(points), history=list(histories)
    )


def _read_batches(group: h5py.Group, problem: str, records: Records) -> None:
    points = np.split(group["x"][()], group["stream_offsets"][1:-1])
    for name, x in zip(read_column(group, "stream"), points, strict=True):
        records.batches[StreamId(problem, name)] = x
    for name, history in read_rows(group, "stream", "history") if "history" in group else ():
        if history:
            records.histories[StreamId(problem, name)] = history


def _write_blocks(group: h5py.Group, streams: dict[str, dict[tuple[int, int], Block]]) -> None:
    rows = [
        (stream, block, output, moments)
        for stream, blocks in streams.items()
        for block in blocks.values()
        for output, moments in (block.moments or {"": Moments()}).items()
    ]
    write_columns(
        group,
        stream=[row[0] for row in rows],
        output=[row[2] for row in rows],
        **{name: [getattr(row[1], name) for row in rows] for name in _BLOCK_COLUMNS},
        **{field.name: [getattr(row[3], field.name) for row in rows] for field in fields(Moments)},
    )


def _read_blocks(group: h5py.Group, problem: str, records: Records) -> None:
    rows = list(read_rows(group, "output", *(field.name for field in fields(Moments))))
    for (stream, start, stop, *rest), own in spans(list(read_rows(group, "stream", *_BLOCK_COLUMNS))):
        moments = {output: Moments(*numbers) for output, *numbers in rows[own] if numbers[0]}
        records.add_block(StreamId(problem, stream), Block(start, stop, moments, *rest))


def _write_optional(
    group: h5py.Group, name: str, rows: Sequence[NDArray[Any] | None], dtype: DTypeLike
) -> None:
    """A ragged column that is left out if no row has anything in it."""
    if any(row is not None and row.size for row in rows):
        write_ragged(group, name, [_NOTHING if row is None else row for row in rows], dtype)


def _read_optional(group: h5py.Group, name: str) -> Sequence[NDArray[Any] | None]:
    if name not in group:
        return [None] * len(group["output"])
    return [row if row.size else None for row in read_ragged(group, name)]


def _write_results(group: h5py.Group, results: dict[str, CellResult]) -> None:
    dimension = max(
        (len(output.sobol_first) for one in results.values() for output in one.outputs), default=0
    )
    unknown = np.full(dimension, math.nan)
    blank = OutputResult(
        "", dict.fromkeys(STATISTICS, math.nan), unknown, unknown, None, CrossValidation.none(dimension)
    )
    cells = [one for one in results.values() for _ in one.outputs or [blank]]
    outputs = [output for one in results.values() for output in one.outputs or [blank]]
    expansions = [output.expansion for output in outputs]
    write_columns(
        group,
        cell=[one.cell for one in cells],
        design=[one.group.design for one in cells],
        seed=[one.group.seed for one in cells],
        method=[one.method for one in cells],
        settings=[one.settings_json for one in cells],
        **{name: [getattr(one, name) for one in cells] for name in _CELL_COLUMNS},
        reused_runs=[one.reused_runs for one in cells],
        failed_outputs=[json.dumps(one.failed_outputs) for one in cells],
        output=[output.name for output in outputs],
        **{name: [output.statistics[name] for output in outputs] for name in STATISTICS},
        terms=[len(one.basis) if one else 0 for one in expansions],
        stopped_by=[output.stopped_by for output in outputs],
        notes=[output.notes for output in outputs],
        moment_errors=np.array([output.cross_validation.moment_errors for output in outputs]),
        sobol_errors=np.array([output.cross_validation.sobol_errors for output in outputs]),
        limits=np.array([astuple(output.limits) for output in outputs]),
        **{name: [getattr(output.cross_validation, name) for output in outputs] for name in _LATER_ERRORS},
        sobol_first=np.array([output.sobol_first for output in outputs]),
        sobol_total=np.array([output.sobol_total for output in outputs]),
    )
    write_ragged(group, "coefficients", [one.coefficients if one else _NOTHING for one in expansions], float)
    write_ragged(
        group, "term_inputs", [one.basis.inputs if one else _NOTHING for one in expansions], np.int16
    )
    write_ragged(group, "term_powers", [one.basis.powers if one else _NOTHING for one in expansions], np.int8)
    write_ragged(group, "cv_actual", [output.held_out[0] for output in outputs], float)
    write_ragged(group, "cv_predicted", [output.held_out[1] for output in outputs], float)
    _write_optional(group, "further_runs", [output.further_runs for output in outputs], float)
    _write_optional(
        group, "quantile_errors", [one.cross_validation.quantile_errors for one in outputs], float
    )
    _write_optional(group, "posterior", [np.frombuffer(one.posterior, np.uint8) for one in outputs], np.uint8)
    for row, output in enumerate(outputs):
        if output.field:
            errors = {name: getattr(output.cross_validation, name) for name in _FIELD_ERRORS}
            write_columns(group.create_group(f"fields/{row}"), **vars(output.field), **errors)


def _with_field(group: h5py.Group, output: OutputResult) -> OutputResult:
    errors = {name: group[name][()] for name in _FIELD_ERRORS}
    found = FieldCrossValidation(
        **vars(output.cross_validation), **errors, missed_share=output.statistics["cv_error"]
    )
    field = Field(*(group[part.name][()] for part in fields(Field)))
    return replace(output, cross_validation=found, field=field)


def _read_results(group: h5py.Group, problem: str, records: Records) -> None:
    arrays = ("sobol_first", "sobol_total", "moment_errors", "sobol_errors")
    first, total, moment_errors, sobol_errors = (group[name][()] for name in arrays)
    ragged = ("coefficients", "term_inputs", "term_powers", "cv_actual", "cv_predicted")
    coefficients, inputs, powers, actual, predicted = (read_ragged(group, name) for name in ragged)
    optional = (_read_optional(group, name) for name in ("posterior", "further_runs", "quantile_errors"))
    (posteriors, further, quantile_errors), outputs = optional, []
    later = {name: group[name][()].tolist() for name in ("limits", *_LATER_ERRORS) if name in group}
    limits, later["quantile_errors"] = later.pop("limits", None), quantile_errors
    for row, (name, terms, stopped_by, notes, *numbers) in enumerate(
        read_rows(group, "output", "terms", "stopped_by", "notes", *STATISTICS)
    ):
        expansion = None
        if terms:
            basis = IndexSet(first.shape[1], inputs[row].reshape(terms, -1), powers[row].reshape(terms, -1))
            expansion = Expansion(basis, coefficients[row].reshape(terms, -1))
        statistics = dict(zip(STATISTICS, numbers, strict=True))
        errors = CrossValidation(
            actual[row],
            predicted[row],
            sobol_errors[row],
            *moment_errors[row],
            **{name: column[row] for name, column in later.items()},
        )
        parts = name, statistics, first[row], total[row], expansion, errors, stopped_by, notes
        outputs.append(
            OutputResult(
                *parts,
                posterior=b"" if (model := posteriors[row]) is None else model.tobytes(),
                limits=Limits(*limits[row]) if limits else Limits(),
                further_runs=None if (x := further[row]) is None else x.reshape(-1, first.shape[1]),
            )
        )
    for name, field in group.get("fields", {}).items():
        outputs[int(name)] = _with_field(field, outputs[int(name)])
    cells = list(read_rows(group, "cell", "design", "seed", "method", "settings", *_CELL_COLUMNS))
    later_cells = list(read_rows(group, "reused_runs", "failed_outputs")) if "reused_runs" in group else []
    for (cell, design, seed, method, settings, *rest), rows in spans(cells):
        own = tuple(output for output in outputs[rows] if output.name)
        costs = dict(zip(_CELL_COLUMNS, rest, strict=True))
        for reused, failed in later_cells[rows][:1]:
            costs |= {"reused_runs": reused, "failed_outputs": json.loads(failed)}
        records.add_result(
            CellResult(cell, GroupId(problem, design, seed), method, settings, outputs=own, **costs)
        )


_TABLES: dict[str, tuple[Any, Any]] = {
    "runs": (_write_runs, _read_runs),
    "batches": (_write_batches, _read_batches),
    "blocks": (_write_blocks, _read_blocks),
    "results": (_write_results, _read_results),
}


def _write_contents(file: h5py.File, records: Records) -> None:
    """Names and labels for those who read the file by hand. They all follow from the stored plans."""
    for entry in (entry for study in records.history for entry in study.plan.problems):
        attributes = file["problems"].require_group(entry.key).attrs
        attributes["label"], attributes["inputs"] = json.dumps(entry.title), json.dumps(entry.inputs)
    cells = list(records.history[-1].plan.cells())
    write_columns(
        file.create_group("cells"),
        cell=[cell.key for cell in cells],
        problem_key=[cell.group.problem for cell in cells],
        problem=[cell.problem.label for cell in cells],
        solver=[cell.solver.label for cell in cells],
    )


def encode(records: Records, with_contents: bool = False) -> memoryview:
    tables: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    for table, items in (
        ("runs", records.all_runs()),
        ("batches", ((one, (x, records.histories.get(one, ""))) for one, x in records.batches.items())),
        ("blocks", records.blocks.items()),
    ):
        for stream, content in items:
            tables[stream.problem, table][stream.name] = content
    for result in records.results.values():
        tables[result.group.problem, "results"][result.cell] = result
    image = BytesIO()
    # From this version on, HDF5's own bookkeeping has checksums.
    with h5py.File(image, "w", libver=("v110", "v110")) as file:
        file.attrs["format"], file.attrs["format_version"] = FORMAT, FORMAT_VERSION
        problems = file.create_group("problems")
        for (problem, table), contents in tables.items():
            _TABLES[table][0](problems.create_group(f"{problem}/{table}"), contents)
        if records.simulations:
            described = [json.dumps(asdict(one)) for one in records.simulations.values()]
            write_columns(file.create_group("simulations"), key=list(records.simulations), record=described)
        if records.studies:
            columns = map(list, zip(*map(astuple, records.history), strict=True))
            write_columns(file.create_group("studies"), **dict(zip(_STUDY_COLUMNS, columns, strict=True)))
            if with_contents:
                _write_contents(file, records)
    return image.getbuffer()


def _read_tables(file: h5py.File, records: Records) -> None:
    for row in read_rows(file["studies"], *_STUDY_COLUMNS) if "studies" in file else ():
        records.add_study(StudyRecord(*row))
    for found in map(json.loads, read_column(file["simulations"], "record") if "simulations" in file else ()):
        records.add_simulation(Simulation(**found | {"versions": list(starmap(Version, found["versions"]))}))
    for problem, tables in file["problems"].items():
        for table, group in tables.items():
            _TABLES[table][1](group, problem, records)


def read_into(records: Records, path: Path) -> None:
    # Through a Python file, because HDF5's own locks fail on some cluster file systems.
    with path.open("rb") as stream:
        try:
            with h5py.File(stream, "r") as file:
                if str(file.attrs.get("format")) != FORMAT:
                    raise BadInput(f"{path} is an HDF5 file of some other program. Use another folder")
                if (version := file.attrs["format_version"]) > FORMAT_VERSION:
                    raise BadInput(f"{path} has format version {version}. Upgrade pce-harness to read it")
                if version == FORMAT_VERSION:
                    _read_tables(file, records)
                else:
                    _read_tables(file, old := Records())
                    migrate_from_1(old, records)
        except BadInput:
            raise
        except _SIGNS_OF_DAMAGE as error:
            raise BadInput(
                f"{path} is damaged or is not HDF5 ({error}). Restore it, or move it away to go on without it"
            ) from None
