"""Input distributions as a study file describes them, and their `scipy.stats` forms."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import NonNegativeFloat, PositiveFloat, create_model, model_validator
from scipy import stats

from problems.inputs.truncation import Truncated
from problems.model import Settings

_MOST_WHOLE_NUMBERS = 1_000_000


class Input(Settings):
    """The distribution of one uncertain input.

    `low` and `high` truncate it, unless they are its own parameters, as for `Uniform`.
    """

    distribution: ClassVar[str]
    forms: ClassVar[tuple[tuple[str, ...], ...]] = ()
    """The alternative parametrisations, each a set of keys. Exactly one must be given."""

    low: float | None = None
    high: float | None = None

    @abstractmethod
    def _untruncated(self) -> Any: ...

    @model_validator(mode="after")
    def _check(self) -> Self:
        given = {key for form in self.forms for key in form if getattr(self, key) is not None}
        if self.forms and given not in [set(form) for form in self.forms]:
            choices = ", or ".join(" and ".join(form) for form in self.forms)
            raise ValueError(f"a {self.distribution} input needs either {choices}")
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError(f"low ({self.low:g}) must be less than high ({self.high:g})")
        self.frozen()
        return self

    def frozen(self) -> Any:
        """The distribution as a frozen `scipy.stats` one, or as a `Truncated` with the same methods."""
        return _freeze(self)

    def quantile(self, probability: float) -> float:
        return float(self.frozen().ppf(probability))

    def median(self) -> float:
        return self.quantile(0.5)

    @property
    def words(self) -> list[Any]:
        """Those that the physical values 0, 1, … stand for, if it takes words."""
        return []

    @property
    def is_whole(self) -> bool:
        return False

    def describe(self) -> dict[str, Any]:
        """The input's section of a study file, from which `input_from` rebuilds it. Part of storage keys."""
        return {"distribution": self.distribution, **self.model_dump(exclude_none=True)}

    def __reduce__(self) -> tuple[Any, ...]:
        return input_from, (self.describe(),)


@lru_cache(maxsize=4096)
def _freeze(spec: Input) -> Any:
    whole = spec._untruncated()
    start, end = whole.support()
    if math.isnan(start):
        raise ValueError(f"these parameters are outside the domain of scipy.stats.{whole.dist.name}")
    low = -math.inf if spec.low is None else spec.low
    high = math.inf if spec.high is None else spec.high
    if isinstance(spec, Bounded) or (low <= start and high >= end):
        return whole
    truncated = Truncated(whole, low, high)
    if not truncated.mass > 0:
        raise ValueError("the distribution has no probability between low and high")
    return truncated


class Bounded(Input):
    """A distribution whose support is given by `low` and `high`."""

    low: float
    high: float

    def _span(self) -> dict[str, float]:
        return {"loc": self.low, "scale": self.high - self.low}


class Normal(Input):
    """The normal distribution."""

    distribution = "normal"
    mean: float
    std: PositiveFloat

    def _untruncated(self) -> Any:
        return stats.norm(self.mean, self.std)


class Uniform(Bounded):
    """The uniform distribution between `low` and `high`."""

    distribution = "uniform"

    def _untruncated(self) -> Any:
        return stats.uniform(**self._span())


class LogUniform(Bounded):
    """The distribution between `low` and `high` whose logarithm is uniform."""

    distribution = "loguniform"
    low: PositiveFloat

    def _untruncated(self) -> Any:
        return stats.loguniform(self.low, self.high)


class Beta(Bounded):
    """The beta distribution, stretched to lie between `low` and `high`."""

    distribution = "beta"
    alpha: PositiveFloat
    beta: PositiveFloat
    low: float = 0.0
    high: float = 1.0

    def _untruncated(self) -> Any:
        return stats.beta(self.alpha, self.beta, **self._span())


class Triangular(Bounded):
    """The triangular distribution between `low` and `high`, with its peak at `mode`."""

    distribution = "triangular"
    mode: float

    def _untruncated(self) -> Any:
        if not self.low <= self.mode <= self.high:
            raise ValueError(f"mode ({self.mode:g}) must lie between low and high")
        return stats.triang((self.mode - self.low) / (self.high - self.low), **self._span())


class Gamma(Input):
    """The gamma distribution."""

    distribution = "gamma"
    forms = (("shape", "scale"), ("mean", "std"))
    shape: PositiveFloat | None = None
    scale: PositiveFloat | None = None
    mean: PositiveFloat | None = None
    std: PositiveFloat | None = None

    def _untruncated(self) -> Any:
        if self.mean and self.std:
            return stats.gamma((self.mean / self.std) ** 2, scale=self.std**2 / self.mean)
        return stats.gamma(self.shape, scale=self.scale)


class Exponential(Input):
    """The exponential distribution. `mean` and `scale` are both 1 / `rate`."""

    distribution = "exponential"
    forms = (("rate",), ("mean",), ("scale",))
    rate: PositiveFloat | None = None
    mean: PositiveFloat | None = None
    scale: PositiveFloat | None = None

    def _untruncated(self) -> Any:
        return stats.expon(scale=1 / self.rate if self.rate else self.mean or self.scale)


class LogNormal(Input):
    """The lognormal distribution. `mean` and `std` describe the input, `mu` and `sigma` its logarithm."""

    distribution = "lognormal"
    forms = (("mean", "std"), ("mu", "sigma"))
    mean: PositiveFloat | None = None
    std: PositiveFloat | None = None
    mu: float | None = None
    sigma: PositiveFloat | None = None

    def _untruncated(self) -> Any:
        if self.mean and self.std:
            variance = math.log1p((self.std / self.mean) ** 2)
            return stats.lognorm(math.sqrt(variance), scale=self.mean * math.exp(-variance / 2))
        if abs(self.mu or 0.0) > 700:
            raise ValueError("mu is the mean of the logarithm; for the input's own, use mean and std")
        return stats.lognorm(self.sigma, scale=math.exp(self.mu or 0.0))


class Weibull(Input):
    """The two-parameter Weibull distribution."""

    distribution = "weibull"
    shape: PositiveFloat
    scale: PositiveFloat

    def _untruncated(self) -> Any:
        return stats.weibull_min(self.shape, scale=self.scale)


class Gumbel(Input):
    """The Gumbel distribution of maxima."""

    distribution = "gumbel"
    forms = (("loc", "scale"), ("mean", "std"))
    loc: float | None = None
    scale: PositiveFloat | None = None
    mean: float | None = None
    std: PositiveFloat | None = None

    def _untruncated(self) -> Any:
        if self.mean is not None and self.std:
            scale = self.std * math.sqrt(6) / math.pi
            return stats.gumbel_r(self.mean - np.euler_gamma * scale, scale)
        return stats.gumbel_r(self.loc, self.scale)


class Smoothed(np.ndarray):
    """Samples that stand for a continuous distribution, even if they are whole numbers or have few values."""

    is_smoothed = True

    def __new__(cls, samples: ArrayLike) -> Self:
        return np.array(samples, float).view(cls)


class Discrete(Input):
    """Listed numbers or words, with `weights` unless equally likely; or whole numbers, `low` to `high`."""

    distribution = "discrete"
    values: tuple[bool | int | float | str, ...] | None = None
    weights: tuple[NonNegativeFloat, ...] | None = None

    def _listed(self) -> Sequence[Any]:
        if self.values is not None and self.low is None and self.high is None:
            return self.values
        if self.values is not None or self.low is None or self.high is None:
            raise ValueError("a discrete input needs either values, or low and high")
        if not (
            self.low.is_integer() and self.high.is_integer() and self.high - self.low < _MOST_WHOLE_NUMBERS
        ):
            raise ValueError(f"low and high must be whole numbers, under {_MOST_WHOLE_NUMBERS:,} apart")
        return range(int(self.low), int(self.high) + 1)

    def _untruncated(self) -> Any:
        values = self._listed()
        if len(weights := self.weights or [1.0] * len(values)) != len(values):
            raise ValueError(f"there are {len(values):,} values, but {len(weights):,} weights")
        if len(set(values)) < len(values):
            raise ValueError("a value is listed twice. Give it a larger weight")
        found = [pair for pair in zip(values, weights, strict=True) if pair[1]]
        if len(found) < 2:
            raise ValueError("it has only one value, so it is not uncertain. Make it a constant")
        has_words = any(isinstance(value, str | bool) for value, _ in found)
        return dict(sorted(found, key=lambda pair: str(pair[0]) if has_words else pair[0]))

    def frozen(self) -> Any:
        """Each value's weight, as `InputSpace` takes it. Words are in alphabetical order."""
        return self._untruncated()

    @property
    def words(self) -> list[Any]:
        values = list(self.frozen()) if self.values else []
        return values if any(isinstance(value, str | bool) for value in values) else []

    @property
    def is_whole(self) -> bool:
        return not self.words and all(float(one).is_integer() and abs(one) < 2**53 for one in self.frozen())

    def quantile(self, probability: float) -> float:
        below = np.cumsum(list((weights := self.frozen()).values()))
        place = int(np.searchsorted(below, below[-1] * probability, side="right"))
        return float(place if self.words else list(weights)[place])

    def describe(self) -> dict[str, Any]:
        if self.values is None:
            return {"distribution": self.distribution, **self.model_dump(mode="json", exclude_none=True)}
        weights = self.frozen()
        listed = {"weights": list(weights.values())} if self.weights else {}
        return {"distribution": self.distribution, "values": list(weights), **listed}


class Samples(Input):
    """A continuous input known by measured values. A study file may read them from a `file` and `column`."""

    distribution = "samples"
    values: tuple[float, ...]

    def _untruncated(self) -> Any:
        return Smoothed(self.values)

    def frozen(self) -> Any:
        """The values as an array, which `InputSpace` accepts in place of a distribution."""
        if self.low is not None or self.high is not None:
            raise ValueError("samples take no low or high: the input stays within their range")
        return self._untruncated()

    def quantile(self, probability: float) -> float:
        return float(np.quantile(self.values, probability, method="averaged_inverted_cdf"))

    def describe(self) -> dict[str, Any]:
        return {"distribution": self.distribution, "values": list(self.values)}


class ScipyInput(Input):
    """Any other continuous distribution, with the name and the parameters that scipy gives it."""

    loc: float = 0.0
    scale: PositiveFloat = 1.0

    def _untruncated(self) -> Any:
        return getattr(stats, self.distribution)(**self.model_dump(exclude={"low", "high"}))


class ScipyDiscrete(Input):
    """A discrete distribution, with the name and the parameters that scipy gives it."""

    loc: int = 0

    def _untruncated(self) -> Any:
        kind = getattr(stats, self.distribution)
        return kind(**{name: getattr(self, name) for name in ["loc", *_shapes(kind)]})

    def frozen(self) -> Any:
        whole = self._untruncated()
        if math.isnan(whole.support()[0]):
            raise ValueError(f"these parameters are outside the domain of scipy.stats.{self.distribution}")
        if "low" in _shapes(whole.dist) or (self.low is None and self.high is None):
            return whole
        low = whole.ppf(1e-12) if self.low is None else math.ceil(self.low)
        high = whole.isf(1e-12) if self.high is None else self.high
        values = np.arange(low, min(high, low + _MOST_WHOLE_NUMBERS) + 0.5, dtype=int)
        if np.count_nonzero(weights := whole.pmf(values)) < 2:
            raise ValueError("the distribution has fewer than two values between low and high")
        return dict(zip(values.tolist(), weights.tolist(), strict=True))

    @property
    def is_whole(self) -> bool:
        return True

    def quantile(self, probability: float) -> float:
        if isinstance(found := self.frozen(), dict):
            return Discrete(values=tuple(found), weights=tuple(found.values())).quantile(probability)
        return float(found.ppf(probability + 1e-12))


def _shapes(kind: Any) -> list[str]:
    return str(kind.shapes or "").replace(",", " ").split()


NAMED: dict[str, type[Input]] = {
    kind.distribution: kind
    for kind in (
        Normal,
        Uniform,
        LogNormal,
        LogUniform,
        Beta,
        Gamma,
        Exponential,
        Weibull,
        Gumbel,
        Triangular,
        Discrete,
        Samples,
    )
}


@cache
def distribution_names() -> tuple[str, ...]:
    """All that `distribution` may be in a study file: our own names, then scipy's."""
    scipy_names = [
        name
        for name, value in vars(stats).items()
        if isinstance(value, stats.rv_continuous | stats.rv_discrete)
    ]
    return tuple(dict.fromkeys([*NAMED, *scipy_names]))


@cache
def input_type(distribution: str) -> type[Input]:
    """The class of a distribution, by name. For one of scipy's it is made from the shape parameters."""
    if distribution in NAMED:
        return NAMED[distribution]
    is_discrete = isinstance(own := getattr(stats, distribution), stats.rv_discrete)
    fields: dict[str, Any] = dict.fromkeys(_shapes(own), (int | float if is_discrete else float, ...))
    kind: type[Input] = create_model(
        distribution, __base__=ScipyDiscrete if is_discrete else ScipyInput, **fields
    )
    kind.distribution = distribution
    return kind


def input_from(description: dict[str, Any]) -> Input:
    """The input that `Input.describe` described."""
    parameters = dict(description)
    return input_type(parameters.pop("distribution"))(**parameters)
