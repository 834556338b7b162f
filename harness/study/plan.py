"""What a study asks for, as plain data that is stored with its results."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from harness.study.captions import Captions
from solvers.solver import Solver

TABLE = "table"
"""What the results of `pce fit` have in place of a design's name."""


def digest(*parts: object) -> str:
    """A storage key: 16 hexadecimal digits of a hash of the parts, which must be fit for JSON."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def titled(label: str, settings: dict[str, Any]) -> str:
    """A label followed by its settings, as in "omp degree=3"."""
    shown = (f"{key}={value:{'g' if isinstance(value, float) else ''}}" for key, value in settings.items())
    return " ".join([label, *shown])


def changed_parts(before: Mapping[str, object], after: Mapping[str, object]) -> dict[str, str]:
    """For each part that differs, a phrase that says so."""
    return {
        name: f"{name} {'is new' if name not in before else 'is gone' if name not in after else 'changed'}"
        for name in {**before, **after}
        if before.get(name) != after.get(name)
    }


class Version(NamedTuple):
    """One form of a model's files and settings, as `Model.fingerprint` and `Model.meanings` give it."""

    fingerprint: dict[str, str]
    meanings: dict[str, str]

    @property
    def key(self) -> str:
        """It stays the same when only comments change."""
        return digest({part: self.meanings.get(part, one) for part, one in self.fingerprint.items()})

    def changes_since(self, old: Version) -> list[str]:
        """Phrases for the parts that have neither of their digests in common."""

        def digests(version: Version, part: str) -> set[str]:
            return {found[part] for found in version if part in found}

        changed = changed_parts(old.fingerprint, self.fingerprint)
        return [words for part, words in changed.items() if not digests(old, part) & digests(self, part)]


@dataclass(frozen=True)
class ProblemEntry:
    """One problem of a study, without its code: a simulation, and the question that is put to it."""

    label: str
    parameters: dict[str, Any]
    """The parameters of a built-in problem, or the constants that are swept."""
    inputs: dict[str, dict[str, Any]]
    """Each input's distribution, as `Input.describe` gives it."""
    fingerprint: dict[str, str]
    references: dict[str, dict[str, Any]]
    """Known statistics, by output."""
    correlation: dict[str, Any] = field(default_factory=dict)
    """As `solvers.inputs.declared_correlation.nested` gives it."""
    constants: dict[str, Any] = field(default_factory=dict)
    meanings: dict[str, str] = field(default_factory=dict)
    readers: dict[str, str] = field(default_factory=dict)
    """These two and the fingerprint are as the model gives them."""
    further_outputs: dict[str, Any] = field(default_factory=dict)
    """As `FurtherOutputs.describe` gives them. They are part of the keys of fits alone."""
    groups: dict[str, list[str]] = field(default_factory=dict)
    """The inputs of each group."""
    captions: dict[str, dict[str, str]] = field(default_factory=dict)
    simulation: str = ""
    stored_key: str = ""
    work: str = ""
    """These three are set once the problem is matched with a results folder."""

    @property
    def version(self) -> Version:
        return Version(self.fingerprint, self.meanings)

    @cached_property
    def distribution_key(self) -> str:
        """Of the inputs, in their order."""
        return digest(list(self.inputs.items()), self.correlation, self.constants)

    @cached_property
    def question_key(self) -> str:
        """Of all but the simulation: the inputs, and how each output is read."""
        return digest(self.distribution_key, self.readers)

    @cached_property
    def key(self) -> str:
        """The storage key. Two problems share their streams if, and only if, their keys are equal."""
        further = filter(None, [self.correlation, self.constants, self.readers])
        return self.stored_key or digest(self.fingerprint, list(self.inputs.items()), *further)

    @property
    def title(self) -> str:
        return titled(self.label, self.parameters)

    @cached_property
    def shown(self) -> Captions:
        """The labels and units."""
        return Captions(self.captions)

    def question_changes(self, old: ProblemEntry) -> list[str]:
        """Phrases that say how the inputs and outputs differ from those of an older entry."""

        def parts(entry: ProblemEntry) -> dict[str, object]:
            return {
                **{f"input {name}": one for name, one in (entry.inputs | entry.constants).items()},
                **({"the correlation": entry.correlation} if entry.correlation else {}),
                **{f"output {name}": one for name, one in entry.readers.items()},
            }

        changes = list(changed_parts(parts(old), parts(self)).values())
        is_reordered = self.inputs.keys() == old.inputs.keys() and list(self.inputs) != list(old.inputs)
        return [*changes, "the order of the inputs changed"] if is_reordered else changes


def lineage(solver: Solver) -> str:
    """The key of a solver's choice of points. Its fits have the key of its `SolverEntry`."""
    settings = solver.model_dump(mode="json", exclude=set(solver.stopping_settings))
    return digest(type(solver).__name__, solver.points_version, settings)


@dataclass(frozen=True)
class SolverEntry:
    """One solver of a study, with one value for each of its settings."""

    label: str
    method: str
    version: int
    settings: dict[str, Any]
    """Every setting, defaults included."""
    given: list[str]
    """The settings that the study file names."""
    seeded: bool
    """Whether the result depends on the design and the seed. If not, a problem needs only one cell."""

    @cached_property
    def key(self) -> str:
        return digest(self.method, self.version, self.settings)

    @property
    def title(self) -> str:
        return titled(self.label, {key: self.settings[key] for key in self.given})


class GroupId(NamedTuple):
    """A group: the cells with the same problem key, design and seed, which share their points and runs."""

    problem: str
    design: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.design}-{self.seed}"


class Cell(NamedTuple):
    """One solver setting on one problem, with one design and seed."""

    key: str
    problem: ProblemEntry
    solver: SolverEntry
    group: GroupId

    @property
    def title(self) -> str:
        return f"{self.problem.title}, {self.solver.title}, {self.group.design} seed {self.group.seed}"


@dataclass(frozen=True)
class Plan:
    """The problems, solvers, designs and seeds of a study, and its number of validation runs per problem."""

    problems: list[ProblemEntry]
    solvers: list[SolverEntry]
    designs: list[str]
    seeds: list[int]
    validation: int

    def cells(self) -> Iterator[Cell]:
        for problem, solver, design, seed in product(self.problems, self.solvers, self.designs, self.seeds):
            if solver.seeded or (design, seed) == (self.designs[0], self.seeds[0]):
                group = GroupId(problem.key, design, seed)
                key = digest(*group, solver.key, self.validation, *filter(None, [problem.further_outputs]))
                yield Cell(key, problem, solver, group)

    def groups(self, shard: int = 0, shards: int = 1) -> dict[GroupId, list[Cell]]:
        """The groups of one shard, with their cells. Dealt in turn, so that each problem is shared out."""
        groups: dict[GroupId, dict[str, Cell]] = {}
        for cell in self.cells():
            groups.setdefault(cell.group, {}).setdefault(cell.key, cell)
        return {group: list(cells.values()) for group, cells in list(groups.items())[shard::shards]}

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Plan:
        data = json.loads(text)
        data["problems"] = [ProblemEntry(**entry) for entry in data["problems"]]
        data["solvers"] = [SolverEntry(**entry) for entry in data["solvers"]]
        return cls(**data)
