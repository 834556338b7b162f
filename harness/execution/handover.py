"""What one pass over a study hands to the next, when a spot check has shown a model to be another."""

from dataclasses import dataclass, field, replace

from harness.execution.checking import SpotCheck
from harness.reuse.matching import Match, Matcher
from harness.storage.records import Records, StreamId
from harness.storage.runs import Runs
from problems.external.folder_model import FolderModel


def _renamed(records: Records, old_names: dict[str, str], origin: str) -> Records:
    found = Records(batches=records.batches, histories=records.histories)
    for stream, runs in records.all_runs():
        values = {new: runs.values[old] for new, old in old_names.items() if old in runs.values}
        origins = dict.fromkeys(runs.index.tolist(), origin) | runs.origins
        found.add_runs(stream, replace(runs, values=values, origins=origins))
    return found


@dataclass
class Handover:
    """Problems are named by their titles, since their keys are not known yet.

    Attributes:
        records: The simulations that take the place of others.
        settled: Those that need no check again.
        renamed: A problem's earlier records, with its outputs' new names.
        beside: The runs that were made beside the check, which are of the new simulation, by their streams.
    """

    records: Records = field(default_factory=Records)
    settled: set[str] = field(default_factory=set)
    renamed: dict[str, Records] = field(default_factory=dict)
    beside: dict[str, tuple[Match, list[tuple[StreamId, Runs]]]] = field(default_factory=dict)

    def add(self, check: SpotCheck, matcher: Matcher, made: dict[str, list[tuple[StreamId, Runs]]]) -> None:
        """Take in a check that has ended. `made` has the runs that were made beside it, by problem."""
        if check.passed.done():
            self.settled.add(check.match.simulation.key)
        elif check.old_names or not check.match.is_declared:
            self.records.add_simulation(successor := check.successor(matcher))
            self.settled.add(successor.key)
            for match in check.matches:
                key, title = match.entry.key, match.entry.title
                self.beside[title] = match, made.get(key, [])
                if check.old_names and key in matcher.records:
                    self.renamed[title] = _renamed(matcher.records[key], check.old_names, key)

    def runs_beside(self, match: Match) -> list[tuple[StreamId, Runs]]:
        """Those of this problem, whose result files are moved to its simulation."""
        old, made = self.beside.pop(match.entry.title, (None, []))
        model = match.subject.model
        if old and old.files and match.files and isinstance(model, FolderModel):
            for x in (x for _, runs in made for x in runs.x):
                old.files.hand_over(model.point_at(x), match.files)
        return [(StreamId(match.entry.key, stream.name), runs) for stream, runs in made]
