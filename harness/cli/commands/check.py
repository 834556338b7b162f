from typing import Annotated

from harness.cli.commands import OutFolder, StudyFile
from harness.cli.parameters import option


def command(
    study: StudyFile,
    out: OutFolder = None,
    draws: Annotated[int, option("N", "Shapes to try in a morphing box. None is solved.", min=1)] = 400,
) -> None:
    """Validate a study, run each problem's nominal point, and estimate the cost."""
    from harness.cli import terminal
    from harness.execution.watchdog import supervised

    with supervised("The check did not finish"), terminal.reserved_stdout() as stdout:
        from harness.cli.check import check_study
        from harness.execution.runner import default_folder
        from harness.storage.store import Store
        from harness.study.reader import read_study

        check_study(read_study(study), Store(out or default_folder(study)), terminal.console(stdout), draws)
