"""From a study and what its folder already holds, to the work that is left."""

import json
import platform
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import numpy as np

from harness.errors import BadInput
from harness.execution.group import Known
from harness.execution.scheduler import CellJob, GroupJob
from harness.storage.records import FAILED, PENDING, VALIDATION, CellResult, Records, StreamId, StudyRecord
from harness.storage.run_log import recover
from harness.storage.store import Store
from harness.study.plan import Cell, GroupId
from harness.study.reader import Study

_PACKAGES = ("pce-harness", "numpy", "scipy", "h5py", "mpi4py")


def _owner(group: GroupId) -> StreamId:
    return StreamId(group.problem, group.name)


class Resumption:
    """A comparison of a study with its results folder. It reads the folder, and writes nothing.

    Args:
        study: The study to run or resume.
        store: Its results folder, which need not exist.
        shard: (I, N), to look only at share I of N of the groups.
        retry_failed: Whether failed runs count as not yet run.

    Attributes:
        groups: The cells of this shard, by group.
        stored: All that the folder holds, with `fresh`.
        fresh: New records, such as runs recovered from logs, that must be saved before any run starts.
        notices: Messages on problems that have changed since they were last run.
    """

    def __init__(self, study: Study, store: Store, shard: tuple[int, int], retry_failed: bool) -> None:
        if not 0 <= shard[0] < shard[1]:
            raise BadInput(
                f"there is no shard {shard[0]}/{shard[1]}: the first number counts from 0 to N − 1"
            )
        self.study, self.groups = study, study.plan.groups(*shard)
        self.stored, self.fresh = store.read(), Records()
        self.notices = self._changes()
        self.logs: list[Path] = []
        """The run logs that killed tasks of these groups have left."""
        owners = {*map(_owner, self.groups), *(StreamId(group.problem, VALIDATION) for group in self.groups)}
        suspects = self._recover(store, owners if shard[1] > 1 else None)
        if retry_failed:
            self._forget_failures(owners)
        self.stored.update(self.fresh)
        self.known = {owner: Known(records) for owner, records in self.stored.by_owner().items()}
        for stream, ranges in suspects.items():
            self.known_of(stream.owner).suspects[stream] = ranges

    def known_of(self, owner: StreamId) -> Known:
        return self.known.setdefault(owner, Known())

    def _changes(self) -> list[str]:
        before = {entry.title: entry for study in self.stored.history for entry in study.plan.problems}
        return [
            f"{entry.title}: {', '.join(entry.changes_since(old))}, so the runs made before that are not "
            "reused. They stay stored, and apply again if the change is undone."
            for entry in self.study.plan.problems
            if (old := before.get(entry.title, entry)).key != entry.key
        ]

    def record_study(self, shards: int) -> None:
        """Add the study to `fresh`, unless it is the folder's current study already."""
        versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
        last = self.stored.history[-1] if self.stored.studies else None
        now = datetime.now(UTC).isoformat(timespec="seconds")
        revision = last.revision + 1 if last else 0
        text, plan, name = self.study.text, self.study.plan.to_json(), self.study.path.name
        record = StudyRecord(text, plan, json.dumps(versions), name, now, revision, shards)
        if not last or last.key != record.key:
            self.fresh.add_study(record)

    def _recover(self, store: Store, owners: set[StreamId] | None) -> dict[StreamId, list[range]]:
        """Add the finished runs of leftover logs to `fresh`. Returns the runs that were under way."""
        suspects: dict[StreamId, list[range]] = {}
        for path in store.logs.glob("*.jsonl"):
            found = recover(path)
            if owners is not None and not found.owners & owners:
                continue  # Another shard's, which may be running.
            self.logs.append(path)
            for stream, runs in found.records.all_runs():
                if saved := self.stored.runs_of(stream):
                    runs = runs[~np.isin(runs.index, saved.successes().index)]
                self.fresh.add_runs(stream, runs)
            for stream, ranges in found.unfinished.items():
                suspects.setdefault(stream, []).extend(ranges)
        return suspects

    def _forget_failures(self, owners: set[StreamId]) -> None:
        """Drop the failed runs, and withdraw the results that were fitted without them.

        The withdrawal is saved before any run is retried, so that a kill cannot leave those results standing.
        """
        with_failures = set()
        for stream, runs in list(self.stored.all_runs()):
            if stream.owner in owners and runs.failures:
                with_failures.add(stream.owner)
                self.stored.runs[stream] = [runs.successes()]
        for stream, blocks in self.stored.blocks.items():
            if stream.owner in owners:
                self.stored.blocks[stream] = {key: block for key, block in blocks.items() if not block.failed}
        for result in self.stored.results.values():
            touched = result.failed_runs or StreamId(result.group.problem, VALIDATION) in with_failures
            if touched and _owner(result.group) in owners:
                withdrawn = replace(result, revision=result.revision + 1, state=PENDING, outputs=())
                self.fresh.add_result(withdrawn)

    def _blank_result(self, cell: Cell) -> CellResult:
        """A cell's next result, which counts as failed until the cell's work fills it in."""
        revision = old.revision + 1 if (old := self.stored.results.get(cell.key)) else 0
        settings = json.dumps(cell.solver.settings)
        return CellResult(cell.key, cell.group, cell.solver.method, settings, revision, FAILED)

    def left(self) -> dict[GroupId, list[Cell]]:
        """The cells that are not done, by group. Failed cells are among them, and reuse their stored runs."""
        left = {
            group: [cell for cell in cells if not self.stored.is_done(cell.key)]
            for group, cells in self.groups.items()
        }
        return {group: cells for group, cells in left.items() if cells}

    def jobs(self) -> tuple[list[GroupJob], list[CellResult]]:
        """The groups to run, and a failed result for each cell whose solver cannot work on its problem."""
        jobs, refused = [], []
        for group, cells in self.left().items():
            job = GroupJob(group, self.study.subjects[group.problem], [], self.known_of(_owner(group)))
            for cell in cells:
                if obstacle := self.study.obstacles.get((group.problem, cell.solver.key)):
                    refused.append(replace(self._blank_result(cell), error=obstacle))
                else:
                    job.cells.append(CellJob(self.study.solvers[cell.solver.key], self._blank_result(cell)))
            jobs += [job] if job.cells else []
        return jobs, refused
