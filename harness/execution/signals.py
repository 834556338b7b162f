"""Stopping cleanly. SIGINT and SIGTERM stop at once; SIGUSR1 lets the runs under way finish."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType

STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
KILLS = (*STOPPING, signal.SIGKILL, signal.SIGUSR1)
KILL_GRACE = 2.0
"""Seconds to wait after a child dies of one of `KILLS`, in case the whole job is being ended."""
SECONDS_TO_END = 5
"""How long a process that has done its work waits for threads that a model left running."""


class Interrupted(BaseException):
    """Raised in `interruptible` code by a stop. Not an `Exception`, so that a model does not catch it."""


@dataclass
class _State:
    received: signal.Signals | None = None
    interruptible: bool = False


_state = _State()


def received() -> signal.Signals | None:
    """The signal that has asked this process to stop, if any."""
    return _state.received


def urgent() -> bool:
    """Whether a signal has asked to stop at once, without waiting for the runs under way."""
    return _state.received in STOPPING


def note(number: int) -> None:
    """Record a signal. An urgent one is never replaced."""
    if not urgent():
        _state.received = signal.Signals(number)


def _handle(number: int, frame: FrameType | None) -> None:
    note(number)
    if urgent() and _state.interruptible:
        _state.interruptible = False
        raise Interrupted


class interruptible:
    """A context that an urgent signal leaves by `Interrupted`.

    Anywhere else a signal is only noted, so that it cannot leave the bookkeeping half done.
    """

    def __enter__(self) -> None:
        if threading.current_thread() is threading.main_thread():
            if urgent():
                raise Interrupted
            _state.interruptible = True

    def __exit__(self, *error: object) -> None:
        if threading.current_thread() is threading.main_thread():
            _state.interruptible = False


def is_nohup(number: int) -> bool:
    """Whether this is a hang-up that the user has asked to ignore."""
    return number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN


def install(worker: bool) -> dict[signal.Signals, object]:
    """Install the handlers, if this is the main thread. Returns the earlier ones."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    before: dict[signal.Signals, object] = {}
    for number in (*STOPPING, signal.SIGUSR1):
        if not is_nohup(number):
            # Only the master acts on SIGUSR1. A worker ignores it, and so its children do too.
            ignore = worker and number == signal.SIGUSR1
            before[number] = signal.signal(number, signal.SIG_IGN if ignore else _handle)
    return before


@contextmanager
def handled(worker: bool = False) -> Iterator[None]:
    """A context in which the handlers are installed."""
    before = install(worker)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)  # type: ignore[arg-type]
        _state.received = None
