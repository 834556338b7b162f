"""An average of a smooth fit, one with a ridge, and a sparse one, weighted by their evidence."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special
from scipy.linalg import lapack

from solvers.arrays import Array
from solvers.basis.index_sets import IndexSet, count_terms, truncation
from solvers.inputs.space import InputSpace
from solvers.methods.auto.evidence import CONSTANT_VARIANCE, Optimum, cholesky, maximise
from solvers.methods.auto.features import Features, Logarithms
from solvers.methods.auto.prior import MAX_POWER, RIDGE, RIDGE_TILT, Prior
from solvers.methods.auto.pursuit import FewTerms, few_terms
from solvers.methods.auto.warping import Warp, Warps, warps

_MOST_LEARNING_RUNS = 500
"""The prior is learned from this many runs at most, since that costs N³. The coefficients use all."""

_ROUNDS, _RIDGE_ROUNDS, _STALLED = 8, 3, 1.0
_MOST_SPARSE_CANDIDATES = 4000
# The evidences are approximate, so a member must lead by several times this to silence another.
_TEMPERATURE = 4.0
_NEGLIGIBLE_WEIGHT = 0.03
_BLOCK = 1024
# Half of an overshoot is believed at a posterior variance of so much, plus so many times the usual one.
_WILD, _WILDER, _TYPICAL = 0.02, 30.0, 32
# A fit with less posterior variance than this has found the law of the warped output.
_SURE = 1e-4


def _given_the_others(covariance: Array, noise: float, mean: Array, values: Array) -> tuple[Array, Array]:
    """The expectation and the variance of each of a set of Gaussian values, when all the others are known."""
    # The covariance is a small difference of large ones, so rounding can leave it indefinite.
    eigenvalues, vectors = np.linalg.eigh(covariance)
    floor = max(noise, -2 * eigenvalues[0], 1e-14)
    precision = vectors / (np.maximum(eigenvalues, 0) + floor) @ vectors.T
    return values - precision @ (values - mean) / precision.diagonal(), 1 / precision.diagonal()


@dataclass(frozen=True)
class Smooth:
    """A Bayesian linear model of the warped output."""

    features: Features
    coefficients: Array
    """The constant first."""
    warp: Warp
    variances: Array
    """The prior's, of the coefficients but the constant."""
    noise: float
    z: Array
    """The points that it was fitted on."""
    shifts: Array | None = None
    """How the coefficients differ under other priors that the runs allow, a row for each."""

    @property
    def basis(self) -> IndexSet:
        return self.features.basis

    def _targets(self, z: Array) -> Array:
        blocks = (self.features(z[start : start + _BLOCK]) for start in range(0, len(z), _BLOCK))
        return np.concatenate([self.coefficients[0] + self.coefficients[1:] @ one for one in blocks])

    @cached_property
    def _range(self) -> tuple[float, float]:
        fitted = self._targets(self.z)
        return fitted.min(), fitted.max()

    @cached_property
    def _usual_variance(self) -> float:
        space = self.features.logarithms.space
        typical = space.from_scores(np.random.default_rng(0).normal(size=(_TYPICAL, space.dimension)))
        return float(np.median(self._variances(typical)))

    def __call__(self, z: Array) -> Array:
        """A prediction leaves the range of the runs only as far as the posterior is sure of it.

        Polynomials that follow an output which levels off are wild in the tails of unbounded inputs.
        """
        t = self._targets(z)
        inside = np.clip(t, *self._range)
        space = self.features.logarithms.space
        # A uniform input reaches √3 standard deviations, and has no tail.
        tails = np.minimum(np.abs(space.polynomials(z, 1)[1]).max(axis=0) - math.sqrt(3), 1)
        if (beyond := (t != inside) & (tails > 0)).any():
            allowed = _WILD + _WILDER * self._usual_variance
            wildness = np.minimum(tails[beyond] * self._variances(z[beyond]) / allowed, 1e10)
            t[beyond] = inside[beyond] + (t - inside)[beyond] / (1 + wildness**2)
        return self._outputs(t)

    def unrestrained(self, z: Array) -> Array:
        """Its predictions if it left the range of the runs freely."""
        return self._outputs(self._targets(z))

    def _outputs(self, t: Array) -> Array:
        sure = self.warp.power == 0 and self._usual_variance + self.noise < _SURE
        return (self.warp.extended() if sure else self.warp).outputs(t)[0]

    def _scaled(self, values: Array) -> Array:
        return np.vstack(
            [
                np.full(values.shape[1], math.sqrt(CONSTANT_VARIANCE)),
                values * np.sqrt(self.variances)[:, None],
            ]
        )

    def _linearised(self, z: Array) -> tuple[Array, Array, Array]:
        """At these points: the features in units of their prior, the outputs, and the warp's slopes."""
        values = self.features(z)
        return self._scaled(values), *self.warp.outputs(self.coefficients[0] + self.coefficients[1:] @ values)

    def _whitener(self) -> Callable[[Array], Array]:
        """Takes scaled features to what the runs explain of them or, with more runs than features, leave."""
        known = self._scaled(self.features(self.z))
        if self._overdetermined:
            factor = cholesky(known @ known.T, self.noise)
            return lambda asked: math.sqrt(self.noise) * lapack.dtrtrs(factor, asked, lower=1)[0]
        factor = cholesky(known.T @ known, self.noise)
        return lambda asked: lapack.dtrtrs(factor, known.T @ asked, lower=1)[0]

    @property
    def _overdetermined(self) -> bool:
        return len(self.z) > len(self.coefficients)

    def _covariance_of(self, asked: Array) -> Array:
        root = self._whitener()(asked)
        return np.asarray(root.T @ root if self._overdetermined else asked.T @ asked - root.T @ root)

    def _variances(self, z: Array) -> Array:
        """The diagonal of `covariance`."""
        whiten, parts = self._whitener(), []
        for start in range(0, len(z), _BLOCK):
            asked = self._scaled(self.features(z[start : start + _BLOCK]))
            squares = (whiten(asked) ** 2).sum(axis=0)
            parts.append(squares if self._overdetermined else (asked**2).sum(axis=0) - squares)
        variances: Array = np.maximum(np.concatenate(parts), 0)
        return variances

    def covariance(self, z: Array) -> tuple[Array, Array]:
        """The posterior covariance of the warped output among these points, and the warp's slope at each."""
        asked, _, slopes = self._linearised(z)
        return self._covariance_of(asked), slopes

    def _moments(self, z: Array, weights: Array) -> Array:
        """How the mean and the std follow the scaled coefficients, to first order, by this quadrature."""
        asked, outputs, slopes = self._linearised(z)
        deviations = outputs - weights @ outputs
        influences = np.array([slopes, slopes * deviations / math.sqrt(weights @ deviations**2 + 1e-300)])
        return np.asarray(asked @ (weights * influences).T)

    def moment_variances(self, z: Array, weights: Array) -> Array:
        """The posterior variances of the output's mean and std."""
        return np.maximum(self._covariance_of(self._moments(z, weights)).diagonal(), 0)

    def covariance_with_moments(self, points: Array, z: Array, weights: Array) -> tuple[Array, Array]:
        """As `covariance` at `points`, with two more rows and columns for the mean and the std."""
        asked, _, slopes = self._linearised(points)
        return self._covariance_of(np.hstack([asked, self._moments(z, weights)])), slopes

    def missed_variance(self, z: Array) -> float:
        """The mean squared error that it expects of itself at these points."""
        covariance, slopes = self.covariance(z)
        return float(np.mean(slopes**2 * (np.maximum(covariance.diagonal(), 0) + self.noise)))

    def variants(self, z: Array) -> Array:
        """Its predictions under each of the priors that the runs allow, to first order."""
        values = np.vstack([np.ones(len(z)), self.features(z)])
        predicted, slopes = self.warp.outputs(self.coefficients @ values)
        return predicted[None] if self.shifts is None else predicted + slopes * (self.shifts @ values)

    def left_out(self, z: Array, y: Array) -> Array:
        """Each of these new runs from all the other runs, with the prior as it is.

        The two rows are the predictions, and the squared errors that it expects of them.
        """
        (covariance, _), alone = self.covariance(z), self._targets(z)
        expected, variances = _given_the_others(covariance, self.noise, alone, self.warp.targets(y))
        predicted, slopes = self.warp.outputs(expected)
        return np.array([predicted, slopes**2 * variances])

    def refitted(self, z: Array, t: Array) -> Smooth:
        known = self._scaled(self.features(z))
        whitened = lapack.dpotrs(cholesky(known @ known.T, self.noise), known @ t, lower=1)[0]
        return replace(
            self, coefficients=whitened * np.sqrt(np.append(CONSTANT_VARIANCE, self.variances)), z=z
        )


@dataclass(frozen=True)
class Sparse:
    space: InputSpace
    fit: FewTerms
    runs: int

    @property
    def basis(self) -> IndexSet:
        return self.fit.basis

    @property
    def coefficients(self) -> Array:
        return self.fit.coefficients

    def __call__(self, z: Array) -> Array:
        values = self.basis.evaluate(self.space.polynomials(z, self.basis.max_power))
        predicted: Array = self.coefficients[0] + self.coefficients[1:] @ values
        return predicted

    unrestrained = __call__

    def missed_variance(self, z: Array) -> float:
        return self.fit.residual_variance

    def moment_variances(self, z: Array, weights: Array) -> Array:
        return np.full(2, self.fit.residual_variance / self.runs)

    def variants(self, z: Array) -> Array:
        return self(z)[None]

    def left_out(self, z: Array, y: Array) -> Array:
        return np.array([self(z), np.full(len(z), self.fit.residual_variance)])


@dataclass(frozen=True)
class Ensemble:
    """It predicts in the units that it was fitted in."""

    members: list[tuple[float, Smooth | Sparse]]
    """Each with its weight."""
    guide: Smooth | None
    """The best member that knows its own uncertainty; None when the fit is exact."""

    def __call__(self, z: Array) -> Array:
        predicted: Array = np.sum([weight * member(z) for weight, member in self.members], axis=0)
        return predicted

    def missed_variance(self, z: Array) -> float:
        return sum(weight * member.missed_variance(z) for weight, member in self.members)

    def _variants(self, z: Array) -> tuple[Array, Array]:
        """The predictions of each member under each of its priors, and their weights."""
        rows = [member.variants(z) for _, member in self.members]
        sizes = [len(one) for one in rows]
        return np.vstack(rows), np.repeat(np.divide([weight for weight, _ in self.members], sizes), sizes)

    def unrestrained(self, z: Array) -> Array:
        predicted: Array = np.sum([w * member.unrestrained(z) for w, member in self.members], axis=0)
        return predicted

    def doubt(self, z: Array) -> float:
        """What `missed_variance` leaves out: that the members and their priors disagree."""
        rows, shares = self._variants(z)
        return float(np.mean(shares @ (rows - shares @ rows) ** 2))

    def moment_variances(self, z: Array, weights: Array) -> Array:
        """Within the members, and between them and their priors."""
        rows, shares = self._variants(z)
        means = rows @ weights
        moments = np.column_stack([means, np.sqrt((rows - means[:, None]) ** 2 @ weights)])
        within = np.sum([w * member.moment_variances(z, weights) for w, member in self.members], axis=0)
        variances: Array = within + shares @ (moments - shares @ moments) ** 2
        return variances

    def left_out(self, z: Array, y: Array) -> Array:
        predicted: Array = np.sum([weight * member.left_out(z, y) for weight, member in self.members], axis=0)
        return predicted


@dataclass(frozen=True)
class _Learned:
    features: Features
    optimum: Optimum
    spread: Array


class _Learner:
    def __init__(self, space: InputSpace, z: Array, y: Array, zero: float) -> None:
        self.space, self.z, self.all_warps = space, z, warps(y, zero)
        self.prior = Prior(space.dimension)
        # Evenly through the rows in an order of their own, so that the order given does not matter.
        self.rows = np.lexsort(z.T)[np.linspace(0, len(y) - 1, min(len(y), _MOST_LEARNING_RUNS)).astype(int)]
        self.terms = int(np.clip(8 * len(y), 400, 2000)) + space.dimension

    @cached_property
    def warps(self) -> Warps:
        # The log Jacobian is a sum over the runs, so a share of the runs has that share of it.
        whole, share = self.all_warps, len(self.rows) / len(self.z)
        return Warps(whole.choices, whole.targets[:, self.rows], whole.log_weights * share)

    def round(self, theta: Array, spread: Array, logarithms: Logarithms, direction: Array | None) -> _Learned:
        features = Features(self.prior.likeliest_terms(theta, self.terms), logarithms, direction)
        values, design = features(self.z[self.rows]), features.log_variances(self.prior)
        optimum = maximise(values, design, self.warps, theta, self.prior.mean, spread)
        return _Learned(
            features, optimum, self.prior.learned_spread(optimum.theta, optimum.theta_variances, spread)
        )

    def smooth(self) -> _Learned:
        """Choose the terms that the prior favours, learn the prior on them, and again while it helps."""
        logarithms = Logarithms(self.space)
        last = self.round(self.prior.mean, self.prior.spread, logarithms, None)
        for number in range(1, _ROUNDS):
            before, last = last, self.round(last.optimum.theta, last.spread, logarithms, None)
            if number > 1 and last.optimum.log_evidence < before.optimum.log_evidence + _STALLED:
                break
        return last

    def with_ridge(self, last: _Learned) -> _Learned:
        theta = last.optimum.theta.copy()
        theta[RIDGE : RIDGE_TILT + 1] = self.prior.mean[RIDGE : RIDGE_TILT + 1]
        for _ in range(_RIDGE_ROUNDS):
            coefficients = last.optimum.process.coefficients(self.warps.targets[last.optimum.warp])[1:]
            direction = last.features.steepest_direction(coefficients, self.z[self.rows])
            last = self.round(theta, last.spread, last.features.logarithms, direction)
            theta = last.optimum.theta
        return last

    def member(self, learned: _Learned) -> Smooth:
        optimum, process = learned.optimum, learned.optimum.process
        warp, z = self.warps.choices[optimum.warp], self.z[self.rows]
        if len(z) == len(self.z):
            draws = optimum.drawn_coefficients(self.warps.targets[optimum.warp])
            mean = draws.mean(axis=0)
            return Smooth(learned.features, mean, warp, process.variances, process.noise, z, draws - mean)
        member = Smooth(learned.features, np.empty(0), warp, process.variances, process.noise, z)
        return member.refitted(self.z, self.all_warps.targets[optimum.warp])


def _plain_candidates(dimension: int) -> IndexSet:
    fitting = (p for p in range(1, MAX_POWER + 1) if count_terms(dimension, p) <= _MOST_SPARSE_CANDIDATES)
    return truncation(dimension, max(fitting, default=1))[1:]


def fit_ensemble(space: InputSpace, z: Array, y: Array, zero: float, noise: float) -> Ensemble:
    """`y` has mean 0 and variance 1; in those units `zero` is the physical 0, and `noise` is rounding."""
    learner = _Learner(space, z, y, zero)
    polynomials, values = space.polynomials(z[learner.rows], MAX_POWER), y[learner.rows]

    def is_exact(fit: FewTerms | None) -> bool:
        return bool(
            fit
            and fit.log_evidence == math.inf
            and np.abs(Sparse(space, fit, len(y))(z) - y).max() < 1e3 * noise
        )

    sparse = [few_terms(_plain_candidates(space.dimension), polynomials, values, noise)]
    if not is_exact(sparse[0]):
        smooth = learner.smooth()
        sparse.append(few_terms(smooth.features.basis, polynomials, values, noise))
    if sparse[-1] and is_exact(sparse[-1]):
        return Ensemble([(1.0, Sparse(space, sparse[-1], len(y)))], None)

    learned = [smooth, learner.with_ridge(smooth)] if space.dimension > 1 else [smooth]
    # A sparse fit to a share of the runs cannot compete with fits to all of them.
    rivals = [fit for fit in sparse if fit and len(values) == len(y)]
    evidences = [*(one.optimum.log_evidence for one in learned), *(fit.log_evidence for fit in rivals)]
    weights = special.softmax(np.minimum(evidences, 1e300) / _TEMPERATURE)
    weights = (
        np.where(weights < _NEGLIGIBLE_WEIGHT, 0, weights) / weights[weights >= _NEGLIGIBLE_WEIGHT].sum()
    )
    best = int(np.argmax(evidences[: len(learned)]))
    fitted = {n: learner.member(one) for n, one in enumerate(learned) if weights[n] or n == best}
    members: list[tuple[float, Smooth | Sparse]] = [(weights[n], member) for n, member in fitted.items()]
    members += [
        (weight, Sparse(space, fit, len(y)))
        for weight, fit in zip(weights[len(learned) :], rivals, strict=True)
    ]
    return Ensemble([(float(weight), member) for weight, member in members if weight], fitted[best])
