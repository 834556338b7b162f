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
    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*args, **kwargs))
        except (Exception, signals.Interrupted) as error:
            future.set_exception(error)
        return future


@dataclass
class Workers:
    executor: Executor
    count: int = 1
    busy: int = 0
    """Tasks that were sent and have not come back."""
    are_ranks: bool = False

    @property
    def in_process(self) -> bool:
        return isinstance(self.executor, SerialExecutor)

    def contained[Value](self, task: Callable[[], Value], model: Model) -> Callable[[], Value]:
        """A rank that crashes ends the job and every run under way, so it leaves users' code to a child."""
        exposed = self.are_ranks and model.runs_user_code and not (model.timeout or model.in_rank)
        return partial(_run_apart, task) if exposed else task


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.05)
    os.kill(os.getpid(), signal.SIGKILL)


def _start_worker(parent: int) -> None:
    signals.install(worker=True)
    for name in launcher_variables():
        del os.environ[name]
    threading.Thread(target=_die_with, args=[parent], daemon=True).start()
    import_module("harness.execution.scheduler")


def exit_status(error: BrokenExecutor) -> tuple[int, str]:
    """How a worker process died: its exit code, which is negative for a signal, and that in words."""
    match = re.search(r"\{(\w+)\((-?\d+)\)", str(error))
    code = int(match[2]) if match else 0
    return code, match[1] if match and code < 0 else f"exit status {code}"


class WorkerProcess:
    """One process, started again whenever it has died."""

    def __init__(self) -> None:
        self._executor: Any = None
        self._latest: Future[Any] = Future()

    def submit(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Future[Any]:
        from loky import ProcessPoolExecutor

        future: Future[Any] | None = None
        if self._executor:
            with suppress(BrokenExecutor):
                future = self._executor.submit(function, *args, **kwargs)
        if future is None:
            # Unless that variable is set, loky dumps every thread's stack at each crash.
            quiet = {"PYTHONFAULTHANDLER": os.environ.get("PYTHONFAULTHANDLER", "")}
            self._executor = ProcessPoolExecutor(
                1, initializer=_start_worker, initargs=[os.getpid()], env=quiet
            )
            return self.submit(function, *args, **kwargs)
        self._latest = future
        return future

    def stop(self) -> None:
        """An idle process ends in order, so that a model's files are flushed and its exit handlers run."""
        if self._executor:
            orderly = False
            with suppress(BrokenExecutor, TimeoutError):
                if self._latest.done():
                    self._executor.submit(_prepare_to_end).result(SECONDS_TO_END)
                    orderly = True
            self._executor.shutdown(kill_workers=not orderly)
            self._executor = None


apart = WorkerProcess()
"""Where this process runs a model that may crash or hang."""


def _run_apart[Value](task: Callable[[], Value]) -> Value:
    value: Value = apart.submit(task).result()
    return value


def release() -> None:
    apart.stop()


def _prepare_to_end() -> None:
    release()
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(SECONDS_TO_END)


class ProcessPool(Executor):
    """Takes one task per worker at a time. Unlike in a shared pool, a crash loses only its own task."""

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
    """`count` processes beside the master, or the master alone."""
    pooled = count is not None and count > 1
    with thread_share(count or 1), ProcessPool(count or 1) if pooled else SerialExecutor() as executor:
        yield Workers(executor, count or 1)
