"""One stream of points: which of its runs are done, under way or still to start."""

import heapq
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from itertools import count

import numpy as np

from harness.storage.records import StreamId
from harness.storage.runs import Runs, output_names
from solvers.arrays import Array, Integers, Mask

ABSENT, CLAIMED, SUCCEEDED, FAILED = range(4)
"""The states of a run. A claimed run is queued or under way."""

_LARGE_BYTES = 10**8
"""A column of this size gets little room to spare."""

FAILURE_LEAD = 10
"""A stream gives up when its failures lead its successes by this many. If one run in four fails, the
chance of that is 2 in 100,000."""


class MostlyFailing(Exception):
    """A stream has given up, because its failures lead its successes by `FAILURE_LEAD`."""

    def __init__(self, failed: int, runs: int, first_failure: str) -> None:
        super().__init__(f"{failed:,} of the first {runs:,} runs failed. The first failure:\n{first_failure}")
        self.failed, self.runs = failed, runs


def _grown(column: Array, size: int) -> Array:
    grown = np.full((size, *column.shape[1:]), np.nan)
    grown[: len(column)] = column
    return grown


def _ranges(chosen: Mask, offset: int) -> list[range]:
    """The ranges of consecutive true entries, counted from `offset`."""
    edges = offset + np.flatnonzero(np.diff(chosen, prepend=False, append=False))
    return [range(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


class Stream:
    """A numbered sequence of points, with the state of the run at each.

    Its answers depend on the runs in index order, never on the order in which they end.

    Args:
        id: The name under which its runs are stored.
        dimension: The number of inputs, D.
        points: Gives the physical points from a start to a stop index, as N × D.
        chosen: Whether a solver chose the points. If not, a further point replaces each failed run.
    """

    def __init__(
        self, id: StreamId, dimension: int, points: Callable[[int, int], Array], chosen: bool
    ) -> None:
        self.id, self.chosen, self._points = id, chosen, points
        self.x, self.seconds = np.empty((0, dimension)), np.empty(0)
        self.values: dict[str, Array] = {}
        self.failures: dict[int, str] = {}
        self.unread: dict[int, dict[str, str]] = {}
        self.reused: set[int] = set()
        """The runs that were made for an earlier form of the study."""
        self.queued: deque[range] = deque()
        """The runs that are needed, and not yet sent to a worker."""
        self.suspects: list[range] = []
        """The runs that were under way when a process died."""
        self.settled = self.settled_successes = 0
        """How many runs from the start have all ended, and how many of those succeeded."""
        self.gave_up: MostlyFailing | None = None
        self._state = bytearray()
        self._wanted = self._frontier = self._failed_within_frontier = 0
        """The frontier is the index below which every run is claimed or has ended."""
        self._waiting: list[tuple[int, int, Future[None]]] = []
        self._order = count()

    def _states(self, size: int = 0) -> Integers:
        """A writable view of the runs' states, after making room for `size` runs."""
        if size > len(self._state):
            is_large = any(column.nbytes > _LARGE_BYTES for column in self.values.values())
            size = max(size, len(self._state) * (17 if is_large else 24) // 16)
            self._state = self._state + bytes(size - len(self._state))
            self.x, self.seconds = _grown(self.x, size), _grown(self.seconds, size)
            self.values = {name: _grown(column, size) for name, column in self.values.items()}
        return np.frombuffer(self._state, np.uint8)

    def add(self, runs: Runs) -> None:
        """Take in runs that have ended, in any order."""
        if not len(runs):
            return
        states = self._states(int(runs.index.max()) + 1)
        shapes = {name: column.shape[1:] for name, column in self.values.items()}
        wanted = shapes | {name: max(new, shapes.get(name, ())) for name, new in output_names([runs]).items()}
        if wanted != shapes:
            self.values = (
                Runs(np.arange(len(states)), self.x, self.values, self.seconds, {})
                .with_outputs(wanted)
                .values
            )
        runs = runs.with_outputs(wanted)
        self.x[runs.index], self.seconds[runs.index] = runs.x, runs.seconds
        for name, column in runs.values.items():
            self.values[name][runs.index] = column
        states[runs.index] = np.where(runs.failed, FAILED, SUCCEEDED)
        self.failures.update(runs.failures)
        self.unread.update(runs.unread)
        self.reused.update(place for place, origin in runs.origins.items() if origin != self.id.problem)
        self._failed_within_frontier += sum(index < self._frontier for index in runs.failures)
        self._advance()

    def request(self, successes: int) -> Future[None]:
        """A future that is done once the first so many successes are known, or runs if `chosen`."""
        future: Future[None] = Future()
        heapq.heappush(self._waiting, (successes, next(self._order), future))
        self._wanted = max(self._wanted, successes)
        self._advance()
        return future

    def _runs_needed(self) -> int:
        """The number wanted, and one more for each failure so far, unless the points are chosen."""
        # Past twice the number wanted it is certain to give up, however long an early run takes.
        limit = self._wanted if self.chosen else 2 * self._wanted + FAILURE_LEAD
        return min(self._wanted + self._failed_within_frontier, limit)

    def _advance(self) -> None:
        """Claim the runs that are now needed, and answer the requests that can be answered."""
        self._settle()
        while not self.gave_up and self._frontier < (end := self._runs_needed()):
            self._claim(end)
            self._settle()
        reached = self.settled if self.chosen else self.settled_successes
        while self._waiting and (self._waiting[0][0] <= reached or self.gave_up):
            successes, _, future = heapq.heappop(self._waiting)
            if successes <= reached:
                future.set_result(None)
            else:
                future.set_exception(self.gave_up)

    def _claim(self, end: int) -> None:
        """Move the frontier to `end`, and queue the runs on the way that are not stored."""
        states = self._states(end)[self._frontier : end]
        absent = states == ABSENT
        for indices in _ranges(absent, self._frontier):
            self.x[indices.start : indices.stop] = self._points(indices.start, indices.stop)
            self.queued.append(indices)
        states[absent] = CLAIMED
        self._failed_within_frontier += self._state.count(FAILED, self._frontier, end)
        self._frontier = end

    def _settle(self) -> None:
        """Advance `settled` over the runs that have ended, and give up if too many of them failed."""
        claimed = self._state.find(CLAIMED, self.settled, self._frontier)
        end = self._frontier if claimed < 0 else claimed
        if self.gave_up or end <= self.settled:
            return
        if self.failures:
            failed = self._states()[self.settled : end] == FAILED
            lead = self.settled - 2 * self.settled_successes + np.cumsum(np.where(failed, 1, -1))
            if lead.max() >= FAILURE_LEAD:
                end = self.settled + int((lead >= FAILURE_LEAD).argmax()) + 1
                failures = self._state.count(FAILED, 0, end)
                self.gave_up = MostlyFailing(failures, end, self.failures[min(self.failures)])
                self.queued.clear()
        self.settled_successes += self._state.count(SUCCEEDED, self.settled, end)
        self.settled = end

    def requeue(self, indices: range) -> None:
        """Queue again those of a batch's runs that did not end."""
        unfinished = self._states()[indices.start : indices.stop] == CLAIMED
        self.queued.extendleft(reversed(_ranges(unfinished, indices.start)))

    def first_successes(self, successes: int) -> Integers:
        """The indices of the first so many successful runs."""
        return np.flatnonzero(self._states()[: self.settled] == SUCCEEDED)[:successes]

    def is_absent(self, places: Integers) -> Mask:
        absent: Mask = self._states(int(places.max(initial=0)) + 1)[places] == ABSENT
        return absent

    def runs(self, rows: Integers, places: Integers) -> Runs:
        """Runs that have ended, as those of another stream at these places."""
        every = Runs(np.arange(len(self.x)), self.x, self.values, self.seconds, self.failures, self.unread)
        return every.renumbered(places, rows)

    def is_suspect(self, indices: range) -> bool:
        return any(max(indices.start, s.start) < min(indices.stop, s.stop) for s in self.suspects)
