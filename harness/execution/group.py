"""The streams that the cells of a group share, and the answers to their solvers' requests."""

from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import pairwise

import numpy as np

from harness.execution.dispatcher import Dispatcher, Waits
from harness.execution.moments_task import MAX_STORED_DRAW, DesignArguments, MomentsTask, block_size
from harness.execution.stream import FAILURE_LEAD, MostlyFailing, Stream
from harness.storage.records import Block, Records, StreamId, chosen_name, drawn_name
from harness.storage.runs import CRASHED
from harness.study.problem_section import Subject
from solvers.arrays import Array, Integers
from solvers.inputs.designs import Design, design
from solvers.requests import Draw, Evaluate, Evaluations
from solvers.solver import SolverError
from solvers.statistics.moments import Moments


@dataclass
class Known:
    """What the results folder already holds of one group's streams."""

    records: Records = field(default_factory=Records)
    suspects: dict[StreamId, list[range]] = field(default_factory=dict)
    """The runs that were under way when a process died."""


@dataclass(frozen=True)
class Answer:
    """The runs that answer a request, with their cost: all runs, failed runs, and seconds in the model."""

    samples: Evaluations
    runs: int
    failed_runs: int
    seconds: float


class Group:
    """The cells of one problem, design and seed. They share their streams, so a run is paid for once."""

    def __init__(
        self, dispatcher: Dispatcher, subject: Subject, design: str, seed: int, known: Known
    ) -> None:
        self.dispatcher, self.subject, self.known = dispatcher, subject, known
        self.design, self.seed = design, seed
        self.streams: dict[str, Stream] = {}
        self._blocks: dict[tuple[StreamId, int, int], Future[Block]] = {}

    def _stream(self, name: str, points: Callable[[int, int], Array], chosen: bool = False) -> Stream:
        if name not in self.streams:
            id = StreamId(self.subject.key, name)
            stream = self.streams[name] = Stream(id, self.subject.space.dimension, points, chosen)
            stream.suspects = self.known.suspects.get(id, [])
            if stored := self.known.records.runs_of(id):
                stream.add(stored)
        return self.streams[name]

    def _answer(self, stream: Stream, rows: Integers, runs: int) -> Answer:
        """The answer made of the successful `rows` among a stream's first `runs`."""
        # From the stored points, which are what the model saw, whichever machine computed them.
        points = self.subject.space.to_standard(stream.x[rows])
        values = {name: column[rows] for name, column in stream.values.items()}
        failed = np.ones(runs, bool)
        failed[rows] = False
        missing = self.subject.space.to_standard(stream.x[:runs][failed])
        seconds = float(stream.seconds[:runs].sum())
        return Answer(
            Evaluations(points, values, failed if stream.chosen else None, failed_points=missing),
            runs,
            runs - len(rows),
            seconds,
        )

    def draw(self, request: Draw, first_count: int, depth: int, name: str | None = None) -> Waits[Answer]:
        """Answer a request for the first successful runs of the group's design.

        Args:
            request: How many runs the solver wants.
            first_count: The size of the cell's first draw, for which a Latin hypercube is made.
            depth: How many requests the cell has made before.
            name: The stream to draw on, if not the group's own.
        """
        space = self.subject.space
        size = first_count if self.design == "lhs" else 0
        name = name or drawn_name(self.design, self.seed, first_count)
        arguments = self.design, space.dimension, self.seed, size
        if request.moments_only and self.subject.model.vectorised and request.count > MAX_STORED_DRAW:
            return (yield from self._draw_moments(StreamId(self.subject.key, name), arguments, request.count))
        unit: Callable[[], Design] = cache(partial(design, *arguments))
        stream = self._stream(
            name, lambda start, stop: space.to_physical(space.quantiles(unit().points(start, stop)))
        )
        yield self.dispatcher.draw(self.subject, stream, request.count, depth)
        rows = stream.first_successes(request.count)
        return self._answer(stream, rows, int(rows[-1]) + 1)

    def evaluate(self, request: Evaluate, lineage: str, number: int, depth: int) -> Waits[Answer]:
        """Answer a request for runs at points that the solver chose.

        The points are saved before any of them runs. A resumed study uses the saved points, even if rounding
        makes the solver choose others.

        Args:
            request: The chosen points.
            lineage: The key of the solver's settings that decide its choices.
            number: How many batches the cell has chosen before.
            depth: How many requests of any kind the cell has made before.
        """
        id = StreamId(self.subject.key, chosen_name(self.design, self.seed, lineage, number))
        batches, sink = self.known.records.batches, self.dispatcher.sink
        if id not in batches:
            batches[id] = sink.unsaved.batches[id] = self.subject.space.to_physical(request.points)
            sink.save()
        x = batches[id]
        stream = self._stream(id.name, lambda start, stop: x[start:stop], chosen=True)
        count = len(x[: request.count])
        yield self.dispatcher.draw(self.subject, stream, count, depth)
        rows = stream.first_successes(count)
        return self._answer(stream, rows[rows < count], count)

    def _draw_moments(self, id: StreamId, arguments: DesignArguments, count: int) -> Waits[Answer]:
        """Answer a very large draw with moments alone, which the workers compute block by block."""
        size = block_size(self.subject.space.dimension)
        moments: dict[str, Moments] = {}
        runs, failed, seconds, first_failure = 0, 0, 0.0, ""
        while runs < (end := count + failed):
            edges = [runs, *range((runs // size + 1) * size, end, size), end]
            ranges = list(pairwise(edges))
            for number in range(len(ranges)):
                # The first block goes alone, in case the model always fails.
                ahead = ranges[number : number + (4 * self.dispatcher.workers.count if runs else 1)]
                started = [self._block(id, arguments, *one) for one in ahead]
                block: Block = yield started[0]
                moments = {
                    name: moments.get(name, Moments()) + block.moments.get(name, Moments())
                    for name in moments | block.moments
                }
                runs, failed, seconds = block.stop, failed + block.failed, seconds + block.seconds
                first_failure = first_failure or block.first_failure
                if 2 * failed - runs >= FAILURE_LEAD:
                    raise MostlyFailing(failed, runs, first_failure)
        return Answer(Evaluations(np.empty((0, 0)), {}, moments=moments), runs, failed, seconds)

    def _block(self, id: StreamId, arguments: DesignArguments, start: int, stop: int) -> Future[Block]:
        """The future of one block, which is run unless it is stored or already under way."""
        if (id, start, stop) not in self._blocks:
            future = self._blocks[id, start, stop] = Future()
            if stored := self.known.records.blocks.get(id, {}).get((start, stop)):
                future.set_result(stored)
            else:
                self.dispatcher.start(self._run_block(future, id, arguments, range(start, stop)))
        return self._blocks[id, start, stop]

    def _run_block(
        self, outcome: Future[Block], id: StreamId, arguments: DesignArguments, indices: range
    ) -> Waits[None]:
        """Run a block, again in a child process if it crashes its worker, and set `outcome`."""
        dispatcher, subject = self.dispatcher, self.subject
        log = dispatcher.sink.new_log() if subject.model.runs_user_code else None

        def task(suspect: bool) -> Callable[[], Block]:
            model = dispatcher.model_for(subject, suspect)
            work = MomentsTask(model, subject.space, arguments, id, indices, log)
            return dispatcher.workers.crash_safe(work, model)

        try:
            try:
                block: Block = yield dispatcher.task(partial(task, id in self.known.suspects), priority=0)
            except BrokenExecutor:
                block = yield dispatcher.task(partial(task, True), priority=0)
        except SolverError as error:
            dispatcher.sink.retire(log)
            outcome.set_exception(error)
            return
        dispatcher.sink.retire(log)
        if not (block.failed and dispatcher.distrusts_failures):
            dispatcher.new_runs += len(indices)
            dispatcher.new_failures += block.failed
            if block.first_failure.startswith(CRASHED):
                dispatcher.crashing.add(subject.key)
            dispatcher.sink.unsaved.add_block(id, block)
            outcome.set_result(block)
