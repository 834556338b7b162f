"""Put what the runs cannot show into a result's intervals, verdict and notes."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from solvers.arrays import Array
from solvers.data import TrainingData
from solvers.result import BaseResult
from solvers.scrutiny.blind_spots import BlindSpots, blind_spots, further_runs, missing_levels
from solvers.scrutiny.bounds import bounds, field_bounds
from solvers.scrutiny.failures import are_clustered
from solvers.scrutiny.heavy_tails import moment_order
from solvers.scrutiny.wild_runs import described, lone_run
from solvers.statistics.intervals import GOOD_ERROR, CrossValidation
from solvers.statistics.limits import Limits
from solvers.statistics.unseen import Unseen

_FAILING_REGION = 0.15
"""The squared error to expect inside a region where the model fails, as a share of the variance."""
_NOTABLE = GOOD_ERROR / 4
_LEAST_PART = 0.05
_NAMED = 4


def _listed(words: list[str]) -> str:
    return ", ".join(words[:_NAMED]) + (f" and {len(words) - _NAMED} more" if words[_NAMED:] else "")


def _blind_note(data: TrainingData, spots: BlindSpots) -> str:
    names, levels, parts = data.space.names, data.layout.levels, []
    alone, crossed = (
        np.flatnonzero(one > spots.share / 10 / len(names)) for one in (spots.alone, spots.crossed)
    )
    if fixed := [names[d] for d in alone if levels[d] == 1]:
        parts.append(f"any effect of {_listed(fixed)}, which it never changes")
    missing = {d: one for d, one in missing_levels(data).items() if d in alone and levels[d] > 1}
    for d, absent in missing.items():
        values = data.space.levels[d].decoded(data.space.levels[d].values[absent])
        parts.append(f"the output where {names[d]} is {_listed(list(map(str, values)))}")
    if few := [f"{names[d]} ({levels[d]} values)" for d in alone if levels[d] > 1 and d not in missing]:
        parts.append(f"the output between and beyond the table's values of {_listed(few)}")
    if len(crossed):
        parts.append(f"interactions of {_listed([names[d] for d in crossed])}")
    return (
        f"{'This table' if data.given else 'These runs'} cannot show {'; nor '.join(parts)}. The intervals "
        "and the verdict allow "
        f"{min(spots.share, 1):.1%} of the variance for that."
    )


def _failing_share(data: TrainingData) -> float:
    if data.failed is None or not len(data.failed) or not are_clustered(data.points, data.failed):
        return 0.0
    return max(data.failed_share, len(data.failed) / (len(data.failed) + len(data)))


def _widened[Errors: CrossValidation](cross_validate: Callable[[], Errors], unseen: Unseen) -> Errors:
    return cross_validate().allowing(unseen)


def _size(values: Array | float) -> float:
    return float(np.hypot.reduce(np.ravel(values), initial=0) / math.sqrt(np.size(values)))


def reviewed[Found: BaseResult[Any, Any]](result: Found, data: TrainingData) -> Found:
    """The result of any solver for these runs, with its `limits`, and its errors where no run is."""
    space, notes, further = data.space, list(result.notes), None
    order, cause = moment_order(data)
    if order <= 4:
        lacking = "mean or std" if order <= 1 else "finite std" if order <= 2 else "finite kurtosis"
        notes.append(
            f"The output has no {lacking}: it grows with {space.names[cause]}, whose distribution has too "
            "heavy a tail. Use quantiles, or truncate that distribution."
        )
    if data.values.ndim == 1 and (row := lone_run(data.values)) is not None:
        notes.append(
            f"{described(space, data.points[row])} gave {data.values[row]:g}, which is nearly all of the "
            "output's variance. Check that run."
        )
    failing, spots = _failing_share(data), None
    if not result.expansion:
        return replace(result, notes=notes, limits=Limits(failing_share=failing, moments=order))
    if data.values.ndim == 1:
        limits = Limits(*bounds(data.values, data.points), float(data.values.min()), float(data.values.max()))
    else:
        limits = Limits(*field_bounds(data.values, data.points))
    is_given = data.given and (data.layout.is_designed or not failing)
    if is_given or space.levels:
        spots = blind_spots(
            data, result.expansion, lambda: np.array([*result.sobol_total.values()]), is_given
        )
    if not (failing or spots or order < math.inf or np.any(data.scatter)):
        return replace(result, limits=limits, notes=notes)

    none = np.zeros(space.dimension)
    spots = spots or BlindSpots(none, none)
    if spots.share > _NOTABLE:
        notes.append(_blind_note(data, spots))
        further = further_runs(space, seed=len(data)) if data.given else None
    if failing:
        notes.append(
            f"The failed runs gather in a region that holds about {failing:.0%} of the inputs' probability. "
            "The fit only extrapolates there, and the intervals and the verdict allow for that."
        )
    share = spots.share + _FAILING_REGION * failing
    # An index may gain what is unseen of its own input, and lose its part of what is unseen of the others.
    own, totals = spots.alone + spots.crossed, np.nan_to_num(list(result.sobol_total.values()))
    unseen = Unseen(
        result.std,
        share,
        own + np.maximum(totals, _LEAST_PART) * np.maximum(share - own, 0),
        data.scatter,
        order,
    )
    limits = replace(
        limits,
        failing_share=failing,
        unseen_std=_size(result.std) * math.sqrt(share),
        scatter=_size(data.scatter),
        moments=order,
    )
    widened = partial(_widened, result.cross_validate, unseen)
    found = replace(result, limits=limits, notes=notes, further_runs=further, cross_validate=widened)
    return found.with_scatter(data.scatter) if np.any(data.scatter) else found
