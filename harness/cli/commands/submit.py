from dataclasses import replace
from typing import Annotated

import typer

from harness.cli.commands import NoSpotCheck, OutFolder, RetryFailed, RunsStillHold, StudyFile


def command(
    context: typer.Context,
    study: StudyFile,
    out: OutFolder = None,
    ranks: Annotated[int | None, typer.Option(help="MPI ranks of the job, or of each array task.")] = None,
    array: Annotated[int | None, typer.Option(help="Split the study over this many array tasks.")] = None,
    partition: Annotated[str | None, typer.Option(help="The partition.")] = None,
    account: Annotated[str | None, typer.Option(help="The account to charge.")] = None,
    time: Annotated[str | None, typer.Option(help="The wall time, as sbatch takes it.")] = None,
    modules: Annotated[
        list[str] | None, typer.Option("--module", help="A module to load. Repeatable.")
    ] = None,
    launcher: Annotated[str | None, typer.Option(help="What starts the ranks, such as mpirun.")] = None,
    options: Annotated[list[str] | None, typer.Option("--option", help="A further sbatch option.")] = None,
    drain: Annotated[int | None, typer.Option(help="Start no run this many seconds before the end.")] = None,
    retry_failed: RetryFailed = False,
    runs_still_hold: RunsStillHold = False,
    no_spot_check: NoSpotCheck = False,
    only_print: Annotated[
        bool, typer.Option("--print", help="Print the batch script, and send nothing.")
    ] = False,
) -> None:
    """Send a study to SLURM, as one MPI job or as an array. Options override its [slurm] section."""
    from harness.execution.resume import Options
    from harness.execution.runner import default_folder
    from harness.slurm.submission import Submission
    from harness.storage.store import Store
    from harness.study.reader import read_study
    from harness.study.settings import build
    from harness.study.slurm_section import SlurmSettings

    checked = read_study(study)
    section = checked.slurm.model_dump()
    for key, value in context.params.items():
        if key in section and value is not None:
            # Modules and sbatch options are added to those of the study file.
            section[key] = [*section[key], *value] if isinstance(section[key], list) else value
    site = build(SlurmSettings, section, "submit")
    how = Options((0, 1), retry_failed, runs_still_hold, not no_spot_check)
    submission = Submission(checked, Store(out or default_folder(study)), site, how)
    if only_print:
        # The results folder may not exist yet, and SLURM makes no folder for its logs.
        print(replace(submission.job, logs="slurm-").run_script(), end="")
        if submission.job.shards:
            typer.echo(f"When the array has ended, run: pce merge {submission.job.out}", err=True)
    else:
        for line in submission.send():
            print(line, flush=True)
