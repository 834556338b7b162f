"""The `pce` command. Each module of `harness.cli.commands` is one of its subcommands."""

import atexit
import gc
import os
import pkgutil
import signal
import sys
import threading
from importlib import import_module
from io import TextIOWrapper

import typer

from harness.cli import commands
from harness.errors import EXPECTED, BadInput, message_of
from harness.execution.signals import SECONDS_TO_END

_ALLOCATIONS_PER_COLLECTION = 100_000


def application() -> typer.Typer:
    """The typer application, with every subcommand."""
    app = typer.Typer(
        help="Uncertainty quantification for expensive simulations, by sparse polynomial chaos.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for module in pkgutil.iter_modules(commands.__path__):
        app.command(module.name)(import_module(f"{commands.__name__}.{module.name}").command)
    return app


def _make_streams_safe() -> None:
    """Keep a closed standard stream, or a character that the locale lacks, from ending a command."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # It takes the closed stream's number, which would otherwise go to one of our files.
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
            os.set_inheritable(getattr(sys, name).fileno(), True)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


def main() -> None:
    """Run `pce`. The exit status is 1 if the work failed or is incomplete, and 2 for bad input."""
    status = 0
    # Imports make many objects and no garbage. Collecting less often saves about a tenth of the start-up.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    _make_streams_safe()
    try:
        application()(prog_name="pce")
    except EXPECTED as error:
        print(f"error: {message_of(error)}", file=sys.stderr, flush=True)
        status = 2 if isinstance(error, BadInput) else 1
        _abandon_running_fits(status)
    finally:
        _limit_wait_for_threads()
    sys.exit(status)


def _limit_wait_for_threads() -> None:
    """Set an alarm that ends Python's wait for any thread that a model left running.

    The alarm raises an exception, and does not kill the process, so that MPI is still finalised.
    """

    def give_up(*_: object) -> None:
        print("The model left a thread running, which is now ended.", file=sys.stderr)
        sys.unraisablehook = lambda _: None
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(SECONDS_TO_END)
    atexit.register(signal.alarm, 0)


def _abandon_running_fits(status: int) -> None:
    """Exit at once if a fit is still running in a thread, since it cannot be interrupted."""
    for thread in threading.enumerate():
        if thread.name.startswith("solver"):
            thread.join(0.5)
            if thread.is_alive():
                os._exit(status)
