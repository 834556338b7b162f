"""All that a results folder can hold, in a form where any two parts join in any order."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from harness.storage.runs import Runs, joined
from harness.study.plan import GroupId, Plan, digest
from solvers.arrays import Array
from solvers.basis.expansion import Expansion
from solvers.fields.field import Field
from solvers.statistics.intervals import CrossValidation
from solvers.statistics.limits import NO_LIMITS, Limits
from solvers.statistics.moments import Moments

VALIDATION = "validation"
DONE, FAILED, PENDING = "done", "failed", "pending"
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
    return f"{design}-{seed}-chosen-{lineage}-{number}"


class StreamId(NamedTuple):
    """A numbered sequence of runs of one problem."""

    problem: str
    name: str
    """`validation`, or a group's name, alone or followed by a hyphen and more."""

    @property
    def owner(self) -> StreamId:
        """The id that names this stream's group: its design and seed."""
        return StreamId(self.problem, "-".join(self.name.split("-")[:2]))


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


@dataclass
class Records:
    """The contents of a results folder, or of any part of it."""

    studies: dict[str, StudyRecord] = field(default_factory=dict)
    runs: dict[StreamId, list[Runs]] = field(default_factory=dict)
    batches: dict[StreamId, Array] = field(default_factory=dict)
    """The physical points that a solver chose."""
    blocks: dict[StreamId, dict[tuple[int, int], Block]] = field(default_factory=dict)
    results: dict[str, CellResult] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def add_study(self, study: StudyRecord) -> None:
        if study.revision >= self.studies.get(study.key, study).revision:
            self.studies[study.key] = study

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
        self.batches.update(other.batches)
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

    def by_owner(self) -> dict[StreamId, Records]:
        """The runs, batches and blocks of each group."""
        owned: dict[StreamId, Records] = {}
        for table in ("runs", "batches", "blocks"):
            for stream, content in getattr(self, table).items():
                getattr(owned.setdefault(stream.owner, Records()), table)[stream] = content
        return owned

    @property
    def history(self) -> list[StudyRecord]:
        """Oldest first, so the last is the current study."""
        return sorted(self.studies.values(), key=lambda study: (study.revision, study.started))

    def is_done(self, cell: str) -> bool:
        return cell in self.results and self.results[cell].state == DONE
