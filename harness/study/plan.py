"""What a study asks for, as plain data that is stored with its results."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

TABLE = "table"
"""What the results of `pce fit` have in place of a design's name."""


def digest(*parts: object) -> str:
    """A storage key: 16 hexadecimal digits of a hash of the parts, which must be fit for JSON."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def titled(label: str, settings: dict[str, Any]) -> str:
    """A label followed by its settings, as in "omp degree=3"."""
    shown = (f"{key}={value:{'g' if isinstance(value, float) else ''}}" for key, value in settings.items())
    return " ".join([label, *shown])


@dataclass(frozen=True)
class ProblemEntry:
    """One problem of a study, described without its code."""

    label: str
    parameters: dict[str, Any]
    """The parameters of a built-in problem."""
    inputs: dict[str, dict[str, Any]]
    """Each input's distribution, as `Input.describe` gives it."""
    fingerprint: dict[str, str]
    """All that can change the model's outputs, as `Model.fingerprint` gives it."""
    references: dict[str, dict[str, Any]]
    """Known statistics, by output."""
    correlation: dict[str, Any] = field(default_factory=dict)
    """As `solvers.inputs.declared_correlation.nested` gives it."""

    @cached_property
    def key(self) -> str:
        """The storage key. Two problems share their runs if, and only if, their keys are equal."""
        return digest(self.fingerprint, list(self.inputs.items()), *filter(None, [self.correlation]))

    @property
    def title(self) -> str:
        return titled(self.label, self.parameters)

    def changes_since(self, old: ProblemEntry) -> list[str]:
        """Phrases that say what differs from an older entry with another key."""

        def parts(entry: ProblemEntry) -> dict[str, object]:
            inputs = {f"input {name}": one for name, one in entry.inputs.items()}
            correlation = {"the correlation": entry.correlation} if entry.correlation else {}
            return {**entry.fingerprint, **inputs, **correlation}

        before, after = parts(old), parts(self)
        changes = [
            f"{name} {'is new' if name not in before else 'is gone' if name not in after else 'changed'}"
            for name in before | after
            if before.get(name) != after.get(name)
        ]
        return changes or ["the order of the inputs changed"]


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
                yield Cell(digest(*group, solver.key, self.validation), problem, solver, group)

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
