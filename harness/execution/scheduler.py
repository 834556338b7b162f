"""Which groups are open, and whether each runs on the master or whole on a worker."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harness.errors import StorageError, message_of
from harness.execution import signals
from harness.execution.backends.local import SerialExecutor, Workers, exit_status
from harness.execution.cell import Cost, assess, solve, validation_samples
from harness.execution.dispatcher import Dispatcher, MemorySink, Waits, completed
from harness.execution.group import Group, Known
from harness.execution.pace import Pace
from harness.execution.stream import MostlyFailing
from harness.storage.records import DONE, FAILED, VALIDATION, CellResult, Records, StreamId
from harness.storage.run_log import recover
from harness.study.plan import GroupId
from harness.study.problem_section import Subject
from problems.model import ModelError
from solvers.requests import Evaluations
from solvers.solver import Solver, SolverError

# No further group opens once this many runs per worker are queued. That keeps the workers busy during fits.
_LOOKAHEAD = 64
# A group on a worker reports back this often, so that its results are saved as they come.
_SLICE_SECONDS = 0.5


@dataclass(frozen=True)
class CellJob:
    """A cell that is still to run."""

    solver: Solver
    pending: CellResult
    """The cell's result, with only the fields that are known before it runs."""


@dataclass
class GroupJob:
    """A group, with those of its cells that are still to run."""

    id: GroupId
    subject: Subject
    cells: list[CellJob]
    known: Known
    on_master: bool = False
    """Whether the group must not be sent whole to a worker, because that has been tried in vain."""


def _explained(error: Exception) -> str:
    """The text to store for a cell that failed."""
    if isinstance(error, BrokenExecutor):
        return f"the fit ended its process with {exit_status(error)[1]}, perhaps for lack of memory"
    if isinstance(error, MemoryError):
        return message_of(error)
    expected = isinstance(error, SolverError | MostlyFailing)
    return str(error) if expected else f"{type(error).__name__}: {error}"


def _run_cell(group: Group, job: CellJob, validation: Future[Evaluations | None]) -> Waits[CellResult]:
    """Solve and assess one cell. An error fails only this cell, unless it must stop the whole study."""
    cost = Cost()
    try:
        results = yield from solve(group, job.solver, cost)
        outputs = yield group.dispatcher.calculation(partial(assess, results, (yield validation)))
    except ModelError, StorageError:
        raise
    except Exception as error:
        runs, failed = (error.runs, error.failed) if isinstance(error, MostlyFailing) else cost.totals()[:2]
        return replace(job.pending, error=_explained(error), runs=runs, failed_runs=failed)
    runs, failed, seconds = cost.totals()
    done = replace(job.pending, state=DONE, runs=runs, failed_runs=failed, outputs=outputs)
    return replace(done, fit_seconds=cost.fit_seconds, model_seconds=seconds)


@dataclass(frozen=True)
class GroupTask:
    """A task that runs a group's cells in turn, model runs included, for about `_SLICE_SECONDS`."""

    job: GroupJob
    validation: Evaluations | None
    pace: Pace
    log: Path | None

    def __call__(self) -> Records:
        sink, cells = MemorySink(self.log), deque(self.job.cells)
        dispatcher = Dispatcher(Workers(SerialExecutor()), sink)
        pace = dispatcher.paces[self.job.subject.key] = Pace(self.pace.batch)
        group = Group(dispatcher, self.job.subject, self.job.id.design, self.job.id.seed, self.job.known)

        def work() -> Waits[None]:
            deadline = time.monotonic() + _SLICE_SECONDS
            while cells and time.monotonic() < deadline:
                result = yield from _run_cell(group, cells.popleft(), completed(self.validation))
                sink.unsaved.add_result(result)

        def watch() -> None:
            if pace.seconds > 2 * _SLICE_SECONDS:  # Not cheap after all, so the master takes over.
                dispatcher.halted.add(self.job.subject.key)

        dispatcher.start(work())
        dispatcher.run(feed=lambda: False, tick=watch)
        if dispatcher.error:
            raise dispatcher.error
        if signals.urgent() and not sink.unsaved:
            raise signals.Interrupted
        return sink.unsaved


class Scheduler:
    """Opens groups as fast as the workers can take their work.

    A group's solvers usually run on the master, which shares their model runs among the workers. If the model
    is cheap, the fits are what takes time, so whole groups go to the workers instead.

    Args:
        dispatcher: The event loop, which must be run with `feed`.
        jobs: The groups to run, in order.
        validation: The number of validation runs per problem.
        known: Gives what is already stored of a stream.
    """

    def __init__(
        self,
        dispatcher: Dispatcher,
        jobs: list[GroupJob],
        validation: int,
        known: Callable[[StreamId], Known],
    ) -> None:
        self.dispatcher, self.validation, self._known = dispatcher, validation, known
        self.finished: list[CellResult] = []
        self._jobs = deque(jobs)
        self._validations: dict[str, Future[Evaluations | None]] = {}

    def _validation_of(self, subject: Subject) -> Future[Evaluations | None]:
        """A problem's validation runs, which start when they are first asked for."""

        def work(future: Future[Evaluations | None]) -> Waits[None]:
            known = self._known(StreamId(subject.key, VALIDATION))
            group = Group(self.dispatcher, subject, VALIDATION, 0, known)
            try:
                future.set_result((yield from validation_samples(group, self.validation)))
            except MostlyFailing as error:
                future.set_exception(error)

        if subject.key not in self._validations:
            future = self._validations[subject.key] = Future() if self.validation else completed(None)
            if self.validation:
                self.dispatcher.start(work(future))
        return self._validations[subject.key]

    def _finish(self, result: CellResult) -> None:
        """Keep a cell's result, and halt its problem if most of that problem's runs have failed."""
        self.dispatcher.sink.unsaved.add_result(result)
        self.finished.append(result)
        problem = result.group.problem
        if result.state == FAILED and 2 * result.failed_runs > result.runs:
            # One unlucky stream does not condemn a model that works elsewhere.
            own = [one for one in self.finished if one.group.problem == problem]
            if sum(2 * one.failed_runs - one.runs for one in own) > 0:
                self.dispatcher.halted.add(problem)

    def _on_master(self, group: Group, cell: CellJob) -> Waits[None]:
        self._finish((yield from _run_cell(group, cell, self._validation_of(group.subject))))

    def _on_worker(self, job: GroupJob) -> Waits[None]:
        """Run a group on a worker for one slice of time, and queue it again if it has cells left."""
        dispatcher, key = self.dispatcher, job.subject.key
        log = dispatcher.sink.new_log() if job.subject.model.runs_user_code else None

        def task() -> Callable[[], Records]:
            dispatcher.sink.prepare(job.subject)
            whole = GroupTask(job, self._validations[key].result(), dispatcher.paces[key], log)
            return dispatcher.workers.crash_safe(whole, job.subject.model)

        try:
            new: Records = yield dispatcher.task(task, priority=0)
        except BrokenExecutor:
            found = recover(log) if log else None
            new, job.on_master = found.records if found else Records(), True
            job.known.suspects.update(found.unfinished if found else {})
        if dispatcher.distrusts_failures:
            runs = {stream: [one.successes()] for stream, one in new.all_runs()}
            new = Records(runs=runs, batches=new.batches)
        results, new.results = new.results, {}
        for _, one in new.all_runs():
            dispatcher.count_runs(key, one)
            dispatcher.paces[key].add(len(one), float(one.seconds.sum()))
        dispatcher.sink.unsaved.update(new)
        dispatcher.sink.retire(log)
        for result in results.values():
            self._finish(result)
        job.cells = [cell for cell in job.cells if cell.pending.cell not in results]
        if job.cells:
            job.known.records.update(new)
            job.on_master |= not results
            self._jobs.appendleft(job)

    def _suits_a_worker(self, job: GroupJob) -> bool:
        dispatcher, key = self.dispatcher, job.subject.key
        validation = self._validation_of(job.subject)
        if job.on_master or job.known.suspects or key in dispatcher.crashing or dispatcher.workers.in_process:
            return False
        # The last few groups stay on the master, which shares out their runs and their cross-validation.
        many_left = len(self._jobs) >= dispatcher.workers.count
        return dispatcher.paces[key].cheap and many_left and validation.done() and not validation.exception()

    def feed(self) -> bool:
        """Open the next group if the workers could run short of work. Returns whether it did."""
        dispatcher, workers = self.dispatcher, self.dispatcher.workers
        while self._jobs and self._jobs[0].subject.key in dispatcher.halted:
            self._jobs.popleft()
        if not self._jobs or dispatcher.solver_steps > 2 * workers.count:
            return False
        pace = dispatcher.paces[self._jobs[0].subject.key]
        slow = pace.runs and not pace.cheap and not workers.in_process
        if dispatcher.backlog >= (_LOOKAHEAD if slow else 1) * workers.count:
            return False
        on_worker = self._suits_a_worker(self._jobs[0])
        job = self._jobs.popleft()
        if on_worker:
            dispatcher.start(self._on_worker(job))
        else:
            group = Group(dispatcher, job.subject, job.id.design, job.id.seed, job.known)
            for cell in job.cells:
                dispatcher.start(self._on_master(group, cell))
        return True
