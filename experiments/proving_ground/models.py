"""Random inputs and models, and their statistics by brute force. Nothing here uses the product."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats
from scipy.stats import qmc

type Array = NDArray[np.float64]
type Function = Callable[[Array], Array]

ROUGH = "step", "kink", "saturation", "resonance", "corner"
KINDS = "smooth", "skewed", "noisy", *ROUGH
TAILS = 0.01, 0.99


def draw_inputs(rng: np.random.Generator, dimension: int) -> dict[str, Any]:
    """All uniform, all normal, or a mixture of six kinds."""
    style = rng.choice(3)

    def one() -> Any:
        centre, width = rng.uniform(-2, 10), 10 ** rng.uniform(-1, 0.5)
        return [
            stats.uniform(centre, width),
            stats.norm(centre, width),
            stats.lognorm(rng.uniform(0.1, 0.4), scale=width),
            stats.triang(rng.uniform(0.2, 0.8), centre, width),
            stats.weibull_min(rng.uniform(2, 5), scale=width),
            stats.gumbel_r(centre, width),
        ][style if style < 2 else rng.choice(6)]

    return {f"x{d}": one() for d in range(dimension)}


def _discrete(rng: np.random.Generator) -> Any:
    """A count, or two to six listed values with unequal weights."""
    count = rng.integers(2, 7)
    listed = np.sort(rng.normal(size=count)).round(4), rng.dirichlet(np.full(count, 5))
    counts = stats.randint(2, 2 + count), stats.binom(2 * count, 0.4), stats.poisson(rng.uniform(2, 9))
    return counts[rng.choice(3)] if rng.random() < 0.4 else stats.rv_discrete(values=listed)


def physical(inputs: dict[str, Any], unit: Array) -> Array:
    """The points that have these probabilities."""
    unit = np.clip(unit, 1e-12, 1 - 1e-12)
    return np.column_stack([one.ppf(column) for one, column in zip(inputs.values(), unit.T, strict=True)])


def _direction(rng: np.random.Generator, weights: Array, count: int) -> Array:
    """A unit vector in `count` inputs, which are likelier to be those of much weight."""
    count, direction = min(count, np.count_nonzero(weights)), np.zeros(len(weights))
    used = rng.choice(len(weights), count, replace=False, p=weights / weights.sum())
    direction[used] = rng.choice([-1, 1], count) * rng.uniform(0.4, 1, count)
    return direction / np.linalg.norm(direction)


def _smooth(rng: np.random.Generator, weights: Array) -> Function:
    """A plane, and two to four curved terms."""
    slopes = weights * rng.choice([-1, 1], len(weights)) / np.linalg.norm(weights)
    shapes = [
        lambda u, v, k: np.sin(1.5 * k * u + 3 * k),
        lambda u, v, k: np.exp(k * u / 2),
        lambda u, v, k: u * v / 2,
        lambda u, v, k: u**2 / 3 + k * u**2 * v / 6,
        lambda u, v, k: np.sqrt(4 + (u + k) ** 2),
        lambda u, v, k: v * np.cos(k * u),
        lambda u, v, k: 2 * v / (3 + k * k * (u + 1) ** 2 / 4),
    ]
    curvature = 10 ** rng.uniform(-1, 0.1)
    terms = [
        (
            shapes[rng.choice(len(shapes))],
            [_direction(rng, weights, rng.integers(1, 4)) for _ in range(2)],
            rng.uniform(0.4, 1),
            curvature * rng.normal(),
        )
        for _ in range(rng.integers(2, 5))
    ]
    return lambda s: s @ slopes + sum(size * shape(s @ u, s @ v, k) for shape, (u, v), k, size in terms)


def front(rng: np.random.Generator, weights: Array, pilot: Array, share: float, fewest: int = 1) -> Function:
    """A function of std 1 that is positive for that share of the inputs. Half of all fronts are curved."""
    along, across = (_direction(rng, weights, rng.integers(fewest, 5)) for _ in range(2))
    bend, twist = rng.normal(0, 0.2, 2) * rng.choice(2)

    def raw(s: Array) -> Array:
        return s @ along * (1 + twist * (s @ across)) + bend * (s @ across) ** 2

    level, scale = np.quantile(raw(pilot), 1 - share), raw(pilot).std()
    return lambda s: (raw(s) - level) / scale


def _rough(rng: np.random.Generator, kind: str, weights: Array, pilot: Array) -> Function:
    """One feature of that kind, of std 1. In a third of them, its height varies with the inputs."""
    is_rare = kind == "corner"
    share = rng.uniform(0.03, 0.1) if is_rare else rng.uniform(0.2, 0.8)
    distance, k, form = front(rng, weights, pilot, share, 1 + is_rare), rng.uniform(2, 6), rng.choice(3)
    shape = {
        "step": [np.sign, lambda u: np.tanh(5 * k * u), lambda u: (u > 0) * (1 + u / 2)],
        "kink": [np.abs, lambda u: np.maximum(u, 0), lambda u: np.maximum(u, 0) ** 0.7],
        "saturation": [
            lambda u: special.erf(k * u / 2),
            lambda u: np.clip(k * u / 2, -1, 1),
            lambda u: np.arctan(k * u),
        ],
        "resonance": [
            lambda u: 1 / np.hypot(1, k * u),
            lambda u: 1 / np.hypot(1 - np.exp(u / 2), np.exp(u / 4) / 2 / k),
            lambda u: np.exp(-((k * u / 2) ** 2)),
        ],
        "corner": [
            lambda u: np.maximum(u, 0),
            lambda u: np.maximum(u, 0) ** 1.5,
            lambda u: special.expit(3 * k * u),
        ],
    }[kind][form]
    height = _direction(rng, weights, 2) * 0.3 * (rng.random() < 1 / 3)

    def raw(s: Array) -> Array:
        return shape(distance(s)) * (1 + s @ height)

    scale = raw(pilot).std() * rng.choice([-1, 1])
    return lambda s: raw(s) / scale


@dataclass(frozen=True)
class Model:
    """A function of physical points, with noise of a fixed std.

    Attributes:
        fails: Positive where a run fails.
    """

    inputs: dict[str, Any]
    exact: Function
    noise: float
    fails: Function | None

    def run(self, x: Array, rng: np.random.Generator) -> Array:
        y = self.exact(x) + self.noise * rng.normal(size=len(x))
        return np.where(self.fails(x) > 0, math.nan, y) if self.fails else y


def draw_model(
    rng: np.random.Generator, kind: str, dimension: int, fails: bool = False, discrete: bool = False
) -> Model:
    """A model of one of `KINDS`. Up to half of its inputs are idle.

    Where it fails, half of all models also change, as a stalled wing does.
    """
    inputs = draw_inputs(rng, dimension)
    if discrete:
        inputs |= {f"x{d}": _discrete(rng) for d in range(rng.integers(1, dimension // 2 + 1))}
    centre, scale = np.array([(one.mean(), one.std()) for one in inputs.values()]).T
    pilot = (physical(inputs, rng.random((4000, dimension))) - centre) / scale
    weights = rng.uniform(0.55, 1) ** rng.permutation(dimension)
    weights[rng.choice(dimension, rng.integers(min(dimension // 2, dimension - 2) + 1), replace=False)] = 0
    smooth = _smooth(rng, weights)
    mean, std = smooth(pilot).mean(), smooth(pilot).std()
    features = [
        _rough(rng, kind, weights, pilot) for _ in range(1 + (rng.random() < 0.25) if kind in ROUGH else 0)
    ]
    share, skew = 10 ** rng.uniform(-1, 0.2) if features else 1, rng.uniform(0.3, 0.8)
    region = front(rng, weights, pilot, rng.uniform(0.05, 0.3))
    change, offset, unit = (
        fails * rng.choice(2) * rng.normal(),
        rng.choice([0, 3, 30]),
        10 ** rng.uniform(-3, 3),
    )

    def exact(x: Array) -> Array:
        s = (x - centre) / scale
        y = share * (smooth(s) - mean) / std + sum(feature(s) for feature in features)
        y = y + change * np.maximum(region(s), 0) if change else y
        # Through arcsinh, so that the moments exist.
        return unit * (np.exp(3 * skew * np.arcsinh(y / 3)) if kind == "skewed" else y + offset)

    noise = unit * 10 ** rng.uniform(-1.7, -0.4) * (kind == "noisy")
    return Model(inputs, exact, noise, (lambda x: region((x - centre) / scale)) if fails else None)


def truth(model: Model, exponent: int = 17, repeats: int = 6) -> dict[str, list[Any]]:
    """Each statistic and its standard error, from scrambled Sobol sequences of 2^exponent points.

    The Sobol indices, first-order and then total, are those of the model without its noise (Jansen, 1999).
    """
    dimension, rng = len(model.inputs), np.random.default_rng(0)
    found: dict[str, list[Any]] = {name: [] for name in ("mean", "std", "quantiles", "sobol")}
    for _ in range(repeats):
        unit = qmc.Sobol(dimension + 1, rng=rng).random_base2(exponent)
        noise = special.ndtri(np.clip(unit[:, -1], 1e-12, 1 - 1e-12))
        y = model.exact(physical(model.inputs, unit[:, :-1])) + model.noise * noise
        pairs = qmc.Sobol(2 * dimension, rng=rng).random_base2(exponent - 4)
        a, b = (physical(model.inputs, half) for half in np.hsplit(pairs, 2))
        mixed = np.array([model.exact(np.where(swapped, b, a)) for swapped in np.eye(dimension, dtype=bool)])
        at_a, at_b = model.exact(a), model.exact(b)
        parts = [
            np.mean((at_b - at_b.mean()) * (mixed - at_a), axis=1),
            np.mean((mixed - at_a) ** 2, axis=1) / 2,
        ]
        values = y.mean(), y.std(), np.quantile(y, TAILS), np.ravel(parts) / np.var([at_a, at_b])
        for own, value in zip(found.values(), values, strict=True):
            own.append(value)
    return {
        name: [np.mean(own, axis=0).tolist(), stats.sem(own, axis=0).tolist()] for name, own in found.items()
    }
