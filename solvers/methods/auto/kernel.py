"""The covariance of the local member: a plane, a Matérn process, and a part for each front.

A front is a surface v(s) = 0 across which the output changes abruptly, as at stall or at a shock. Its part is

    g(v)·g(v′)·(c₀ + c₁·v·v′ + c₂·s·s′) + c₃·Matérn(|v − v′| / ℓ),

where g is a logistic gate. The first term is a change surface (Herlands et al., 2016): a jump, a kink, and
other slopes beyond it. The second is any profile across the front, such as a resonance.

Points are N × D standardised inputs s.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

from solvers.arrays import Array, Integers
from solvers.methods.auto.newton import NOISE, SCALE, cholesky
from solvers.methods.auto.settings import PRIOR

LINEAR, LENGTHS = SCALE + 1, SCALE + 2
"""Places in the hyperparameters. D log length scales start at the last, and the fronts' follow them."""
JUMP, KINK, REGIME, PROFILE, PROFILE_LENGTH, SHARPNESS, OFFSET, NORMAL = range(8)
"""Places in those of a front. The D components of its normal start at the last, and its bends follow."""
_LARGEST_LOG = 25


def _exp(logs: Array) -> Array:
    return np.exp(np.clip(logs, -2 * _LARGEST_LOG, _LARGEST_LOG))


def matern(a: Array, b: Array) -> Array:
    """The Matérn 5/2 correlation of points that are in units of their length scales."""
    r = cdist(math.sqrt(5) * a, math.sqrt(5) * b)
    # In place, since predictions spend most of their time here.
    values = r / 3
    values += 1
    values *= r
    values += 1
    values *= np.exp(np.negative(r, out=r), out=r)
    return np.asarray(values)


def _matern_slope(a: Array, b: Array) -> Array:
    """Minus its derivative by the distance, over the distance."""
    r = cdist(math.sqrt(5) * a, math.sqrt(5) * b)
    return np.asarray(5 / 3 * (1 + r) * np.exp(-r))


@dataclass(frozen=True, eq=False)
class Front:
    """v(s) = normal·s + Σ bend·s_i·s_j − offset, over the 2 × K `pairs` of inputs."""

    theta: Array
    pairs: Integers

    @cached_property
    def _positive(self) -> Array:
        return _exp(self.theta[:OFFSET])

    def terms(self, s: Array) -> Array:
        """The derivatives of v by the offset, the normal and the bends, as columns."""
        return np.column_stack([-np.ones(len(s)), s, s[:, self.pairs[0]] * s[:, self.pairs[1]]])

    def at(self, s: Array) -> tuple[Array, Array]:
        """v, and the gate."""
        v = self.terms(s) @ self.theta[OFFSET:]
        return v, special.expit(self._positive[SHARPNESS] * v)

    def _beyond(self, s: Array, v: Array) -> Array:
        """What the gate multiplies, as columns, each times the std of its coefficient."""
        stds = np.sqrt(self._positive[:PROFILE])
        return np.column_stack([np.full(len(s), stds[JUMP]), stds[KINK] * v, stds[REGIME] * s])

    def _profile(self, one: Array, other: Array) -> tuple[Array, Array]:
        """The scaled differences d of values of v, and the e of their covariance (1 + |d|)·e."""
        rate = math.sqrt(3) / self._positive[PROFILE_LENGTH]
        apart = rate * one[:, None] - rate * other
        return apart, np.exp(math.log(self._positive[PROFILE]) - np.abs(apart))

    def __call__(self, a: Array, b: Array) -> Array:
        (v, gate), (w, other_gate) = self.at(a), self.at(b)
        gated = (gate[:, None] * self._beyond(a, v)) @ (other_gate[:, None] * self._beyond(b, w)).T
        rate = math.sqrt(3) / self._positive[PROFILE_LENGTH]
        distance = cdist(rate * v[:, None], rate * w[:, None], "cityblock")
        decay = np.subtract(math.log(self._positive[PROFILE]), distance)
        distance += 1
        distance *= np.exp(decay, out=decay)
        distance += gated
        return np.asarray(distance)

    def diagonal(self, s: Array) -> Array:
        v, gate = self.at(s)
        return np.asarray(gate**2 * (self._beyond(s, v) ** 2).sum(axis=1) + self._positive[PROFILE])

    def _by_distance(self, s: Array) -> tuple[Array, Array, Array, Array]:
        """v; the gated features; and their derivatives by v, through the gate alone and in all."""
        v, gate = self.at(s)
        beyond = self._beyond(s, v)
        by_gate = (self._positive[SHARPNESS] * gate * (1 - gate))[:, None] * beyond
        by_v = by_gate.copy()
        by_v[:, KINK] += gate * math.sqrt(self._positive[KINK])
        return v, gate[:, None] * beyond, by_gate, by_v

    def slopes(self, a: Array, b: Array, weights: Array) -> Array:
        """The gradient of self(a, b) @ weights by the points `a`."""
        (v, _, _, by_v), (w, features, _, _) = self._by_distance(a), self._by_distance(b)
        coefficients, (apart, decay) = weights @ features, self._profile(v, w)
        along = (
            by_v @ coefficients - math.sqrt(3) / self._positive[PROFILE_LENGTH] * (apart * decay) @ weights
        )
        normal, bends = np.split(self.theta[NORMAL:], [a.shape[1]])
        curvature = np.zeros((len(normal),) * 2)
        curvature[*self.pairs] = bends
        direct = np.outer(self.at(a)[1], math.sqrt(self._positive[REGIME]) * coefficients[REGIME:])
        return np.asarray(along[:, None] * (normal + a @ (curvature + curvature.T)) + direct)

    def derivatives(self, s: Array, precision: Array, weights: Array) -> tuple[Array, Array]:
        """For each hyperparameter's derivative K′ of the covariance: tr(precision·K′), and K′·weights."""
        v, features, by_gate, by_v = self._by_distance(s)
        (apart, decay), solved, coefficients = (
            self._profile(v, v),
            precision @ features,
            weights @ features,
        )
        groups = [JUMP, KINK, REGIME]
        traces = [*np.add.reduceat(np.einsum("ij,ij->j", features, solved), groups)]
        effects = [*np.add.reduceat(features * coefficients, groups, axis=1).T]
        profile = (1 + np.abs(apart)) * decay
        decay *= apart
        for change in (profile, apart * decay):
            traces.append(np.vdot(precision, change))
            effects.append(change @ weights)
        by_sharpness = by_gate * v[:, None]
        traces.append(2 * np.vdot(by_sharpness, solved))
        effects.append(by_sharpness @ coefficients + features @ (weights @ by_sharpness))
        # The derivative of each covariance by the v of its first point.
        first = by_v @ features.T - math.sqrt(3) / self._positive[PROFILE_LENGTH] * decay
        terms = self.terms(s).T
        moved = terms * (first @ weights) + (terms * weights) @ first
        return np.append(traces, 2 * terms @ np.einsum("ij,ij->i", precision, first)), np.vstack(
            [effects, moved]
        )


@dataclass(frozen=True, eq=False)
class Kernel:
    """The whole covariance, without the noise. `pairs` has those of each front."""

    theta: Array
    dimension: int
    pairs: tuple[Integers, ...] = ()

    @cached_property
    def fronts(self) -> list[Front]:
        edges = np.cumsum(
            [LENGTHS + self.dimension, *(NORMAL + self.dimension + one.shape[1] for one in self.pairs)]
        )
        return list(map(Front, np.split(self.theta, edges)[1:], self.pairs, strict=False))

    @cached_property
    def _positive(self) -> Array:
        return _exp(self.theta[: LENGTHS + self.dimension])

    @property
    def noise(self) -> float:
        return float(self._positive[NOISE])

    @property
    def lengths(self) -> Array:
        return self._positive[LENGTHS:]

    def __call__(self, a: Array, b: Array) -> Array:
        covariance = matern(a / self.lengths, b / self.lengths)
        covariance += (self._positive[LINEAR] * a) @ b.T
        for front in self.fronts:
            covariance += front(a, b)
        covariance *= self._positive[SCALE]
        covariance += PRIOR.constant_variance
        return covariance

    def diagonal(self, s: Array) -> Array:
        own = (
            1 + self._positive[LINEAR] * (s**2).sum(axis=1) + sum(front.diagonal(s) for front in self.fronts)
        )
        return np.asarray(self._positive[SCALE] * own + PRIOR.constant_variance)

    def slopes(self, a: Array, b: Array, weights: Array) -> Array:
        """The gradient of self(a, b) @ weights by the points `a`, as N × D."""
        slope = _matern_slope(a / self.lengths, b / self.lengths)
        own = (slope @ (b * weights[:, None]) - a * (slope @ weights)[:, None]) / self.lengths**2
        own += self._positive[LINEAR] * weights @ b + sum(
            front.slopes(a, b, weights) for front in self.fronts
        )
        return np.asarray(self._positive[SCALE] * own)

    def derivatives(self, s: Array, precision: Array, t: Array) -> tuple[Array, Array]:
        """As `Front.derivatives`, for the weights precision·t."""
        weights, scaled, scale = precision @ t, (s / self.lengths).T, self._positive[SCALE]
        slope, linear = _matern_slope(scaled.T, scaled.T), self._positive[LINEAR]
        weighted = precision * slope
        by_length = (
            2 * (scaled**2 @ weighted.sum(axis=0) - np.einsum("ij,ij->i", scaled @ weighted, scaled)),
            scaled**2 * (slope @ weights)
            + (scaled**2 * weights) @ slope
            - 2 * scaled * ((scaled * weights) @ slope),
        )
        parts = [
            (linear * np.vdot(s, precision @ s), linear * s @ (weights @ s)),
            by_length,
            *(front.derivatives(s, precision, weights) for front in self.fronts),
        ]
        noise = self.noise * precision.trace(), self.noise * weights
        constant = PRIOR.constant_variance * precision.sum(), PRIOR.constant_variance * weights.sum()
        traces = [noise[0], len(t) - noise[0] - constant[0], *(scale * trace for trace, _ in parts)]
        effects = [noise[1], t - noise[1] - constant[1], *(scale * effect for _, effect in parts)]
        return np.hstack(traces), np.vstack(effects)


@dataclass(frozen=True)
class KernelCovariance:
    """The `Covariance` of the runs at the points `s`, for fronts with these `pairs`."""

    s: Array
    pairs: tuple[Integers, ...] = ()

    def kernel(self, theta: Array) -> Kernel:
        return Kernel(theta, self.s.shape[1], self.pairs)

    def factor(self, theta: Array) -> Array:
        kernel = self.kernel(theta)
        return cholesky(kernel(self.s, self.s), kernel.noise)

    def derivatives(self, theta: Array, inverse: Array, t: Array) -> tuple[Array, Array]:
        precision = inverse.T @ inverse
        traces, effects = self.kernel(theta).derivatives(self.s, precision, t)
        gradient, whitened = (traces - effects @ (precision @ t)) / 2, effects @ inverse.T
        # The average information is 0 for a variance that should shrink, so the gradient stands in for it.
        return gradient, (whitened @ whitened.T + np.diag(np.abs(gradient))) / 2
