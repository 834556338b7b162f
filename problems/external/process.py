"""Running one program to its end, leaving no process behind."""

import atexit
import contextlib
import json
import math
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from problems.model import ModelError, RunFailed

TAIL_LINES = 20
_JOB_ENDING = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL)
_JOB_ENDING_SECONDS = 2.0
_DISK_FULL = ("No space left on device", "Disk quota exceeded")
_LOG_SHARE = 0.01
"""Of the disk limit, for standard output and for standard error."""
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Drained(RunFailed):
    """The program died of the signal that warns a job of its time limit, so the point is not to blame."""


class Flooded(RunFailed):
    """The program was ended for writing too much."""


class ProgramFailed(RunFailed):
    """The program ended by itself, and not with status 0."""


class _Supervisor:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", str(Path(__file__).with_name("reaper.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Not a session, which Linux would schedule without regard to the user's `nice`.
            process_group=0,
        )
        self._answer()

    def _answer(self) -> dict[str, Any]:
        assert self.process.stdout
        answer: dict[str, Any] = json.loads(self.process.stdout.readline() or "{}")
        return answer

    def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        """The outcome, which is empty if the supervisor itself was killed."""
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps(request).encode() + b"\n")
            self.process.stdin.flush()
        if "pid" not in (started := self._answer()):
            return started
        if not (outcome := self._answer()):
            with contextlib.suppress(OSError):
                os.killpg(started["pid"], signal.SIGKILL)
        return outcome

    def close(self) -> None:
        self.process.communicate()


_idle: list[_Supervisor] = []
os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()


def start_supervisor() -> None:
    """Ahead of the first run, whose time should not include it."""
    if not _idle:
        _idle.append(_Supervisor())


def _supervised(request: dict[str, Any]) -> dict[str, Any]:
    try:
        supervisor = _idle.pop()
    except IndexError:
        supervisor = _Supervisor()
    outcome = {}
    try:
        outcome = supervisor.ask(request)
    finally:
        if outcome:
            _idle.append(supervisor)
        else:
            supervisor.close()
    return outcome


def last_text(path: Path, size: int = 8192) -> str:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - size, 0))
        return file.read().decode(errors="replace")


def log_tails(*logs: Path) -> str:
    """Lines to follow the summary of a failure."""
    parts = []
    for log in dict.fromkeys(logs):
        lines = [line for line in last_text(log).splitlines() if line.strip()] if log.is_file() else []
        if lines:
            parts += [f"The end of {log.name}:", *(f"  {line[:300]}" for line in lines[-TAIL_LINES:])]
    return _CONTROL_CHARACTER.sub("?", "".join(f"\n{line}" for line in parts))


def _signal_behind(status: int) -> signal.Signals | None:
    """A shell reports the signal that killed its child as 128 more than its number."""
    number = -status if status < 0 else status - 128
    return signal.Signals(number) if number in set(signal.Signals) else None


@dataclass(frozen=True)
class Job:
    """The programs of one run, which share a disposable folder and limits on time and disk."""

    folder: Path
    environment: Mapping[str, str]
    timeout: float | None
    cores: int
    gigabytes: float
    started: float = field(default_factory=time.monotonic)

    def run(self, arguments: Sequence[str], title: str, stdout: Path, stderr: Path, stdin: str = "") -> None:
        outcome = _supervised(
            {
                "arguments": arguments,
                "folder": str(self.folder),
                "environment": {**self.environment, "PWD": str(self.folder)},
                "stdin": str(self.folder / stdin) if stdin else os.devnull,
                "stdout": str(stdout),
                "stderr": str(stderr),
                "seconds": self.started + (self.timeout or math.inf) - time.monotonic(),
                "cores": self.cores,
                "folder_bytes": 1e9 * self.gigabytes,
                "log_bytes": 1e9 * self.gigabytes * _LOG_SHARE,
            }
        )
        if "error" in outcome:
            raise ModelError(f"cannot start {title} in {self.folder}: {outcome['error']}")
        status = outcome.get("status", -signal.SIGKILL)
        cause = None if status is None else _signal_behind(status)
        if cause in _JOB_ENDING or outcome["signalled"]:
            # If the whole job is being ended, our own signal arrives meanwhile, and nothing is recorded.
            time.sleep(_JOB_ENDING_SECONDS)
        if status == 0:
            return
        tails = log_tails(stdout, stderr)
        excess = outcome.get("excess")
        if excess == "disk" or (status is not None and any(words in tails for words in _DISK_FULL)):
            raise ModelError(f"{title} ran out of disk space in {self.folder}. See model.scratch{tails}")
        if excess:
            did, share = ("printed", _LOG_SHARE) if excess == "log" else ("filled its folder with", 1)
            limit = f"{share * self.gigabytes:g} GB"
            raise Flooded(f"{title} {did} over {limit}. If it should, raise model.disk_limit{tails}")
        if status is None:
            raise RunFailed(f"timed out after {self.timeout:g} s{tails}")
        how = f"was killed by {cause.name}" if cause and status < 0 else f"exited with status {status}"
        raise (Drained if cause == signal.SIGUSR1 else ProgramFailed)(f"{title} {how}{tails}")
