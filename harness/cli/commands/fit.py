import json
import sys
import textwrap
from os.path import relpath
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.commands import AsJson
from harness.cli.parameters import argument, option
from harness.storage.out_folder import beside


def command(
    table: Annotated[Path, argument("TABLE", "A table with a row for each run.")],
    second: Annotated[
        Path | None, argument("[OUTPUTS]", "The outputs, if they are in a table of their own.")
    ] = None,
    inputs: Annotated[
        Path | None,
        option(
            "FILE",
            "A file of inputs.NAME = {...} lines, or a study with one problem. By default one is proposed.",
        ),
    ] = None,
    outputs: Annotated[
        list[str] | None,
        option("COLUMN", "May be repeated. The default is every other column of results.", "--output"),
    ] = None,
    fields: Annotated[
        list[str] | None,
        option("[NAME=]PATTERN", "Fit the columns that match, such as 'p_*', as one field.", "--field"),
    ] = None,
    solvers: Annotated[
        list[str] | None, option("NAME", "May be repeated. The default is auto.", "--solver")
    ] = None,
    settings: Annotated[
        list[str] | None, option("KEY=VALUE", "A setting of the solver, such as degree=3.", "--set")
    ] = None,
    columns: Annotated[
        str | None, option("A,B,...", "The names of all columns, for a table with no header.")
    ] = None,
    out: Annotated[
        Path | None, option("DIR", "The results folder. For runs.csv the default is runs.results.")
    ] = None,
    report: Annotated[
        bool | None,
        typer.Option(
            help="Write the HTML report. That is the default, except with --json.", show_default=False
        ),
    ] = None,
    workers: Annotated[
        int | None, option("N", "Fit the outputs on N processes. The default is all cores.", min=1)
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a table of runs that you already have, and write the report."""
    from harness.cli import terminal
    from harness.cli.summary import print_summary
    from harness.storage.result_rows import result_rows
    from harness.storage.store import Store
    from harness.user_data.fitting import fit_table, read_runs, read_solvers, runs_of
    from harness.user_data.further_runs import write_further_runs
    from harness.user_data.inputs import InputsFile
    from harness.user_data.outputs import named_columns
    from harness.user_data.proposed_inputs import proposed_inputs, write_proposal
    from harness.user_data.run_table import read_run_table

    chosen = read_solvers(solvers or (), settings or ())
    names = [name.strip() for name in columns.split(",")] if columns else []
    folder = out or beside(table, ".results")
    console, outputs, fields = terminal.console(sys.stderr if as_json else None), outputs or [], fields or []
    proposal = folder.absolute().with_name(f"{table.stem}.inputs.toml")
    if inputs or proposal.exists():
        if not inputs:
            console.warn(
                f"The inputs are those of {relpath(proposal)}. Delete it to have them proposed again."
            )
        runs = read_runs(table, inputs or proposal, outputs, fields, names, second)
    else:
        read, results = read_run_table(table, second, (), outputs, names)
        lines = proposed_inputs(read, results + named_columns(read, outputs, fields))
        write_proposal(lines, table, proposal)
        shown = "".join(f"\n  {textwrap.shorten(line, 200, placeholder=' …')}" for line in lines)
        console.warn(
            "No --inputs are given, so these are assumed. Check and edit them in "
            f"{relpath(proposal)}:{shown}\n"
        )
        runs = runs_of(read, InputsFile.read(proposal), outputs, fields)
    store = Store(folder)
    with terminal.console(sys.stderr).status(f"Fitting {len(runs.given.z):,} runs"):
        records = fit_table(runs, chosen, store, workers)
    further = write_further_runs(records, runs.space, store.folder)
    try:
        if as_json:
            print(json.dumps(result_rows(records), allow_nan=False), flush=True)
            for note in runs.notes:
                console.warn(note)
        else:
            print_summary(console, records, list(records.history[-1].plan.cells()))
            console.say(f"Results are in {relpath(store.results)}")
        if further:
            console.say(f"Runs that would show what the table cannot are in {relpath(further)}")
    finally:
        # An earlier fit's report would pass for this one's, so it is renewed even after `| head`.
        if report or (report is None and (not as_json or (store.folder / "report.html").exists())):
            from harness.analysis import analyse
            from harness.report import write_report

            page = write_report(analyse(store.folder), store.folder).page
            console.say(f"The report is in {relpath(page)}")
