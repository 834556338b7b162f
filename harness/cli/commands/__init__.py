"""One module for each `pce` command, with a function `command`. They import the rest only when run."""

from pathlib import Path
from typing import Annotated

import typer

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="A study file.", show_default=False)]
ResultsFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.", show_default=False)]
OutFolder = Annotated[
    Path | None,
    typer.Option(
        "--out", metavar="DIR", help="The results folder. For study.toml the default is study.results."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Run the failed runs again.")]
