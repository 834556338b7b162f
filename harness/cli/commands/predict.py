from pathlib import Path
from typing import Annotated

import typer

from harness.cli.analysis_options import FitProblem, FitSeed, FitSolver, Outputs, SurrogateSource, share
from harness.cli.commands import AsJson
from harness.cli.parameters import argument, option
from harness.errors import BadInput


def command(
    source: SurrogateSource,
    table: Annotated[Path, argument("TABLE", "The points, with a column for each input.")],
    out: Annotated[Path | None, option("FILE", "Where to write. The default is standard output.")] = None,
    outputs: Outputs = None,
    level: Annotated[str, option("SHARE", "The intervals' level: 0.9 or 90%.")] = "95%",
    gradient: Annotated[bool, typer.Option("--gradient", help="Add the derivatives by each input.")] = False,
    problem: FitProblem = None,
    solver: FitSolver = None,
    seed: FitSeed = None,
    as_json: AsJson = False,
) -> None:
    """Predict the outputs at a table's points, with intervals, and without the model."""
    if not 0 < (coverage := share(level, "--level")) < 1:
        raise BadInput(f"--level must lie between 0 and 1, as 0.9 or 90% does, not {level}")
    if out and out.resolve() == table.resolve():
        raise BadInput(f"--out would replace the table {table}. Give it a new name")
    from harness.api.surrogates import load_surrogates
    from harness.cli.prediction import predict_table
    from harness.study.settings import choose

    results = load_surrogates(source, problem, solver, seed)
    names = [choose(name, results, "output", "--output") for name in outputs or results]
    predict_table({name: results[name] for name in names}, table, out, coverage, gradient, as_json)
