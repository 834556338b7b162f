"""Running a study file into a results folder."""

import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol
from uuid import uuid4

from harness.errors import RESUME_ADVICE
from harness.execution import signals
from harness.execution.backends.local import Workers
from harness.execution.dispatcher import Dispatcher, MemorySink
from harness.execution.resume import Resumption
from harness.execution.scheduler import Scheduler
from harness.storage.records import Records
from harness.storage.store import Journal, Store, remove
from harness.storage.unfinished import unfinished_report
from harness.study.plan import Cell
from harness.study.problem_section import Subject
from harness.study.reader import Study


class Observer(Protocol):
    """What is told of a study's progress, such as a progress bar."""

    def notice(self, message: str) -> None: ...

    def progress(self, cells_done: int, cells: int, runs: int, failed_runs: int) -> None: ...


@dataclass(frozen=True)
class Outcome:
    """How `run_study` ended, with all that the results folder then holds."""

    records: Records
    cells: list[Cell]
    """The cells of this shard."""
    new_runs: int
    signal: signal.Signals | None
    error: str | None
    """Why the study is not complete."""


class _FolderSink(Journal, MemorySink):
    """A sink that saves to the journal of a results folder."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._prepared: set[str] = set()

    def new_log(self) -> Path:
        return self.store.logs / f"{uuid4().hex}.jsonl"

    def retire(self, log: Path | None) -> None:
        self.obsolete_logs += [log] if log else []

    def prepare(self, subject: Subject) -> None:
        if subject.key not in self._prepared:
            with signals.interruptible():
                subject.model.prepare(self.store.work(subject.key))
            self._prepared.add(subject.key)


def default_folder(study: Path) -> Path:
    """The results folder of a study file: study.results for study.toml."""
    return study.with_suffix(".results")


def run_study(
    study: Study,
    store: Store,
    workers: Workers,
    observer: Observer,
    shard: tuple[int, int],
    retry_failed: bool,
) -> Outcome:
    """Run the cells that the results folder lacks, and save runs and results as they come.

    Args:
        study: The study to run or resume.
        store: Its results folder.
        workers: Where the model runs.
        observer: What is told of the progress.
        shard: (I, N), to run only share I of N of the groups. With N = 1, results.h5 is written at the end.
        retry_failed: Whether to run the failed runs again.
    """
    resumption = Resumption(study, store, shard, retry_failed)
    resumption.record_study(shard[1])
    jobs, refused = resumption.jobs()
    for notice in resumption.notices:
        observer.notice(notice)
    for reason in dict.fromkeys(result.error for result in refused):
        observer.notice(f"Some cells cannot be fitted, and are recorded as failed: {reason}")
    sink = _FolderSink(store)
    sink.unsaved = resumption.fresh
    for result in refused:
        sink.unsaved.add_result(result)
    sink.save()
    if jobs:
        store.make_ready()

    dispatcher = Dispatcher(workers, sink)
    for stream, runs in resumption.stored.all_runs():
        dispatcher.paces[stream.problem].add(len(runs), float(runs.seconds.sum()))
        if runs.any_crashed:
            dispatcher.crashing.add(stream.problem)
    scheduler = Scheduler(dispatcher, jobs, study.plan.validation, resumption.known_of)
    total = sum(map(len, resumption.groups.values()))
    before = total - sum(len(job.cells) for job in jobs)
    announced = False

    def tick() -> None:
        nonlocal announced
        if signals.received() == signal.SIGUSR1 and not announced:
            observer.notice("SIGUSR1: no more runs start, and those under way are left to finish.")
            announced = True
        done = before + len(scheduler.finished)
        observer.progress(done, total, dispatcher.new_runs, dispatcher.new_failures)

    # At Python's default, a fit in another thread would hold up each message to a worker by 5 ms.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(2e-4)
    try:
        dispatcher.run(scheduler.feed, tick)
    finally:
        sys.setswitchinterval(interval)
        sink.save()
    if not dispatcher.stopping:
        remove(resumption.logs)
    if shard[1] == 1:
        records = store.merge()
    else:
        sink.fold()
        records = store.read()

    cells = [cell for cell in study.plan.cells() if cell.group in resumption.groups]
    error = unfinished_report(records, cells)
    if error and (received := signals.received()):
        error = f"stopped by {received.name}. {RESUME_ADVICE}"
    elif dispatcher.error:
        error = str(dispatcher.error)
    return Outcome(records, cells, dispatcher.new_runs, signals.received(), error)
