"""A parent process that reports a crash of the main process, and kills it if it hangs when told to stop."""

import ctypes
import mmap
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn, TextIO

from harness.execution import signals

_SECONDS_TO_KILL = 5
"""Seconds from a stopping signal to the kill. The tasks' logs keep every finished run."""
_PR_SET_PDEATHSIG = 1
_RELAYED = {*signals.STOPPING, signal.SIGUSR1}
_AWAITED = {*_RELAYED, signal.SIGCHLD, signal.SIGALRM}

# A flag that both processes share. An exit status would not do: Fortran's STOP ends a process with 0.
_orderly = mmap.mmap(-1, 1)


def ends_in_order() -> None:
    """Tell the watchdog that this process is about to end on purpose, and has not crashed."""
    _orderly[0] = 1


def _wait(child: int) -> tuple[int, signal.Signals | None]:
    """Relay signals until the child ends. Returns its exit code, and the signal that told it to stop."""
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
                signal.alarm(_SECONDS_TO_KILL)
    return os.waitstatus_to_exitcode(ended[1]), stop


def is_live(file: TextIO) -> bool:
    """Whether a file is a terminal. Open MPI gives its ranks a false one, even when output goes to a file."""
    return file.isatty() and "OMPI_COMM_WORLD_SIZE" not in os.environ


def _say(message: str) -> None:
    with suppress(OSError):
        # A progress bar may have hidden the cursor.
        show_cursor = "\x1b[?25h\n" if is_live(sys.stderr) else ""
        print(show_cursor + message, file=sys.stderr, flush=True)


def _fail(message: str) -> NoReturn:
    _say(f"error: {message}")
    os._exit(1)


@contextmanager
def supervised(advice: str, restart: bool = False) -> Iterator[None]:
    """Run the body, and the rest of the program, in a child. Enter it before any thread has started.

    Args:
        advice: What to tell the user if the child crashes or has to be killed.
        restart: Whether to start the body once more after a crash.
    """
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
