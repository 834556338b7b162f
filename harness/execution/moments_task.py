"""Monte Carlo on a vectorised model, where a worker makes its own points and returns only moments."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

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

type DesignArguments = tuple[str, int, int, int]
"""The arguments of `solvers.inputs.designs.design`."""

# A Sobol engine reaches a point by stepping, so a worker keeps its place between blocks.
_design = lru_cache(maxsize=4)(design)


def block_size(dimension: int) -> int:
    """The runs in one block: a power of two, at most 65,536, whose points take under 16 MB."""
    return int(2 ** min(16, 21 - dimension.bit_length()))


@dataclass(frozen=True)
class MomentsTask:
    """A task that runs one block of a stream, and returns the moments of each output."""

    model: Model
    space: InputSpace
    design: DesignArguments
    stream: StreamId
    indices: range
    log: Path | None

    def __call__(self) -> Block:
        start, stop = self.indices.start, self.indices.stop
        x = self.space.to_physical(self.space.quantiles(_design(*self.design).points(start, stop)))
        # The very first point goes alone, because a block of fields could fill the memory.
        parts, alone = [], int(start == 0)
        for first, points in ((start, x[:alone]), (start + alone, x[alone:])):
            parts += [Batch(self.model, self.stream, first, points, self.log)()] if len(points) else []
            if parts and any(output_names(parts).values()):
                raise SolverError(f"Monte Carlo on a field takes up to {MAX_STORED_DRAW:,} samples")
        runs = joined(parts)
        values = {name: y[np.isfinite(y)] for name, y in runs.values.items()}
        moments = with_threads_for(0, lambda: {name: Moments.of(y) for name, y in values.items() if len(y)})
        first_failure = runs.failures[min(runs.failures)] if runs.failures else ""
        return Block(start, stop, moments, len(runs.failures), first_failure, float(runs.seconds.sum()))
