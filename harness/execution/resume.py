"""From a study and what its folder already holds, to the work that is left."""

import json
import platform
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import numpy as np

from harness.errors import BadInput
from harness.execution.checking import SpotCheck
from harness.execution.group import Known
from harness.execution.handover import Handover
from harness.execution.scheduler import CellJob, GroupJob
from harness.reuse.inheritance import Inheritance, inherited
from harness.reuse.matching import Match, Matcher
from harness.reuse.recall import point_keys
from harness.reuse.spot_check import StoredRun
from harness.storage.records import FAILED, PENDING, VALIDATION, CellResult, Records, StreamId, StudyRecord
from harness.storage.run_log import Recovered, recover
from harness.storage.runs import Runs
from harness.storage.store import Store
from harness.study.hidden_values import without_environment
from harness.study.plan import Cell, GroupId, lineage
from harness.study.reader import Study
from problems.usage.ledger import WatchedModel
from solvers.catalog import solver_type

_PACKAGES = ("pce-harness", "numpy", "scipy", "h5py", "mpi4py")


@dataclass(frozen=True)
class Options:
    """How a study is to be run, as the options of `pce run` say.

    Attributes:
        shard: (I, N), to look only at share I of N of the groups.
        retry_failed: Whether failed runs count as not yet run.
        runs_still_hold: Whether the user declares that the changes to the models change no result.
        spot_check: Whether a stored run may be repeated.
    """

    shard: tuple[int, int] = (0, 1)
    retry_failed: bool = False
    runs_still_hold: bool = False
    spot_check: bool = True

    @property
    def flags(self) -> list[str]:
        """Those of `pce run` that say the same, apart from the shard."""
        given = {
            "--retry-failed": self.retry_failed,
            "--runs-still-hold": self.runs_still_hold,
            "--no-spot-check": not self.spot_check,
        }
        return [flag for flag, is_set in given.items() if is_set]

    def __post_init__(self) -> None:
        if not 0 <= self.shard[0] < self.shard[1]:
            raise BadInput(
                f"there is no shard {self.shard[0]}/{self.shard[1]}: the first number counts from 0 to N − 1"
            )


def _owner(group: GroupId) -> StreamId:
    return StreamId(group.problem, group.name)


class Resumption:
    """A comparison of a study with its results folder. It reads the folder, and writes nothing.

    Args:
        study: The study to run or resume.
        store: Its results folder, which need not exist.
        handover: From the pass before, if a spot check has ended that.

    Attributes:
        study: The study, with the keys that its problems have in this folder.
        matches: Each problem's simulation, by the problem's key.
        groups: The cells of this shard, by group.
        stored: All that the folder holds, with `fresh`.
        fresh: New records, such as runs recovered from logs, that must be saved before any run starts.
        checks: The spot checks that are due.
        unchecked: By problem, the runs that were made beside a check that never ended.
    """

    def __init__(
        self, study: Study, store: Store, options: Options, handover: Handover | None = None
    ) -> None:
        self.options, self._handover = options, handover or Handover()
        self.stored, self.fresh = store.read(), Records()
        self.fresh.update(self._handover.records)
        found = self._recover(store)
        self.stored.update(self.fresh)
        self.matcher = Matcher(self.stored, store, options.runs_still_hold)
        self._match(study)
        self.groups = self.study.plan.groups(*options.shard)
        validations = (StreamId(group.problem, VALIDATION) for group in self.groups)
        self._owners = {*map(_owner, self.groups), *validations}
        for match in self.matches.values():
            self._inherit(match)
        self.unchecked = self._unchecked_runs()
        self.checks = self._due_checks()
        self._accept_unchecked()
        if options.retry_failed:
            self._forget_failures()
        self.known = {owner: Known(records) for owner, records in self.stored.by_owner().items()}
        for stream, runs in (pair for pairs in self.unchecked.values() for pair in pairs):
            self.known_of(stream.owner).records.runs.setdefault(stream, []).append(runs)
        # Another shard's log may be that of a task under way.
        own = {path: log for path, log in found.items() if options.shard[1] == 1 or log.owners & self._owners}
        self.logs: list[Path] = list(own)
        """The run logs that killed tasks of these groups have left."""
        for stream, ranges in (pair for log in own.values() for pair in log.unfinished.items()):
            self.known_of(stream.owner).suspects.setdefault(stream.checked, []).extend(ranges)
        self._offer_other_runs()

    def known_of(self, owner: StreamId) -> Known:
        return self.known.setdefault(owner, Known())

    def _add(self, records: Records) -> None:
        self.fresh.update(records)
        self.stored.update(records)

    def _recover(self, store: Store) -> dict[Path, Recovered]:
        """Read the leftover logs, and add their finished runs to `fresh`."""
        logs = {path: recover(path) for path in store.logs.glob("*.jsonl")}
        for stream, runs in (pair for log in logs.values() for pair in log.records.all_runs()):
            if saved := self.stored.runs_of(stream):
                runs = runs[~np.isin(runs.index, saved.index[~saved.incomplete])]
            self.fresh.add_runs(stream, runs)
        return logs

    def _match(self, study: Study) -> None:
        found = [
            (entry, self.matcher.match(entry, study.subjects[entry.key]) if study.subjects else None)
            for entry in study.plan.problems
        ]
        self.matches = {match.entry.key: match for _, match in reversed(found) if match}
        self.matches = dict(reversed(self.matches.items()))
        keys = {entry.key: match.entry.key for entry, match in found if match}
        self.study = replace(
            study,
            plan=replace(study.plan, problems=[match.entry if match else entry for entry, match in found]),
            subjects={key: match.subject for key, match in self.matches.items()},
            obstacles={(keys[key], solver): why for (key, solver), why in study.obstacles.items()},
        )

    @cached_property
    def _flexible_lineages(self) -> set[str]:
        """Those of the solvers that take any points, in this study and in the folder's earlier ones."""
        solvers = list(self.study.solvers.values())
        earlier = {entry.key: entry for study in self.stored.history for entry in study.plan.solvers}
        for entry in earlier.values():
            with suppress(KeyError, ValueError):
                if (kind := solver_type(entry.method)).takes_any_points:
                    solvers.append(kind.model_validate(entry.settings))
        return {lineage(solver) for solver in solvers if solver.takes_any_points}

    def _inherit(self, match: Match) -> None:
        entry, subject = match.entry, match.subject
        if renamed := self._handover.renamed.pop(entry.title, None):
            self._add(renamed.moved_to(entry.key))
        elif self.matcher.is_new(entry):
            candidates = [
                Inheritance(one, subject.space, self.matcher.records[one.source.key], self._flexible_lineages)
                for one in self.matcher.translations(entry, subject.model)
            ]
            self._add(records := inherited(candidates))
            self.matcher.records[entry.key] = records

    def _offer_other_runs(self) -> None:
        """Let each group that has work left recall the runs that the simulation's other problems have."""
        left = {_owner(group) for group in self.left()}
        left |= {StreamId(owner.problem, VALIDATION) for owner in left}
        for key in {owner.problem for owner in left} & self.matches.keys():
            match = self.matches[key]
            for stream, runs in self._handover.runs_beside(match):
                self.known_of(stream.owner).others.append(runs)
            own: set[bytes] = set()
            simulations = [match.simulation.key, *match.accepted.absorbed]
            translations = (
                self.matcher.translations(match.entry, match.subject.model, one) for one in simulations
            )
            for translation in chain.from_iterable(translations):
                if (source := translation.source.key) == key:
                    continue
                if translation.to_read and not own:
                    streams = (one for one in self.stored.runs if one.problem == key)
                    own = {
                        point
                        for one in streams
                        for part in self.stored.runs[one]
                        for point in point_keys(part.x)
                    }
                for stream, runs in self.matcher.records[source].all_runs():
                    if (owner := StreamId(key, stream.owner.name)) in left and not stream.is_spare:
                        runs = runs[~runs.incomplete]
                        if translation.to_read:  # That is slow, so it is done only for runs that are lacking.
                            runs = runs[
                                np.array([p not in own for p in point_keys(translation.points(runs.x))], bool)
                            ]
                        self.known_of(owner).others.append(translation.runs(runs, stream.name))

    def _unchecked_runs(self) -> dict[str, list[tuple[StreamId, Runs]]]:
        self.stored.drop_checked()
        found = defaultdict(list)
        for stream in [one for one in self.stored.runs if one != one.checked and one.owner in self._owners]:
            match, runs = self.matches[stream.checked.problem], self.stored.runs_of(stream)
            if runs and stream == stream.checked.unchecked(match.simulation):
                found[match.entry.key].append((stream.checked, runs))
        return dict(found)

    def _is_due(self, match: Match) -> bool:
        model, simulation = match.subject.model, match.simulation
        if not (
            match.sample and self.options.spot_check and isinstance(model, WatchedModel) and model.spot_check
        ):
            return False
        if match.is_declared or self.options.shard[1] == 1:
            return simulation.key not in self._handover.settled
        # Shards that start from nothing need not check each other's runs.
        own = (
            one
            for one in self.stored.runs
            if one.checked.problem == match.entry.key and one.name != VALIDATION
        )
        is_due = simulation.confirmed < self._record(self.options.shard[1]).revision or any(
            one.owner in self._owners for one in own
        )
        return is_due and simulation.key not in self._handover.settled

    def _due_checks(self) -> list[SpotCheck]:
        in_shard = {group.problem for group in self.groups}
        by_simulation: dict[str, list[Match]] = defaultdict(list)
        for key, match in self.matches.items():
            by_simulation[match.simulation.key] += [match] if key in in_shard else []
        checks = []
        for matches in by_simulation.values():
            if due := [match for match in matches if self._is_due(match)]:
                first = due[0]
                assert first.sample
                waiting = [runs.successes() for _, runs in self.unchecked.get(first.entry.key, [])]
                samples = [first.sample, *(StoredRun.of(runs, 0) for runs in waiting if len(runs))][:2]
                checks.append(SpotCheck([first, *(one for one in matches if one is not first)], samples))
        return checks

    def _accept_unchecked(self) -> None:
        """Record the simulations that need no check as they are now."""
        checked, accepted = {check.match.simulation.key for check in self.checks}, Records()
        for key, match in self.matches.items():
            if match.simulation.key in checked:
                continue
            if match.simulation.key not in self.stored.simulations:
                accepted.add_simulation(
                    replace(match.accepted, confirmed=self._record(self.options.shard[1]).revision)
                )
            elif match.accepted is not match.simulation:
                accepted.add_simulation(match.accepted)
            for stream, runs in self.unchecked.pop(key, []):
                accepted.add_runs(stream, runs)
        self._add(accepted)

    @cached_property
    def _description(self) -> tuple[str, str, str]:
        versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
        return without_environment(self.study.text), self.study.plan.to_json(), json.dumps(versions)

    def _record(self, shards: int) -> StudyRecord:
        """The study's record, which is the folder's current one if nothing has changed."""
        last = self.stored.history[-1] if self.stored.studies else None
        now = datetime.now(UTC).isoformat(timespec="seconds")
        record = StudyRecord(
            *self._description, self.study.path.name, now, last.revision + 1 if last else 0, shards
        )
        return last if last and last.key == record.key else record

    def record_study(self, shards: int) -> int:
        """Add the study to `fresh`, unless it is the folder's current study already. Returns its revision."""
        record = self._record(shards)
        if self.stored.studies.get(record.key) is not record:
            self.fresh.add_study(record)
        return record.revision

    def _forget_failures(self) -> None:
        """Drop the failed runs, and withdraw the results that were fitted without them.

        The withdrawal is saved before any run is retried, so that a kill cannot leave those results standing.
        """
        with_failures: set[StreamId] = set()
        with_gaps: set[StreamId] = set()
        withdrawn = Records()
        for stream, runs in list(self.stored.all_runs()):
            if stream.owner in self._owners and (runs.failures or runs.unread):
                (with_gaps if runs.unread else with_failures).add(stream.owner)
                self.stored.runs[stream] = [runs[~runs.incomplete]]
        for stream, blocks in self.stored.blocks.items():
            if stream.owner in self._owners:
                self.stored.blocks[stream] = {key: block for key, block in blocks.items() if not block.failed}
        for result in self.stored.results.values():
            owner, validation = _owner(result.group), StreamId(result.group.problem, VALIDATION)
            touched = result.failed_runs or owner in with_gaps or validation in with_failures | with_gaps
            if touched and owner in self._owners:
                blank = replace(result, state=PENDING, outputs=(), failed_outputs={})
                withdrawn.add_result(replace(blank, revision=result.revision + 1))
        self._add(withdrawn)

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
