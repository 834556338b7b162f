"""What a sampling solver may ask for, and what it is told. Points are in standard coordinates."""

from dataclasses import dataclass, field

from solvers.arrays import Array, Mask
from solvers.statistics.moments import Moments


@dataclass(frozen=True)
class Draw:
    """The first `count` successful points of the solver's stream, those already given included."""

    count: int
    moments_only: bool = False
    """Whether `Evaluations.moments` is enough, so that the points need not be kept."""


@dataclass(frozen=True)
class Evaluate:
    """Points that the solver chose. One that fails is not replaced."""

    points: Array
    count: int | None = None
    """Run only the first so many. All are recorded, so that a later study can go on with the rest."""


Request = Draw | Evaluate


@dataclass(frozen=True)
class Inherited:
    """What an earlier study has paid for: the first so many draws, and so many of each first batch."""

    drawn: int = 0
    batches: tuple[int, ...] = ()


@dataclass(frozen=True)
class Evaluations:
    """The successful runs of a request, in order."""

    points: Array
    values: dict[str, Array]
    """By output name."""
    failed: Mask | None = None
    """For `Evaluate`: which of the points asked for are missing here."""
    moments: dict[str, Moments] = field(default_factory=dict)
    """By output name, in place of points and values, for a draw of `moments_only`."""
    failed_points: Array | None = None
    """Those of the runs that failed on the way."""
    spare: Evaluations | None = None
    """For a solver that `takes_any_points`: runs of an earlier study, which are free and not drawn."""
    inherited: Inherited = Inherited()
    """For such a solver too. It stays the same however often the study is resumed."""
