"""The next points of `auto`, for runs that are made elsewhere and come back in a few large rounds.

It is the solver's own plan, without its order: draws, two mirrored simplices, and the acquisition's choice.
"""

import math
from collections.abc import Sequence

import numpy as np

from solvers.arrays import Array
from solvers.data import TrainingData
from solvers.inputs.designs import seed_from
from solvers.inputs.space import InputSpace
from solvers.methods.auto.acquisition import simplex
from solvers.methods.auto.fitting import AutoFit
from solvers.methods.auto.settings import SAMPLING
from solvers.methods.auto.solver import Auto

_DRAWN_SHARE = 1 / 3
"""Of all the rows. It is what the solver has after a first draw and two more batches of that size."""


def next_points(
    space: InputSpace,
    outputs: Sequence[TrainingData],
    without_values: Array,
    drawn: int,
    chosen: int,
    count: int,
    seed: int,
) -> Array:
    """The points to choose in the next round, in standard coordinates. The rest of the round is to be drawn.

    Args:
        outputs: The finished runs of each scalar output. Empty before the first round.
        without_values: The points of the runs that failed, or have yet to end.
        drawn, chosen: How many rows there are of each kind, finished or not.
        count: The size of the round.
    """
    wanted = max(math.ceil(_DRAWN_SHARE * (drawn + chosen + count)), SAMPLING.first_drawn)
    room = count - min(max(wanted - drawn, 0), count)
    corners = simplex(space.dimension, seed_from("by hand", seed))
    points = space.from_scores(np.vstack([corners, -corners]))[chosen : chosen + room]
    if not outputs or len(points) == room:
        return points
    explored = max(chosen - 2 * len(corners), 0)
    taken, fits = np.vstack([without_values, points]), [AutoFit(data) for data in outputs]
    more, _ = Auto.chosen(fits, taken, room - len(points), explored, seed_from(seed, drawn, chosen))
    return np.vstack([points, more])
