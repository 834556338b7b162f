"""The streams that the cells of a group share, and the answers to their solvers' requests."""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import count, pairwise, takewhile

import numpy as np

from harness.execution.dispatcher import Dispatcher, Waits
from harness.execution.moments_task import MAX_STORED_DRAW, DesignArguments, MomentsTask, block_size
from harness.execution.stream import FAILURE_LEAD, MostlyFailing, Stream
from harness.reuse.recall import Recall, point_keys
from harness.storage.records import Block, Records, StreamId, chosen_name, drawn_name
from harness.storage.runs import CRASHED, Runs
from harness.study.problem_section import Subject
from problems.usage.ledger import WatchedModel
from solvers.arrays import Array, Integers
from solvers.inputs.designs import Design, design
from solvers.requests import Draw, Evaluate, Evaluations, Inherited
from solvers.solver import SolverError
from solvers.statistics.moments import Moments


@dataclass
class Known:
    """What the results folder already holds of one group's streams."""

    records: Records = field(default_factory=Records)
    suspects: dict[StreamId, list[range]] = field(default_factory=dict)
    """The runs that were under way when a process died."""
    others: list[Runs] = field(default_factory=list)
    """Runs of the same simulation that other problems have, with this one's inputs and outputs."""

    def recall(self) -> Recall:
        """All these runs, by their points."""
        return Recall([*(runs for _, runs in self.records.all_runs()), *self.others])


@dataclass(frozen=True)
class Answer:
    """The runs that answer a request, with their cost: all runs, failed runs, and seconds in the model."""

    samples: Evaluations
    runs: int
    failed_runs: int
    seconds: float
    reused_runs: int = 0
    failed_places: tuple[int, ...] = ()
    unread: dict[str, str] = field(default_factory=dict)
    """For each output that a run lacks, the first such run's reason."""


def _taken(values: Array, rows: Integers) -> Array:
    """A field may be large, so its first rows are shared, and not copied."""
    if values.ndim == 1 or not np.array_equal(rows, np.arange(len(rows))):
        return np.asarray(values[rows])
    shared = values[: len(rows)]
    shared.flags.writeable = False
    return shared


class Group:
    """The cells of one problem, design and seed. They share their streams, so a run is paid for once."""

    def __init__(
        self, dispatcher: Dispatcher, subject: Subject, design: str, seed: int, known: Known
    ) -> None:
        self.dispatcher, self.subject, self.known = dispatcher, subject, known
        self.design, self.seed = design, seed
        self.streams: dict[str, Stream] = {}
        self._blocks: dict[tuple[StreamId, int, int], Future[Block]] = {}
        self._batches: dict[bytes, str] = {}
        """The stream of each batch of points. Solvers that choose the same batch share it."""
        self._outputs: dict[str, None] = {}
        """The names of those that any run has given."""
        self._asked: dict[bytes, tuple[Stream, int]] = {}
        """The stream and the place of each chosen point that has been asked for."""

    @cached_property
    def _recall(self) -> Recall:
        return self.known.recall()

    def _stream(
        self, name: str, points: Callable[[int, int], Array], chosen: int = 0, keeps_origins: bool = False
    ) -> Stream:
        """A stream with its stored runs. `chosen` is the number of its points, if a solver chose them."""
        if name not in self.streams:
            id = StreamId(self.subject.key, name)
            stream = self.streams[name] = Stream(id, self.subject.space.dimension, points, bool(chosen))
            stream.suspects = self.known.suspects.get(id, [])
            if stored := self.known.records.runs_of(id):
                stream.add(stored)
            recall = self._recall if chosen else Recall(self.known.others)
            if (reach := chosen or recall.reach) and (found := recall.at(points(0, reach))):
                # `inherited` goes by origins, and must not depend on when a run was recalled.
                self._copy(found if keeps_origins else replace(found, origins={}), stream)
        return self.streams[name]

    def _copy(self, runs: Runs, stream: Stream) -> None:
        """Give a stream those of these runs that it has neither made nor asked for."""
        runs = runs[stream.is_absent(runs.index)]
        self.dispatcher.keep(stream.id, runs)
        stream.add(runs)

    def _copy_from_others(self, stream: Stream, x: Array, depth: int) -> Waits[None]:
        """Wait for the runs that other cells have asked for among a batch's first points, and copy them."""
        shared: dict[Stream, list[tuple[int, int]]] = defaultdict(list)
        for place, key in enumerate(point_keys(x)):
            if (found := self._asked.get(key)) and found[0] is not stream:
                shared[found[0]].append((place, found[1]))
        for other, pairs in shared.items():
            places, rows = np.transpose(pairs)
            yield self.dispatcher.draw(self.subject, other, int(rows.max()) + 1, depth)
            self._copy(other.runs(rows, places), stream)
        for place, key in enumerate(point_keys(x)):
            self._asked.setdefault(key, (stream, place))

    def inherited(self, lineage: str, first_count: int) -> Inherited:
        """What earlier studies have paid for, of the draws and of the batches of one lineage."""

        def reach(name: str) -> tuple[int, int]:
            runs = self.known.records.runs_of(StreamId(self.subject.key, name))
            places = max(runs.origins, default=-1) + 1 if runs else 0
            return places, sum(place < places for place in runs.failures) if runs else 0

        sizes = (reach(chosen_name(self.design, self.seed, lineage, number))[0] for number in count())
        places, failed = reach(drawn_name(self.design, self.seed, first_count))
        return Inherited(places - failed, tuple(takewhile(bool, sizes)))

    def _with_derived(self, x: Array, values: dict[str, Array]) -> dict[str, Array]:
        further = self.subject.further_outputs
        if not (len(x) and (further.derived or further.axes)):
            return values
        self._outputs |= dict.fromkeys(values)
        try:
            if fault := further.lacking(self._outputs):
                raise ValueError(fault)
            missing = dict.fromkeys(further.needed_outputs(), np.full(len(x), np.nan))
            return values | further.values(x, missing | values)
        except ValueError as error:
            raise SolverError(f"{error}. The runs are stored, so mending that costs none") from None

    def _spare(self, id: StreamId, places: int) -> Evaluations | None:
        """The earlier runs that had any of a stream's first places."""
        if not (stored := self.known.records.runs_of(id.spare)):
            return None
        runs = stored[stored.index < places]
        return (
            Evaluations(self.subject.space.to_standard(runs.x), self._with_derived(runs.x, runs.values))
            if len(runs)
            else None
        )

    def _answer(self, stream: Stream, rows: Integers, runs: int, spare: Evaluations | None) -> Answer:
        """The answer made of the successful `rows` among a stream's first `runs`."""
        # From the stored points, which are what the model saw, whichever machine computed them.
        points = self.subject.space.to_standard(stream.x[rows])
        values = self._with_derived(
            stream.x[rows], {name: _taken(y, rows) for name, y in stream.values.items()}
        )
        failed = np.ones(runs, bool)
        failed[rows] = False
        missing = self.subject.space.to_standard(stream.x[:runs][failed])
        lacking = (stream.unread[place] for place in sorted(stream.unread, reverse=True) if place < runs)
        return Answer(
            Evaluations(
                points, values, failed if stream.chosen else None, failed_points=missing, spare=spare
            ),
            runs,
            runs - len(rows),
            float(stream.seconds[:runs].sum()),
            sum(place < runs for place in stream.reused) + (len(spare.points) if spare else 0),
            tuple(np.flatnonzero(failed).tolist()),
            {name: reason for reasons in lacking for name, reason in reasons.items()},
        )

    def draw(
        self, request: Draw, first_count: int, depth: int, name: str | None = None, with_spare: bool = False
    ) -> Waits[Answer]:
        """Answer a request for the first successful runs of the group's design.

        Args:
            request: How many runs the solver wants.
            first_count: The size of the cell's first draw, for which a Latin hypercube is made.
            depth: How many requests the cell has made before.
            name: The stream to draw on, if not the group's own.
            with_spare: Whether the solver uses spare runs.
        """
        space, model = self.subject.space, self.subject.model
        size = first_count if self.design == "lhs" else 0
        id = StreamId(self.subject.key, name or drawn_name(self.design, self.seed, first_count))
        arguments = self.design, space.dimension, self.seed, size
        if request.moments_only and model.vectorised and request.count > MAX_STORED_DRAW:
            if isinstance(model, WatchedModel):  # A spot check needs a stored run.
                yield from self.draw(Draw(1), first_count, depth, name)
            return (yield from self._draw_moments(id, arguments, request.count))
        unit: Callable[[], Design] = cache(partial(design, *arguments))
        inherited = self.known.records.batches.get(id, np.empty((0, space.dimension)))

        def points(start: int, stop: int) -> Array:
            x, given = space.to_physical(space.quantiles(unit().points(start, stop))), inherited[start:stop]
            x[: len(given)] = np.where(np.isnan(given), x[: len(given)], given)
            return x

        stream = self._stream(id.name, points)
        yield self.dispatcher.draw(self.subject, stream, request.count, depth)
        rows = stream.first_successes(request.count)
        runs = int(rows[-1]) + 1
        return self._answer(stream, rows, runs, self._spare(id, runs) if with_spare else None)

    def _batch(self, request: Evaluate, name: str, history: str) -> tuple[StreamId, Array]:
        """The id and the points of a chosen batch, which is saved unless it is stored."""
        records, sink = self.known.records, self.dispatcher.sink
        id = StreamId(self.subject.key, name)
        if (records.histories.get(id) or history) != history:
            id = StreamId(id.problem, f"{name}-{history}")
        if id not in records.batches:
            x = self.subject.space.to_physical(request.points)
            if inherited := records.runs_of(id):
                fitting = inherited[inherited.index < len(x)]
                x[fitting.index] = fitting.x
            records.batches[id] = sink.unsaved.batches[id] = x
            records.histories[id] = sink.unsaved.histories[id] = history
            sink.save()
        return id, records.batches[id]

    def evaluate(
        self, request: Evaluate, name: str, history: str, depth: int, with_spare: bool
    ) -> Waits[Answer]:
        """Answer a request for runs at points that the solver chose.

        The points are saved before any of them runs. A resumed study uses the saved points, even if rounding
        makes the solver choose others. An inherited run takes the place of the point that has its index.

        Args:
            request: The chosen points.
            name: That of the batch's stream.
            history: A digest of the failures so far. Once those are retried, the solver chooses afresh.
            depth: How many requests of any kind the cell has made before.
            with_spare: Whether the solver uses spare runs.
        """
        id, x = self._batch(request, name, history)
        shared = self._batches.setdefault(x.tobytes(), id.name)
        stream = self._stream(shared, lambda start, stop: x[start:stop], len(x), keeps_origins=not with_spare)
        asked = len(x[: request.count])
        yield from self._copy_from_others(stream, x[:asked], depth)
        yield self.dispatcher.draw(self.subject, stream, asked, depth)
        rows = stream.first_successes(asked)
        return self._answer(stream, rows[rows < asked], asked, self._spare(id, asked) if with_spare else None)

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
