"""From runs that the user brings, to what a solver may be given.

`checks` holds their points against the declared inputs, and `repeats` finds those that were run twice.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from harness.errors import BadInput
from harness.execution.threads import with_threads_for
from harness.user_data.checks import RowNamer, disagreements, rows_named
from harness.user_data.repeats import averaged, first_copies
from solvers.arrays import Array, Mask, finite_rows
from solvers.data import TrainingData
from solvers.fields.field import root_mean_square
from solvers.fields.fitting import fit_output
from solvers.fields.result import AnyResult
from solvers.inputs.space import InputSpace
from solvers.scrutiny.wild_runs import largest, wild_runs
from solvers.solver import MIN_SAMPLES, Solver

_NOTABLE_SCATTER = 1e-4


@dataclass(frozen=True)
class GivenRuns:
    """Runs that are ready to fit, and what the user should know of them."""

    space: InputSpace
    z: Array
    values: dict[str, Array]
    """Both for the distinct points that have every output."""
    failed: Mask
    """Of the rows given."""
    notes: list[str]
    failures: Array
    """The points of the rows that failed."""
    scatters: dict[str, Array | float]
    """As `TrainingData.scatter`, for the outputs that have any."""
    drawn: Mask
    """The points that `auto` did not choose."""

    def data(self, output: str) -> TrainingData:
        data = TrainingData(self.space, self.z, self.values[output], self.drawn)
        return replace(data, failed=self.failures, given=True, scatter=self.scatters.get(output, 0.0))

    def fit(self, solver: Solver, output: str) -> AnyResult:
        return with_threads_for(len(self.z), partial(fit_output, solver, self.data(output)))


def given_runs(
    space: InputSpace,
    x: Array,
    outputs: Mapping[str, Array],
    named: RowNamer = rows_named,
    drawn: Mask | None = None,
) -> GivenRuns:
    """Leaves out failed runs, and joins repeats: a held-out run whose copy is fitted would hide the error."""
    z = space.to_standard(x)
    if not np.isfinite(z).all():
        row, d = np.argwhere(~np.isfinite(z))[0].tolist()
        raise BadInput(
            f"{named([row])} has {space.names[d]} = {x[row, d]:g}, which its distribution cannot give"
        )
    missing: Mask = np.logical_or.reduce([~finite_rows(values) for values in outputs.values()])
    failed, absurd = missing.copy(), []
    for name, y in outputs.items():
        if len(rows := np.flatnonzero(~missing)[wild_runs(y[~missing] if missing.any() else y)]):
            failed[rows] = True
            absurd.append(
                f"{name} is {largest(y[rows[0]]):g} in {named(rows.tolist())}, out of all proportion to "
                "the rest. That counts as a failed run"
            )
    good = np.flatnonzero(~failed)
    first = first_copies(z[good])
    kept = first == np.arange(len(good))
    repeats = good[~kept]
    if len(repeats) and kept.sum() < MIN_SAMPLES:
        raise BadInput(f"a fit takes {MIN_SAMPLES} different points, and these rows repeat {kept.sum()}")

    # Too few drawn rows could not show the error, so then all count as drawn.
    drawn = drawn if drawn is not None and drawn[good[kept]].sum() >= MIN_SAMPLES else np.ones(len(z), bool)
    # Where all inputs are discrete, repeats are part of a fair sample.
    checked = np.setdiff1d(np.flatnonzero(drawn), [] if space.are_discrete.all() else repeats)
    notes = disagreements(space, x[checked], z[checked], lambda rows: named(checked[rows].tolist()))
    if missing.any():
        where = named(np.flatnonzero(missing).tolist())
        notes.append(
            f"{missing.sum():,} of {len(z):,} rows have no finite output, and are left out of the fit: "
            + where
        )
    notes += absurd
    failures, scatters = z[failed], dict[str, Array | float]()
    z, values = z[good], {name: one[good] if failed.any() else one for name, one in outputs.items()}
    if len(repeats):
        notes.append(
            f"rows that repeat an earlier row's inputs are averaged with it: {named(repeats.tolist())}"
        )
        for name, one in values.items():
            averages = averaged(one, first)
            scatter = root_mean_square(one - averages[first], axis=0) * math.sqrt(len(one) / len(repeats))
            share = (root_mean_square(scatter) / (root_mean_square(one - one.mean(axis=0)) or 1)) ** 2
            if share > _NOTABLE_SCATTER:
                # An average of n runs keeps 1/n of their variance, which the fit finds by itself.
                scatters[name] = scatter * math.sqrt(1 - np.mean(1 / np.bincount(first)[kept.nonzero()]))
                notes.append(
                    f"{name} differs between those repeats by {share:.2%} of its variance. "
                    "That noise counts in the std"
                )
            values[name] = averages[kept]
        z = averaged(z, first)[kept]
    return GivenRuns(space, z, values, failed, notes, failures, scatters, drawn[good[kept]])
