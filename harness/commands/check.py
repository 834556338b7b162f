from typing import Annotated

import typer

from harness.commands import OutFolder, StudyFile


def command(
    study: StudyFile,
    out: OutFolder = None,
    draws: Annotated[
        int, typer.Option(metavar="N", min=1, help="Shapes to try in a morphing box. None is solved.")
    ] = 400,
) -> None:
    """Validate a study, run each problem's nominal point, and estimate the cost."""
    from harness import terminal
    from harness.execution.supervisor import supervised

    with supervised("The check did not finish"), terminal.reserved_stdout() as stdout:
        from harness.check import check_study
        from harness.runner import default_folder
        from harness.storage.store import Store
        from harness.study.reader import read_study

        check_study(read_study(study), Store(out or default_folder(study)), terminal.console(stdout), draws)
