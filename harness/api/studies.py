"""Running a study file, and loading its results, as tables."""

import signal
import warnings
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import BadInput, StudyFailed
from harness.execution.backends.mpi import open_workers
from harness.execution.resume import Options
from harness.execution.runner import default_folder, run_study
from harness.storage.result_rows import data_frame, result_rows
from harness.storage.store import Store
from harness.storage.unfinished import failed_outputs
from harness.study.reader import read_study

if TYPE_CHECKING:
    import pandas as pd


class _Warnings:
    def notice(self, message: str) -> None:
        warnings.warn(message, skip_file_prefixes=(str(Path(__file__).parents[1]),))

    def remark(self, message: str) -> None: ...

    def progress(self, cells_done: int, cells: int, runs: int, failed_runs: int) -> None: ...


def run(
    study: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    workers: int | None = None,
    shard: tuple[int, int] = (0, 1),
    retry_failed: bool = False,
    runs_still_hold: bool = False,
    spot_check: bool = True,
) -> pd.DataFrame:
    """Run or resume a study file, as `pce run` does, and return a row per cell and output.

    Cells that cannot be fitted give a warning, and a row with their `error`. If the study is stopped, or
    no cell succeeds, `StudyFailed` is raised. Under `mpirun` every rank calls this and gets the table.
    """
    store = Store(default_folder(Path(study)) if out is None else Path(out))
    options = Options(shard, retry_failed, runs_still_hold, spot_check)
    with open_workers(workers) as pool:
        outcome = pool and run_study(read_study(Path(study)), store, pool, _Warnings(), options)
        if outcome and outcome.error:
            if outcome.signal == signal.SIGINT:
                raise KeyboardInterrupt(outcome.error)
            if outcome.signal or not any(outcome.records.is_done(cell.key) for cell in outcome.cells):
                raise StudyFailed(outcome.error)
            warnings.warn(outcome.error, stacklevel=2)
    if outcome:
        for message in failed_outputs(outcome.records, outcome.cells):
            warnings.warn(message, stacklevel=2)
        return data_frame(result_rows(outcome.records, outcome.cells))
    with suppress(BadInput):  # The master says what went wrong.
        return data_frame(result_rows(store.read_study()))
    return data_frame([])


def load(folder: str | PathLike[str]) -> pd.DataFrame:
    """The results in a folder, as `run` returns them. The study may still be running."""
    return data_frame(result_rows(Store(Path(folder)).read_study()))
