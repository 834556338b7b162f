"""Running a study file into a results folder."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol
from uuid import uuid4

from harness.errors import RESUME_ADVICE, StudyFailed
from harness.execution import signals
from harness.execution.backends.local import Workers
from harness.execution.checking import SpotCheck
from harness.execution.dispatcher import Dispatcher, MemorySink
from harness.execution.forecast import forecast
from harness.execution.handover import Handover
from harness.execution.resume import Options, Resumption
from harness.execution.scheduler import Scheduler
from harness.execution.validation import SharedValidation, Validations
from harness.reuse.matching import Match
from harness.storage.claims import Claim
from harness.storage.records import Records
from harness.storage.store import Journal, Store, remove
from harness.storage.unfinished import unfinished_report
from harness.study.plan import Cell
from harness.study.problem_section import Subject
from harness.study.reader import Study
from problems.model import ModelError
from problems.usage.ledger import WatchedModel

_POLL_SECONDS = 0.2


class Observer(Protocol):
    """What is told of a study's progress, such as a progress bar."""

    def notice(self, message: str) -> None:
        """Something that the user may want to act on."""

    def remark(self, message: str) -> None:
        """Something that is as it should be."""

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
        self.unprepared: dict[str, Match] = {}

    def new_log(self) -> Path:
        return self.store.logs / f"{uuid4().hex}.jsonl"

    def retire(self, log: Path | None) -> None:
        self.obsolete_logs += [log] if log else []

    def prepare(self, subject: Subject) -> None:
        if match := self.unprepared.get(subject.key):
            if isinstance(subject.model, WatchedModel):
                subject.model.ledger.open(self.store.ledger(match.accepted.ledger), match.comparison.states)
            try:
                with signals.interruptible():
                    subject.model.prepare(self.store.work(subject.work))
            except ModelError as error:
                raise ModelError(f"{subject.title}: {error}") from None
            del self.unprepared[subject.key]


def default_folder(study: Path) -> Path:
    """The results folder of a study file: study.results for study.toml."""
    return study.with_suffix(".results")


@contextmanager
def _alone(store: Store, shard: tuple[int, int], observer: Observer) -> Iterator[None]:
    """Wait until no other command is running any of these groups. Only other shards of N may go on beside."""
    claim = Claim(store.logs, "run", shard, lambda other: other[1] != shard[1] or other[0] == shard[0])
    told = False
    try:
        while rival := claim.take():
            if not told:
                observer.notice(
                    f"Process {rival.process} on {rival.host} is running a study in {store.folder}. Waiting "
                    "for it to end, so that no run is paid for twice."
                )
            if received := signals.received():
                raise StudyFailed(f"stopped by {received.name}, before any run")
            told = True
            time.sleep(_POLL_SECONDS)
        yield
    finally:
        claim.release()


def _said_of(check: SpotCheck) -> str:
    title, verdict = check.match.entry.title, check.verdict
    assert verdict
    repeated = f"{title}: a stored run was repeated" + (f" {check.runs} times" if check.runs > 1 else "")
    if verdict.difference:
        return f"{repeated}, and now {verdict.difference}"
    return f"{repeated}, and agrees" + (" within its noise" if verdict.noise else "")


class _Pass:
    """One pass over the cells that are left. A spot check that fails ends it early."""

    def __init__(
        self, resumption: Resumption, sink: _FolderSink, workers: Workers, observer: Observer
    ) -> None:
        self.resumption, self._sink, self._observer = resumption, sink, observer
        self.dispatcher = dispatcher = Dispatcher(workers, sink)
        for stream, runs in resumption.stored.all_runs():
            dispatcher.paces[stream.problem].add(len(runs), float(runs.seconds.sum()))
            if runs.any_crashed:
                dispatcher.crashing.add(stream.problem)
        self._announced: set[object] = set()

    def _announce(self, message: str) -> None:
        if message not in self._announced:
            self._announced.add(message)
            self._observer.notice(message)

    def _start_checks(self, scheduler: Scheduler, revision: int) -> None:
        dispatcher = self.dispatcher
        for check in self.resumption.checks:
            for match in check.matches:
                key, model = match.entry.key, match.subject.model
                dispatcher.hold(key, match.simulation, self.resumption.unchecked.get(key, []))
                # Only slow runs on several workers gain by going on beside the check.
                is_quick = model.vectorised or dispatcher.paces[key].cheap or dispatcher.workers.in_process
                (scheduler.before_runs if is_quick or match.is_declared else scheduler.before_fits)[key] = (
                    check.passed
                )
            dispatcher.start(check.run(dispatcher, revision))

    def run(self, runs_before: int) -> None:
        resumption, sink, dispatcher = self.resumption, self._sink, self.dispatcher
        revision = resumption.record_study(resumption.options.shard[1])
        jobs, refused = resumption.jobs()
        for line, has_changed in forecast(resumption):
            (self._observer.notice if has_changed else self._observer.remark)(line)
        for result in refused:
            self._announce(f"Some cells cannot be fitted, and are recorded as failed: {result.error}")
            resumption.fresh.add_result(result)
        sink.unsaved, sink.unprepared = resumption.fresh, dict(resumption.matches)
        sink.save()
        if jobs or resumption.checks:
            sink.store.make_ready()
        options = resumption.options
        shared = SharedValidation(sink.store, options.retry_failed) if options.shard[1] > 1 else None
        validations = Validations(dispatcher, resumption.study.plan.validation, resumption.known_of, shared)
        scheduler = Scheduler(dispatcher, jobs, validations)
        self._start_checks(scheduler, revision)
        total = sum(map(len, resumption.groups.values()))
        before = total - sum(len(job.cells) for job in jobs)

        def tick() -> None:
            if signals.received() == signal.SIGUSR1:
                self._announce("SIGUSR1: no more runs start, and those under way are left to finish.")
            while dispatcher.first_unread:
                self._announce(f"The other outputs go on, but a run lacks {dispatcher.first_unread.pop()}")
            done = before + len(scheduler.finished)
            self._observer.progress(done, total, runs_before + dispatcher.new_runs, dispatcher.new_failures)

        # At Python's default, a fit in another thread would hold up each message to a worker by 5 ms.
        interval = sys.getswitchinterval()
        sys.setswitchinterval(2e-4)
        try:
            dispatcher.run(scheduler.feed, tick)
        finally:
            sys.setswitchinterval(interval)
            try:
                sink.save()
            finally:
                validations.close()
        if not dispatcher.stopping:
            remove(resumption.logs)


def _run_passes(
    study: Study, sink: _FolderSink, workers: Workers, observer: Observer, options: Options
) -> tuple[Resumption, int, str | None]:
    """Returns the last pass's resumption, the number of new runs, and the error that stopped it, if any."""
    handover, new_runs = Handover(), 0
    while True:
        resumption = Resumption(study, sink.store, options, handover)
        (one := _Pass(resumption, sink, workers, observer)).run(new_runs)
        dispatcher, refusal = one.dispatcher, None
        new_runs += dispatcher.new_runs
        for check in (check for check in resumption.checks if check.verdict):
            assert check.verdict
            handover.add(check, resumption.matcher, dispatcher.made_beside)
            if not check.verdict.difference:
                observer.remark(f"{_said_of(check)}.")
            elif check.match.is_declared:
                refusal = f"{_said_of(check)}, so the stored runs do not hold. Run without --runs-still-hold"
            else:
                observer.notice(f"{_said_of(check)}. So the model has changed.")
        error = "\n".join(map(str, filter(None, [*dispatcher.unprepared, dispatcher.error]))) or None
        if not dispatcher.draining:
            return resumption, new_runs, error
        if refusal or dispatcher.error or signals.received():
            # The folder's current study must not show the results of the model as it was.
            resumption = Resumption(study, sink.store, replace(options, runs_still_hold=False), handover)
            resumption.record_study(options.shard[1])
            sink.unsaved = resumption.fresh
            sink.save()
            return resumption, new_runs, refusal or error


def run_study(study: Study, store: Store, workers: Workers, observer: Observer, options: Options) -> Outcome:
    """Run the cells that the results folder lacks, and save runs and results as they come.

    Args:
        study: The study to run or resume.
        store: Its results folder. Its results.h5 is written at the end, unless this is one shard of several.
        workers: Where the model runs.
        observer: What is told of the progress.
    """
    sink = _FolderSink(store)
    with _alone(store, options.shard, observer):
        resumption, new_runs, failure = _run_passes(study, sink, workers, observer, options)
        if options.shard[1] == 1:
            records = store.merge()
        else:
            sink.fold()
            records = store.read()

    cells = [cell for cell in resumption.study.plan.cells() if cell.group in resumption.groups]
    error = unfinished_report(records, cells)
    is_unchecked = any(not check.verdict for check in resumption.checks)
    if (error or is_unchecked) and (received := signals.received()):
        error = f"stopped by {received.name}. {RESUME_ADVICE}"
    elif failure:
        error = failure
    # Results that a check has yet to confirm are not shown.
    waiting = {match.entry.key for check in resumption.checks if not check.verdict for match in check.matches}
    cells = [cell for cell in cells if cell.group.problem not in waiting]
    return Outcome(records, cells, new_runs, signals.received(), error)
