"""One input's standard variable, and the polynomial family that is orthonormal in it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Protocol

import numpy as np
from scipy import special, stats

from solvers.arrays import Array
from solvers.inputs.hermite_series import REACH
from solvers.inputs.measured import Measured, checked_samples
from solvers.inputs.polynomials import HERMITE, LEGENDRE, Family, jacobi, laguerre, stieltjes
from solvers.inputs.quadrature import density_rule

Map = Callable[[Array], Array]

# The exponential distribution has 9. Well past that, a polynomial fit is ruled by a few far points.
_MAX_KURTOSIS = 12


class Transform(Protocol):
    """A monotonic change of variable."""

    def forward(self, t: Array) -> Array: ...

    def inverse(self, z: Array) -> Array: ...

    def slope(self, t: Array) -> Array:
        """The derivative of `forward`."""


@dataclass(frozen=True, eq=False)
class Marginal:
    """The standard variable is z = transform((x − loc) / scale)."""

    family: Family
    quantile: Map
    """From a probability to z."""
    cdf: Map
    """From z to a probability."""
    log_density: Map
    """Of z."""
    loc: float
    scale: float
    support: tuple[float, float]
    transform: Transform | None = None
    samples: int = 0
    """How many measured values it was built from, if any."""

    @property
    def is_score(self) -> bool:
        """Whether z is the normal score Φ⁻¹(F(x)) itself."""
        return bool(self.quantile is special.ndtri)

    def from_score(self, score: Array) -> Array:
        return score if self.is_score else self.quantile(special.ndtr(np.clip(score, -REACH, REACH)))

    def to_score(self, z: Array) -> Array:
        """It is `REACH` at the ends of the support and beyond."""
        return z if self.is_score else np.clip(special.ndtri(np.clip(self.cdf(z), 0, 1)), -REACH, REACH)


@dataclass(frozen=True)
class _Logarithm:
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
    """The isoprobabilistic transform. Each tail is read from its own end, where no digits cancel."""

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


def _shifted_quantile(quantile: Map, centre: float, width: float, probability: Array) -> Array:
    return (quantile(probability) - centre) / width


def _shifted_cdf(cdf: Map, centre: float, width: float, z: Array) -> Array:
    return cdf(centre + width * z)


def _shifted_log_density(log_density: Map, centre: float, width: float, z: Array) -> Array:
    return log_density(centre + width * z) + math.log(width)


def _centred(quantile: Map, cdf: Map, log_density: Map, centre: float, width: float) -> tuple[Map, Map, Map]:
    return (
        partial(_shifted_quantile, quantile, centre, width),
        partial(_shifted_cdf, cdf, centre, width),
        partial(_shifted_log_density, log_density, centre, width),
    )


def _scipy_log_density(name: str, shapes: tuple[float, ...], t: Array) -> Array:
    """By name, because a scipy distribution is slow to pickle."""
    values: Array = getattr(stats, name).logpdf(t, *shapes)
    return values


def _within(cdf: Map, low: float, high: float, t: Array) -> Array:
    return cdf(np.clip(t, low, high))


_NORMAL = (HERMITE, special.ndtri, special.ndtr, partial(_scipy_log_density, "norm", ()))
_UNIFORM = (LEGENDRE, *_centred(np.asarray, np.asarray, partial(_scipy_log_density, "uniform", ()), 0.5, 0.5))
_LINE = (-math.inf, math.inf)


def _has_light_tails(distribution: Any) -> bool:
    """Whether both tails fall at least exponentially, which makes polynomials in x complete."""
    first, median, third = distribution.ppf(np.array([0.25, 0.5, 0.75]))
    for end, side in zip(distribution.support(), (-1, 1), strict=True):
        if math.isinf(end):
            near, far, farther = distribution.logpdf(median + side * (third - first) * np.array([20, 40, 80]))
            if farther > -700 and far - farther < 1.9 * (near - far):
                return False
    return True


def _general(distribution: Any, loc: float = 0.0, scale: float = 1.0) -> Marginal:
    """Polynomials built for the density where they converge well, and Hermite in a normal score elsewhere."""
    low, high = (float(loc + scale * end) for end in distribution.support())
    with np.errstate(all="ignore"):
        if _has_light_tails(distribution):
            nodes, weights = density_rule(distribution)
            mean = float(np.average(nodes, weights=weights))
            std = math.sqrt(np.average((nodes - mean) ** 2, weights=weights))
            z = (nodes - mean) / std
            if abs(weights.sum() - 1) < 1e-7 and weights @ z**4 <= _MAX_KURTOSIS:
                maps = _centred(distribution.ppf, distribution.cdf, distribution.logpdf, mean, std)
                return Marginal(stieltjes(z, weights), *maps, loc + scale * mean, scale * std, (low, high))
    return Marginal(*_NORMAL, loc, scale, (low, high), _NormalScore(distribution))


@lru_cache(maxsize=4096)
def _from_parameters(name: str, shapes: tuple[float, ...], loc: float, scale: float) -> Marginal:
    span, half_line = (loc, loc + scale), (loc, math.inf)
    match name, shapes:
        case "norm", _:
            return Marginal(*_NORMAL, loc, scale, _LINE)
        case "uniform", _:
            return Marginal(*_UNIFORM, loc + scale / 2, scale / 2, span)
        case "beta", (alpha, beta):
            cdf = partial(_within, partial(special.betainc, *shapes), 0, 1)
            density = partial(_scipy_log_density, name, shapes)
            maps = _centred(partial(special.betaincinv, *shapes), cdf, density, 0.5, 0.5)
            return Marginal(jacobi(alpha, beta), *maps, loc + scale / 2, scale / 2, span)
        case "gamma" | "expon", _:
            shape = shapes[0] if shapes else 1.0
            cdf = partial(_within, partial(special.gammainc, shape), 0, math.inf)
            maps = partial(special.gammaincinv, shape), cdf, partial(_scipy_log_density, name, shapes)
            return Marginal(laguerre(shape), *maps, loc, scale, half_line)
        case "lognorm", (sigma,):
            return Marginal(*_NORMAL, loc, scale, half_line, _Logarithm(0, sigma))
        case "loguniform" | "reciprocal", (low, high):
            transform = _Logarithm(math.log(low * high) / 2, math.log(high / low) / 2)
            return Marginal(*_UNIFORM, loc, scale, (loc + scale * low, loc + scale * high), transform)
    return _general(getattr(stats, name)(*shapes), loc, scale)


def are_samples(given: Any) -> bool:
    return isinstance(given, list | tuple) or hasattr(given, "__array__")


def _from_samples(given: Any) -> Marginal:
    """The polynomials are in x whatever the tails, so that a linear model has the samples' moments."""
    law = Measured(samples := checked_samples(given))
    maps = law.quantile, law.cdf, law.log_density
    return Marginal(stieltjes(*law.rule()), *maps, law.mean, law.std, law.support, samples=len(samples))


def marginal(distribution: Any) -> Marginal:
    """For a continuous `scipy.stats` distribution, any object with the same methods, or measured samples."""
    if are_samples(distribution):
        return _from_samples(distribution)
    if isinstance(getattr(distribution, "dist", None), stats.rv_continuous):
        kind: Any = distribution.dist
        shape_names = (kind.shapes or "").replace(",", " ").split()
        given = dict(zip([*shape_names, "loc", "scale"], distribution.args, strict=False)) | distribution.kwds
        if not all(isinstance(value, int | float) or np.ndim(value) == 0 for value in given.values()):
            raise ValueError("its parameters are arrays; give each input a distribution of its own")
        loc, scale = float(given.get("loc", 0)), float(given.get("scale", 1))
        if not (math.isfinite(loc) and 0 < scale < math.inf):
            raise ValueError(f"its location ({loc:g}) must be finite, and its scale ({scale:g}) positive")
        if shape_names and math.isnan(distribution.support()[0]):
            raise ValueError(f"its parameters are outside the domain of {kind.name}")
        name = kind.name
        if type(kind) is type(getattr(stats, name, None)):
            return _from_parameters(name, tuple(float(given[shape]) for shape in shape_names), loc, scale)
    elif hasattr(distribution, "icdf") and math.isfinite(distribution.logpdf(distribution.median())):
        distribution = _RandomVariable(distribution)
    elif isinstance(distribution, stats.rv_continuous) and not isinstance(distribution, stats.rv_histogram):
        raise ValueError("it needs its parameters, as in stats.norm(0, 1)")
    if not hasattr(distribution, "logpdf") or not hasattr(distribution, "ppf"):
        raise ValueError(
            "it must be a continuous scipy.stats distribution, such as stats.norm(0, 1), or samples"
        )
    return _general(distribution)
