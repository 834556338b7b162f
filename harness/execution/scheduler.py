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
from harness.execution.cell import Cost, assess, on_fitted_axes, solve
from harness.execution.dispatcher import Dispatcher, MemorySink, Waits, completed
from harness.execution.group import Group, Known
from harness.execution.pace import Pace
from harness.execution.stream import MostlyFailing
from harness.execution.validation import Validations
from harness.storage.records import DONE, FAILED, CellResult, Records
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
        runs_to_judge_by = on_fitted_axes((yield validation), results, cost.axes)
        outputs = yield group.dispatcher.calculation(partial(assess, results, runs_to_judge_by))
    except ModelError, StorageError:
        raise
    except Exception as error:
        runs, failed = (error.runs, error.failed) if isinstance(error, MostlyFailing) else cost.totals()[:2]
        return replace(job.pending, error=_explained(error), runs=runs, failed_runs=failed)
    runs, failed, seconds = cost.totals()
    done = replace(job.pending, state=DONE, runs=runs, failed_runs=failed, outputs=outputs)
    done = replace(done, reused_runs=cost.reused_runs, failed_outputs=cost.failed_outputs)
    return replace(done, fit_seconds=cost.fit_seconds, model_seconds=seconds)


@dataclass(frozen=True)
class GroupTask:
    """A task that runs a group's cells in turn, model runs included, for about `_SLICE_SECONDS`."""

    job: GroupJob
    validation: Evaluations | None
    pace: Pace
    log: Path | None

    def __call__(self) -> tuple[Records, int, int]:
        """What is new, with the numbers of the runs that were made and of those that failed."""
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
        if error := dispatcher.error or next(iter(dispatcher.unprepared), None):
            raise error
        if signals.urgent() and not sink.unsaved:
            raise signals.Interrupted
        return sink.unsaved, dispatcher.new_runs, dispatcher.new_failures


class Scheduler:
    """Opens groups as fast as the workers can take their work.

    A group's solvers usually run on the master, which shares their model runs among the workers. If the model
    is cheap, the fits are what takes time, so whole groups go to the workers instead.

    Args:
        dispatcher: The event loop, which must be run with `feed`.
        jobs: The groups to run, in order.

    Attributes:
        before_runs, before_fits: By problem, the spot check that its runs wait for, or only its results.
    """

    def __init__(self, dispatcher: Dispatcher, jobs: list[GroupJob], validations: Validations) -> None:
        self.dispatcher, self._validations = dispatcher, validations
        self.before_runs: dict[str, Future[None]] = {}
        self.before_fits: dict[str, Future[None]] = {}
        self.finished: list[CellResult] = []
        self._jobs = deque(jobs)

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
        result = yield from _run_cell(group, cell, self._validations.of(group.subject))
        if check := self.before_fits.get(group.subject.key):
            yield check
        self._finish(result)

    def _on_worker(self, job: GroupJob) -> Waits[None]:
        """Run a group on a worker for one slice of time, and queue it again if it has cells left."""
        dispatcher, key = self.dispatcher, job.subject.key
        log = dispatcher.sink.new_log() if job.subject.model.runs_user_code else None

        def task() -> Callable[[], tuple[Records, int, int]]:
            dispatcher.sink.prepare(job.subject)
            whole = GroupTask(job, self._validations.of(job.subject).result(), dispatcher.paces[key], log)
            return dispatcher.workers.crash_safe(whole, job.subject.model)

        try:
            new, made, failed = yield dispatcher.task(task, priority=0)
        except BrokenExecutor:
            found = recover(log) if log else None
            new, job.on_master = found.records if found else Records(), True
            made, failed = sum(len(runs) for _, runs in new.all_runs()), 0
            job.known.suspects.update(found.unfinished if found else {})
        if dispatcher.distrusts_failures:
            runs = {stream: [one.successes()] for stream, one in new.all_runs()}
            new = Records(runs=runs, batches=new.batches, histories=new.histories)
        results, new.results = new.results, {}
        dispatcher.new_runs += made
        dispatcher.new_failures += failed
        for _, one in new.all_runs():
            dispatcher.note_faults(key, one)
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
        validation = self._validations.of(job.subject)
        if key in self.before_fits and not self.before_fits[key].done():
            return False
        if job.on_master or job.known.suspects or key in dispatcher.crashing or dispatcher.workers.in_process:
            return False
        # The last few groups stay on the master, which shares out their runs and their cross-validation.
        many_left = len(self._jobs) >= dispatcher.workers.count
        return dispatcher.paces[key].cheap and many_left and validation.done() and not validation.exception()

    def feed(self) -> bool:
        """Open the next group if the workers could run short of work. Returns whether it did."""
        dispatcher, workers = self.dispatcher, self.dispatcher.workers
        self._validations.poll()
        while self._jobs and self._jobs[0].subject.key in dispatcher.halted:
            self._jobs.popleft()
        if not self._jobs or dispatcher.solver_steps > 2 * workers.count:
            return False
        if (check := self.before_runs.get(self._jobs[0].subject.key)) and not check.done():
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
