"""From runs that the user brings, to what a solver may be given.

`checks` holds their points against the declared inputs, and `repeats` finds those that were run twice.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from harness.errors import BadInput
from harness.execution.threads import with_threads_for
from harness.user_data.checks import RowNamer, disagreements, rows_named
from harness.user_data.repeats import averaged, first_copies
from solvers.arrays import Array, Mask, finite_rows
from solvers.data import TrainingData
from solvers.fields.fitting import fit_output
from solvers.fields.result import AnyResult
from solvers.inputs.space import InputSpace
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

    def fit(self, solver: Solver, output: str) -> AnyResult:
        data = TrainingData.of(self.space, self.z, self.values[output])
        return with_threads_for(len(data), partial(fit_output, solver, data))


def given_runs(
    space: InputSpace, x: Array, outputs: Mapping[str, Array], named: RowNamer = rows_named
) -> GivenRuns:
    """Leaves out failed runs, and joins repeats: a held-out run whose copy is fitted would hide the error."""
    z = space.to_standard(x)
    if not np.isfinite(z).all():
        row, d = np.argwhere(~np.isfinite(z))[0].tolist()
        raise BadInput(
            f"{named([row])} has {space.names[d]} = {x[row, d]:g}, which its distribution cannot give"
        )
    failed: Mask = np.logical_or.reduce([~finite_rows(values) for values in outputs.values()])
    good = np.flatnonzero(~failed)
    first = first_copies(z[good])
    kept = first == np.arange(len(good))
    repeats = good[~kept]
    if len(repeats) and kept.sum() < MIN_SAMPLES:
        raise BadInput(f"a fit takes {MIN_SAMPLES} different points, and these rows repeat {kept.sum()}")

    checked = np.delete(np.arange(len(z)), repeats)
    notes = disagreements(space, x[checked], z[checked], lambda rows: named(checked[rows].tolist()))
    if failed.any():
        where = named(np.flatnonzero(failed).tolist())
        notes.append(
            f"{failed.sum():,} of {len(z):,} rows have no finite output, and are left out of the fit: {where}"
        )
    z, values = z[good], {name: one[good] for name, one in outputs.items()}
    if len(repeats):
        notes.append(
            f"rows that repeat an earlier row's inputs are averaged with it: {named(repeats.tolist())}"
        )
        for name, one in values.items():
            averages = averaged(one, first)
            scatter = ((one - averages[first]) ** 2).sum() / len(repeats)
            if scatter > _NOTABLE_SCATTER * (variance := one.var(axis=0).sum()):
                notes.append(
                    f"{name} differs between those repeats by {scatter / variance:.2%} of its variance. "
                    "The statistics are those of the averages"
                )
            values[name] = averages[kept]
        z = averaged(z, first)[kept]
    return GivenRuns(space, z, values, failed, notes)
