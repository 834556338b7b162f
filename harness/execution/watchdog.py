"""A parent process that outlives a model which crashes ours, or hangs where no signal handler can run."""

import ctypes
import mmap
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from harness.cli.terminal import is_live
from harness.execution import signals

_PATIENCE = 5
"""Seconds from a stopping signal to the kill. The tasks' logs keep every finished run."""
_PR_SET_PDEATHSIG = 1
_RELAYED = {*signals.STOPPING, signal.SIGUSR1}
_AWAITED = {*_RELAYED, signal.SIGCHLD, signal.SIGALRM}

# Shared by both processes. An exit status would not do: Fortran's STOP ends a process with 0.
_orderly = mmap.mmap(-1, 1)


def ends_in_order() -> None:
    """Say that this process is about to end by its own choice."""
    _orderly[0] = 1


def _wait(child: int) -> tuple[int, signal.Signals | None]:
    """The child's exit code, and the signal that told it to stop."""
    stop = None
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        info = signal.sigwaitinfo(_AWAITED)
        number = signal.Signals(info.si_signo)
        if number == signal.SIGALRM and stop:
            os.kill(child, signal.SIGKILL)
        elif number in _RELAYED and not signals.is_nohup(number):
            # Ctrl-C comes from the kernel, which has sent it to the child too.
            if not (number == signal.SIGINT and info.si_code > 0):
                os.kill(child, number)
            if number in signals.STOPPING and not stop:
                stop = number
                signal.alarm(_PATIENCE)
    return os.waitstatus_to_exitcode(ended[1]), stop


def _say(message: str) -> None:
    with suppress(OSError):
        # A progress bar may have hidden the cursor.
        print("\x1b[?25h\n" * is_live(sys.stderr) + message, file=sys.stderr, flush=True)


def _fail(message: str) -> NoReturn:
    _say(f"error: {message}")
    os._exit(1)


@contextmanager
def supervised(advice: str, restart: bool = False) -> Iterator[None]:
    """Run the body, and the rest of the program, in a child. Enter it before any thread has started."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask, parent = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED), os.getpid()
    while child := os.fork():
        code, stop = _wait(child)
        if _orderly[0]:
            os._exit(code if code >= 0 else 128 - code)
        if stop:
            _fail(f"stopped by {stop.name}. {advice}")
        if code == -signal.SIGKILL:
            _fail(f"the process was killed, perhaps for lack of memory. {advice}")
        cause = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit status {code}"
        if not restart or -code in _RELAYED:
            _fail(f"the process ended abruptly with {cause}, most likely in the model. {advice}")
        _say(f"The process ended abruptly with {cause}. Resuming, with the run at fault in a subprocess.")
        restart = False
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    try:
        yield
    finally:
        ends_in_order()
