"""Fast evaluation of an expansion, at many points or many times.

A univariate polynomial that several terms share is factored out of them, as a *pivot*. What is left of each
term is computed as a *row*: its values at a block of points. Then y = Σ pivot · (weights @ rows), and terms
that differ only in their pivot share a row.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from itertools import groupby
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from solvers.arrays import Array, Integers
from solvers.basis.index_sets import Term
from solvers.inputs.points import Points, blocks
from solvers.inputs.space import InputSpace

# Points per block. NumPy copies rows of up to 4,096 values when it broadcasts, so rows are longer than that
# if they are few enough for the processor's cache, and otherwise short. Powers of two collide in the cache.
_LONG_ROW, _SHORT_ROW, _MOST_LONG_ROWS = 6152, 136, 300
# From this many points, a call for each row costs less than gathering the rows for one call.
_ROW_BY_ROW = 2000
# A dense product does about three multiplications in the time that a sparse one does one.
_DENSE_SHARE = 1 / 3


def _pivots(terms: list[Term], components: int) -> list[Term]:
    """Each term's pivot, as a term of one factor or none.

    The factor that most terms share is taken first, until none is shared by enough terms to save work.
    """
    holders: dict[tuple[int, int], set[int]] = defaultdict(set)
    for place, term in enumerate(terms):
        for factor in term if len(term) > 1 else ():
            holders[factor].add(place)
    pivots: list[Term] = [()] * len(terms)
    while holders:
        factor = max(holders, key=lambda one: len(holders[one]))
        if len(places := holders.pop(factor)) <= 2 * components:
            break
        for place in places:
            pivots[place] = (factor,)
            for other in set(terms[place]) - {factor}:
                holders[other].discard(place)
    return pivots


def _workspace(rows: int, columns: int) -> Array:
    """An uninitialised array that starts on a cache line, unless its rows are very short."""
    if columns < 8:
        return np.empty((rows, columns))
    # Vector instructions run at half speed on data that straddles two cache lines.
    spare = np.empty(rows * columns + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][: rows * columns].reshape(rows, columns)


class Predictor:
    """A sum of terms, rearranged once so that each evaluation is fast.

    Its rows are the constant, then the univariate polynomials by degree, then their products by length.

    Args:
        space: The inputs' distribution.
        terms: The P terms.
        coefficients: P × K, dense or sparse.

    Attributes:
        step: The number of points that it evaluates at a time.
    """

    def __init__(self, space: InputSpace, terms: list[Term], coefficients: Any) -> None:
        self._space, self._components = space, coefficients.shape[1]
        degrees = np.zeros(space.dimension, int)
        for d, power in sorted({factor for term in terms for factor in term}):
            degrees[d] = power
        self._used = np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]
        ratios = self._plan_recurrence(degrees[self._used])

        pivots = _pivots(terms, self._components)
        rests = [tuple(f for f in term if f not in pivot) for term, pivot in zip(terms, pivots, strict=True)]
        products = {rest[:length] for rest in rests for length in range(2, len(rest) + 1)}
        ordered = sorted(products, key=lambda product: (len(product), product))
        row = {part: place for place, part in enumerate([(), *((factor,) for factor in ratios), *ordered])}
        self._products = []
        for _, group in groupby(ordered, len):
            own, heads, tails = np.array([(row[one], row[one[:-1]], row[one[-1:]]) for one in group]).T.copy()
            self._products.append((slice(int(own[0]), int(own[-1]) + 1), heads, tails))

        self._pivots, places = np.unique([0, *(row[pivot] for pivot in pivots)], return_inverse=True)
        scales = np.array([math.prod(ratios[factor] for factor in term) for term in terms])
        entries, columns = sparse.coo_array(coefficients), np.array([row[rest] for rest in rests], int)
        positions = places[1:][entries.row] * self._components + entries.col, columns[entries.row]
        shape = len(self._pivots) * self._components, len(row)
        weights = sparse.csr_array((entries.data * scales[entries.row], positions), shape=shape)
        dense = weights.nnz > _DENSE_SHARE * math.prod(weights.shape)
        self._weights = weights.toarray() if dense else weights
        self.step = _LONG_ROW if max(*weights.shape, space.dimension) <= _MOST_LONG_ROWS else _SHORT_ROW

    def _plan_recurrence(self, degrees: Integers) -> dict[tuple[int, int], float]:
        """Set up the recurrence of each used input, up to its degree in `degrees`, which must not increase.

        Rows hold q[n] = p[n] / ratio[n], scaled so that q[n+1] = (gain·z − shift)·q[n] − q[n−1], which takes
        the fewest operations.

        Returns:
            The ratio of each (input, power), in the order of the rows.
        """
        families = [self._space.marginals[d].family for d in self._used]
        ratios: dict[tuple[int, int], float] = {}
        self._levels = []
        previous = current = np.ones(len(families))
        for n in range(degrees.max(initial=0)):
            count = int(np.count_nonzero(degrees > n))
            a, b, b_next = np.array([(one.a[n], one.b[n], one.b[n + 1]) for one in families[:count]]).T
            previous, current = current[:count], previous[:count] * (b / b_next if n else 1)
            gain = (previous / (current * b_next))[:, None]
            place = slice(1 + len(ratios), 1 + len(ratios) + count)
            self._levels.append((place, gain, gain * a[:, None] if a.any() else None))
            ratios |= {(int(d), n + 1): ratio for d, ratio in zip(self._used, current, strict=False)}
        return ratios

    def _fill(self, rows: Array, z: Array) -> None:
        """Compute the rows in place, from the standard coordinates of the used inputs, inputs × points."""
        rows[0] = 1
        before = last = rows[:1]
        for n, (place, gain, shift) in enumerate(self._levels):
            count = len(gain)
            following = np.multiply(z[:count], gain, out=rows[place])
            if shift is not None:
                following -= shift
            if n:
                following *= last[:count]
                following -= before[:count]
            before, last = last, following
        for place, heads, tails in self._products:
            if rows.shape[1] < _ROW_BY_ROW:
                np.multiply(rows.take(heads, 0), rows.take(tails, 0), out=rows[place])
            else:
                for product, head, tail in zip(rows[place], heads.tolist(), tails.tolist(), strict=True):
                    np.multiply(rows[head], rows[tail], out=product)

    def _sum(self, rows: Array) -> Array:
        """Σ pivot · (weights @ rows), as K × points. The first pivot is the constant."""
        sums: Array = (self._weights @ rows).reshape(len(self._pivots), self._components, -1)
        total: Array = sums[0]
        if rows.shape[1] >= _ROW_BY_ROW:
            for part, pivot in zip(sums[1:], self._pivots[1:].tolist(), strict=True):
                total += np.multiply(part, rows[pivot], out=part)
        elif len(sums) > 1:
            total = np.einsum("pcn,pn->cn", sums, rows.take(self._pivots, 0))
        return total

    def __call__(self, points: Points, physical: bool) -> Array:
        """The values at N points, N × K. The points are in standard coordinates unless `physical` is set."""
        values, rows = np.empty((len(points), self._components)), None
        for place, block in blocks(points, self.step):
            if rows is None or rows.shape[1] != len(block):
                rows = _workspace(self._weights.shape[1], len(block))
            self._fill(rows, (self._space.to_standard(block) if physical else block).T.take(self._used, 0))
            values[place] = self._sum(rows).T
        return values


def cached_predictor[Owner](
    build: Callable[[Owner, InputSpace], Predictor],
) -> Callable[[Owner, InputSpace], Predictor]:
    """A decorator that builds one predictor for each owner and input space.

    The predictor lasts as long as its owner but is kept outside it, so that it is never pickled.
    """
    built: WeakKeyDictionary[Owner, dict[InputSpace, Predictor]] = WeakKeyDictionary()

    def recall(owner: Owner, space: InputSpace) -> Predictor:
        own = built.setdefault(owner, {})
        if space not in own:
            own[space] = build(owner, space)
        return own[space]

    return recall
