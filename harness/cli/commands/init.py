import shlex
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.parameters import argument


def command(
    kind: Annotated[str, argument("KIND", "python, command or openfoam.")],
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write it.")] = Path(),
) -> None:
    """Write a small working study to start from."""
    from harness.cli.starter import write_starter

    for path in write_starter(kind, folder):
        print(f"wrote {path}")
    study = shlex.quote(str(folder / "study.toml"))
    print(f"\nNext:\n  pce check {study}\n  pce run {study}")
