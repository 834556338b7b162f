from pathlib import Path
from typing import Annotated

from harness.cli import analysis_options as options
from harness.cli.parameters import argument, option
from harness.errors import BadInput


def command(
    folder: Annotated[Path, argument("DIR", "The results folder of an OpenFOAM study.")],
    out: Annotated[
        Path | None, option("DIR", "Where to write. The default is fields in the results folder.")
    ] = None,
    quantiles: Annotated[
        list[str] | None, option("SHARE", "May be repeated. The default is 5% and 95%.", "--quantile")
    ] = None,
    at: Annotated[
        list[str] | None, option("INPUT=VALUE", "Also predict there. Other inputs take their medians.")
    ] = None,
    outputs: options.Outputs = None,
    problem: options.FitProblem = None,
    solver: options.FitSolver = None,
    seed: options.FitSeed = None,
) -> None:
    """Write the statistics of OpenFOAM fields as a case that ParaView opens."""
    shares = [options.share(text, "--quantile") for text in quantiles or ("5%", "95%")]
    if not all(0 < share < 1 for share in shares):
        raise BadInput("--quantile must lie between 0 and 1, as 0.9 or 90% does")
    from harness.analysis import analyse
    from harness.cli.case_fields import write_fields

    analysis = analyse(folder, problems=[problem] if problem else (), outputs=outputs or ())
    opener, written = write_fields(
        analysis, out or analysis.sources[0].folder / "fields", shares, at or (), solver, seed
    )
    for output, names in written.items():
        print(f"{output}: {', '.join(names[:8])}{f' and {len(names) - 8} more' if len(names) > 8 else ''}")
    print(f"Open {opener} in ParaView.")
