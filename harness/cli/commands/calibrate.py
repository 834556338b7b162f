import json
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.analysis_options import FigureFiles, FitProblem, FitSeed, FitSolver, SurrogateSource
from harness.cli.commands import AsJson
from harness.errors import BadInput, StudyFailed
from harness.storage.out_folder import beside


def _measured(options: list[str]) -> dict[str, list[float]]:
    found: dict[str, list[float]] = {}
    for option in options:
        name, _, text = (part.strip() for part in option.rpartition("="))
        if re.fullmatch(r"[-+]?\d+,\d+", text):
            raise BadInput(f"--measured {option}: write one number with a point, or two with a space between")
        try:
            values = [float(word) for word in re.split(r"[,\s]+", text)]
        except ValueError:
            values = []
        if not (name and values):
            raise BadInput(f"--measured must look like stress=1.5 or stress=1.5,1.6,1.4, not {option!r}")
        found.setdefault(name, []).extend(values)
    return found


def _noise(options: list[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, _, level in (option.rpartition("=") for option in options):
        if found.setdefault(name.strip() or "*", level) != level:
            raise BadInput(f"--noise is given twice for {name or 'all outputs'}. Name each, as in stress=2%")
    return found


def command(
    source: SurrogateSource,
    table: Annotated[
        Path | None,
        typer.Argument(metavar="[TABLE]", help="Measurements: a column per output, and a row per repeat."),
    ] = None,
    measured: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUES", help="An output's value, or repeats as 1.5,1.6. May be repeated."
        ),
    ] = None,
    noise: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]LEVEL", help="The std of one measurement: 0.05, 2% or 2%+0.05. May be repeated."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write. For lab.csv the default is lab.calibration."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The chains' seed.")] = 0,
    ess: Annotated[
        int, typer.Option(metavar="N", help="The effective samples that each input needs.")
    ] = 1000,
    max_steps: Annotated[int, typer.Option(metavar="N", help="The most steps of each chain.")] = 20_000,
    surrogate_error: Annotated[bool, typer.Option(help="Allow for the surrogate's own error.")] = True,
    problem: FitProblem = None,
    solver: FitSolver = None,
    fit_seed: FitSeed = None,
    figures: FigureFiles = True,
    as_json: AsJson = False,
) -> None:
    """Infer the inputs from measured outputs, on the surrogate."""
    if not (table or measured):
        raise BadInput("give a table of measurements, or --measured NAME=VALUE")
    values, levels = _measured(measured or []), _noise(noise or [])
    from harness.api.calibration import infer
    from harness.api.surrogates import load_surrogates
    from harness.cli import terminal
    from harness.cli.report_console import print_blocks
    from harness.report import calibration as page

    results = load_surrogates(source, problem, solver, fit_seed)
    if not (out or as_json):
        given = table or source
        out = source / "calibration" if given.is_dir() else beside(given, ".calibration")
    if out:
        page.check_folder(out)
    with terminal.console(sys.stderr).status("finding the modes") as status:
        posterior = infer(
            results, table, values, levels, seed, ess, max_steps, surrogate_error, status.update
        )
    console = terminal.console(sys.stderr if as_json else None)
    try:
        if as_json:
            print(json.dumps(posterior.record(), allow_nan=False), flush=True)
        else:
            print_blocks(console, page.terminal_blocks(posterior))
    finally:  # The samples are kept even after `| head`.
        if out:
            written = posterior.write(out, figures)
            console.print(
                f"The plots are in {written}, and the samples in {out / page.SAMPLES}", soft_wrap=True
            )
    if not posterior.converged:
        raise StudyFailed("the chains have not converged")
