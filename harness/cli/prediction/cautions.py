"""What the user should know before trusting a table of predictions."""

from collections.abc import Iterator

import numpy as np

from harness.cli.prediction.columns import Predictions
from harness.wording import counted
from problems.tables import Table
from problems.tables.names import lines_named, listed
from solvers.arrays import Mask
from solvers.inputs.extrapolation import unsupported_inputs


def _notes_on_fits(predictions: Predictions) -> Iterator[str]:
    outputs: dict[str, list[str]] = {}
    for name, result in predictions.results.items():
        notes = list(result.notes)
        if result.verdict in ("fair", "poor"):
            notes.append(f"the fit is {result.verdict}, with {result.judged_by}")
        if not len(result.held_out[0]) and np.any(result.std):
            notes.append("its solver holds out no runs, so there is no interval")
        for note in notes:
            outputs.setdefault(note, []).append(name)
    return (f"{listed(names)}: {note}" for note, names in outputs.items())


def cautions(predictions: Predictions, table: Table) -> Iterator[str]:
    """Notes on poor fits, on rows that lack an input, and on rows at which the surrogate extrapolates."""
    space, missing = predictions.space, predictions.missing
    outside, far = predictions.flags.T & ~missing

    def rows(chosen: Mask) -> str:
        return f"{counted(int(chosen.sum()), 'row')} ({lines_named(table.lines[chosen].tolist())})"

    def inputs(values: Mask) -> str:
        return listed([space.names[d] for d in np.flatnonzero(values.any(axis=0))])

    yield from _notes_on_fits(predictions)
    yield from (f"{table.path}: {note}" for note in table.notes)
    if missing.any():
        yield f"no prediction for {rows(missing)}: a value of {inputs(np.isnan(predictions.x))} is missing"
    if outside.any():
        culprits = inputs(unsupported_inputs(space, predictions.x[outside]))
        yield f"outside the support of {culprits}, where the intervals do not hold: {rows(outside)}"
    if (far := far & ~outside).any():
        yield f"far from the runs, where the intervals do not hold: {rows(far)}"
