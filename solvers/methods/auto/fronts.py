"""Learning the local member's kernel: first without a front, and then with each that the runs suggest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from scipy.linalg import lapack

from solvers.arrays import Array, Integers
from solvers.methods.auto.kernel import (
    JUMP,
    KINK,
    LENGTHS,
    LINEAR,
    NORMAL,
    OFFSET,
    PROFILE,
    PROFILE_LENGTH,
    REGIME,
    SHARPNESS,
    Kernel,
    KernelCovariance,
)
from solvers.methods.auto.newton import (
    NOISE,
    SCALE,
    Mode,
    cholesky,
    find_mode,
    log_likelihood,
    normal_numbers,
)
from solvers.methods.auto.settings import LOCAL, START
from solvers.methods.auto.warping import Warps

_FIRST_STEPS, _STEPS = 6, 25
_ALLOWED = 3
"""The loss of log likelihood within which a front may be moved."""
_DIRECTIONS, _PLACES = 48, 12
_STRAIGHT: Integers = np.empty((2, 0), int)


@dataclass(frozen=True)
class LearnedKernel:
    """A kernel's mode, with the `mean` and `spread` of its hyperparameters' prior."""

    covariance: KernelCovariance
    mode: Mode
    mean: Array
    spread: Array

    @property
    def kernel(self) -> Kernel:
        return self.covariance.kernel(self.mode.theta)

    def draws(self, t: Array) -> Array:
        """Rows of hyperparameters that the latent values `t` allow.

        A sharp front may lie anywhere between the runs on its two sides, which the mode's curvature
        cannot tell. So each draw also moves it to a place in that gap, if the runs allow it there.
        """
        thetas, least = (
            self.mode.draws(normal_numbers(len(self.mean))),
            log_likelihood(self.mode.factor, t) - _ALLOWED,
        )
        for number, front in enumerate(self.kernel.fronts):
            v = front.at(self.covariance.s)[0]
            if v.min() < 0 < v.max():
                gap = np.linspace(v[v < 0].max(), v[v > 0].min(), len(thetas) + 2)[1:-1]
                for theta, shift in zip(thetas, gap, strict=True):
                    moved = self.mode.theta.copy()
                    self.covariance.kernel(moved).fronts[number].theta[OFFSET] += shift
                    if log_likelihood(self.covariance.factor(moved), t) > least:
                        theta += moved - self.mode.theta
        return thetas


def _evidence(learned: LearnedKernel) -> float:
    return learned.mode.log_evidence


class _Search:
    def __init__(self, s: Array, warps: Warps) -> None:
        self.s, self.warps, self.dimension = s, warps, s.shape[1]
        self.unwarped = Warps(warps.choices[:1], warps.latent[:1], warps.log_weights[:1])

    def _climb(self, pairs: tuple[Integers, ...], rows: ArrayLike, steps: int, warps: Warps) -> LearnedKernel:
        """`rows` are the hyperparameters to start from, and the mean and the spread of their prior."""
        covariance, (start, mean, spread) = KernelCovariance(self.s, pairs), np.asarray(rows)
        return LearnedKernel(
            covariance, find_mode(covariance, warps, start, mean, spread, steps), mean, spread
        )

    def plain(self, warps: Warps) -> LearnedKernel:
        mean, spread = np.transpose(
            [LOCAL.noise, LOCAL.scale, LOCAL.linear, *[LOCAL.length] * self.dimension]
        )
        mean[LENGTHS:] += math.log(self.dimension) / 2
        start = mean + START.length * (np.arange(len(mean)) >= LENGTHS)
        start[NOISE] = START.noise
        return self._climb((), [start, mean, spread], _STEPS, warps)

    def _directions(self, slopes: Array, misses: Array) -> Array:
        """Unit normals to try: the axes, and where the fit's slopes vary, are steep or lead to a miss."""
        rng, varying = np.random.default_rng(0), slopes - np.median(slopes, axis=0)
        _, sizes, axes = np.linalg.svd(varying, full_matrices=False)
        axes *= np.sign(axes.sum(axis=1, keepdims=True))
        steepest, worst = np.argsort(-np.abs(varying).sum(axis=1))[:6], np.argsort(-np.abs(misses))[:4]
        relevance = np.sqrt(np.mean(varying**2, axis=0))
        found = np.vstack(
            [
                np.eye(self.dimension)[np.argsort(-relevance)[:3]],
                axes[:3],
                slopes.mean(axis=0),
                varying[steepest],
                self.s[worst] * relevance,
                axes[0]
                + rng.normal(size=(_DIRECTIONS, len(sizes))) * (sizes / (sizes[0] + 1e-300) / 2) @ axes,
            ]
        )
        return np.asarray(found / (np.linalg.norm(found, axis=1, keepdims=True) + 1e-300))

    def _likely_fronts(self, known: Array, t: Array, directions: Array) -> list[tuple[Array, float, bool]]:
        """The normal and offset of the best gate and of the best peak, by generalised least squares.

        Args:
            known: The covariance of what is explained otherwise.
        """
        along = directions @ self.s.T
        ordered, count = np.sort(along), len(t)
        ranks = np.unique(
            np.r_[np.linspace(0, count - 2, _PLACES), 1, 3, count - 5, count - 3]
            .astype(int)
            .clip(0, count - 2)
        )
        offsets = (ordered[:, ranks] + ordered[:, ranks + 1]) / 2
        v = (along[:, None] - offsets[..., None]).reshape(-1, count)
        inverse = lapack.dtrtri(cholesky(known, 0), lower=1)[0].T
        # Trial shapes, about a third of a standard deviation wide.
        gate, target = special.expit(8 * v), t @ inverse
        jump, kink, peak = gate @ inverse, (gate * v) @ inverse, 1 / (1 + 9 * v**2) @ inverse

        def unit(rows: Array) -> Array:
            return np.asarray(rows / np.sqrt(np.einsum("ij,ij->i", rows, rows) + 1e-12)[:, None])

        jump = unit(jump)
        rest = unit(kink - np.einsum("ij,ij->i", kink, jump)[:, None] * jump)
        found = []
        for gains, is_peak in (
            ((jump @ target) ** 2 + (rest @ target) ** 2, False),
            ((unit(peak) @ target) ** 2, True),
        ):
            row, place = divmod(int(gains.argmax()), len(ranks))
            # The gate opens on the side of fewer runs.
            side = 1 if 2 * ranks[place] >= count - 2 else -1
            found.append((side * directions[row], side * offsets[row, place], is_peak))
        return found

    def _starts(self, last: LearnedKernel) -> Iterator[LearnedKernel]:
        kernel, s, t = last.kernel, self.s, self.unwarped.latent[0]
        precision = lapack.dpotri(last.mode.factor, lower=1)[0]
        weights = lapack.dpotrs(last.mode.factor, t, lower=1)[0]
        slopes = Kernel(kernel.theta, self.dimension).slopes(s, s, weights)
        directions = self._directions(slopes, weights / precision.diagonal())
        # What made the Matérn part short may be the front, so that part starts afresh, small and long.
        theta = last.mode.theta.copy()
        shrunk = min(theta[SCALE], START.scale) - theta[SCALE]
        theta[SCALE] += shrunk
        theta[NOISE] = max(theta[NOISE], theta[SCALE] + START.relative_noise)
        theta[LINEAR] = START.linear - theta[SCALE]
        lengths = slice(LENGTHS, LENGTHS + self.dimension)
        theta[lengths] = np.maximum(
            theta[lengths] / 2 + last.mean[lengths] / 2, last.mean[lengths] + START.length
        )
        for front in last.covariance.kernel(theta).fronts:
            front.theta[: PROFILE + 1] -= shrunk
        fresh = last.covariance.kernel(theta)
        known = fresh(s, s) + fresh.noise * np.eye(len(s))
        relevance = np.sqrt(np.var(slopes, axis=0) + 1e-300)
        relevance = np.sqrt(relevance / relevance.max())
        shared = [
            LOCAL.jump,
            LOCAL.jump,
            LOCAL.regime,
            LOCAL.jump,
            LOCAL.profile_length,
            LOCAL.sharpness,
            (0, LOCAL.offset),
        ]
        for normal, offset, is_peak in self._likely_fronts(known, t, directions):
            mean, spread = np.transpose(
                [
                    *shared,
                    *(
                        (0, LOCAL.normal + LOCAL.relevant_normal * one)
                        for one in np.maximum(relevance, np.abs(normal))
                    ),
                ]
            )
            start = np.append(mean[:OFFSET], [offset, *normal])
            start[[JUMP, KINK, REGIME, PROFILE]] = (
                np.array(START.peak if is_peak else START.gate) - theta[SCALE]
            )
            start[[PROFILE_LENGTH, SHARPNESS]] = START.profile_length, START.sharpness
            rows = np.hstack([[theta, last.mean, last.spread], [start, mean, spread]])
            yield self._climb((*kernel.pairs, _STRAIGHT), rows, _FIRST_STEPS, self.unwarped)

    def _bent(self, last: LearnedKernel) -> LearnedKernel:
        kernel = last.kernel
        normal = np.abs(kernel.fronts[-1].theta[NORMAL:])
        sizes = np.maximum(normal / np.linalg.norm(normal), kernel.lengths.min() / kernel.lengths / 2)
        inputs = np.sort(np.argsort(-sizes)[: LOCAL.bent_inputs])
        pairs = inputs[np.array(np.triu_indices(len(inputs)))]
        none, spread = (
            np.zeros(pairs.shape[1]),
            LOCAL.bend * np.linalg.norm(normal) * np.sqrt(sizes[pairs].prod(axis=0)),
        )
        theta = last.mode.theta.copy()
        theta[NOISE] = max(theta[NOISE], START.bent_noise)
        rows = np.hstack([[theta, last.mean, last.spread], [none, none, spread]])
        return self._climb((*kernel.pairs[:-1], pairs), rows, _STEPS, self.warps)

    def with_front(self, last: LearnedKernel) -> list[LearnedKernel]:
        """With one more front: straight, and curved."""
        best = max(self._starts(last), key=_evidence)
        straight = self._climb(
            best.covariance.pairs, [best.mode.theta, best.mean, best.spread], _STEPS, self.warps
        )
        if self.dimension == 1 or _evidence(straight) < _evidence(last) + LOCAL.gain_to_bend:
            return [straight]
        return [straight, self._bent(straight)]


def learn_kernels(s: Array, warps: Warps, fronts: int) -> list[LearnedKernel]:
    """Kernels for the runs at the N × D standardised points `s`, with up to so many fronts."""
    search = _Search(s, warps)
    last = search.plain(search.unwarped)
    found = [max(last, search.plain(warps), key=_evidence)]
    for _ in range(fronts):
        found += (new := search.with_front(last))
        if _evidence(best := max(new, key=_evidence)) < _evidence(last) + LOCAL.gain_to_go_on:
            break
        last = best
    return found
