from pathlib import Path
from typing import Annotated

from harness.cli import analysis_options as options
from harness.cli.parameters import option


def command(
    folders: options.Folders,
    out: Annotated[
        Path | None, option("DIR", "Where to write. The default is the first results folder.")
    ] = None,
    title: Annotated[str | None, option("TEXT", "The page's title.")] = None,
    reference: options.Reference = None,
    tolerance: options.Tolerance = "1%",
    confidence: options.Confidence = "90%",
    error: options.Error = None,
    weight: options.Weight = 1.0,
    thresholds: options.Thresholds = None,
    problems: options.Problems = None,
    outputs: options.Outputs = None,
    figures: options.FigureFiles = True,
) -> None:
    """Write an HTML report with figures, also while a study runs."""
    analysis = options.read_analysis(
        folders, reference, tolerance, confidence, error, weight, thresholds, problems, outputs
    )
    from harness.cli import terminal
    from harness.cli.report_console import print_blocks
    from harness.report import answer, comparisons, write_report
    from harness.wording import counted

    report = write_report(analysis, out or analysis.sources[0].folder, title, figures)
    console = terminal.console()
    for section in (answer, comparisons):
        print_blocks(console, report.sections.get(section.TITLE, []))
    saved = report.figures
    files = f", and {counted(len(saved), 'figure')} in {saved[0].parent}" if saved else ""
    console.say(f"\nThe report is in {report.page}{files}")
