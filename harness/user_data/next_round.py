"""The next round of a study that is run by hand: the points that `auto` would choose and draw."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from harness.errors import BadInput
from harness.execution.threads import with_threads_for
from harness.storage.csv_writing import csv_rows
from harness.user_data.design import Sample
from harness.user_data.given_runs import given_runs
from harness.user_data.outputs import read_outputs
from harness.user_data.run_table import CHOSEN, DRAWN, PICKED, drawn_rows, points_of
from problems.tables import Table
from problems.tables.names import lines_named
from solvers.arrays import Array, finite_rows
from solvers.data import TrainingData
from solvers.methods.auto.by_hand import next_points
from solvers.methods.auto.solver import MAX_BATCH
from solvers.solver import MIN_SAMPLES


def _finished(sample: Sample, table: Table, outputs: Sequence[str]) -> tuple[list[TrainingData], Array]:
    """The runs of each output, and the points of the rows that have no result."""
    space, x = sample.space, points_of(table, sample.space)
    values, _ = read_outputs(table, space.names, [name for name in outputs if name in table], ())
    rows = finite_rows(x)
    lines, drawn = table.lines[rows], drawn_rows(table)[rows]
    try:
        own = {name: y[rows] for name, y in values.items()}
        given = given_runs(space, x[rows], own, lambda found: lines_named(lines[found].tolist()), drawn)
    except BadInput as error:
        raise BadInput(f"{table.path}: {error}") from None
    if len(given.z) < MIN_SAMPLES:
        raise BadInput(
            f"{table.path} has {len(given.z)} finished rows, and auto needs {MIN_SAMPLES} to choose from"
        )
    return [given.data(name) for name in given.values], given.failures


def _first_undrawn(sample: Sample, table: Table) -> int:
    """The place in the design after its last point that the table has."""
    space, rows = sample.space, points_of(table, sample.space)[drawn_rows(table)]
    found = space.probabilities(space.to_standard(rows[finite_rows(rows)]))
    design = space.probabilities(replace(sample, count=2 * len(table)).points())
    # Rounded values still match, and other points next to never do.
    near = min(0.02, (1e-3 / len(table) ** 2) ** (1 / max(space.dimension - len(space.levels), 1)))
    places = [place for place, point in enumerate(design) if (np.abs(found - point) < near).all(axis=1).any()]
    return len(found) if space.are_discrete.all() else max(len(found), max(places, default=-1) + 1)


def next_round(sample: Sample, table: Table | None, outputs: Sequence[str]) -> tuple[Iterator[str], str]:
    """The round as CSV, and a description of it. `sample` gives its size, and its design."""
    if sample.count > MAX_BATCH:
        raise BadInput(f"with --auto, --count may be at most {MAX_BATCH:,}")
    space, rows = sample.space, len(table) if table else 0
    data, open_points = _finished(sample, table, outputs) if table else ([], np.empty((0, space.dimension)))
    drawn = int(drawn_rows(table).sum()) if table else 0
    choose = partial(next_points, space, data, open_points, drawn, rows - drawn, sample.count, sample.seed)
    chosen = with_threads_for(rows, choose)
    draws = replace(
        sample, count=sample.count - len(chosen), start=_first_undrawn(sample, table) if table else 0
    )
    numbers = table.column(sample.number_column) if table and sample.number_column in table else np.empty(0)
    first = int(np.nanmax([rows, *numbers])) + 1
    kinds = [DRAWN] * draws.count + [CHOSEN] * len(chosen)
    columns = [
        range(first, first + sample.count),
        *space.decoded(space.to_physical(np.vstack([draws.points(), chosen]))),
        kinds,
    ]
    text = iter(
        [sample.header([PICKED, *outputs]), csv_rows([*columns, *[[""] * sample.count] * len(outputs)])]
    )
    return text, f"Runs {first:,} to {first + sample.count - 1:,}, of which auto chose {len(chosen):,},"
