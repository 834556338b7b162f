"""The structure of a designed table: its levels, its blocks of related rows, and the terms it cannot show."""

from functools import cached_property

import numpy as np
from scipy.sparse import coo_array, csgraph

from solvers.arrays import Array, Integers, Mask

_SAME = 1e-6
"""Standard coordinates that differ by less are one level."""
_REPEATED = 0.75
"""A table is designed if some input has at most this many levels per row."""
_FEWEST_BLOCKS = 4
_DEPENDENT = 1e-4


def _components(labels: Integers) -> Integers:
    """A number for each row, shared by the rows that a chain of equal labels in any one column links."""
    count, columns = labels.shape
    codes = np.transpose([np.unique(column, return_inverse=True)[1] for column in labels.T])
    ends = count * (1 + np.arange(columns)) + codes
    links = coo_array(
        (np.ones(ends.size), (np.arange(count).repeat(columns), ends.ravel())), (count * (columns + 1),) * 2
    )
    found: Integers = np.unique(
        csgraph.connected_components(links, directed=False)[1][:count], return_inverse=True
    )[1]
    return found


class Layout:
    """Of N × D points in standard coordinates.

    Attributes:
        levels: The number of different values of each input.
        is_designed: Whether rows share values of a continuous input, as those of a grid do.
    """

    def __init__(self, z: Array, are_discrete: Mask) -> None:
        self.z, self._continuous = z, ~are_discrete
        self.levels: Integers = 1 + (np.diff(np.sort(z.T)) > _SAME).sum(axis=1)
        self.is_designed = bool((self.levels[self._continuous] <= _REPEATED * len(z)).any())

    @cached_property
    def _codes(self) -> Integers:
        """Each value's level, N × D."""
        order, codes = np.argsort(self.z, axis=0), np.zeros(self.z.shape, int)
        steps = np.diff(np.take_along_axis(self.z, order, axis=0), axis=0) > _SAME
        np.put_along_axis(codes, order[1:], steps.cumsum(axis=0), axis=0)
        return codes

    def values_of(self, d: int) -> Array:
        """The levels of one input, in order."""
        return self.z[np.unique(self._codes[:, d], return_index=True)[1], d]

    @cached_property
    def blocks(self) -> Integers | None:
        """Each row's block, if rows come in families that say little of each other's errors.

        Those of a Saltelli design share their values, and those of a Morris design differ in one input.
        """
        if not self.is_designed:
            return None
        hashes = self._codes * np.random.default_rng(0).integers(2**62, size=len(self.levels))
        for labels in (
            self._codes[:, (self.levels > 1) & self._continuous],
            hashes.sum(axis=1, keepdims=True) - hashes,
        ):
            sizes = np.bincount(blocks := _components(labels)) if labels.size else np.empty(0, int)
            if _FEWEST_BLOCKS <= len(sizes) <= _REPEATED * len(self.z) and 2 * max(sizes) <= len(self.z):
                return blocks
        return None

    @cached_property
    def never_crossed(self) -> Mask:
        """D × D: the pairs that never move together, as in a sweep of one input at a time."""
        moved = np.array([column != np.bincount(column).argmax() for column in self._codes.T], float)
        hidden: Mask = moved @ moved.T == 0
        np.fill_diagonal(hidden, False)
        return hidden

    def shows(self, inputs: Integers, powers: Integers) -> Mask:
        """Which terms of an `IndexSet` the rows can tell from their own lower powers."""
        shown: Mask = (powers < self.levels[inputs]).all(axis=1)
        both = (powers[:, :, None] > 0) & (powers[:, None] > 0)
        return shown & ~(self.never_crossed[inputs[:, :, None], inputs[:, None]] & both).any(axis=(1, 2))

    def aliased(self, columns: Array, simpler: Array) -> Mask:
        """Which of these N × K columns the constant and the `simpler` ones reproduce on the rows."""
        known = np.column_stack([np.ones(len(self.z)), simpler])
        left = columns - known @ np.linalg.lstsq(known, columns, rcond=_SAME)[0]
        return np.asarray(np.mean(left**2, axis=0) < _DEPENDENT)
