"""A task's own account of the runs that it has started and finished, one JSON line each.

The master removes a log once it has saved those runs. So a log that remains after a kill gives back
every run that had finished, and shows which were under way: one of those may have caused the crash.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from harness.storage.records import Records, StreamId
from harness.storage.runs import Runs
from solvers.arrays import Array


class RunLog:
    """The writer of a log. It ignores errors, because the master's own save reports a full disk."""

    def __init__(self, file: BinaryIO | None) -> None:
        self._file = file

    def _write(self, *entry: object) -> None:
        if self._file:
            with suppress(OSError):
                self._file.write(json.dumps(entry, default=np.ndarray.tolist).encode() + b"\n")

    def started(self, stream: StreamId, start: int, stop: int) -> None:
        self._write("started", *stream, start, stop)

    def succeeded(
        self,
        index: int,
        x: Array,
        values: Mapping[str, float | Array],
        seconds: float,
        unread: Mapping[str, str],
    ) -> None:
        self._write("succeeded", index, x, values, seconds, *filter(None, [unread]))

    def ended(self) -> None:
        self._write("ended")


@contextmanager
def open_log(path: Path | None) -> Iterator[RunLog]:
    """A writer that appends to the log at `path`. With None, it writes nothing."""
    file = None
    with suppress(OSError):
        file = path.open("ab", buffering=0) if path else None
    try:
        yield RunLog(file)
    finally:
        if file:
            with suppress(OSError):
                file.close()


@dataclass
class Recovered:
    """What a log holds: the runs that succeeded, and the range of a batch that never ended."""

    records: Records = field(default_factory=Records)
    unfinished: dict[StreamId, list[range]] = field(default_factory=dict)

    @property
    def owners(self) -> set[StreamId]:
        """The groups that the log's streams belong to."""
        return {stream.owner for stream in [*self.records.runs, *self.unfinished]}


def recover(path: Path) -> Recovered:
    """Read a log, which may be cut short or gone."""
    found, stream = Recovered(), StreamId("", "")
    # A line cut short by the kill ends the log; a log that is gone was saved.
    with suppress(FileNotFoundError, ValueError, TypeError), path.open("rb") as file:
        for line in file:
            match json.loads(line):
                case ["started", problem, name, start, stop]:
                    stream = StreamId(problem, name)
                    found.unfinished = {stream: [range(start, stop)]}
                case ["succeeded", index, x, values, seconds, *unread]:
                    columns = {output: np.array([value]) for output, value in values.items()}
                    run = Runs(np.array([index]), np.array([x]), columns, np.array([seconds]), {})
                    run.unread.update((index, reasons) for reasons in unread)
                    found.records.add_runs(stream, run)
                case ["ended"]:
                    found.unfinished = {}
    return found
