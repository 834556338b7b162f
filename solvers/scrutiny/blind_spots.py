"""The variance that a table's rows cannot show, however well a fit follows them.

Held-out runs test a fit only where runs are. Between an input's few levels, beyond its range in the table,
and where two inputs never move together, the error is taken from what is usual in engineering models.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import lapack

from solvers.arrays import Array, Integers, Mask
from solvers.basis.expansion import Expansion
from solvers.data import TrainingData
from solvers.inputs.designs import design
from solvers.inputs.space import InputSpace

# Shares of an input's variance. docs/intervals.md gives the coverage that follows from them.
_CURVATURE = 0.25
"""Of a reference process that is not linear in the input."""
_LENGTH = 2.0
"""Its length scale, in standard deviations."""
_NEXT_POWER = 0.15
"""Of the first power that the levels cannot show, over that of the last two that they can."""
_INTERACTIONS = 0.3
"""Of all pairs together."""
_IDLE = 0.3
"""Spread over all inputs, since one that seems idle may not be so between its levels."""
_UNSEEN_WORD, _UNSEEN_NUMBER = 4.0, 1.0
"""The squared error to expect at a value that no run has."""

_FEW_LEVELS = 12
_RARE_GAP = 1e-3
_MOST_PAIRED, _MOST_LEVELS = 30, 200
_GRID = special.ndtr(np.linspace(-3, 3, 61))
_GRID_WEIGHTS = np.exp(-(special.ndtri(_GRID) ** 2) / 2)
_FEWEST_FURTHER, _MOST_FURTHER = 8, 40


@dataclass(frozen=True)
class BlindSpots:
    """Unseen variance as shares of the output's, for each input: alone, and with the others."""

    alone: Array
    crossed: Array

    @property
    def share(self) -> float:
        return float(self.alone.sum() + self.crossed.sum() / 2)


def _has_gap(data: TrainingData) -> Mask:
    """For each input, whether the rows leave out more of its distribution than a sample would."""
    ordered = np.sort(np.clip(data.space.probabilities(data.points), 0, 1).T)
    widest = np.maximum(np.diff(ordered).max(axis=1), 1 - ordered[:, -1] + ordered[:, 0])
    return np.asarray(len(data) * (1 - widest) ** (len(data) - 1) < _RARE_GAP / data.space.dimension)


def _left_open(space: InputSpace, d: int, levels: Array) -> float:
    """The mean posterior variance of a line plus a Matérn process, given its values at an input's levels."""
    marginal = space.marginals[d]
    levels = levels[np.linspace(0, len(levels) - 1, min(len(levels), _MOST_LEVELS)).astype(int)]
    s = marginal.family(np.append(levels, marginal.quantile(_GRID)), 1)[1]
    r = math.sqrt(5) * np.abs(s[:, None] - s) / _LENGTH
    covariance = 10 + np.outer(s, s) + _CURVATURE * (1 + r + r**2 / 3) * np.exp(-r)
    known, asked = slice(len(levels)), slice(len(levels), None)
    solved = np.linalg.solve(covariance[known, known] + 1e-8 * np.eye(len(levels)), covariance[known, asked])
    left = covariance.diagonal()[asked] - np.einsum("ij,ij->j", covariance[known, asked], solved)
    return max(float(np.average(left, weights=_GRID_WEIGHTS)), 0)


def _highest_shown(expansion: Expansion, levels: Integers) -> Array:
    """For each input, the share of the variance in the last two powers that its levels can show."""
    basis, varying = expansion.basis, expansion.coefficients * (expansion.basis.degrees > 0)[:, None]
    squares = ((varying / np.abs(varying).max()) ** 2).sum(axis=1)
    highest = (basis.powers > 0) & (basis.powers >= levels[basis.inputs] - 2)
    return (
        np.bincount(basis.inputs.ravel(), (highest * squares[:, None]).ravel(), basis.dimension)
        / squares.sum()
    )


def _hidden_pairs(data: TrainingData, weights: Array) -> Array:
    """For each input, the weight of its partners whose product with it the rows confuse with lower terms."""
    layout, hidden = data.layout, data.layout.never_crossed.copy()
    s, squares = data.space.polynomials(data.points, 2)[1:]
    leading = np.argsort(-weights, kind="stable")[:_MOST_PAIRED]
    if (
        len(leading) > 1
        and np.linalg.matrix_rank(simpler := np.vstack([s, squares[leading]]).T) < len(data) - 1
    ):
        one, other = leading[np.array(np.triu_indices(len(leading), 1))]
        hidden[one, other] |= layout.aliased((s[one] * s[other]).T, simpler)
    return np.asarray((hidden | hidden.T) @ weights)


def _tangled(data: TrainingData) -> Mask:
    """The inputs that, on the rows, are a linear function of others."""
    tangled, varied = np.zeros(data.space.dimension, bool), data.layout.levels > 1
    if 1 < varied.sum() < len(data) - 1:
        centred = data.points[:, varied]
        centred -= centred.sum(axis=0) / len(data)
        sizes, directions, _ = lapack.dsyevd(centred.T @ centred / len(data))
        tangled[varied] = (directions[:, sizes < 1e-8] ** 2).sum(axis=1) > 1e-3
    return tangled


def missing_levels(data: TrainingData) -> dict[int, Mask]:
    """For each discrete input of which the runs lack a value, which values those are."""
    x = data.space.to_physical(data.points) if data.space.levels else data.points
    found = {
        d: np.bincount(levels.places(x[:, d]), minlength=len(levels.values)) == 0
        for d, levels in data.space.levels.items()
    }
    return {d: missing for d, missing in found.items() if missing.any()}


def _with_gaps(data: TrainingData, is_given: bool) -> Mask:
    """The inputs of which the runs leave some range or value open. Only a table can do so for most."""
    layout, space = data.layout, data.space
    sparse = np.zeros(space.dimension, bool)
    if is_given:
        sparse = _has_gap(data) | (layout.is_designed & (layout.levels < len(data)))
    lacking = missing_levels(data)
    for d, levels in space.levels.items():
        if d not in lacking or levels.words or len(levels.values) <= _FEW_LEVELS:
            sparse[d] = d in lacking
        else:
            sparse[d] &= (1 - levels.weights @ lacking[d]) ** len(data) < _RARE_GAP
    return sparse


def blind_spots(
    data: TrainingData, expansion: Expansion, total_indices: Callable[[], Array], is_given: bool
) -> BlindSpots | None:
    """None if the runs could be a sample of the inputs, and have every value of those that have few.

    Args:
        is_given: Whether to judge the runs as a table that a user brought.
    """
    layout, space = data.layout, data.space
    sparse = _with_gaps(data, is_given)
    tangled = _tangled(data) if is_given else np.zeros(space.dimension, bool)
    if not (sparse.any() or tangled.any()):
        return None
    weights = np.nan_to_num(total_indices()) + _IDLE / space.dimension
    # An input that was never moved, or never alone, may matter as much as any.
    unknown = tangled | (layout.levels == 1)
    alone = np.where(unknown, max(1 / space.dimension, weights[tangled].max(initial=0)), 0.0)
    for d in np.flatnonzero(sparse & ~unknown).tolist():
        alone[d] = weights[d] * _left_open(space, d, layout.values_of(d))
    for d, missing in missing_levels(data).items():
        if sparse[d] and not unknown[d]:
            # Nothing ties a word's effect to those of the others, and a few numbers may be only codes.
            share = _UNSEEN_WORD if space.are_words[d] else _UNSEEN_NUMBER
            alone[d] = max(alone[d], share * weights[d] * (space.levels[d].weights @ missing))
    if not (is_given and layout.is_designed):
        return BlindSpots(alone, np.zeros_like(alone))
    if expansion.coefficients[1:].any():
        alone += _NEXT_POWER * _highest_shown(expansion, layout.levels) * (sparse | ~space.are_discrete)
    weights /= weights.sum()
    return BlindSpots(alone, 2 * _INTERACTIONS * weights * _hidden_pairs(data, weights))


def further_runs(space: InputSpace, seed: int) -> Array:
    """A few physical points that give every input new levels over its whole range, and move all together."""
    count = min(max(2 * space.dimension, _FEWEST_FURTHER), _MOST_FURTHER)
    return space.to_physical(space.quantiles(design("lhs", space.dimension, seed, count).points(0, count)))
