import shlex
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.parameters import argument, option


def command(
    kind: Annotated[str, argument("KIND", "python, command or openfoam.")],
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write it.")] = Path(),
    case: Annotated[
        Path | None, option("DIR", "With openfoam: write the study for this case of yours.")
    ] = None,
) -> None:
    """Write a small working study to start from."""
    from harness.cli.starter import write_starter

    for path in write_starter(kind, folder, case):
        print(f"wrote {path}")
    study = shlex.quote(str(folder / "study.toml"))
    print(f"\nNext:\n  pce check {study}\n  pce run {study}")
