"""How many threads BLAS may use."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController, threadpool_limits

_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_FEWEST_RUNS_FOR_THREADS = 2000


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def with_threads_for[Value](runs: int, function: Callable[[], Value]) -> Value:
    """Call `function`, which fits so many runs, with one BLAS thread if they are few.

    Threads do not speed up a small fit, and on a busy machine they stall it.
    """
    if runs >= _FEWEST_RUNS_FOR_THREADS:
        return function()
    with _blas().limit(limits=1):
        return function()


@contextmanager
def thread_share(processes: int) -> Iterator[None]:
    """Limit BLAS to one process's share of the cores, unless the user has set a limit."""
    cores = os.process_cpu_count() or 1
    share = max(1, min(cores // processes, int(os.environ.get("SLURM_CPUS_PER_TASK", cores))))
    if share == cores or any(name in os.environ for name in _VARIABLES):
        yield
        return
    # The variables reach libraries that are not loaded yet, and child processes.
    variables = dict.fromkeys(_VARIABLES, str(share))
    os.environ.update(variables)
    try:
        with threadpool_limits(share):
            yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
