import shutil
from pathlib import Path
from typing import Annotated

from harness.cli import analysis_options as options
from harness.cli.parameters import option
from harness.errors import BadInput, StudyFailed
from harness.wording import counted


def command(
    folders: options.Folders,
    out: Annotated[
        Path | None, option("DIR", "Where to write. The default is export in the results folder.")
    ] = None,
    show: Annotated[
        str | None, option("TABLE", "Print one table, such as medians or cheapest, and write nothing.")
    ] = None,
    reference: options.Reference = None,
    tolerance: options.Tolerance = "1%",
    confidence: options.Confidence = "90%",
    error: options.Error = None,
    weight: options.Weight = 1.0,
    thresholds: options.Thresholds = None,
    problems: options.Problems = None,
    outputs: options.Outputs = None,
) -> None:
    """Write the results, the runs and the statistics across seeds as CSV."""
    if show and out:
        raise BadInput("--show writes no file, so it cannot go with --out")
    analysis = options.read_analysis(
        folders, reference, tolerance, confidence, error, weight, thresholds, problems, outputs
    )
    from harness.analysis import table
    from harness.analysis.spreadsheet import as_text, export

    if show:
        if len(found := table(analysis, show)):
            print(as_text(found, shutil.get_terminal_size((250, 0)).columns))
        elif "sobol" in show and any(case.dependent for case in analysis.cases):
            print(f"The inputs are correlated, so the table is {show.replace('sobol', 'kucherenko')}.")
        else:
            print("The table is empty.")
        return
    if not (written := export(analysis, out or analysis.sources[0].folder / "export")):
        raise StudyFailed("there is nothing to export yet: no run has ended")
    for path, rows in written.items():
        print(f"{path}: {counted(rows, 'row')}")
    if waiting := sum(source.waiting for source in analysis.sources):
        print(f"The study is not finished: there is no result yet for {counted(waiting, 'cell')}.")
