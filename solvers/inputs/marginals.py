"""The distribution of one input: its standard variable z, and the polynomials that are orthonormal in z.

Normal, uniform, beta and gamma inputs have the Askey scheme's polynomials (Xiu and Karniadakis, 2002), and
lognormal and log-uniform ones have them in the logarithm. Any other has polynomials built for its density or,
if its tails are heavy, Hermite polynomials in its normal score.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Protocol

import numpy as np
from scipy import special, stats

from solvers.arrays import Array
from solvers.inputs.discrete import FEW_VALUES, Levels, has_few_values
from solvers.inputs.hermite_series import MAX_SCORE
from solvers.inputs.measured import Histogram, checked_samples, sampled_words
from solvers.inputs.polynomials import HERMITE, LEGENDRE, Family, jacobi, laguerre, stieltjes
from solvers.inputs.quadrature import density_rule

type Map = Callable[[Array], Array]

# An exponential distribution has a kurtosis of 9. Well past that, a few far points rule a polynomial fit.
_MAX_KURTOSIS = 12


class Transform(Protocol):
    """An increasing change of variable, from t = (x − loc) / scale to the standard variable z."""

    def forward(self, t: Array) -> Array: ...

    def inverse(self, z: Array) -> Array: ...

    def slope(self, t: Array) -> Array:
        """The derivative of `forward`."""


@dataclass(frozen=True, eq=False)
class Marginal:
    """One input's distribution, in terms of its standard variable z = transform((x − loc) / scale).

    Attributes:
        family: The polynomials that are orthonormal in z.
        quantile: The map from a probability to z.
        cdf: The map from z to a probability.
        loc: The shift of x, in physical units.
        scale: The scale of x, in physical units.
        support: The lowest and highest x, which may be infinite.
        transform: The nonlinear part of the map to z, if there is one.
        samples: The number of measured values that it was built from, or 0.
        tail_orders: For the lower and the upper tail, the order at which its moments end.
        levels: Its values, if it is discrete.
    """

    family: Family
    quantile: Map
    cdf: Map
    loc: float
    scale: float
    support: tuple[float, float]
    transform: Transform | None = None
    samples: int = 0
    tail_orders: tuple[float, float] = (math.inf, math.inf)
    levels: Levels | None = None

    @property
    def is_stepped(self) -> bool:
        """Whether its quantile function has steps, which a smooth interpolation would miss."""
        return bool(self.samples or self.levels)

    @property
    def is_score(self) -> bool:
        """Whether z is the normal score Φ⁻¹(F(x)) itself."""
        return bool(self.quantile is special.ndtri)

    def from_score(self, score: Array) -> Array:
        """The z that has this normal score."""
        return score if self.is_score else self.quantile(special.ndtr(np.clip(score, -MAX_SCORE, MAX_SCORE)))

    def to_score(self, z: Array) -> Array:
        """The normal score of z. At the ends of the support and beyond, it is ±`MAX_SCORE`."""
        if self.is_score:
            return z
        return np.asarray(np.clip(special.ndtri(np.clip(self.cdf(z), 0, 1)), -MAX_SCORE, MAX_SCORE))


@dataclass(frozen=True)
class _Logarithm:
    """The transform z = (log t − centre) / width."""

    centre: float
    width: float

    def forward(self, t: Array) -> Array:
        return (np.log(t) - self.centre) / self.width

    def inverse(self, z: Array) -> Array:
        return np.exp(self.centre + self.width * z)

    def slope(self, t: Array) -> Array:
        return 1 / (self.width * t)


@dataclass(frozen=True)
class _NormalScore:
    """The isoprobabilistic transform z = Φ⁻¹(F(t)). The upper tail uses 1 − F, to keep its digits."""

    distribution: Any

    def forward(self, t: Array) -> Array:
        below = self.distribution.cdf(t)
        upper = below > 0.5
        below[upper] = self.distribution.sf(t[upper])
        z: Array = np.where(upper, -1, 1) * special.ndtri(np.maximum(below, 1e-17))
        return z

    def inverse(self, z: Array) -> Array:
        t, tail, upper = np.empty_like(z), special.ndtr(-np.abs(z)), z > 0
        t[upper], t[~upper] = self.distribution.isf(tail[upper]), self.distribution.ppf(tail[~upper])
        return t

    def slope(self, t: Array) -> Array:
        ratio: Array = np.exp(self.distribution.logpdf(t) - stats.norm.logpdf(self.forward(t)))
        return ratio


class _RandomVariable:
    """One of scipy's newer distributions, such as `stats.Normal()`, under the classic method names."""

    def __init__(self, variable: Any) -> None:
        self.support, self.logpdf = variable.support, variable.logpdf
        self.cdf, self.sf, self.ppf, self.isf = variable.cdf, variable.ccdf, variable.icdf, variable.iccdf
        self.pmf = variable.pmf


def _shifted_quantile(quantile: Map, centre: float, width: float, probability: Array) -> Array:
    return (quantile(probability) - centre) / width


def _shifted_cdf(cdf: Map, centre: float, width: float, z: Array) -> Array:
    return cdf(centre + width * z)


def _centred(quantile: Map, cdf: Map, centre: float, width: float) -> tuple[Map, Map]:
    """The quantile function and CDF of (t − centre) / width, from those of t. They can be pickled."""
    return partial(_shifted_quantile, quantile, centre, width), partial(_shifted_cdf, cdf, centre, width)


def _clipped_cdf(cdf: Map, low: float, high: float, t: Array) -> Array:
    return cdf(np.clip(t, low, high))


_NORMAL = (HERMITE, special.ndtri, special.ndtr)
_UNIFORM = (LEGENDRE, *_centred(np.asarray, np.asarray, 0.5, 0.5))
_REAL_LINE = (-math.inf, math.inf)


def _has_light_tails(distribution: Any) -> bool:
    """Whether both tails fall at least exponentially, which makes polynomials in x complete."""
    first, median, third = distribution.ppf(np.array([0.25, 0.5, 0.75]))
    for end, side in zip(distribution.support(), (-1, 1), strict=True):
        if math.isinf(end):
            near, far, farther = distribution.logpdf(median + side * (third - first) * np.array([20, 40, 80]))
            # An exponential tail's log-density falls twice as far over the second step as over the first.
            if farther > -700 and far - farther < 1.9 * (near - far):
                return False
    return True


def _tail_order(distribution: Any, side: int) -> float:
    """The α of a tail whose probability falls as |x|^−α; infinite for any lighter one."""
    first, median, third = distribution.ppf(np.array([0.25, 0.5, 0.75]))
    logs = distribution.logpdf(median + side * (third - first) * np.array([1e6, 1e9, 1e12]))
    near, far = -np.diff(logs) / math.log(1e3) - 1
    return round(float(far), 3) if abs(far - near) < 0.02 * near else math.inf


def _from_density(distribution: Any, loc: float = 0.0, scale: float = 1.0) -> Marginal:
    """The marginal of a distribution with no classical polynomials.

    They are built for its density if its tails are light. Otherwise they are Hermite, in its normal score.
    """
    low, high = (float(loc + scale * end) for end in distribution.support())
    with np.errstate(all="ignore"):
        if _has_light_tails(distribution):
            nodes, weights = density_rule(distribution)
            mean = float(np.average(nodes, weights=weights))
            std = math.sqrt(np.average((nodes - mean) ** 2, weights=weights))
            z = (nodes - mean) / std
            if abs(weights.sum() - 1) < 1e-7 and weights @ z**4 <= _MAX_KURTOSIS:
                maps = _centred(distribution.ppf, distribution.cdf, mean, std)
                return Marginal(stieltjes(z, weights), *maps, loc + scale * mean, scale * std, (low, high))
        orders = _tail_order(distribution, -1), _tail_order(distribution, 1)
    return Marginal(*_NORMAL, loc, scale, (low, high), _NormalScore(distribution), tail_orders=orders)


@lru_cache(maxsize=4096)
def _from_parameters(name: str, shapes: tuple[float, ...], loc: float, scale: float) -> Marginal:
    """The marginal of the `scipy.stats` distribution of this name."""
    span, half_line = (loc, loc + scale), (loc, math.inf)
    match name, shapes:
        case "norm", _:
            return Marginal(*_NORMAL, loc, scale, _REAL_LINE)
        case "uniform", _:
            return Marginal(*_UNIFORM, loc + scale / 2, scale / 2, span)
        case "beta", (alpha, beta):
            cdf = partial(_clipped_cdf, partial(special.betainc, *shapes), 0, 1)
            maps = _centred(partial(special.betaincinv, *shapes), cdf, 0.5, 0.5)
            return Marginal(jacobi(alpha, beta), *maps, loc + scale / 2, scale / 2, span)
        case "gamma" | "expon", _:
            shape = shapes[0] if shapes else 1.0
            cdf = partial(_clipped_cdf, partial(special.gammainc, shape), 0, math.inf)
            maps = partial(special.gammaincinv, shape), cdf
            return Marginal(laguerre(shape), *maps, loc, scale, half_line)
        case "lognorm", (sigma,):
            return Marginal(*_NORMAL, loc, scale, half_line, _Logarithm(0, sigma))
        case "loguniform" | "reciprocal", (low, high):
            transform = _Logarithm(math.log(low * high) / 2, math.log(high / low) / 2)
            return Marginal(*_UNIFORM, loc, scale, (loc + scale * low, loc + scale * high), transform)
    return _from_density(getattr(stats, name)(*shapes), loc, scale)


def are_samples(given: Any) -> bool:
    """Whether an input is given by measured values, and not by a distribution."""
    return isinstance(given, list | tuple) or hasattr(given, "__array__")


def _from_levels(levels: Levels, samples: int = 0) -> Marginal:
    maps, ends = (levels.quantile, levels.cdf), (float(levels.values[0]), float(levels.values[-1]))
    return Marginal(levels.family, *maps, levels.mean, levels.std, ends, samples=samples, levels=levels)


def _from_samples(given: Any) -> Marginal:
    """The marginal of measured values. It is discrete if they look so, unless they are marked `is_smoothed`.

    Its polynomials are in x whatever the tails, so that a linear model has the samples' moments.
    """
    if (words := sampled_words(given)) is not None:
        return _from_levels(Levels.of_samples(words))
    samples = checked_samples(given)
    if has_few_values(samples) and not getattr(given, "is_smoothed", False):
        levels = Levels.of_samples(samples)
        return _from_levels(levels, len(samples) if len(levels.values) > FEW_VALUES else 0)
    bins = Histogram(samples)
    family = stieltjes(*bins.rule())
    return Marginal(family, bins.quantile, bins.cdf, bins.mean, bins.std, bins.support, samples=len(samples))


def _check_single(parameters: Iterable[Any]) -> None:
    if not all(isinstance(value, int | float) or np.ndim(value) == 0 for value in parameters):
        raise ValueError("its parameters are arrays; give each input a distribution of its own")


def marginal(distribution: Any) -> Marginal:
    """The marginal of an input, as a user gives it.

    Args:
        distribution: A `scipy.stats` distribution, an object with the same methods, samples, or a dict from
            each value of a discrete input to its weight.

    Raises:
        ValueError: If it is none of these, or its parameters are invalid.
    """
    if isinstance(distribution, Mapping):
        return _from_levels(Levels(distribution))
    if are_samples(distribution):
        return _from_samples(distribution)
    if isinstance(kind := getattr(distribution, "dist", distribution), stats.rv_discrete):
        if kind is distribution and kind.shapes and not hasattr(kind, "xk"):
            raise ValueError("it needs its parameters, as in stats.poisson(3)")
        _check_single(distribution.support())
        return _from_levels(Levels.of_distribution(distribution))
    if isinstance(getattr(distribution, "dist", None), stats.rv_continuous):
        shape_names = (kind.shapes or "").replace(",", " ").split()
        given = dict(zip([*shape_names, "loc", "scale"], distribution.args, strict=False)) | distribution.kwds
        _check_single(given.values())
        loc, scale = float(given.get("loc", 0)), float(given.get("scale", 1))
        if not (math.isfinite(loc) and 0 < scale < math.inf):
            raise ValueError(f"its location ({loc:g}) must be finite, and its scale ({scale:g}) positive")
        if shape_names and math.isnan(distribution.support()[0]):
            raise ValueError(f"its parameters are outside the domain of {kind.name}")
        name = kind.name
        if type(kind) is type(getattr(stats, name, None)):
            return _from_parameters(name, tuple(float(given[shape]) for shape in shape_names), loc, scale)
    elif hasattr(distribution, "icdf"):
        _check_single([median := distribution.median()])
        if math.isnan(median):
            raise ValueError("its parameters are outside its domain")
        distribution = _RandomVariable(distribution)
        # scipy gives a discrete distribution an infinite density at its values, and none between them.
        if (
            distribution.logpdf(median) == math.inf
            and distribution.logpdf(median + 0.5) == -math.inf
            and float(median).is_integer()
        ):
            return _from_levels(Levels.of_distribution(distribution))
    elif isinstance(distribution, stats.rv_continuous) and not isinstance(distribution, stats.rv_histogram):
        raise ValueError("it needs its parameters, as in stats.norm(0, 1)")
    if not hasattr(distribution, "logpdf") or not hasattr(distribution, "ppf"):
        raise ValueError("it must be a scipy.stats distribution, such as stats.norm(0, 1), or samples")
    return _from_density(distribution)
