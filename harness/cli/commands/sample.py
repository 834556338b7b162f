import sys
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.parameters import argument, option
from harness.errors import BadInput


def command(
    inputs: Annotated[Path, argument("FILE", "A file of inputs, or a study with one problem.")],
    count: Annotated[int, option("N", "How many points to write.", "--count", "-n")],
    design: Annotated[
        str | None, option("NAME", "sobol, lhs or random. The default is the study's, or sobol.")
    ] = None,
    seed: Annotated[int | None, option("N", "The default is the study's first, or 0.")] = None,
    outputs: Annotated[
        list[str] | None, option("COLUMN", "Add an empty column to fill in.", "--output")
    ] = None,
    extend: Annotated[
        Path | None, option("TABLE", "Write the points that follow those of this table.")
    ] = None,
    auto: Annotated[
        bool,
        typer.Option(
            "--auto", help="Write the points that auto would choose next, given that table's results."
        ),
    ] = False,
    out: Annotated[Path | None, option("FILE", "A new CSV file. The default is standard output.")] = None,
) -> None:
    """Write a design as CSV, to run the model by hand and then use `pce fit`."""
    from harness.user_data.design import Sample
    from harness.user_data.inputs import InputsFile
    from problems.tables import read_table

    file = InputsFile.read(inputs)
    earlier = read_table(extend, file.keys) if extend else None
    sample = Sample.of(file, file.declared(earlier)[1], count, design, seed)
    if auto:
        from harness.user_data.next_round import next_round

        text, runs = next_round(sample, earlier, outputs or ())
    else:
        sample = sample.after(earlier) if earlier else sample
        text = sample.text(outputs or ())
        runs = (
            f"Runs {sample.start + 1:,} to {sample.start + count:,} of the {sample.design} design with seed "
            f"{sample.seed}"
        )
    header = next(text)
    if out is None:
        sys.stdout.writelines(chain([header], text))
        return
    try:
        with ExitStack() as undo, out.open("x", encoding="utf-8") as new:
            # Part of a design would pass for a whole one.
            undo.callback(out.unlink)
            new.writelines(chain([header], text))
            new.flush()
            undo.pop_all()
    except FileExistsError:
        raise BadInput(f"{out} exists, and may hold results. Give --out a new name") from None
    except OSError as error:
        raise BadInput(f"cannot write {out}: {error.strerror}") from None
    print(f"{runs} are in {out}")
