"""The `pce` command. Each module of `harness.commands` is one of its subcommands."""

import atexit
import gc
import os
import pkgutil
import sys
import threading
from importlib import import_module

import typer

from harness import commands
from harness.errors import BadInput, StudyFailed

_ALLOCATIONS_PER_COLLECTION = 100_000


def application() -> typer.Typer:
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


def main() -> None:
    status = 0
    # Imports make many objects and no garbage, and the default threshold would have it sought throughout.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
    try:
        application()(prog_name="pce")
    except (BadInput, StudyFailed, MemoryError) as error:
        print(f"error: {str(error) or 'out of memory'}", file=sys.stderr, flush=True)
        status = 2 if isinstance(error, BadInput) else 1
        _leave_behind_fits(status)
    sys.exit(status)


def _leave_behind_fits(status: int) -> None:
    """A fit cannot be interrupted in its thread, and Python would wait for it before exiting."""
    for thread in threading.enumerate():
        if thread.name.startswith("solver"):
            thread.join(0.5)
            if thread.is_alive():
                os._exit(status)
