"""A problem's validation runs, on which all its cells are judged."""

import time
from collections.abc import Callable
from concurrent.futures import Future

from harness.execution.cell import validation_samples
from harness.execution.dispatcher import Dispatcher, Waits, completed
from harness.execution.group import Group, Known
from harness.execution.stream import MostlyFailing
from harness.storage.claims import Claim
from harness.storage.records import VALIDATION, StreamId
from harness.storage.store import Store
from harness.study.problem_section import Subject
from solvers.requests import Evaluations

_POLL_SECONDS = 0.25


class SharedValidation:
    """Lets one shard at a time make a problem's validation runs, so that the others find them stored."""

    def __init__(self, store: Store, retry_failed: bool) -> None:
        self._store, self._retry_failed = store, retry_failed
        self.claims: dict[str, Claim] = {}

    def take(self, stream: StreamId, known: Known) -> bool:
        """Whether it is this shard's turn. If so, `known` has what the others have stored by now."""
        if stream.problem not in self.claims:
            self.claims[stream.problem] = Claim(self._store.logs, f"{VALIDATION}-{stream.problem}")
        if self.claims[stream.problem].take():
            return False
        if runs := self._store.read().runs_of(stream):
            known.records.add_runs(stream, runs[~runs.incomplete] if self._retry_failed else runs)
        return True


class Validations:
    """The validation runs of each problem, which start when they are first asked for.

    Args:
        count: Their number per problem.
        known: Gives what is already stored of a stream.
        shared: For one shard of several.
    """

    def __init__(
        self,
        dispatcher: Dispatcher,
        count: int,
        known: Callable[[StreamId], Known],
        shared: SharedValidation | None,
    ) -> None:
        self._dispatcher, self._count, self._known, self._shared = dispatcher, count, known, shared
        self._futures: dict[str, Future[Evaluations | None]] = {}
        self._waiting: list[Subject] = []
        self._next_poll = 0.0

    def of(self, subject: Subject) -> Future[Evaluations | None]:
        if subject.key not in self._futures:
            self._futures[subject.key] = Future() if self._count else completed(None)
            if self._count:
                self._waiting.append(subject)
                self._next_poll = 0.0
                self.poll()
        return self._futures[subject.key]

    def _try_to_start(self, subject: Subject) -> bool:
        known = self._known(stream := StreamId(subject.key, VALIDATION))
        stored = known.records.runs_of(stream)
        is_lacking = not stored or len(stored.successes()) < self._count
        if self._shared and is_lacking and not self._shared.take(stream, known):
            return False
        self._dispatcher.start(self._work(Group(self._dispatcher, subject, VALIDATION, 0, known)))
        return True

    def poll(self) -> None:
        """Start those that no other shard is making."""
        if self._waiting and time.monotonic() >= self._next_poll:
            self._waiting = [subject for subject in self._waiting if not self._try_to_start(subject)]
            self._dispatcher.waits_for_others = bool(self._waiting)
            self._next_poll = time.monotonic() + _POLL_SECONDS

    def _work(self, group: Group) -> Waits[None]:
        future = self._futures[key := group.subject.key]
        try:
            future.set_result((yield from validation_samples(group, self._count)))
        except MostlyFailing as error:
            future.set_exception(error)
        if self._shared and key in self._shared.claims:
            self._dispatcher.sink.save()
            self._shared.claims.pop(key).release()

    def close(self) -> None:
        for claim in self._shared.claims.values() if self._shared else ():
            claim.release()
