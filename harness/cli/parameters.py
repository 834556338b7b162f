"""Short forms of typer's declarations of arguments and options."""

from typing import Any

import typer


def argument(metavar: str, help: str) -> Any:
    """A required argument of a command, for use in `Annotated`."""
    return typer.Argument(metavar=metavar, help=help, show_default=False)


def option(metavar: str, help: str, *flags: str, **rules: Any) -> Any:
    """An option that takes a value, for use in `Annotated`. The default flag is the parameter's name."""
    return typer.Option(*flags, metavar=metavar, help=help, **rules)
