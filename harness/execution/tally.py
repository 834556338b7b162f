"""Monte Carlo on a vectorised model, where a worker makes its own points and returns only moments."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from harness.execution.evaluation import Batch
from harness.execution.threads import with_threads_for
from harness.storage.records import Block, StreamId
from harness.storage.runs import joined, output_names
from problems.model import Model
from solvers.inputs.designs import design
from solvers.inputs.space import InputSpace
from solvers.solver import SolverError
from solvers.statistics.moments import Moments

MAX_STORED_DRAW = 100_000
"""A larger Monte Carlo on a vectorised model keeps no points: such a model must be cheap."""

# A Sobol engine reaches a point by stepping, so a worker keeps its place between blocks.
_design = lru_cache(maxsize=4)(design)


def block_size(dimension: int) -> int:
    return int(2 ** min(16, 21 - dimension.bit_length()))


@dataclass(frozen=True)
class Tally:
    """A task: the moments of a range of a stream."""

    model: Model
    space: InputSpace
    design: tuple[str, int, int, int]
    """The arguments of `solvers.inputs.designs.design`."""
    stream: StreamId
    start: int
    stop: int
    log: Path | None

    def __call__(self) -> Block:
        x = self.space.to_physical(self.space.quantiles(_design(*self.design).points(self.start, self.stop)))
        # The very first point goes alone, because a block of fields could fill the memory.
        parts, alone = [], int(self.start == 0)
        for start, points in ((self.start, x[:alone]), (self.start + alone, x[alone:])):
            parts += [Batch(self.model, self.stream, start, points, self.log)()] if len(points) else []
            if parts and any(output_names(parts).values()):
                raise SolverError(f"Monte Carlo on a field takes up to {MAX_STORED_DRAW:,} samples")
        runs = joined(parts)
        good = ~runs.failed
        moments = with_threads_for(0, lambda: {name: Moments.of(y[good]) for name, y in runs.values.items()})
        first_failure = runs.failures[min(runs.failures)] if runs.failures else ""
        return Block(
            self.start, self.stop, moments, len(runs.failures), first_failure, float(runs.seconds.sum())
        )
