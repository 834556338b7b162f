"""Fitting the members of the ensemble, and weighting them by their evidence."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from solvers.arrays import Array
from solvers.basis.index_sets import IndexSet, count_terms, truncation
from solvers.data import TrainingData
from solvers.methods.auto.ensemble import Ensemble, Member
from solvers.methods.auto.evidence import Optimum, maximise
from solvers.methods.auto.features import Features, Logarithms
from solvers.methods.auto.prior import MAX_POWER, RIDGE, RIDGE_TILT, Prior
from solvers.methods.auto.settings import ENSEMBLE, FEATURES
from solvers.methods.auto.smooth import SmoothMember
from solvers.methods.auto.sparse import SparseMember, fit_sparse
from solvers.methods.auto.warping import Warps, warps

_MOST_LEARNING_RUNS = 500
"""The prior is learned from this many runs at most, since that costs N³. The coefficients use all."""
_MOST_SPARSE_CANDIDATES = 4000


@dataclass(frozen=True)
class _LearnedPrior:
    features: Features
    optimum: Optimum
    spread: Array
    """The std of each hyperparameter's own prior."""


class _Learner:
    """Learns the priors of the smooth members."""

    def __init__(self, data: TrainingData, zero: float) -> None:
        count, dimension = len(data), data.space.dimension
        self.data, self.prior, self.all_warps = data, Prior(dimension), warps(data.values, zero)
        # Evenly through the sorted rows, so that the order in which they were given does not matter.
        places = np.linspace(0, count - 1, min(count, _MOST_LEARNING_RUNS)).astype(int)
        rows, whole = np.lexsort(data.points.T)[places], self.all_warps
        self.subset = data[rows]
        # The log Jacobian is a sum over the runs, so a share of the runs has that share of it.
        self.warps = Warps(whole.choices, whole.latent[:, rows], whole.log_weights * (len(rows) / count))
        wanted = FEATURES.terms_per_run * count
        self.terms = min(max(wanted, FEATURES.fewest_terms), FEATURES.most_terms) + dimension
        self.logarithms = Logarithms(data.space)

    def _round(self, theta: Array, spread: Array, direction: Array | None = None) -> _LearnedPrior:
        """Choose the terms that the hyperparameters `theta` favour, and learn the prior on those."""
        features = Features(self.prior.likeliest_terms(theta, self.terms), self.logarithms, direction)
        values, design = features(self.subset.points), features.log_variances(self.prior)
        optimum = maximise(values, design, self.warps, theta, self.prior.mean, spread)
        return _LearnedPrior(
            features, optimum, self.prior.learned_spread(optimum.theta, optimum.theta_variances, spread)
        )

    def plain(self) -> _LearnedPrior:
        """The prior without a ridge, after as many rounds as help."""
        last = self._round(self.prior.mean, self.prior.spread)
        for number in range(1, ENSEMBLE.rounds):
            before, last = last, self._round(last.optimum.theta, last.spread)
            if number > 1 and last.optimum.log_evidence < before.optimum.log_evidence + ENSEMBLE.least_gain:
                break
        return last

    def with_ridge(self, last: _LearnedPrior) -> _LearnedPrior:
        """The prior with further features along the direction in which the fit is steepest."""
        theta = last.optimum.theta.copy()
        theta[RIDGE : RIDGE_TILT + 1] = self.prior.mean[RIDGE : RIDGE_TILT + 1]
        for _ in range(ENSEMBLE.ridge_rounds):
            coefficients = last.optimum.process.coefficients(self.warps.latent[last.optimum.warp])[1:]
            direction = last.features.steepest_direction(coefficients, self.subset.points)
            last = self._round(theta, last.spread, direction)
            theta = last.optimum.theta
        return last

    def member(self, learned: _LearnedPrior) -> SmoothMember:
        """The posterior under a learned prior, given all the runs."""
        optimum, process, is_whole = (
            learned.optimum,
            learned.optimum.process,
            len(self.subset) == len(self.data),
        )
        latent = self.warps.latent[optimum.warp]
        draws = optimum.drawn_coefficients(latent) if is_whole else process.coefficients(latent)[None]
        mean, warp = draws.mean(axis=0), self.warps.choices[optimum.warp]
        member = SmoothMember(
            learned.features, mean, warp, process.variances, process.noise, self.subset.points, draws - mean
        )
        return (
            member if is_whole else member.conditioned(self.data.points, self.all_warps.latent[optimum.warp])
        )


def _plain_candidates(dimension: int) -> IndexSet:
    """The largest total-degree basis within the limit, without the constant."""
    fitting = (p for p in range(1, MAX_POWER + 1) if count_terms(dimension, p) <= _MOST_SPARSE_CANDIDATES)
    return truncation(dimension, max(fitting, default=1))[1:]


def _is_exact(found: tuple[SparseMember, float] | None, data: TrainingData) -> bool:
    """Whether a sparse fit to some of the runs reproduces all of them."""
    if not found or found[1] < math.inf:
        return False
    return bool(np.abs(found[0](data.points) - data.values).max() < 1e3 * data.rounding)


def fit_ensemble(data: TrainingData, zero: float) -> Ensemble:
    """Fit values of mean 0 and variance 1. `zero` is where the physical output is 0, in those units."""
    learner = _Learner(data, zero)
    sparse = [fit_sparse(_plain_candidates(data.space.dimension), learner.subset)]
    if not _is_exact(sparse[0], data):
        plain = learner.plain()
        sparse.append(fit_sparse(plain.features.basis, learner.subset))
    if sparse[-1] and _is_exact(sparse[-1], data):
        return Ensemble([(1.0, sparse[-1][0])])

    learned = [plain, learner.with_ridge(plain)] if data.space.dimension > 1 else [plain]
    # A sparse fit to a share of the runs cannot compete with fits to all of them.
    rivals = [found for found in sparse if found and len(learner.subset) == len(data)]
    evidences = [*(one.optimum.log_evidence for one in learned), *(evidence for _, evidence in rivals)]
    weights = special.softmax(np.minimum(evidences, 1e300) / ENSEMBLE.temperature)
    kept = weights >= ENSEMBLE.least_weight
    weights = np.where(kept, weights, 0) / weights[kept].sum()
    best = int(np.argmax(evidences[: len(learned)]))
    smooth = {n: learner.member(one) for n, one in enumerate(learned) if kept[n] or n == best}
    members: dict[int, Member] = smooth | {n: one for n, (one, _) in enumerate(rivals, len(learned))}
    return Ensemble([(float(weights[n]), one) for n, one in members.items() if kept[n]], smooth[best])
