"""The points that a study would draw, as a table for those who run the model themselves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.errors import BadInput
from harness.storage.csv_writing import csv_rows, header_line
from harness.study.settings import choose, take
from harness.user_data.inputs import InputsFile
from harness.user_data.run_table import points_of
from problems.tables import Table
from problems.tables.names import loose
from problems.tables.reading import MAX_CELLS
from solvers.arrays import Array
from solvers.inputs.designs import DESIGNS, design
from solvers.inputs.space import InputSpace
from solvers.regression.solver import MAX_SAMPLES

_BLOCK_CELLS = 100_000
# In probability. A spreadsheet may have rounded the values to a few digits.
_SAME_POINT = 0.02


def _first(file: InputsFile, key: str) -> object:
    """The study's first design or seed. A single number under `seeds` is a count, and no seed."""
    value = take(file.study, key)[0]
    return value[0] if isinstance(value, list) and value else None if key == "seeds" else value


@dataclass(frozen=True)
class Sample:
    """`count` points of a design, from the one with index `start`."""

    space: InputSpace
    design: str
    seed: int
    count: int
    size: int
    """The size of a Latin hypercube's first block."""
    start: int = 0

    @classmethod
    def of(
        cls, file: InputsFile, space: InputSpace, count: int, name: str | None, seed: int | None
    ) -> Sample:
        """The first `count` points of the design `name`. Defaults are the study's design and seed."""
        if not 0 < count <= (most := min(MAX_SAMPLES, MAX_CELLS // (space.dimension + 2))):
            raise BadInput(f"--count must be from 1 to {most:,}")
        name = choose(name or _first(file, "design") or "sobol", DESIGNS, "design", "--design")
        chosen = _first(file, "seeds") or 0 if seed is None else seed
        if not isinstance(chosen, int) or chosen < 0:
            raise BadInput(f"a seed is a whole number from 0, not {chosen!r}")
        return cls(space, name, chosen, count, count)

    @property
    def number_column(self) -> str:
        return "run number" if "run" in map(loose, self.space.names) else "run"

    def _blocks(self) -> Iterator[tuple[int, Array]]:
        """Blocks of points in standard coordinates, each after the index of its first point."""
        unit = design(self.design, self.space.dimension, self.seed, self.size)
        stop, step = self.start + self.count, max(_BLOCK_CELLS // self.space.dimension, 1)
        for start in range(self.start, stop, step):
            yield start, self.space.quantiles(unit.points(start, min(start + step, stop)))

    def points(self) -> Array:
        """In standard coordinates."""
        return np.concatenate([np.empty((0, self.space.dimension)), *(z for _, z in self._blocks())])

    def after(self, table: Table) -> Sample:
        """The points that follow a table of this design. Its rows may be sorted, rounded or missing."""
        space = self.space
        numbered = self.number_column in table
        numbers = table.column(self.number_column) if numbered else np.arange(1.0, len(table) + 1)
        known = (numbers >= 1) & (numbers <= MAX_SAMPLES)
        places = numbers[known].astype(int) - 1
        found = space.probabilities(space.to_standard(points_of(table, space)[known]))
        end = int(places.max(initial=0)) + 1
        # A Latin hypercube depends on its size, which the table does not state.
        sizes = [end, self.count, end - self.count, len(table)] if self.design == "lhs" else [0]
        for size in (size for size in dict.fromkeys(sizes) if size > 0 or self.design != "lhs"):
            drawn = replace(self, count=end, size=size).points()
            same = (np.abs(space.probabilities(drawn[places]) - found) < _SAME_POINT).all(axis=1)
            if 2 * same.sum() > len(table):
                return replace(self, start=end, size=size)
        raise BadInput(
            f"{table.path} does not hold the points of the {self.design} design with seed {self.seed}. Give "
            f"the inputs, --design and --seed that made it, and keep its column {self.number_column!r}. "
            "To add to any other table, leave out --extend and take a new --seed"
        )

    def header(self, others: Sequence[str]) -> str:
        names = [self.number_column, *self.space.names, *others]
        if len(set(names)) < len(names):
            raise BadInput("each --output needs a name of its own, which no input has")
        return header_line(names)

    def text(self, outputs: Sequence[str]) -> Iterator[str]:
        """The points as CSV, in which every number reads back bit for bit. The outputs' columns are empty."""
        yield self.header(outputs)
        end = "," * len(outputs) + "\n"
        for start, z in self._blocks():
            x = self.space.to_physical(z)
            if self.space.levels:
                yield csv_rows(
                    [
                        range(start + 1, start + 1 + len(x)),
                        *self.space.decoded(x),
                        *[[""] * len(x)] * len(outputs),
                    ]
                )
            else:
                yield "".join(
                    f"{n},{','.join(map(repr, row))}{end}" for n, row in enumerate(x.tolist(), start + 1)
                )
