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
from problems.usage.secrets import Secrets
from problems.usage.uses import Stamp

TAIL_LINES = 20
_TERMINATION_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL)
_TERMINATION_WAIT_SECONDS = 2.0
_DISK_FULL = ("No space left on device", "Disk quota exceeded")
_LOG_SHARE = 0.01
"""The share of the disk limit that standard output may take, and likewise standard error."""
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class KilledByDrainSignal(RunFailed):
    """The program died of SIGUSR1, which warns a SLURM job of its time limit. The point is not at fault."""


class DiskLimitExceeded(RunFailed):
    """The program was ended for writing too much."""


class ProgramFailed(RunFailed):
    """The program ended by itself, and not with status 0."""


class _Reaper:
    """A running `reaper.py`, which runs one program at a time."""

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
        """Run a program and return its outcome, which is empty if the reaper itself was killed."""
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


_idle: list[_Reaper] = []
os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()


def start_reaper() -> None:
    """Start a reaper in advance, so that the time of the first run does not include that."""
    if not _idle:
        _idle.append(_Reaper())


def _run_under_reaper(**request: object) -> dict[str, Any]:
    try:
        reaper = _idle.pop()
    except IndexError:
        reaper = _Reaper()
    outcome = {}
    try:
        outcome = reaper.ask(request)
    finally:
        if outcome:
            _idle.append(reaper)
        else:
            reaper.close()
    return outcome


def last_text(path: Path, size: int = 8192) -> str:
    """The last `size` bytes of a file, as text."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - size, 0))
        return file.read().decode(errors="replace")


def log_tails(*logs: Path) -> str:
    """The last lines of each log, to append to the message of a failure."""
    parts = []
    for log in dict.fromkeys(logs):
        lines = [line for line in last_text(log).splitlines() if line.strip()] if log.is_file() else []
        if lines:
            parts += [f"The end of {log.name}:", *(f"  {line[:300]}" for line in lines[-TAIL_LINES:])]
    return _CONTROL_CHARACTER.sub("?", "".join(f"\n{line}" for line in parts))


def _signal_behind(status: int) -> signal.Signals | None:
    """The signal that an exit status stands for: −n from a process, or 128 + n through a shell."""
    number = -status if status < 0 else status - 128
    return signal.Signals(number) if number in set(signal.Signals) else None


@dataclass(frozen=True)
class Workspace:
    """The scratch folder of one run, with the environment and the limits that its programs share."""

    folder: Path
    environment: Mapping[str, str]
    timeout: float | None
    cores: int
    gigabytes: float
    secrets: Secrets
    started: float = field(default_factory=time.monotonic)
    read: dict[str, Stamp] = field(default_factory=dict)
    """The files outside the folder that the programs were seen to use."""

    def run(self, arguments: Sequence[str], title: str, stdout: Path, stderr: Path, stdin: str = "") -> None:
        """Run a program in the folder, and wait for it and its descendants to end.

        Args:
            title: What messages call the program.
            stdout, stderr: The files to append its output to.
            stdin: The file that it reads, relative to the folder. By default none.

        Raises:
            RunFailed: If it exits with an error, is killed, or exceeds the time or disk limit.
            ModelError: If it cannot start, or the disk is full.
        """
        outcome = _run_under_reaper(
            arguments=arguments,
            folder=str(self.folder),
            environment={**self.environment, "PWD": str(self.folder)},
            stdin=str(self.folder / stdin) if stdin else os.devnull,
            stdout=str(stdout),
            stderr=str(stderr),
            seconds=self.started + (self.timeout or math.inf) - time.monotonic(),
            cores=self.cores,
            folder_bytes=1e9 * self.gigabytes,
            log_bytes=1e9 * self.gigabytes * _LOG_SHARE,
        )
        if "error" in outcome:
            raise ModelError(f"cannot start {title} in {self.folder}: {outcome['error']}")
        self.read.update({name: tuple(stamp) for name, stamp in outcome.get("read", {}).items()} | self.read)
        status = outcome.get("status", -signal.SIGKILL)
        cause = None if status is None else _signal_behind(status)
        if cause in _TERMINATION_SIGNALS or outcome["signalled"]:
            # The whole SLURM job may be ending. Wait for our own signal, so that no failure is recorded.
            time.sleep(_TERMINATION_WAIT_SECONDS)
        if status == 0:
            return
        # Before a message quotes a line, since that may cut a value in two.
        for log in {stdout, stderr}:
            self.secrets.hide_in_file(log)
        tails = log_tails(stdout, stderr)
        excess = outcome.get("excess")
        if excess == "disk" or (status is not None and any(words in tails for words in _DISK_FULL)):
            raise ModelError(f"{title} ran out of disk space in {self.folder}. See model.scratch{tails}")
        if excess:
            did, share = ("printed", _LOG_SHARE) if excess == "log" else ("filled its folder with", 1)
            limit = f"{share * self.gigabytes:g} GB"
            raise DiskLimitExceeded(
                f"{title} {did} over {limit}. If it should, raise model.disk_limit{tails}"
            )
        if status is None:
            raise RunFailed(f"timed out after {self.timeout:g} s{tails}")
        how = f"was killed by {cause.name}" if cause and status < 0 else f"exited with status {status}"
        raise (KilledByDrainSignal if cause == signal.SIGUSR1 else ProgramFailed)(f"{title} {how}{tails}")
