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
from typing import Any, Protocol

from harness.execution import signals
from harness.execution.backends.local import SerialExecutor, Workers, exit_status
from harness.execution.evaluation import Batch
from harness.execution.isolation import Isolated
from harness.execution.pace import Pace
from harness.execution.stream import Stream
from harness.storage.records import Records
from harness.storage.run_log import recover
from harness.storage.runs import Runs
from harness.study.problem_section import Subject
from problems.model import Model, ModelError

type Waits[Value] = Generator[Future[Any], Any, Value]
"""A coroutine that yields each future that it waits for, and is sent its result."""

# Enough for the workers that got the signal too to send back what they had finished.
_STOP_GRACE = 0.5


class Sink(Protocol):
    """Where new runs and results go."""

    unsaved: Records

    def save(self) -> None: ...

    def save_if_due(self) -> None: ...

    def new_log(self) -> Path | None: ...

    def retire(self, log: Path | None) -> None:
        """The log's runs are in `unsaved`."""

    def prepare(self, subject: Subject) -> None: ...


class MemorySink:
    def __init__(self, log: Path | None = None) -> None:
        self.unsaved, self._log = Records(), log

    def save(self) -> None: ...

    def save_if_due(self) -> None: ...

    def new_log(self) -> Path | None:
        return self._log

    def retire(self, log: Path | None) -> None: ...

    def prepare(self, subject: Subject) -> None: ...


def _abandonable[Value](function: Callable[[], Value]) -> Value:
    with signals.interruptible():
        return function()


class Dispatcher:
    def __init__(self, workers: Workers, sink: Sink) -> None:
        self.workers, self.sink = workers, sink
        self.paces: dict[str, Pace] = defaultdict(Pace)
        self.crashing: set[str] = set()
        """Problems whose model has crashed a process, and now runs apart."""
        self.halted: set[str] = set()
        """Problems for which nothing more is started."""
        self.error: ModelError | None = None
        self.backlog = 0
        """Runs and tasks that wait for a worker."""
        self.solver_steps = 0
        self.new_runs = self.new_failures = 0
        self._cores_in_use, self._last_cores = 0, 1
        self._queue: list[tuple[int, int, Callable[[], bool]]] = []
        self._listed: dict[Stream, int] = {}
        self._on_trial: set[tuple[Stream, range]] = set()
        """Suspect batches under way. Until they are cleared, all their problem's runs go apart."""
        self._order = count()
        self._events: SimpleQueue[Callable[[], None]] = SimpleQueue()
        # Two threads, so that quick steps pass a slow one.
        self._cores = SerialExecutor() if workers.in_process else ThreadPoolExecutor(2, "solver")

    @property
    def stopping(self) -> bool:
        return bool(signals.received() or self.error)

    @property
    def doubts_failures(self) -> bool:
        """Whether a run that fails now may only have been interrupted. Workers are deaf to SIGUSR1."""
        return signals.urgent() or (bool(signals.received()) and self.workers.in_process)

    def start(self, coroutine: Waits[Any], awaited: Future[Any] | None = None) -> None:
        with suppress(StopIteration, signals.Interrupted):
            if awaited is None:
                future = next(coroutine)
            elif error := awaited.exception():
                future = coroutine.throw(error)
            else:
                future = coroutine.send(awaited.result())
            future.add_done_callback(lambda done: self._events.put(partial(self.start, coroutine, done)))

    def step[Value](self, function: Callable[[], Value]) -> Waits[Value]:
        """Run a step of a solver on the master, beside this loop."""
        self.solver_steps += 1
        try:
            value: Value = yield self._cores.submit(_abandonable, function)
            return value
        finally:
            self.solver_steps -= 1

    def task[Value](self, make: Callable[[], Callable[[], Value]], priority: int = -1) -> Future[Value]:
        """Run what `make` gives on a worker. It is called when one is free."""
        outcome: Future[Value] = Future()

        def finish(done: Future[Value]) -> None:
            error = done.exception()
            outcome.set_exception(error) if error else outcome.set_result(done.result())

        def send() -> bool:
            self.backlog -= 1
            self._submit(make(), finish, cores=1)
            return False

        self.backlog += 1
        heapq.heappush(self._queue, (priority, next(self._order), send))
        return outcome

    def calculation[Value](self, function: Callable[[], Value]) -> Future[Value]:
        return self.task(lambda: partial(_abandonable, function))

    def draw(self, subject: Subject, stream: Stream, successes: int, depth: int) -> Future[None]:
        """Earlier draws go first, so that a cell's last barrier is passed while there is other work."""
        future = stream.request(successes)
        self._list(subject, stream, depth)
        return future

    def _list(self, subject: Subject, stream: Stream, depth: int) -> None:
        queued = 0 if subject.key in self.halted else sum(map(len, stream.queued))
        self.backlog += queued - self._listed.get(stream, 0)
        if queued and stream not in self._listed:
            send: Callable[[], bool] = partial(self._send_batch, subject, stream, depth)
            heapq.heappush(self._queue, (depth, next(self._order), send))
        if queued or stream in self._listed:
            self._listed[stream] = queued

    def model_for(self, subject: Subject, suspect: bool) -> Model:
        self.sink.prepare(subject)
        model = subject.model
        apart = suspect or model.timeout or subject.key in self.crashing
        return Isolated(model) if apart and model.runs_user_code else model

    def _send_batch(self, subject: Subject, stream: Stream, depth: int) -> bool:
        """Returns whether the stream keeps its place in the queue."""
        if not stream.queued or subject.key in self.halted:
            self.backlog -= self._listed.pop(stream)
            return False
        size = min(self.paces[subject.key].batch, math.ceil(self.backlog / self.workers.count))
        indices, rest = stream.queued[0][:size], stream.queued[0][size:]
        if stream.is_suspect(indices):
            self._on_trial.add((stream, indices))
        model = self.model_for(subject, any(one.id.problem == subject.key for one, _ in self._on_trial))
        stream.queued.popleft()
        stream.queued.extendleft([rest] if rest else [])
        self._list(subject, stream, depth)
        log = self.sink.new_log() if subject.model.runs_user_code or not model.vectorised else None
        batch = Batch(model, stream.id, indices.start, stream.x[indices.start : indices.stop], log)
        finish = partial(self._receive, subject, stream, indices, depth, log)
        self._submit(self.workers.contained(batch, model), finish, subject.model.cores_per_run)
        return True

    def _receive(
        self,
        subject: Subject,
        stream: Stream,
        indices: range,
        depth: int,
        log: Path | None,
        done: Future[Runs],
    ) -> None:
        self._on_trial.discard((stream, indices))
        if isinstance(done.exception(), BrokenExecutor) and subject.model.runs_user_code:
            stream.suspects.append(indices)
            runs = recover(log).records.runs_of(stream.id) if log else None
        elif isinstance(error := done.exception(), BrokenExecutor):
            raise ModelError(f"a worker process ended with {exit_status(error)[1]}. Run the study again")
        else:
            runs = done.result()
            self.paces[subject.key].observe(len(runs), float(runs.seconds.sum()), subject.model.vectorised)
        if runs is not None:
            runs = runs.successes() if self.doubts_failures else runs
            self.record(stream.id.problem, runs)
            self.sink.unsaved.add_runs(stream.id, runs)
            stream.add(runs)
        self.sink.retire(log)
        if not stream.gave_up and (runs is None or len(runs) < len(indices)):
            stream.hand_back(indices)
        self._list(subject, stream, depth)

    def record(self, problem: str, runs: Runs) -> None:
        self.new_runs += len(runs)
        self.new_failures += len(runs.failures)
        if runs.any_crashed:
            self.crashing.add(problem)

    def _submit(self, task: Callable[[], Any], finish: Callable[[Future[Any]], None], cores: int) -> None:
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
            entry = heapq.heappop(self._queue)
            if entry[2]():
                heapq.heappush(self._queue, entry)

    def _guarded(self, action: Callable[[], None]) -> None:
        try:
            action()
        except signals.Interrupted:
            signals.note(signal.SIGTERM)
        except ModelError as error:
            # The other runs under way are still worth waiting for.
            self.error = self.error or error

    def run(self, feed: Callable[[], bool], tick: Callable[[], None] = lambda: None) -> None:
        """Loop until nothing is left to do. `feed` may start coroutines, and says whether it did."""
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
                waiting = self.workers.busy or (self.solver_steps and not self.stopping)
                if not (waiting or fed) and self._events.empty():
                    break
                with suppress(Empty):
                    self._guarded(self._events.get(block=not fed, timeout=0.1))
                    for _ in range(self._events.qsize()):
                        self._guarded(self._events.get_nowait())
                if signals.urgent():
                    deadline = min(deadline, time.monotonic() + _STOP_GRACE)
        finally:
            self._cores.shutdown(wait=False, cancel_futures=True)
