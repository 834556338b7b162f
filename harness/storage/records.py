"""All that a results folder can hold, in a form where any two parts join in any order."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from harness.storage.runs import Runs, joined
from harness.study.plan import GroupId, Plan, Version, digest
from solvers.arrays import Array
from solvers.basis.expansion import Expansion
from solvers.fields.field import Field
from solvers.statistics.intervals import CrossValidation
from solvers.statistics.limits import NO_LIMITS, Limits
from solvers.statistics.moments import Moments

VALIDATION = "validation"
DONE, FAILED, PENDING = "done", "failed", "pending"
_CHOSEN, _SPARE, _UNCHECKED = "-chosen-", "-spare", "-unchecked-"
_STREAM_TABLES = ("runs", "batches", "histories", "blocks")
LEVEL = 0.95
BOUNDS = ("mean_low", "mean_high", "std_low", "std_high", "prediction_half_width")
STATISTICS = (
    "mean",
    "std",
    *BOUNDS,
    "mean_se",
    "std_se",
    "loo_error",
    "cv_error",
    "true_error",
    "compression_ratio",
)


def drawn_name(design: str, seed: int, first_count: int) -> str:
    """The name of a stream of drawn runs. A Latin hypercube is not nested, so its size is part of it."""
    return f"{design}-{seed}-{first_count}" if design == "lhs" else f"{design}-{seed}"


def chosen_name(design: str, seed: int, lineage: str, number: int) -> str:
    """The name of the stream of a solver's chosen batch."""
    return f"{design}-{seed}{_CHOSEN}{lineage}-{number}"


class StreamId(NamedTuple):
    """A numbered sequence of runs of one problem."""

    problem: str
    name: str
    """`validation`, or a group's name, alone or followed by a hyphen and more."""

    @property
    def owner(self) -> StreamId:
        """The id that names this stream's group: its problem, design and seed."""
        return StreamId(self.checked.problem, "-".join(self.name.split("-")[:2]))

    @property
    def lineage(self) -> str | None:
        """That of the solver which chose the points, if one did."""
        return self.name.partition(_CHOSEN)[2].partition("-")[0] or None

    @property
    def is_drawn(self) -> bool:
        """Whether its points follow the inputs' distribution."""
        return not (self.lineage or self.is_spare)

    @property
    def spare(self) -> StreamId:
        """Where the earlier runs are whose places in this stream went to other points."""
        return StreamId(self.problem, self.name + _SPARE)

    @property
    def is_spare(self) -> bool:
        return self.name.endswith(_SPARE)

    def unchecked(self, simulation: Simulation) -> StreamId:
        """Where its new runs wait, until a spot check shows that they are of this simulation."""
        return StreamId(f"{self.problem}{_UNCHECKED}{simulation.refutations}", self.name)

    @property
    def checked(self) -> StreamId:
        """The inverse of `unchecked`."""
        return StreamId(self.problem.partition(_UNCHECKED)[0], self.name)


@dataclass(frozen=True)
class Simulation:
    """A model in one state, of which runs are facts, whatever inputs and outputs they were made for."""

    key: str
    versions: list[Version]
    """The forms of its files that are known to give the same results."""
    ledger: str
    """The name of the record of what its runs use."""
    revision: int = 0
    """The highest stands."""
    confirmed: int = -1
    """The revision of the study in which it began, or last passed a spot check."""
    checks: int = 0
    refutations: int = 0
    is_refuted: bool = False
    """Whether the latest spot check found that the model now gives other results."""
    is_declared: bool = False
    """Whether its latest version rests on the user's word that the runs still hold."""
    absorbed: list[str] = field(default_factory=list)
    """Simulations that were begun for a version which was then declared to be this one."""
    noise: dict[str, float] = field(default_factory=dict)
    """The std between repeats of a run, for the outputs in which a spot check has found any."""

    def revised(self, **changes: Any) -> Simulation:
        return replace(self, revision=self.revision + 1, **changes)


@dataclass(frozen=True)
class StudyRecord:
    """A study file as it was launched, with its plan and the versions of the libraries."""

    text: str
    plan_json: str
    versions_json: str
    path: str
    started: str
    revision: int
    """The highest is the folder's current study. Clocks differ between nodes, so time cannot say."""
    shards: int

    @property
    def key(self) -> str:
        return digest(self.text, self.plan_json, self.versions_json, self.shards)

    @cached_property
    def plan(self) -> Plan:
        return Plan.from_json(self.plan_json)


@dataclass(frozen=True)
class Block:
    """A range of a stream's runs, of which only the moments are kept."""

    start: int
    stop: int
    moments: dict[str, Moments]
    failed: int
    first_failure: str
    seconds: float


@dataclass(frozen=True)
class OutputResult:
    """What is stored of one output's result."""

    name: str
    statistics: dict[str, float]
    """By the names in `STATISTICS`."""
    sobol_first: Array
    sobol_total: Array
    expansion: Expansion | None
    cross_validation: CrossValidation
    stopped_by: str = ""
    notes: str = ""
    """One to a line."""
    field: Field | None = None
    """With a field, `statistics` are averages over its components."""
    posterior: bytes = b""
    """The Bayesian model of `auto`, as `solvers.methods.auto.saving` writes it."""
    limits: Limits = NO_LIMITS
    further_runs: Array | None = None

    @property
    def held_out(self) -> tuple[Array, Array]:
        return self.cross_validation.actual, self.cross_validation.predicted

    def sobol_intervals(self) -> tuple[Array, Array]:
        """The lower and the upper ends, each for the first-order and the total indices."""
        indices = np.array([self.sobol_first, self.sobol_total])
        return self.cross_validation.sobol_intervals(indices, self.statistics["std"], LEVEL)


@dataclass(frozen=True)
class CellResult:
    """The outcome of a cell, its cost, and the results of its outputs."""

    cell: str
    group: GroupId
    method: str
    settings_json: str
    revision: int
    """The highest is the cell's result."""
    state: str
    error: str = ""
    runs: int = 0
    failed_runs: int = 0
    fit_seconds: float = 0.0
    model_seconds: float = 0.0
    outputs: tuple[OutputResult, ...] = ()
    reused_runs: int = 0
    """Those that it rests on and that were made for an earlier form of the study."""
    failed_outputs: dict[str, str] = field(default_factory=dict)
    """Why an output has no result, although others have."""


@dataclass
class Records:
    """The contents of a results folder, or of any part of it."""

    studies: dict[str, StudyRecord] = field(default_factory=dict)
    runs: dict[StreamId, list[Runs]] = field(default_factory=dict)
    batches: dict[StreamId, Array] = field(default_factory=dict)
    """The physical points that a solver chose, or that take the place of a design's own where not NaN."""
    histories: dict[StreamId, str] = field(default_factory=dict)
    """For a batch, a digest of the failures that its solver had been told of. Without one it always holds."""
    simulations: dict[str, Simulation] = field(default_factory=dict)
    blocks: dict[StreamId, dict[tuple[int, int], Block]] = field(default_factory=dict)
    results: dict[str, CellResult] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def add_study(self, study: StudyRecord) -> None:
        if study.revision >= self.studies.get(study.key, study).revision:
            self.studies[study.key] = study

    def add_simulation(self, simulation: Simulation) -> None:
        old = self.simulations.get(simulation.key, simulation)
        rank = attrgetter("revision", "is_refuted", "checks", "ledger")
        self.simulations[simulation.key] = max(simulation, old, key=rank)

    def add_runs(self, stream: StreamId, runs: Runs) -> None:
        if len(runs):
            self.runs.setdefault(stream, []).append(runs)

    def add_block(self, stream: StreamId, block: Block) -> None:
        blocks = self.blocks.setdefault(stream, {})
        if block.failed <= blocks.get((block.start, block.stop), block).failed:
            blocks[block.start, block.stop] = block

    def add_result(self, result: CellResult) -> None:
        old = self.results.get(result.cell, result)
        if (result.revision, result.state == DONE) >= (old.revision, old.state == DONE):
            self.results[result.cell] = result

    def update(self, other: Records) -> None:
        for study in other.studies.values():
            self.add_study(study)
        for stream, parts in other.runs.items():
            self.runs.setdefault(stream, []).extend(parts)
        for simulation in other.simulations.values():
            self.add_simulation(simulation)
        self.batches.update(other.batches)
        self.histories.update(other.histories)
        for stream, blocks in other.blocks.items():
            for block in blocks.values():
                self.add_block(stream, block)
        for result in other.results.values():
            self.add_result(result)

    def runs_of(self, stream: StreamId) -> Runs | None:
        if stream not in self.runs:
            return None
        self.runs[stream] = [joined(self.runs[stream])]
        return self.runs[stream][0]

    def all_runs(self) -> Iterator[tuple[StreamId, Runs]]:
        return ((stream, runs) for stream in self.runs if (runs := self.runs_of(stream)))

    def drop_checked(self) -> None:
        """Drop the copies that runs have left where they waited for a spot check."""
        for stream in [one for one in self.runs if one != one.checked]:
            waiting, checked = self.runs_of(stream), self.runs_of(stream.checked)
            if waiting and checked:
                del self.runs[stream]
                self.add_runs(stream, waiting[~np.isin(waiting.index, checked.index)])

    def _split[Key](self, key: Callable[[StreamId], Key]) -> dict[Key, Records]:
        parts: dict[Key, Records] = {}
        for table in _STREAM_TABLES:
            for stream, content in getattr(self, table).items():
                if (own := key(stream)) not in parts:
                    parts[own] = Records()
                getattr(parts[own], table)[stream] = copy(content) if table in ("runs", "blocks") else content
        return parts

    def by_owner(self) -> dict[StreamId, Records]:
        """The runs, batches and blocks of each group, without the runs that wait for a spot check."""
        return self._split(lambda stream: StreamId(stream.problem, stream.owner.name))

    def by_problem(self) -> dict[str, Records]:
        """The runs, batches and blocks of each problem, by its key."""
        return self._split(attrgetter("problem"))

    def moved_to(self, problem: str) -> Records:
        """The runs, batches and blocks of one problem, under another key."""
        moved = Records()
        for table in _STREAM_TABLES:
            for stream, content in getattr(self, table).items():
                getattr(moved, table)[StreamId(problem, stream.name)] = content
        return moved

    @property
    def history(self) -> list[StudyRecord]:
        """Oldest first, so the last is the current study."""
        return sorted(self.studies.values(), key=lambda study: (study.revision, study.started))

    def is_done(self, cell: str) -> bool:
        return cell in self.results and self.results[cell].state == DONE
