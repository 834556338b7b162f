"""Executors on one machine, and what every worker process needs."""

import os
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from harness.execution import signals
from harness.execution.signals import SECONDS_TO_END
from harness.execution.threads import thread_share
from problems.external.launcher import launcher_variables
from problems.model import Model


class SerialExecutor(Executor):
    """An executor that runs each task at once, in the calling thread."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except (Exception, signals.Interrupted) as error:
            future.set_exception(error)
        return future


@dataclass
class Workers:
    """An executor, with the number of its workers and how many of them are busy."""

    executor: Executor
    count: int = 1
    busy: int = 0
    """Tasks that were sent and have not come back."""
    are_ranks: bool = False

    @property
    def in_process(self) -> bool:
        """Whether there are no other processes, so that the master runs each task itself."""
        return isinstance(self.executor, SerialExecutor)

    def crash_safe[Value](self, task: Callable[[], Value], model: Model) -> Callable[[], Value]:
        """The task, moved to a child process if a crash of the model would end the whole MPI job."""
        exposed = self.are_ranks and model.runs_user_code and not (model.timeout or model.in_rank)
        return partial(_run_in_model_process, task) if exposed else task


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.05)
    os.kill(os.getpid(), signal.SIGKILL)


def _start_worker(parent: int) -> None:
    signals.install(worker=True)
    for name in launcher_variables():
        del os.environ[name]
    threading.Thread(target=_die_with, args=[parent], daemon=True).start()
    # Imported now, so that the first task does not pay for it.
    import_module("harness.execution.scheduler")


def exit_status(error: BrokenExecutor) -> tuple[int | None, str]:
    """How a worker process died: its exit code, which is negative for a signal, and that code in words.

    Loky gives the code only in its message, as in "{SIGSEGV(-11)}". The code is None if that has none.
    """
    if not (match := re.search(r"\{(\w+)\((-?\d+)\)", str(error))):
        return None, f"an unknown exit status ({str(error).partition('. ')[0]})"
    return int(match[2]), match[1] if int(match[2]) < 0 else f"exit status {match[2]}"


class WorkerProcess:
    """One worker process, which is started again whenever it has died."""

    def __init__(self) -> None:
        self._executor: Any = None
        self._latest: Future[Any] = Future()

    def submit(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Future[Any]:
        from loky import ProcessPoolExecutor

        if self._executor:
            with suppress(BrokenExecutor):
                future: Future[Any] = self._executor.submit(function, *args, **kwargs)
                self._latest = future
                return future
        # Unless this variable is set, loky dumps every thread's stack at each crash.
        quiet = {"PYTHONFAULTHANDLER": os.environ.get("PYTHONFAULTHANDLER", "")}
        self._executor = ProcessPoolExecutor(1, initializer=_start_worker, initargs=[os.getpid()], env=quiet)
        return self.submit(function, *args, **kwargs)

    def stop(self) -> None:
        """End the process. An idle one exits normally, so that a model's open files are flushed."""
        if self._executor:
            orderly = False
            with suppress(BrokenExecutor, TimeoutError):
                if self._latest.done():
                    self._executor.submit(_prepare_to_end).result(SECONDS_TO_END)
                    orderly = True
            self._executor.shutdown(kill_workers=not orderly)
            self._executor = None


model_process = WorkerProcess()
"""The child in which this process runs a model that may crash or hang. It starts on first use."""


def _run_in_model_process[Value](task: Callable[[], Value]) -> Value:
    value: Value = model_process.submit(task).result()
    return value


def release() -> None:
    """End the `model_process`, if it has been started."""
    model_process.stop()


def _prepare_to_end() -> None:
    """Set an alarm that kills this worker if a thread left by the model keeps it from exiting."""
    release()
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(SECONDS_TO_END)


class ProcessPool(Executor):
    """Local processes that take one task each. Unlike in a shared pool, a crash loses only one task."""

    def __init__(self, count: int) -> None:
        self._processes = [WorkerProcess() for _ in range(count)]
        self._idle = self._processes.copy()

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        process = self._idle.pop()
        future = process.submit(function, *args, **kwargs)
        future.add_done_callback(lambda _: self._idle.append(process))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with ThreadPoolExecutor(len(self._processes)) as together:
            list(together.map(WorkerProcess.stop, self._processes))


@contextmanager
def local_workers(count: int | None) -> Iterator[Workers]:
    """`count` worker processes beside the master. For None or 1, the master works alone."""
    pooled = count is not None and count > 1
    with thread_share(count or 1), ProcessPool(count or 1) if pooled else SerialExecutor() as executor:
        yield Workers(executor, count or 1)
