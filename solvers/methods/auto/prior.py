"""The prior on the coefficients: the log variance of each is a sum of a few shared hyperparameters."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from scipy import sparse

from solvers.arrays import Array, Integers
from solvers.basis.index_sets import IndexSet
from solvers.methods.auto.newton import SCALE
from solvers.methods.auto.settings import PRIOR

MAX_POWER, MAX_TOTAL_DEGREE, MAX_FACTORS = 12, 20, 6
_BEAM = 400

DEGREE, INTERACTION, LOGARITHM, RIDGE, RIDGE_DEGREE, RIDGE_TILT = range(SCALE + 1, 8)

_SHARED = "noise", "scale", "degree", "interaction", "logarithm", "ridge", "ridge_degree", "ridge_tilt"
_FAMILIES = "total_degree", "power", "input", "slope", "nonlinear", "input_power"
"""The names in `PriorSettings` of the single hyperparameters above, and of the families that follow them."""

type Rows = tuple[Integers, Array]
"""A row per feature: the hyperparameters in its log variance, and their multiples."""
type _Part = tuple[Integers | int, Integers | float]


def _rows(parts: Sequence[_Part], count: int) -> Rows:
    widths = [np.shape(part)[1] if np.ndim(part) == 2 else 1 for part, _ in parts]
    columns, values = np.empty((sum(widths), count), int), np.empty((sum(widths), count))
    for (column, value), width, end in zip(parts, widths, accumulate(widths), strict=True):
        columns[end - width : end], values[end - width : end] = np.transpose(column), np.transpose(value)
    return columns.T, values.T


class Prior:
    """The places of the hyperparameters in one vector, and the `mean` and `spread` of their own prior."""

    def __init__(self, dimension: int) -> None:
        self.dimension = dimension
        sizes = MAX_TOTAL_DEGREE + 1, MAX_POWER + 1, *[dimension] * 3, dimension * (MAX_POWER + 1)
        edges = list(accumulate(sizes, initial=RIDGE_TILT + 1))
        self.blocks = {name: slice(edges[n], edges[n + 1]) for n, name in enumerate(_FAMILIES)}
        self.mean, self.spread = np.zeros(edges[-1]), np.zeros(edges[-1])
        for place, name in enumerate(_SHARED):
            self.mean[place], self.spread[place] = getattr(PRIOR, name)
        for name, block in self.blocks.items():
            self.spread[block] = getattr(PRIOR, name)
        self.mean[[SCALE, DEGREE]] -= math.log(dimension), math.log(dimension) / 2

    def design(self, blocks: Sequence[Rows]) -> sparse.csr_array:
        """The matrix that takes the hyperparameters to the log variances of these blocks of features."""
        columns, values = (np.concatenate([block[n].ravel() for block in blocks]) for n in (0, 1))
        lengths = np.concatenate([[0], *(np.count_nonzero(block[1], axis=1) for block in blocks)])
        kept = values != 0
        return sparse.csr_array(
            (values[kept], columns[kept], lengths.cumsum()), (len(lengths) - 1, len(self.mean))
        )

    def of_terms(self, basis: IndexSet) -> Rows:
        """For polynomial terms."""
        inputs, powers = basis.inputs.astype(int), basis.powers.astype(int)
        present, degrees = (powers > 0).astype(int), powers.sum(axis=1)
        nonlinear, raised = (degrees > 1).astype(int), (powers > 1).astype(int)
        first = {name: block.start for name, block in self.blocks.items()}
        parts: list[_Part] = [
            (SCALE, 1.0),
            (DEGREE, degrees - 1),
            (INTERACTION, present.sum(axis=1) - 1),
            (first["total_degree"] + degrees, nonlinear),
            (first["power"] + powers, raised),
            (first["input"] + inputs, present),
            (first["slope"] + inputs, powers - present),
            (first["nonlinear"] + inputs, present * nonlinear[:, None]),
            (first["input_power"] + inputs * (MAX_POWER + 1) + powers, raised),
        ]
        return _rows(parts, len(basis))

    def of_inputs(self, kind: int, inputs: Integers, weight: float) -> Rows:
        """For one further feature per input, which is likelier for an input that matters."""
        return _rows([(SCALE, 1), (kind, 1), (self.blocks["input"].start + inputs, weight)], len(inputs))

    def of_ridge(self, count: int) -> Rows:
        """For the polynomials along the ridge, from degree 2 on."""
        return _rows([(SCALE, 1), (RIDGE, 1), (RIDGE_DEGREE, np.arange(count))], count)

    def learned_spread(self, values: Array, variances: Array, spread: Array) -> Array:
        """The std of each family that the hyperparameters' posterior suggests, by MacKay's (1992) update.

        It shrinks where the inputs turn out alike, so that they share one prior.
        """
        learned = spread.copy()
        for name, block in list(self.blocks.items())[1:]:
            determined = (1 - variances[block] / spread[block] ** 2).sum()
            squares = values[block] @ values[block] + PRIOR.spread_weight * getattr(PRIOR, name) ** 2
            learned[block] = math.sqrt(squares / (determined + PRIOR.spread_weight))
        return learned

    def likeliest_terms(self, values: Array, count: int, highest: Integers) -> IndexSet:
        """All linear terms, and those of most prior variance, by a beam search over their factors.

        Args:
            highest: The highest power of each input.
        """
        own = {name: values[block] for name, block in self.blocks.items()}
        power = np.arange(MAX_POWER + 1)
        by_power = (own["power"] + own["input_power"].reshape(self.dimension, -1)) * (power > 1)
        by_power[power > highest[:, None]] = -np.inf
        by_input = (own["input"] + own["nonlinear"] + values[INTERACTION])[:, None]
        scores = (by_input + own["slope"][:, None] * (power - 1) + by_power + values[DEGREE] * power)[
            :, 1:
        ].ravel()
        by_degree = np.append(own["total_degree"], np.full(MAX_POWER, -np.inf))
        inputs, powers = (part.reshape(-1, 1) for part in np.indices((self.dimension, MAX_POWER)))
        powers = powers + 1
        best = np.argsort(-scores, kind="stable")[: np.clip(2 * self.dimension, 60, 300)]
        next_inputs, next_powers, next_scores = inputs[best, 0], powers[best, 0], scores[best]

        levels = [(inputs, powers, np.where(powers[:, 0] == 1, np.inf, scores + by_degree[powers[:, 0]]))]
        cut = _threshold(levels[0][2], count)
        for _ in range(min(self.dimension, MAX_FACTORS) - 1):
            beam = scores >= _threshold(scores, _BEAM)
            inputs, powers, scores = inputs[beam], powers[beam], scores[beam]
            totals = (
                scores[:, None] + next_scores + by_degree[powers.sum(axis=1, keepdims=True) + next_powers]
            )
            rows, added = np.nonzero((next_inputs > inputs[:, -1:]) & (totals > cut))
            if not len(rows):
                break
            inputs = np.column_stack([inputs[rows], next_inputs[added]])
            powers = np.column_stack([powers[rows], next_powers[added]])
            scores = scores[rows] + next_scores[added]
            levels.append((inputs, powers, totals[rows, added]))
            cut = _threshold(np.concatenate([level[2] for level in levels]), count)

        # Terms that tie are kept or dropped together, so that no input is favoured for its place.
        kept = [(i[totals > cut], p[totals > cut]) for i, p, totals in levels if (totals > cut).any()]
        padded = np.zeros((2, sum(len(level[0]) for level in kept), kept[-1][0].shape[1]), np.int16)
        for level, end in zip(kept, accumulate(len(level[0]) for level in kept), strict=True):
            padded[:, end - len(level[0]) : end, : level[0].shape[1]] = level
        return IndexSet(self.dimension, padded[0], padded[1].astype(np.int8))


def _threshold(scores: Array, count: int) -> float:
    """The score that only `count` scores reach."""
    return float(np.partition(scores, -count)[-count]) if len(scores) > count else -math.inf
