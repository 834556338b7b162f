"""Running a model on a batch of points, and turning whatever it does into values or a failure."""

import math
import os
import socket
import time
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from subprocess import CalledProcessError

import numpy as np

from harness.execution import signals
from harness.storage.records import StreamId
from harness.storage.run_log import RunLog, open_log
from harness.storage.runs import Runs, joined, missing_output
from problems.model import Model, ModelError, RunFailed
from solvers.arrays import Array

SINGLE_OUTPUT = "y"
MAX_OUTPUTS = 1000
_MAX_REASON = 4000
# A batch that turns out slow is handed back, so that other workers can share the rest of it.
_BATCH_SECONDS = 0.25


def _reason(error: BaseException) -> str:
    if isinstance(error, RunFailed):
        reason = str(error) or "the run failed"
    else:
        ours = (str(Path(__file__).parents[1]), str(Path(__file__).parents[2] / "problems"))
        frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)]
        where = f"on {socket.gethostname()}, process {os.getpid()}"
        reason = f"{type(error).__name__}: {error}\n{''.join(traceback.format_list(frames))}{where}"
    half = _MAX_REASON // 2
    return reason if len(reason) <= _MAX_REASON else f"{reason[:half]}\n…\n{reason[-half:]}"


def _named(returned: object, count: int) -> dict[str, Array]:
    """What a model returned, as `count` numbers for each output."""
    outputs = returned if isinstance(returned, Mapping) else {SINGLE_OUTPUT: returned}
    if not 0 < len(outputs) <= MAX_OUTPUTS or "" in outputs:
        raise RunFailed(f"the model must return from 1 to {MAX_OUTPUTS} named outputs, not {len(outputs)}")
    columns = {}
    for name, value in outputs.items():
        column = np.ma.filled(value.astype(float), np.nan) if np.ma.isMA(value) else np.asarray(value)  # type: ignore[attr-defined,no-untyped-call,unused-ignore]
        if column.dtype.kind not in "biuf":
            raise RunFailed(f"the output {name!r} is not a real number: the model returned {value!r:.200}")
        if column.size != count and column.ndim:
            raise RunFailed(
                f"the output {name!r} has {column.size / count:g} values per run, and one is needed. "
                "Return several outputs as a dict of named numbers"
            )
        if column.size != count and len(outputs) == 1:
            raise ModelError(f"the model is marked vectorised, but gave one number for {count} points")
        columns[str(name)] = np.broadcast_to(column.reshape(-1), count).astype(float)
    return columns


def call(model: Model, x: Array, label: str) -> object:
    try:
        with signals.interruptible():
            return model.run(x, label)
    except (ModelError, RunFailed):
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, CalledProcessError) and -error.returncode in signals.KILLS:
            time.sleep(signals.KILL_GRACE)
        raise RunFailed(_reason(error)) from None


def _not_finite(name: str, value: float) -> str:
    return f"the output {name!r} is {'NaN' if math.isnan(value) else 'infinite'}"


def _run_together(model: Model, stream: str, start: int, x: Array) -> Runs:
    index, began = np.arange(start, start + len(x)), time.perf_counter()
    failures: dict[int, str] = {}
    try:
        values = _named(call(model, x, f"{stream}-{start}"), len(x))
    except RunFailed as failure:
        if len(x) > 1:
            # One bad point must not fail the points that happened to travel with it.
            half = len(x) // 2
            return joined(
                [
                    _run_together(model, stream, start + at, part)
                    for at, part in ((0, x[:half]), (half, x[half:]))
                ]
            )
        values, failures = {}, {start: _reason(failure)}
    for name, column in values.items():
        for row in np.flatnonzero(~np.isfinite(column)).tolist():
            failures.setdefault(start + row, _not_finite(name, column[row]))
    for column in values.values():
        column[np.array(list(failures), int) - start] = np.nan
    seconds = np.full(len(x), (time.perf_counter() - began) / len(x))
    return Runs(index, x, values if len(failures) < len(x) else {}, seconds, failures)


def _run_one(model: Model, x: Array, label: str) -> dict[str, float]:
    returned = call(model, x, label)
    if isinstance(returned, float):
        values = {SINGLE_OUTPUT: float(returned)}
    else:
        values = {name: float(column[0]) for name, column in _named(returned, 1).items()}
    for name, value in values.items():
        if not math.isfinite(value):
            raise RunFailed(_not_finite(name, value))
    return values


def _run_in_turn(model: Model, stream: str, start: int, x: Array, log: RunLog) -> Runs:
    rows: list[dict[str, float]] = []
    seconds, failures = [], {}
    deadline = time.perf_counter() + _BATCH_SECONDS
    for index, point in enumerate(x, start):
        began = time.perf_counter()
        try:
            values = _run_one(model, point, f"{stream}-{index}")
        except RunFailed as failure:
            values, failures[index] = {}, _reason(failure)
        except (signals.Interrupted, ModelError):
            if not rows:
                raise
            break
        ended = time.perf_counter()
        rows.append(values)
        seconds.append(ended - began)
        if values:
            log.succeeded(index, point, values, ended - began)
        if ended > deadline or signals.received():
            break
    columns = {}
    for name in dict.fromkeys(name for values in rows for name in values):
        columns[name] = np.array([values.get(name, math.nan) for values in rows])
        for row in np.flatnonzero(np.isnan(columns[name])).tolist():
            failures.setdefault(start + row, missing_output(name))
    return Runs(np.arange(start, start + len(rows)), x[: len(rows)], columns, np.array(seconds), failures)


@dataclass(frozen=True)
class Batch:
    """A task: consecutive points of one stream."""

    model: Model
    stream: StreamId
    start: int
    x: Array
    log: Path | None

    def __call__(self) -> Runs:
        """The runs from `start` on, which may end before the batch does."""
        self.model.load()
        with open_log(self.log) as log:
            log.started(self.stream, self.start, self.start + len(self.x))
            if self.model.vectorised:
                runs = _run_together(self.model, self.stream.name, self.start, self.x)
            else:
                runs = _run_in_turn(self.model, self.stream.name, self.start, self.x, log)
            log.ended()
        return runs
