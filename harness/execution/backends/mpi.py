"""MPI ranks as workers. This is the only module that imports mpi4py, and only under a launcher.

Run as a program, it prints the srun command for the MPI library that it finds.
"""

import os
import sys
import traceback
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from importlib import import_module
from typing import Any, cast

from harness.errors import EXPECTED, BadInput, message_of
from harness.execution import signals
from harness.execution.backends.local import Workers, local_workers, release
from harness.execution.threads import thread_share
from harness.execution.watchdog import ends_in_order

# In this order: mpirun inside a SLURM job also inherits the variables of the step that started it.
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


def launched_size() -> int:
    """The number of ranks that mpirun or srun has started, or 1 without a launcher."""
    return next((int(os.environ[name]) for name in _SIZE_VARIABLES if os.environ.get(name, "").isdigit()), 1)


def _srun(vendor: str) -> str:
    return f"srun --mpi={'pmix' if vendor == 'Open MPI' else 'pmi2'}"


def _mpi_module() -> Any:
    """mpi4py's MPI module, loaded without starting MPI."""
    import mpi4py

    mpi4py.rc.initialize, mpi4py.rc.finalize = False, True
    try:
        return import_module("mpi4py.MPI")
    except (ImportError, RuntimeError) as error:
        tried = "; ".join(str(error).splitlines()[-2:])
        raise BadInput(
            f"no MPI library can be loaded ({tried}). Load your site's MPI module, or `pip install mpich`"
        ) from None


def _started_mpi(size: int) -> Any:
    """mpi4py's MPI module, initialised, once it is known to match the launcher of these `size` ranks."""
    try:
        mpi = _mpi_module()
    except BadInput as error:
        raise BadInput(f"started as {size} MPI ranks, but {error}. --workers needs no MPI") from None
    vendor = mpi.get_vendor()[0]
    # Under Open MPI's launcher, another library would abort as it starts, with no word of the remedy.
    foreign = "OMPI_COMM_WORLD_SIZE" in os.environ and "PMI_SIZE" not in os.environ and vendor != "Open MPI"
    if not (foreign or mpi.Is_initialized()):
        mpi.Init_thread()
    if foreign or mpi.COMM_WORLD.size != size:
        raise BadInput(
            f"the launcher that started these {size} ranks does not match the MPI library ({vendor}). "
            f"Use the mpirun that comes with {vendor}, or `{_srun(vendor)}`"
        )
    return mpi


@contextmanager
def _ranks(mpi: Any) -> Iterator[Workers | None]:
    """On rank 0, the other ranks as its workers. Those run tasks until it is done, and then get None."""
    from mpi4py.futures import MPICommExecutor

    world = mpi.COMM_WORLD
    node = world.Split_type(mpi.COMM_TYPE_SHARED)
    neighbours = node.size
    node.Free()
    with thread_share(neighbours), signals.handled(worker=world.rank > 0):
        workers = None
        try:
            import_module("harness.execution.scheduler")
            with MPICommExecutor(world, root=0) as executor:
                if executor is not None:
                    workers = Workers(cast(Executor, executor), world.size - 1, are_ranks=True)
                try:
                    yield workers
                finally:
                    if workers and workers.busy:
                        # Ranks cannot be called back from a run, and a clean shutdown would wait for it.
                        _abort(world, sys.exception())
        except Exception as error:
            if workers is None:
                _abort(world, error)
            raise


def _abort(world: Any, error: BaseException | None) -> None:
    """Print the error, and end every rank."""
    if isinstance(error, EXPECTED):
        print(f"error: {message_of(error)}", file=sys.stderr)
    elif isinstance(error, Exception):
        traceback.print_exception(error)
    sys.stdout.flush()
    sys.stderr.flush()
    ends_in_order()
    world.Abort(1)


@contextmanager
def open_workers(count: int | None) -> Iterator[Workers | None]:
    """The MPI ranks if a launcher started this process, or else `count` local processes.

    Every rank must enter this. A worker rank runs tasks until the master is done, and then gets None.
    """
    if count is not None and count < 1:
        raise BadInput(f"workers must be at least 1, not {count}")
    size = launched_size()
    if size > 1:
        mpi = _started_mpi(size)
        if count is not None and count > 1:
            raise BadInput("under mpirun or srun the ranks are the workers. Leave out --workers")
    with _ranks(mpi) if size > 1 else _local(count) as workers:
        try:
            yield workers
        finally:
            release()


@contextmanager
def _local(count: int | None) -> Iterator[Workers]:
    with signals.handled(), local_workers(count) as workers:
        yield workers


if __name__ == "__main__":
    try:
        print(_srun(_mpi_module().get_vendor()[0]))
    except BadInput as error:
        sys.exit(str(error))
