"""Which stored simulation each problem of a study is, and so under which keys it runs."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from harness.reuse.spot_check import StoredRun
from harness.reuse.translation import Translation
from harness.storage.records import Records, Simulation
from harness.storage.store import Store
from harness.study.plan import ProblemEntry, digest
from harness.study.problem_section import Subject
from problems.external.folder_model import FolderModel
from problems.external.result_files import ResultFiles
from problems.model import Model
from problems.usage.ledger import Comparison, WatchedModel, compare

_RUNS_FOR_A_SPREAD = 20


@dataclass
class Match:
    """A problem of the study, with the simulation that it is taken to be.

    Attributes:
        entry, subject: With their final keys.
        simulation: As it is stored, or new.
        comparison: Its ledger against how things are now.
        changes: What differs from the problem as it was last run, in phrases.
        earlier: That problem, if there is one.
        sample: A stored run to repeat, if there is doubt and any run is stored.
        is_declared: Whether the model has changed, and the user has declared that its runs still hold.
    """

    entry: ProblemEntry
    subject: Subject
    simulation: Simulation
    comparison: Comparison
    changes: list[str] = field(default_factory=list)
    earlier: ProblemEntry | None = None
    sample: StoredRun | None = None
    is_declared: bool = False
    absorbed: list[str] = field(default_factory=list)
    """The simulation that was begun for the changed model before that declaration, if one was."""
    has_other_model: bool = False
    """Whether the changes make it another simulation than that of `earlier`."""
    files: ResultFiles | None = None
    """Where the simulation's result files are."""

    @cached_property
    def accepted(self) -> Simulation:
        """The simulation as it is recorded once nothing speaks against it."""
        simulation, comparison = self.simulation, self.comparison
        versions, ledger = simulation.versions, simulation.ledger
        # A ledger of its own, so that a check which is cut short cannot vouch for the old runs.
        if not comparison.is_current or (self.sample and not comparison.is_complete):
            ledger = digest(ledger, sorted((str(use), one.digest) for use, one in comparison.states.items()))
        if self.entry.version not in versions and isinstance(self.subject.model, WatchedModel):
            versions = [*versions, self.entry.version]
        if self.is_declared:
            absorbed = [*simulation.absorbed, *self.absorbed]
            return simulation.revised(versions=versions, ledger=ledger, is_declared=True, absorbed=absorbed)
        is_same = (versions, ledger) == (simulation.versions, simulation.ledger)
        return simulation if is_same else simulation.revised(versions=versions, ledger=ledger)


class Matcher:
    """The problems and simulations that a results folder holds.

    Args:
        runs_still_hold: Whether the user declares that the changes to the models change no result.
    """

    def __init__(self, stored: Records, store: Store, runs_still_hold: bool) -> None:
        self._store, self._runs_still_hold = store, runs_still_hold
        self._simulations = dict(stored.simulations)
        self.records = stored.by_problem()
        entries = [entry for study in reversed(stored.history) for entry in study.plan.problems]
        self._by_title: dict[str, list[ProblemEntry]] = defaultdict(list)
        self._by_simulation: dict[str, dict[str, ProblemEntry]] = defaultdict(dict)
        """The latest first, as are the simulations and the entries of a title."""
        for entry in entries:
            self._by_title[entry.title].append(entry)
            self._by_simulation[entry.simulation].setdefault(entry.key, entry)
        self._by_version: dict[str, list[Simulation]] = defaultdict(list)
        for key in dict.fromkeys([*self._by_simulation, *self._simulations]):
            if simulation := self._simulations.get(key):
                self._by_version[simulation.versions[0].key].append(simulation)

    def run_count(self, problem: str) -> int:
        return (
            sum(len(runs) for _, runs in self.records[problem].all_runs()) if problem in self.records else 0
        )

    def _runs_in(self, simulation: str) -> int:
        return max(map(self.run_count, self._by_simulation[simulation]), default=0)

    def alike(self, entry: ProblemEntry, model: Model) -> list[Simulation]:
        """The stored simulations that have the entry's fingerprint, apart from comments."""
        if not isinstance(model, WatchedModel):
            return self._by_version[entry.version.key]
        order = {key: place for place, key in enumerate(self._by_simulation)}
        absorbed = {key for one in self._simulations.values() for key in one.absorbed}
        every = [one for one in self._simulations.values() if one.key not in absorbed]
        every.sort(key=lambda one: order.get(one.key, -1))
        return [one for one in every if any(not entry.version.changes_since(old) for old in one.versions)]

    def new_simulation(self, entry: ProblemEntry, model: Model) -> Simulation:
        """Shards that start at once make the same one."""
        key = digest(entry.version.key, len(self.alike(entry, model)))
        while key in self._simulations:
            key = digest(key)
        return Simulation(key, [entry.version], key)

    def _compared(self, simulation: Simulation, model: Model) -> Comparison:
        if not isinstance(model, WatchedModel):
            return Comparison()
        return compare(self._store.ledger(simulation.ledger), model.ledger.surroundings)

    def translations(self, entry: ProblemEntry, model: Model, simulation: str = "") -> Iterator[Translation]:
        """From each stored problem of a simulation that can serve this one. By default, of its own."""
        sources = self._by_simulation[simulation or entry.simulation].values()
        for source in sorted(sources, key=lambda one: one.question_key != entry.question_key):
            kept = self._store.work(source.key) / "kept" if source.key == source.simulation else None
            if source.key in self.records and (found := Translation(source, entry, model, kept)).is_possible:
                yield found

    def _use_files_of(self, simulation: Simulation, model: Model) -> ResultFiles | None:
        if not isinstance(model, FolderModel):
            return None
        folder, *others = map(self._store.result_files, [simulation.key, *simulation.absorbed])
        model.result_files = ResultFiles(folder, model.keep_megabytes, tuple(others))
        return model.result_files

    def _sample(self, entry: ProblemEntry, model: Model, simulation: Simulation) -> StoredRun | None:
        """Each check repeats another run, so that a change in one region is found in the end."""
        self._use_files_of(simulation, model)
        for translation in self.translations(entry, model, simulation.key):
            streams = sorted(self.records[translation.source.key].all_runs(), key=lambda pair: pair[0])
            for stream, runs in streams:
                # One that failed for an unreadable output may have succeeded for the present outputs.
                rows = np.flatnonzero(~runs.failed | runs.failed.all())
                rows = np.roll(rows, -simulation.checks)[:_RUNS_FOR_A_SPREAD]
                if found := translation.runs(runs[rows], stream.name).successes():
                    return StoredRun.of(found, int((found.index == runs.index[rows[0]]).argmax()))
        return None

    def _has_successes(self, simulation: Simulation) -> bool:
        stored = (self.records[key] for key in self._by_simulation[simulation.key] if key in self.records)
        return any(len(runs) > len(runs.failures) for one in stored for _, runs in one.all_runs())

    def _unchanged(self, entry: ProblemEntry, subject: Subject) -> Match | None:
        """The stored simulation, if any, of which nothing is known to have changed."""
        model = subject.model

        def preference(simulation: Simulation) -> tuple[bool, bool]:
            own = self._by_simulation[simulation.key].values()
            is_asked = any(one.question_key == entry.question_key and self.run_count(one.key) for one in own)
            return not is_asked, not self._runs_in(simulation.key)

        for simulation in sorted(self.alike(entry, model), key=preference):
            if not (simulation.is_refuted or (comparison := self._compared(simulation, model)).changes):
                sample = self._sample(entry, model, simulation) if comparison.doubts else None
                # Runs that can be neither checked nor used must not be mixed with new ones.
                if sample or not (comparison.doubts and self._has_successes(simulation)):
                    return Match(entry, subject, simulation, comparison, sample=sample)
        return None

    def _declared(self, entry: ProblemEntry, subject: Subject, found: Match | None) -> Match | None:
        """The simulation that came before the model as it is, which is `found` if it has been run since."""
        if found and found.simulation.is_declared:
            return None
        own = [found.simulation.key] if found else []
        keys = (old.simulation for old in self._earlier(entry) if old.simulation not in own)
        simulation = self._simulations.get(next(filter(self._runs_in, keys), ""))
        if (
            not simulation
            or simulation.is_refuted
            or not (sample := self._sample(entry, subject.model, simulation))
        ):
            return None
        comparison = self._compared(simulation, subject.model)
        return Match(entry, subject, simulation, comparison, sample=sample, is_declared=True, absorbed=own)

    def _earlier(self, entry: ProblemEntry) -> list[ProblemEntry]:
        return self._by_title.get(entry.title, [])

    def _changes(self, match: Match, earlier: ProblemEntry) -> list[str]:
        changes = []
        if (is_other := earlier.simulation != match.simulation.key) or match.is_declared:
            changes = match.entry.version.changes_since(earlier.version)
            if not changes and (old := self._simulations.get(earlier.simulation)):
                changes = self._compared(old, match.subject.model).changes
                changes = (
                    changes or ["the model's results changed"] if old.is_refuted and is_other else changes
                )
            match.has_other_model = is_other and bool(changes)
        return changes + match.entry.question_changes(earlier)

    def match(self, entry: ProblemEntry, subject: Subject) -> Match:
        """Find a problem's simulation and keys. Its model then keeps its result files there."""
        match = self._unchanged(entry, subject)
        if self._runs_still_hold and isinstance(subject.model, WatchedModel):
            match = self._declared(entry, subject, match) or match
        if not match:
            match = Match(entry, subject, self.new_simulation(entry, subject.model), Comparison())
            self._simulations[match.simulation.key] = match.simulation
            self._by_version[entry.version.key].append(match.simulation)
        simulation = match.simulation
        match.files = self._use_files_of(simulation, subject.model)
        asked = [
            one
            for one in self._by_simulation[simulation.key].values()
            if one.question_key == entry.question_key
        ]
        key = asked[0].key if asked else digest(simulation.key, entry.question_key)
        match.entry = replace(entry, simulation=simulation.key, stored_key=key)
        match.subject = replace(subject, key=key, work=self._work_name(match.entry, subject))
        match.entry = replace(match.entry, work=match.subject.work)
        if earlier := next(iter(self._earlier(entry)), None):
            match.earlier, match.changes = earlier, self._changes(match, earlier)
        return match

    def is_new(self, entry: ProblemEntry) -> bool:
        """Whether no study in the folder has had this problem."""
        return entry.key not in self._by_simulation[entry.simulation]

    def _work_name(self, entry: ProblemEntry, subject: Subject) -> str:
        """Problems share their mesh and nominal solution if they share their files and nominal point."""
        first = self._by_simulation[entry.simulation].get(entry.simulation)
        # Only in format version 1 does a problem have its simulation's key.
        if first and first.fingerprint == entry.fingerprint and first.inputs == entry.inputs:
            return first.key
        if not isinstance(subject.model, FolderModel):
            return entry.simulation
        space = subject.space
        medians = space.medians()
        nominal = {name: f"{median:.12g}" for name, median in zip(space.names, medians, strict=True)}
        nominal |= {space.names[d]: str(one.decoded(medians[[d]])) for d, one in space.levels.items()}
        return digest(entry.simulation, entry.version.key, nominal, entry.constants)
