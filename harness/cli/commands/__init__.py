"""One module for each `pce` command, whose function `command` has the help text as its docstring.

Each imports the rest of the program only when it runs, so that `pce --help` is quick.
"""

from pathlib import Path
from typing import Annotated

import typer

from harness.cli.parameters import argument, option

StudyFile = Annotated[Path, argument("STUDY", "A study file.")]
ResultsFolder = Annotated[Path, argument("DIR", "A results folder.")]
OutFolder = Annotated[
    Path | None, option("DIR", "The results folder. For study.toml the default is study.results.", "--out")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Run the failed runs again.")]
RunsStillHold = Annotated[
    bool, typer.Option("--runs-still-hold", help="The model's changes alter no result: keep its runs.")
]
NoSpotCheck = Annotated[bool, typer.Option("--no-spot-check", help="Repeat no stored run to check it.")]
