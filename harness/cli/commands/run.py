import gc
import json
import re
from contextlib import closing
from typing import Annotated

import typer

from harness.cli.commands import AsJson, NoSpotCheck, OutFolder, RetryFailed, RunsStillHold, StudyFile
from harness.cli.parameters import option
from harness.errors import RESUME_ADVICE, BadInput, StudyFailed


def _parse_shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)):
        raise BadInput(f"--shard must look like 0/4, not {text!r}")
    return int(match[1]), int(match[2])


def command(
    study: StudyFile,
    out: OutFolder = None,
    workers: Annotated[int | None, option("N", "Run on N local processes.")] = None,
    shard: Annotated[str, option("I/N", "Run only share I of N. I counts from 0.")] = "0/1",
    as_json: AsJson = False,
    retry_failed: RetryFailed = False,
    runs_still_hold: RunsStillHold = False,
    no_spot_check: NoSpotCheck = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the cells and a bound on the runs.")
    ] = False,
) -> None:
    """Run or resume a study. Under mpirun or srun, the ranks share the work."""
    from harness.cli import terminal
    from harness.execution.backends.mpi import launched_size, open_workers
    from harness.execution.watchdog import supervised

    part = _parse_shard(shard)
    with (
        supervised(RESUME_ADVICE, restart=launched_size() == 1),
        terminal.reserved_stdout() as stdout,
        open_workers(workers) as pool,
    ):
        if pool is None:
            return
        from harness.cli.dry_run import dry_run_rows, print_dry_run
        from harness.cli.summary import print_summary
        from harness.execution.resume import Options, Resumption
        from harness.execution.runner import default_folder, run_study
        from harness.storage.result_rows import result_rows
        from harness.storage.store import Store
        from harness.study.reader import read_study
        from harness.wording import counted

        # Frozen objects are not collected at exit, which saves about a tenth of a small study's time.
        # The model is loaded afterwards, so that its open files are still flushed.
        gc.freeze()
        checked, folder, console = read_study(study), out or default_folder(study), terminal.console(stdout)
        options = Options(part, retry_failed, runs_still_hold, not no_spot_check)
        if dry_run:
            resumption = Resumption(checked, Store(folder), options)
            if as_json:
                print(json.dumps(dry_run_rows(resumption)), file=stdout)
            else:
                print_dry_run(console, resumption)
            return
        with closing(terminal.Progress()) as progress:
            outcome = run_study(checked, Store(folder), pool, progress, options)
        if as_json:
            print(json.dumps(result_rows(outcome.records, outcome.cells), allow_nan=False), file=stdout)
        elif not (outcome.signal and outcome.error):
            print_summary(console, outcome.records, outcome.cells)
            place = f"in {folder / 'results.h5'}" if part[1] == 1 else f"in {folder}, for `pce merge` to join"
            console.say(f"{counted(outcome.new_runs, 'new model run')}. Results are {place}")
        if outcome.error:
            raise StudyFailed(outcome.error)
