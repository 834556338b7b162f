"""One module for each `pce` command, whose function `command` has the help text as its docstring.

Each imports the rest of the program only when it runs, so that `pce --help` is quick.
"""

from pathlib import Path
from typing import Annotated, Any

import typer


def argument(metavar: str, help: str) -> Any:
    """A required argument of a command, for use in `Annotated`."""
    return typer.Argument(metavar=metavar, help=help, show_default=False)


def option(metavar: str, help: str, *flags: str, **rules: Any) -> Any:
    """An option that takes a value, for use in `Annotated`. The default flag is the parameter's name."""
    return typer.Option(*flags, metavar=metavar, help=help, **rules)


StudyFile = Annotated[Path, argument("STUDY", "A study file.")]
ResultsFolder = Annotated[Path, argument("DIR", "A results folder.")]
OutFolder = Annotated[
    Path | None, option("DIR", "The results folder. For study.toml the default is study.results.", "--out")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Run the failed runs again.")]
