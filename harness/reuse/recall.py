"""Finding stored runs by their points."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from harness.storage.runs import Runs, joined
from solvers.arrays import Array


def point_keys(x: Array) -> list[bytes]:
    """A key for each of N × D points. Adding 0 makes −0 and +0 one."""
    return list(map(np.ndarray.tobytes, x + 0.0))


class Recall:
    """Runs of one problem, from any of its streams."""

    def __init__(self, parts: Sequence[Runs]) -> None:
        self._parts = [part for part in parts if len(part)]

    @property
    def reach(self) -> int:
        """One past the highest place that any of the runs had in its stream."""
        return max((int(part.index.max()) + 1 for part in self._parts), default=0)

    @cached_property
    def _rows(self) -> dict[bytes, tuple[int, int]]:
        """The part and the row of each point. A success takes the place of a failure."""
        found: dict[bytes, tuple[int, int]] = {}
        for number, part in enumerate(self._parts):
            for row, (key, failed) in enumerate(zip(point_keys(part.x), part.failed.tolist(), strict=True)):
                if not (failed and key in found):
                    found[key] = number, row
        return found

    def at(self, x: Array) -> Runs | None:
        """The runs at any of these points, each with its row of `x` as its index."""
        hits = [(place, *self._rows[key]) for place, key in enumerate(point_keys(x)) if key in self._rows]
        if not hits:
            return None
        places, numbers, rows = np.transpose(hits)
        own = [(self._parts[number], numbers == number) for number in np.unique(numbers)]
        return joined([part.renumbered(places[chosen], rows[chosen]) for part, chosen in own])
