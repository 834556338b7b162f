"""The options that the commands on stored results share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.errors import BadInput

if TYPE_CHECKING:
    from harness.analysis import Analysis

Folders = Annotated[
    list[Path], typer.Argument(metavar="DIR...", help="One or more results folders.", show_default=False)
]
Reference = Annotated[
    str | None, typer.Option(metavar="SOLVER", help="Measure errors against this solver of the study.")
]
Tolerance = Annotated[str, typer.Option(metavar="SHARE", help="The largest acceptable error, as 0.02 or 2%.")]
Confidence = Annotated[str, typer.Option(metavar="SHARE", help="The share of seeds that must meet it.")]
Error = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="What the tolerance applies to: moment_error (the larger of the next two), mean_error, "
        "std_error, sobol_error, true_error or cv_error.",
    ),
]
Weight = Annotated[float, typer.Option(metavar="LAMBDA", help="The robust objective is mean + LAMBDA * std.")]
Thresholds = Annotated[
    list[str] | None,
    typer.Option(
        "--threshold", metavar="[OUTPUT=]VALUE", help="Give the chance of exceeding it. May be repeated."
    ),
]
Problems = Annotated[list[str] | None, typer.Option("--problem", metavar="NAME", help="Only this problem.")]
Outputs = Annotated[list[str] | None, typer.Option("--output", metavar="NAME", help="Only this output.")]
FitProblem = Annotated[str | None, typer.Option(metavar="NAME", help="One of the study's problems.")]
FitSolver = Annotated[
    str | None, typer.Option(metavar="NAME", help="One of its solvers. The default predicts best.")
]
FitSeed = Annotated[
    int | None, typer.Option(metavar="N", help="One of its seeds. The default has the median error.")
]
SurrogateSource = Annotated[
    Path, typer.Argument(metavar="SOURCE", help="A results folder, or a file from save_surrogate.")
]
FigureFiles = Annotated[bool, typer.Option(help="Also save each figure as PNG and PDF.")]


def _number(text: str, option: str, example: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise BadInput(f"{option} must look like {example}, not {text!r}") from None


def share(text: str, option: str) -> float:
    return _number(text.removesuffix("%"), option, "0.05 or 5%") / (100 if text.endswith("%") else 1)


def read_analysis(
    folders: list[Path],
    reference: str | None,
    tolerance: str,
    confidence: str,
    error: str | None,
    weight: float,
    thresholds: list[str] | None,
    problems: list[str] | None,
    outputs: list[str] | None,
) -> Analysis:
    from harness.analysis import Goal, analyse

    limits: dict[str, tuple[float, ...]] = {}
    for output, _, value in (text.rpartition("=") for text in thresholds or ()):
        limits[output] = (*limits.get(output, ()), _number(value, "--threshold", "350 or weight=350"))
    goal = Goal(share(tolerance, "--tolerance"), share(confidence, "--confidence"), error, weight, limits)
    return analyse(*folders, goal=goal, reference=reference, problems=problems or (), outputs=outputs or ())
