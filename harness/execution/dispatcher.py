"""The master's event loop: it keeps the workers fed, and resumes each coroutine when its wait is over.

All of its state belongs to the thread that calls it. Other threads only post events.
"""

import heapq
import math
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Generator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from harness.execution import signals
from harness.execution.backends.local import SerialExecutor, Workers, exit_status
from harness.execution.evaluation import Batch
from harness.execution.isolation import IsolatedModel
from harness.execution.pace import Pace
from harness.execution.stream import Stream
from harness.storage.records import Records, Simulation, StreamId
from harness.storage.run_log import recover
from harness.storage.runs import Runs
from harness.study.problem_section import Subject
from problems.model import Model, ModelError

type Waits[Value] = Generator[Future[Any], Any, Value]
"""A coroutine that yields each future that it waits for, and is sent its result."""

# Enough for the workers that got the signal too to send back what they had finished.
_STOP_GRACE_SECONDS = 0.5


class MemorySink:
    """Where a dispatcher puts new runs and results. This one keeps them in memory, and a subclass saves them.

    Args:
        log: The run log that every task writes to, if any.
    """

    def __init__(self, log: Path | None = None) -> None:
        self.unsaved, self._log = Records(), log

    def save(self) -> None:
        """Save `unsaved` now."""

    def save_if_due(self) -> None:
        """Save `unsaved`, unless the last save was only a moment ago."""

    def new_log(self) -> Path | None:
        """The path of a run log for one task."""
        return self._log

    def retire(self, log: Path | None) -> None:
        """Take note that a log's runs are in `unsaved`, so that the next save may remove it."""

    def prepare(self, subject: Subject) -> None:
        """Have the model do the work that all its runs share, unless it has already."""


def completed[Value](value: Value) -> Future[Value]:
    """A future that already has its result."""
    future: Future[Value] = Future()
    future.set_result(value)
    return future


def _interruptibly[Value](function: Callable[[], Value]) -> Value:
    with signals.interruptible():
        return function()


class Dispatcher:
    """The event loop. `start` coroutines, which wait on `draw`, `task` and `step`, and then `run` it."""

    def __init__(self, workers: Workers, sink: MemorySink) -> None:
        self.workers, self.sink = workers, sink
        self.paces: dict[str, Pace] = defaultdict(Pace)
        self.crashing: set[str] = set()
        """Problems whose model has crashed a process, and now runs in a child process."""
        self.halted: set[str] = set()
        """Problems for which nothing more is started."""
        self.error: ModelError | None = None
        self.unprepared: list[ModelError] = []
        """Why some problems could not start, such as a nominal solve that failed. The others go on."""
        self.draining = False
        """Whether nothing more is started, because a spot check has failed."""
        self.waits_for_others = False
        """Whether another process is making runs that are needed here."""
        self.made_beside: dict[str, list[tuple[StreamId, Runs]]] = {}
        """By problem, the new runs that wait for its spot check."""
        self._held: dict[str, tuple[Simulation, list[tuple[StreamId, Runs]]]] = {}
        self.first_unread: list[str] = []
        """The reason for each output that has newly been found unreadable. The caller takes them."""
        self._unread: set[tuple[str, str]] = set()
        self.backlog = 0
        """Runs and tasks that wait for a worker."""
        self.solver_steps = 0
        """Steps of solvers that are under way on the master."""
        self.new_runs = self.new_failures = 0
        self._cores_in_use, self._last_cores = 0, 1
        self._queue: list[tuple[int, int, Callable[[], bool]]] = []
        """A heap of (priority, order, send). `send` submits a task, and says whether it has more."""
        self._queued_runs: dict[Stream, int] = {}
        """The streams in the queue, each with its share of the backlog."""
        self._suspects_under_way: set[tuple[Stream, range]] = set()
        """Batches that may have caused a crash. While one runs, all runs of its problem are isolated."""
        self._order = count()
        self._events: SimpleQueue[Callable[[], None]] = SimpleQueue()
        # Two threads, so that quick steps pass a slow one.
        self._solver_threads = SerialExecutor() if workers.in_process else ThreadPoolExecutor(2, "solver")

    @property
    def stopping(self) -> bool:
        return bool(signals.received() or self.error or self.draining)

    @property
    def distrusts_failures(self) -> bool:
        """Whether a run that fails now may only have been interrupted, and so must not be stored.

        SIGUSR1 cannot interrupt a run on another process, because workers ignore it.
        """
        return signals.urgent() or (bool(signals.received()) and self.workers.in_process)

    def hold(self, problem: str, simulation: Simulation, earlier: list[tuple[StreamId, Runs]]) -> None:
        """Store a problem's new runs apart until `release`, as these `earlier` ones are."""
        self._held[problem], self.made_beside[problem] = (simulation, list(earlier)), []

    def release(self, problem: str) -> None:
        """Store the runs that were held as the problem's own."""
        for stream, runs in self._held.pop(problem)[1]:
            self.sink.unsaved.add_runs(stream, runs)

    def keep(self, stream: StreamId, runs: Runs) -> None:
        """Have these runs saved, apart if their problem is held."""
        self.sink.unsaved.add_runs(self._stored_as(stream), runs)
        if stream.problem in self._held:
            self._held[stream.problem][1].append((stream, runs))

    def _stored_as(self, stream: StreamId) -> StreamId:
        return stream.unchecked(self._held[stream.problem][0]) if stream.problem in self._held else stream

    def start(self, coroutine: Waits[Any], awaited: Future[Any] | None = None) -> None:
        """Run a coroutine up to its next wait. The loop calls this again with the `awaited` future."""
        with suppress(StopIteration, signals.Interrupted):
            if awaited is None:
                future = next(coroutine)
            elif error := awaited.exception():
                future = coroutine.throw(error)
            else:
                future = coroutine.send(awaited.result())
            future.add_done_callback(lambda done: self._events.put(partial(self.start, coroutine, done)))

    def step[Value](self, function: Callable[[], Value]) -> Waits[Value]:
        """Run one step of a solver on the master, in a thread beside the loop if there are workers."""
        self.solver_steps += 1
        try:
            value: Value = yield self._solver_threads.submit(_interruptibly, function)
            return value
        finally:
            self.solver_steps -= 1

    def task[Value](
        self, make: Callable[[], Callable[[], Value]], priority: int = -1, cores: int = 1
    ) -> Future[Value]:
        """Queue a task for a worker. `make` builds it once a worker is free. A lower priority goes first."""
        outcome: Future[Value] = Future()

        def finish(done: Future[Value]) -> None:
            error = done.exception()
            outcome.set_exception(error) if error else outcome.set_result(done.result())

        def send() -> bool:
            self.backlog -= 1
            self._submit(make(), finish, cores)
            return False

        self.backlog += 1
        heapq.heappush(self._queue, (priority, next(self._order), send))
        return outcome

    def calculation[Value](self, function: Callable[[], Value]) -> Future[Value]:
        """Queue a function that runs no model. It goes ahead of model runs, and a stop may abandon it."""
        return self.task(lambda: partial(_interruptibly, function))

    def draw(self, subject: Subject, stream: Stream, successes: int, depth: int) -> Future[None]:
        """Queue the runs that a stream needs to have so many successes.

        `depth` counts the cell's earlier requests, and is the priority. Cells that have only just begun go
        first, so that no cell is left to make its requests one by one while workers stand idle.
        """
        future = stream.request(successes)
        self._enqueue(subject, stream, depth)
        return future

    def _enqueue(self, subject: Subject, stream: Stream, depth: int) -> None:
        """Bring the queue and the backlog up to date with the runs that a stream has waiting."""
        queued = 0 if subject.key in self.halted else sum(map(len, stream.queued))
        self.backlog += queued - self._queued_runs.get(stream, 0)
        if queued and stream not in self._queued_runs:
            send: Callable[[], bool] = partial(self._send_batch, subject, stream, depth)
            heapq.heappush(self._queue, (depth, next(self._order), send))
        if queued or stream in self._queued_runs:
            self._queued_runs[stream] = queued

    def model_for(self, subject: Subject, suspect: bool) -> Model:
        """The prepared model, isolated if it has a timeout, has crashed before, or is `suspect` of that."""
        self.sink.prepare(subject)
        model = subject.model
        isolate = suspect or model.timeout or subject.key in self.crashing
        return IsolatedModel(model) if isolate and model.runs_user_code else model

    def _send_batch(self, subject: Subject, stream: Stream, depth: int) -> bool:
        """Submit a stream's next batch. Returns whether the stream keeps its place in the queue."""
        if not stream.queued or subject.key in self.halted:
            self.backlog -= self._queued_runs.pop(stream)
            return False
        size = min(self.paces[subject.key].batch, math.ceil(self.backlog / self.workers.count))
        indices, rest = stream.queued[0][:size], stream.queued[0][size:]
        if stream.is_suspect(indices):
            self._suspects_under_way.add((stream, indices))
        suspect = any(one.id.problem == subject.key for one, _ in self._suspects_under_way)
        try:
            model = self.model_for(subject, suspect)
        except ModelError as error:
            self.unprepared.append(error)
            self.halted.add(subject.key)
            return True
        stream.queued.popleft()
        stream.queued.extendleft([rest] if rest else [])
        self._enqueue(subject, stream, depth)
        log = self.sink.new_log() if subject.model.runs_user_code or not model.vectorised else None
        batch = Batch(
            model, self._stored_as(stream.id), indices.start, stream.x[indices.start : indices.stop], log
        )
        finish = partial(self._receive, subject, stream, batch, depth)
        self._submit(self.workers.crash_safe(batch, model), finish, subject.model.cores_per_run)
        return True

    def _receive(
        self, subject: Subject, stream: Stream, batch: Batch, depth: int, done: Future[Runs]
    ) -> None:
        """Take in the runs of a batch that has ended, and queue again those that it did not finish."""
        indices, log = range(batch.start, batch.start + len(batch.x)), batch.log
        self._suspects_under_way.discard((stream, indices))
        if isinstance(done.exception(), BrokenExecutor) and subject.model.runs_user_code:
            stream.suspects.append(indices)
            runs = recover(log).records.runs_of(batch.stream) if log else None
        elif isinstance(error := done.exception(), BrokenExecutor):
            raise ModelError(f"a worker process ended with {exit_status(error)[1]}. Run the study again")
        else:
            runs = done.result()
            self.paces[subject.key].observe(len(runs), float(runs.seconds.sum()), subject.model.vectorised)
        if runs is not None:
            runs = runs.successes() if self.distrusts_failures else runs
            self.new_runs += len(runs)
            self.new_failures += len(runs.failures)
            self.note_faults(stream.id.problem, runs)
            self.keep(stream.id, runs)
            if stream.id.problem in self.made_beside:
                self.made_beside[stream.id.problem].append((stream.id, runs))
            stream.add(runs)
        self.sink.retire(log)
        if not stream.gave_up and (runs is None or len(runs) < len(indices)):
            stream.requeue(indices)
        self._enqueue(subject, stream, depth)

    def note_faults(self, problem: str, runs: Runs) -> None:
        """Note whether one of these new runs crashed, or lacks an output."""
        if runs.any_crashed:
            self.crashing.add(problem)
        for name, reason in (pair for reasons in runs.unread.values() for pair in reasons.items()):
            if (problem, name) not in self._unread:
                self._unread.add((problem, name))
                self.first_unread.append(reason.partition("\n")[0])

    def _submit(self, task: Callable[[], Any], finish: Callable[[Future[Any]], None], cores: int) -> None:
        """Send a task to a worker. The loop calls `finish` when it has ended, unless it was interrupted."""

        def arrive(done: Future[Any]) -> None:
            self.workers.busy -= 1
            self._cores_in_use -= cores
            if isinstance(done.exception(), signals.Interrupted):
                signals.note(signal.SIGTERM)
            else:
                finish(done)

        self.workers.busy += 1
        self._cores_in_use += cores
        self._last_cores = cores
        self.workers.executor.submit(task).add_done_callback(
            lambda done: self._events.put(partial(arrive, done))
        )

    def _has_room(self) -> bool:
        return not self.workers.busy or self._cores_in_use + self._last_cores <= self.workers.count

    def _dispatch(self) -> None:
        while self._queue and self._has_room() and not self.stopping:
            entry = _, _, send = heapq.heappop(self._queue)
            if send():
                heapq.heappush(self._queue, entry)

    def _guarded(self, action: Callable[[], None]) -> None:
        """Call `action`, and turn an interruption or a `ModelError` into an orderly stop."""
        try:
            action()
        except signals.Interrupted:
            signals.note(signal.SIGTERM)
        except ModelError as error:
            # The other runs under way are still worth waiting for.
            self.error = self.error or error

    def run(self, feed: Callable[[], bool], tick: Callable[[], None] = lambda: None) -> None:
        """Loop until nothing is left to do, or until a signal or a `ModelError` stops the work.

        Args:
            feed: Called in each round. It may start coroutines, and returns whether it did.
            tick: Called in each round, for instance to show progress.
        """
        deadline = math.inf
        try:
            while time.monotonic() < deadline:
                fed = not self.stopping and (feed() or (bool(self._queue) and not self.workers.busy))
                # A task in this process blocks the loop, so what is known is saved before it.
                if not self.workers.in_process:
                    self._guarded(self._dispatch)
                self.sink.save_if_due()
                tick()
                self._guarded(self._dispatch)
                waiting = self.workers.busy or (
                    (self.solver_steps or self.waits_for_others) and not self.stopping
                )
                if not (waiting or fed) and self._events.empty():
                    break
                with suppress(Empty):
                    self._guarded(self._events.get(block=not fed, timeout=0.1))
                    for _ in range(self._events.qsize()):
                        self._guarded(self._events.get_nowait())
                if signals.urgent():
                    deadline = min(deadline, time.monotonic() + _STOP_GRACE_SECONDS)
        finally:
            self._solver_threads.shutdown(wait=False, cancel_futures=True)
