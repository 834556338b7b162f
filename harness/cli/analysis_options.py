"""The options that the commands on stored results share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.parameters import argument, option
from harness.errors import BadInput

if TYPE_CHECKING:
    from harness.analysis import Analysis

Folders = Annotated[list[Path], argument("DIR...", "One or more results folders.")]
Reference = Annotated[str | None, option("SOLVER", "Measure errors against this solver of the study.")]
Tolerance = Annotated[str, option("SHARE", "The largest acceptable error, as 0.02 or 2%.")]
Confidence = Annotated[str, option("SHARE", "The share of seeds that must meet it.")]
Error = Annotated[
    str | None,
    option(
        "NAME",
        "What the tolerance applies to: moment_error (the larger of the next two), mean_error, "
        "std_error, sobol_error, true_error or cv_error.",
    ),
]
Weight = Annotated[float, option("LAMBDA", "The robust objective is mean + LAMBDA * std.")]
Thresholds = Annotated[
    list[str] | None,
    option("[OUTPUT=]VALUE", "Give the chance of exceeding it. May be repeated.", "--threshold"),
]
Problems = Annotated[list[str] | None, option("NAME", "Only this problem.", "--problem")]
Outputs = Annotated[list[str] | None, option("NAME", "Only this output.", "--output")]
FitProblem = Annotated[str | None, option("NAME", "One of the study's problems.")]
FitSolver = Annotated[str | None, option("NAME", "One of its solvers. The default predicts best.")]
FitSeed = Annotated[int | None, option("N", "One of its seeds. The default has the median error.")]
SurrogateSource = Annotated[Path, argument("SOURCE", "A results folder, or a file from save_surrogate.")]
FigureFiles = Annotated[bool, typer.Option(help="Also save each figure as PNG and PDF.")]


def _number(text: str, flag: str, example: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise BadInput(f"{flag} must look like {example}, not {text!r}") from None


def share(text: str, flag: str) -> float:
    """A fraction, from text such as 0.05 or 5%. `flag` names the option in an error message."""
    return _number(text.removesuffix("%"), flag, "0.05 or 5%") / (100 if text.endswith("%") else 1)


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
    """The analysis of results folders that the options of `pce report` and `pce export` ask for."""
    from harness.analysis import Goal, analyse

    limits: dict[str, tuple[float, ...]] = {}
    for output, _, value in (text.rpartition("=") for text in thresholds or ()):
        limits[output] = (*limits.get(output, ()), _number(value, "--threshold", "350 or weight=350"))
    goal = Goal(share(tolerance, "--tolerance"), share(confidence, "--confidence"), error, weight, limits)
    return analyse(*folders, goal=goal, reference=reference, problems=problems or (), outputs=outputs or ())
