"""Running a model on a batch of points, and turning whatever it does into values or a failure."""

import math
import os
import socket
import time
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

import numpy as np

from harness.execution import signals
from harness.storage.records import StreamId
from harness.storage.run_log import RunLog, open_log
from harness.storage.runs import Runs, joined
from problems.model import Model, ModelError, RunFailed
from problems.python.returned_names import SINGLE_OUTPUT
from solvers.arrays import Array, finite_rows
from solvers.fields.field import MAX_COMPONENTS

type Values = dict[str, float | Array]
"""One run's outputs."""

MAX_OUTPUTS = 1000
_MAX_REASON = 4000
# A batch that turns out slow is handed back, so that other workers can share the rest of it.
_BATCH_SECONDS = 0.25


def _reason(error: BaseException) -> str:
    """The text to store for a failed run, with only the user's part of a traceback."""
    if isinstance(error, RunFailed):
        reason = str(error) or "the run failed"
    else:
        ours = (str(Path(__file__).parents[1]), str(Path(__file__).parents[2] / "problems"))
        frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)]
        where = f"on {socket.gethostname()}, process {os.getpid()}"
        text = traceback.TracebackException(type(error), error, None)  # It survives a broken __str__.
        reason = f"{type(error).__name__}: {text}\n{''.join(traceback.format_list(frames))}{where}"
    half = _MAX_REASON // 2
    return reason if len(reason) <= _MAX_REASON else f"{reason[:half]}\n…\n{reason[-half:]}"


def _column(name: str, value: Any, count: int | None) -> Array:
    """One output as N values, or N × C for a field. `count` is N, or None if the model is not vectorised."""
    try:
        column = np.ma.filled(value.astype(float), np.nan) if np.ma.isMA(value) else np.asarray(value)  # type: ignore[no-untyped-call,unused-ignore]
    except ValueError:
        column = np.asarray(None)
    if column.dtype.kind not in "biuf" or not column.size:
        raise RunFailed(
            f"the output {name!r} is not a real number or an array of them: the model returned {value!r:.200}"
        )
    if count and not column.ndim:
        return np.full(count, column, float)
    if count and len(column) != count:
        raise ModelError(
            f"the model is marked vectorised, but its output {name!r} has the shape {column.shape} for "
            f"{count} points. The first axis must be the points"
        )
    if (components := column.size // (count or 1)) > MAX_COMPONENTS:
        raise RunFailed(f"the output {name!r} has {components:,} values, and the limit is {MAX_COMPONENTS:,}")
    rows: Array = column.astype(float).reshape(count or 1, -1)
    return rows if rows.shape[1] > 1 else rows[:, 0]


def _named(returned: object, count: int | None) -> dict[str, Array]:
    """What a model returned, as a column for each output."""
    outputs = returned if isinstance(returned, Mapping) else {SINGLE_OUTPUT: returned}
    if not 0 < len(outputs) <= MAX_OUTPUTS or "" in outputs:
        raise RunFailed(f"the model must return from 1 to {MAX_OUTPUTS} named outputs, not {len(outputs)}")
    columns = {str(name): _column(name, value, count) for name, value in outputs.items()}
    if count and count > 1 and len(outputs) == 1 and not np.ndim(*outputs.values()):
        raise ModelError(f"the model is marked vectorised, but gave one number for {count} points")
    return columns


def call(model: Model, x: Array, label: str) -> object:
    """Run the model, and turn any exception of its own into `RunFailed`."""
    try:
        with signals.interruptible():
            return model.run(x, label)
    except ModelError, RunFailed, signals.Interrupted, KeyboardInterrupt:
        raise
    except BaseException as error:
        if isinstance(error, CalledProcessError) and -error.returncode in signals.KILLS:
            time.sleep(signals.KILL_GRACE)
        raise RunFailed(_reason(error)) from None


def _not_finite(name: str, value: Array | float) -> str:
    place = int(np.isfinite(value).argmin())
    kind = "NaN" if np.isnan(np.ravel(value)[place]) else "infinite"
    where = f" at component {place}" if np.ndim(value) else ""
    return f"the output {name!r} is {kind}{where}"


def _run_vectorised(model: Model, stream: str, start: int, x: Array) -> Runs:
    index, began = np.arange(start, start + len(x)), time.perf_counter()
    failures: dict[int, str] = {}
    try:
        values = _named(call(model, x, f"{stream}-{start}"), len(x))
    except RunFailed as failure:
        if len(x) > 1:
            # Bisect, so that one bad point does not fail the others of its batch.
            half = len(x) // 2
            first = _run_vectorised(model, stream, start, x[:half])
            return joined([first, _run_vectorised(model, stream, start + half, x[half:])])
        values, failures = {}, {start: _reason(failure)}
    for name, column in values.items():
        for row in np.flatnonzero(~finite_rows(column)).tolist():
            failures.setdefault(start + row, _not_finite(name, column[row]))
    for column in values.values():
        column[np.array(list(failures), int) - start] = np.nan
    seconds = np.full(len(x), (time.perf_counter() - began) / len(x))
    return Runs(index, x, values if len(failures) < len(x) else {}, seconds, failures)


def _run_one(model: Model, x: Array, label: str) -> tuple[Values, dict[str, str]]:
    """A run's values, and why any of its outputs could not be read."""
    returned = call(model, x, label)
    unread: dict[str, str] = {}
    if isinstance(returned, float) and math.isfinite(returned):
        return {SINGLE_OUTPUT: float(returned)}, unread
    if isinstance(returned, dict):
        unread = {name: _reason(one) for name, one in returned.items() if isinstance(one, RunFailed)}
        returned = returned | dict.fromkeys(unread, math.nan)
    values = {name: column[0] for name, column in _named(returned, None).items()}
    for name, value in values.items():
        if name not in unread and not np.isfinite(value).all():
            raise RunFailed(_not_finite(name, value))
    return values, unread


def _as_runs(start: int, x: Array, rows: list[Values], seconds: Array, failures: dict[int, str]) -> Runs:
    """Single runs as columns. They may differ in the names and shapes of their outputs."""
    alike: dict[object, list[int]] = {}
    for row, values in enumerate(rows):
        shapes = tuple((name, getattr(value, "shape", ())) for name, value in values.items())
        alike.setdefault(shapes, []).append(row)
    parts = []
    for own in alike.values():
        columns = {name: np.array([rows[row][name] for row in own]) for name in rows[own[0]]}
        parts.append(Runs(start + np.array(own), x[own], columns, seconds[own], {} if columns else failures))
    return joined(parts)


def _run_one_by_one(model: Model, stream: str, start: int, x: Array, log: RunLog) -> Runs:
    """Run the points in turn, until they are done, the batch's time is up, or a signal comes."""
    rows: list[Values] = []
    unread: dict[int, dict[str, str]] = {}
    seconds, failures = [], {}
    deadline = time.perf_counter() + _BATCH_SECONDS
    for index, point in enumerate(x, start):
        began = time.perf_counter()
        try:
            values, lacking = _run_one(model, point, f"{stream}-{index}")
        except RunFailed as failure:
            values, failures[index] = {}, _reason(failure)
        except signals.Interrupted, ModelError:
            if not rows:
                raise
            break
        ended = time.perf_counter()
        rows.append(values)
        seconds.append(ended - began)
        if values:
            log.succeeded(index, point, values, ended - began, lacking)
            unread |= {index: lacking} if lacking else {}
        if ended > deadline or signals.received():
            break
    return replace(_as_runs(start, x, rows, np.array(seconds), failures), unread=unread)


@dataclass(frozen=True)
class Batch:
    """A task that runs the model at consecutive points of one stream."""

    model: Model
    stream: StreamId
    start: int
    """The index of the first point in the stream."""
    x: Array
    """Physical points, N × D."""
    log: Path | None

    def __call__(self) -> Runs:
        """The runs from `start` on. A slow or interrupted batch returns fewer runs than it has points."""
        self.model.load()
        with open_log(self.log) as log:
            log.started(self.stream, self.start, self.start + len(self.x))
            if self.model.vectorised:
                runs = _run_vectorised(self.model, self.stream.name, self.start, self.x)
            else:
                runs = _run_one_by_one(self.model, self.stream.name, self.start, self.x, log)
            log.ended()
        return runs
