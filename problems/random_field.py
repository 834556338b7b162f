"""A random field as a study file describes it, and its Karhunen-Loève expansion."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, field_validator, model_validator

from problems.inputs.distributions import Input, Normal, Uniform
from problems.inputs.karhunen_loeve import Kernel, Modes, leading_modes
from problems.model import Array, ModelError, Settings, file_digest

DISTRIBUTION = "random_field"
MAX_POINTS = 200_000
MAX_MODES = 200
DEFAULT_SHARE = 0.95

_FILE_KEYS = ("points", "weights", "mean", "std")
"""The keys that may name a file."""


def _read_table(path: Path) -> Array:
    """The numbers of a text file, separated by commas or spaces, under an optional header."""
    lines = path.read_text(encoding="utf-8-sig").strip().splitlines()
    header = lines.pop(0) if lines and lines[0].lstrip('", ')[:1].isalpha() else None
    if not lines:
        return np.empty(0)
    table = np.loadtxt([line.replace(",", " ") for line in lines])
    commas = lines[-1].strip(", ").count(",")
    if header is None and all(re.fullmatch(r"\s*-?\d+,\d+([eE][-+]?\d+)?\s*", line) for line in lines):
        raise ValueError("its commas may be decimal marks. Use points for those, or add a header such as x,y")
    if header is not None and len(re.findall(r"[^\s,\"]+", header)) <= commas:
        raise ValueError(
            "a column has no name in the header. It may be row numbers, or follow a decimal comma"
        )
    return table


def _numbers(key: str, value: object) -> Array:
    """The value of a key as an array. A string is the path of a .npy file or of a table."""
    try:
        if isinstance(value, str) and value.endswith(".npy"):
            value = np.load(value)
        elif isinstance(value, str):
            value = _read_table(Path(value))
        numbers = np.array(value, dtype=float)
    except (OSError, ValueError, EOFError) as error:
        raise ValueError(f"{key} cannot be read as a table of numbers: {error}") from None
    if not numbers.size or not np.isfinite(numbers).all():
        raise ValueError(f"{key} must hold numbers, all of them finite")
    return numbers


def _check_count(points: int) -> None:
    if not 2 <= points <= MAX_POINTS:
        raise ValueError(f"a field takes from 2 to {MAX_POINTS:,} points, not {points:,}")


class Grid(Settings):
    """Evenly spaced points, both ends included. Each key is one number, or a list with one for each axis."""

    low: float | list[float] = 0.0
    high: float | list[float] = 1.0
    count: int | list[int]

    def points_and_weights(self) -> tuple[Array, Array]:
        """The points (points × axes), and their trapezoidal weights in the shape of the grid."""
        given = self.low, self.high, self.count
        lengths = {len(values) for values in given if isinstance(values, list)}
        if len(lengths) > 1 or 0 in lengths:
            raise ValueError("the lists of grid must have one value for each axis")
        ranges = list(zip(*np.broadcast_arrays(*map(np.atleast_1d, given)), strict=True))
        if any(low >= high or count < 2 for low, high, count in ranges):
            raise ValueError("each axis of grid needs low under high, and a count of at least 2")
        _check_count(math.prod(int(count) for _, _, count in ranges))
        axes = np.meshgrid(*(np.linspace(*one) for one in ranges), indexing="ij")
        weights = [np.pad(np.ones(count - 2), 1, constant_values=0.5) for _, _, count in ranges]
        return np.column_stack([axis.ravel() for axis in axes]), reduce(np.multiply.outer, weights)


@dataclass(frozen=True, eq=False)
class FieldExpansion:
    """The truncated Karhunen-Loève expansion of a random field.

    Call it with coefficients of shape (…, modes) to get the values, of shape (…, *shape).

    Attributes:
        mean, std: Those of the random field, at each point.
        shape: That of the grid, or (points,).
    """

    modes: Modes
    mean: Array
    std: Array
    lognormal: bool
    shape: tuple[int, ...]

    def __call__(self, coefficients: Array) -> Array:
        standard = self.modes.combine(np.asarray(coefficients))
        if self.lognormal:
            # Subtracting half of the retained variance keeps the mean exact at any truncation.
            variance = np.log1p((self.std / self.mean) ** 2)
            values = self.mean * np.exp(np.sqrt(variance) * standard - variance * self.modes.kept / 2)
        else:
            values = self.mean + self.std * standard
        shaped: Array = values.reshape(*standard.shape[:-1], *self.shape)
        return shaped


class RandomField(Settings):
    """An input that varies in space or time, with a stationary correlation.

    Attributes:
        points: Where the values are wanted: a list, a points × axes array, or the path of a file.
        weights: The length, area or volume that each point stands for. By default they are equal, or
            trapezoidal on a grid.
        grid: Evenly spaced points, in place of `points`.
        kernel: The correlation function.
        correlation_length: One length, or one for each axis.
        mean, std: Those of the values, even if they are lognormal: one number, or one for each point.
        form: "normal", "lognormal", or "uniform" for uniform coefficients and so bounded values.
        modes: The number of Karhunen-Loève modes to keep.
        variance_share: In place of `modes`, the share of the variance to keep. By default 0.95.
    """

    points: list[float] | list[list[float]] | str | None = None
    weights: list[float] | str | None = None
    grid: Grid | None = None
    kernel: Kernel = "gaussian"
    correlation_length: PositiveFloat | list[PositiveFloat]
    mean: float | list[float] | str = 0.0
    std: float | list[float] | str
    form: Literal["normal", "lognormal", "uniform"] = "normal"
    modes: int | None = Field(None, ge=1, le=MAX_MODES)
    variance_share: float | None = Field(None, gt=0, lt=1)

    @field_validator(*_FILE_KEYS, mode="before")
    @classmethod
    def _from_array_or_path(cls, value: Any, info: Any) -> Any:
        if isinstance(value, np.ndarray):
            return (value if info.field_name == "points" or not value.ndim else value.ravel()).tolist()
        return str(value) if isinstance(value, Path) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.points is None) == (self.grid is None):
            raise ValueError(
                "a field needs either points or grid, as in grid = { low = 0, high = 1, count = 101 }"
            )
        if self.modes and self.variance_share:
            raise ValueError("give either modes or variance_share, not both")
        return self

    def _files(self) -> dict[str, str]:
        return {key: value for key in _FILE_KEYS if isinstance(value := getattr(self, key), str)}

    def within(self, folder: Path) -> Self:
        """A copy whose file paths are taken relative to `folder`."""
        return self.model_copy(update={key: str(folder / file) for key, file in self._files().items()})

    def fingerprint(self) -> str:
        """The settings as JSON, with a digest in place of each file's path."""
        digests = {key: file_digest(Path(file)) for key, file in self._files().items()}
        return json.dumps(self.model_dump(exclude_none=True) | digests, sort_keys=True)

    @property
    def coefficient(self) -> Input:
        """The distribution of each coefficient, whose variance is 1."""
        bound = math.sqrt(3)
        return Uniform(low=-bound, high=bound) if self.form == "uniform" else Normal(mean=0, std=1)

    def _per_point(self, key: str, count: int, positive: bool) -> Array:
        values = _numbers(key, getattr(self, key)).ravel()
        if len(values) not in (1, count):
            raise ValueError(f"{key} has {len(values):,} values for {count:,} points")
        if positive and (values <= 0).any():
            reason = " for a lognormal field" if key == "mean" else ""
            raise ValueError(f"{key} must be positive{reason}")
        return np.broadcast_to(values, count)

    def _truncated(self, modes: Modes) -> Modes:
        shares, wanted = modes.shares.cumsum(), self.variance_share or DEFAULT_SHARE
        count = self.modes or int(np.searchsorted(shares, wanted)) + 1
        if count <= len(shares):
            return modes[:count]
        if self.modes:
            raise ValueError(f"the field has only {len(shares)} modes above rounding. Lower modes")
        raise ValueError(
            f"{len(shares)} modes, the most there can be, hold {shares[-1]:.1%} of the variance, short of "
            f"{wanted:.1%}. Lower variance_share, or check the units of correlation_length"
        )

    def expansion(self) -> FieldExpansion:
        """Compute the truncated Karhunen-Loève expansion.

        Raises:
            ValueError: If a file cannot be read, sizes disagree, or there are too few modes.
        """
        if self.grid:
            points, weights = self.grid.points_and_weights()
        else:
            points = np.atleast_1d(_numbers("points", self.points))
            points, weights = points.reshape(len(points), -1), np.ones(len(points))
        count, shape = len(points), weights.shape
        _check_count(count)
        if np.ndim(self.correlation_length) and np.size(self.correlation_length) != points.shape[1]:
            raise ValueError(
                f"correlation_length must be one number, or one for each of {points.shape[1]} axes"
            )
        if self.weights is not None:
            weights = self._per_point("weights", count, positive=True)
        lognormal = self.form == "lognormal"
        mean, std = self._per_point("mean", count, lognormal), self._per_point("std", count, positive=True)
        modes = leading_modes(
            self.kernel, points / self.correlation_length, weights.ravel(), self.modes or MAX_MODES
        )
        return FieldExpansion(self._truncated(modes), mean, std, lognormal, shape)


class Fields:
    """The random fields among a model's inputs.

    This is pickled with every task, so the modes are left out and each worker computes them again.

    Args:
        declared: All inputs by name, of which any may be a `RandomField`.
    """

    def __init__(self, declared: Mapping[str, Any]) -> None:
        self.settings = {name: one for name, one in declared.items() if isinstance(one, RandomField)}
        self._expansions = {}
        for name, field in self.settings.items():
            try:
                self._expansions[name] = field.expansion()
            except ValueError as error:
                raise ModelError(f"field {name}: {error}") from None
        self.fingerprint = {f"field {name}": field.fingerprint() for name, field in self.settings.items()}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_expansions": {}}

    def expansions(self) -> dict[str, FieldExpansion]:
        """The Karhunen-Loève expansion of each random field, by name."""
        for name in self.settings.keys() - self._expansions.keys():
            if self.settings[name].fingerprint() != self.fingerprint[f"field {name}"]:
                raise ModelError(
                    f"a file of the field {name} changed while the study was running. Run it again"
                )
            self._expansions[name] = self.settings[name].expansion()
        return self._expansions
