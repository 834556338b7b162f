"""Fitting the members of the ensemble, and weighting them by their evidence."""

import math
from dataclasses import dataclass, replace
from itertools import takewhile
from operator import itemgetter

import numpy as np
from scipy import special

from solvers.arrays import Array, Integers
from solvers.basis.index_sets import IndexSet
from solvers.basis.space_terms import (
    highest_nominal_powers,
    nominal,
    spelt_out,
    spelt_out_count,
    truncated,
    truncated_count,
)
from solvers.data import TrainingData
from solvers.inputs.layout import Layout
from solvers.inputs.space import InputSpace
from solvers.methods.auto.ensemble import Ensemble, Member
from solvers.methods.auto.evidence import Optimum, maximise
from solvers.methods.auto.features import Features, Logarithms
from solvers.methods.auto.fronts import learn_kernels
from solvers.methods.auto.gaussian import GaussianMember
from solvers.methods.auto.local import LocalMember, standardised
from solvers.methods.auto.prior import MAX_POWER, RIDGE, RIDGE_TILT, Prior
from solvers.methods.auto.quadrature import Quadrature, quadrature
from solvers.methods.auto.settings import ENSEMBLE, FEATURES, LOCAL
from solvers.methods.auto.smooth import SmoothMember
from solvers.methods.auto.sparse import SparseMember, fit_sparse
from solvers.methods.auto.warping import warps
from solvers.regression.simplest import exact_plane

_MOST_LEARNING_RUNS = 500
"""The prior is learned from this many runs at most, since that costs N³. The coefficients use all."""
_MOST_LOCAL_RUNS = 1500
_MOST_SPARSE_CANDIDATES = 4000
_JUDGING_POINTS = 512
_MOST_SPELT_OUT = 3


@dataclass(frozen=True)
class _LearnedPrior:
    features: Features
    optimum: Optimum
    spread: Array
    """The std of each hyperparameter's own prior."""


def _spread_evenly(data: TrainingData, most: int) -> Integers:
    """Rows from all through the sorted runs, so that the order in which they were given does not matter."""
    return np.lexsort(data.points.T)[np.linspace(0, len(data) - 1, min(len(data), most)).astype(int)]


class _Learner:
    """Learns the priors of the smooth members."""

    def __init__(self, data: TrainingData, zero: float) -> None:
        count, dimension = len(data), data.space.dimension
        self.data, self.prior, self.all_warps = data, Prior(dimension), warps(data.values, zero)
        self.rows = _spread_evenly(data, _MOST_LEARNING_RUNS)
        self.subset, self.warps = data[self.rows], self.all_warps.of_runs(self.rows)
        wanted = FEATURES.terms_per_run * count
        self.terms = min(max(wanted, FEATURES.fewest_terms), FEATURES.most_terms) + dimension
        self.logarithms = Logarithms(data.space, data.layout.levels > 1)

    def _likeliest_terms(self, theta: Array) -> IndexSet:
        """Fewer nominal terms are taken if words would multiply them too far."""
        space, count = self.data.space, self.terms
        while True:
            terms = self.prior.likeliest_terms(theta, count, highest_nominal_powers(space))
            if count <= space.dimension + 1 or spelt_out_count(space, terms) <= _MOST_SPELT_OUT * self.terms:
                return spelt_out(space, terms)
            count = max(count // 2, space.dimension + 1)

    def _round(self, theta: Array, spread: Array, direction: Array | None = None) -> _LearnedPrior:
        """Choose the terms that the hyperparameters `theta` favour, and learn the prior on those."""
        basis = self._likeliest_terms(theta)
        features = Features(basis[self.data.shows(basis)], self.logarithms, direction)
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
            if (
                number > 1
                and last.optimum.mode.log_evidence < before.optimum.mode.log_evidence + ENSEMBLE.least_gain
            ):
                break
        return last

    def with_ridge(self, last: _LearnedPrior) -> _LearnedPrior:
        """The prior with further features along the direction in which the fit is steepest."""
        theta = last.optimum.theta.copy()
        theta[RIDGE : RIDGE_TILT + 1] = self.prior.mean[RIDGE : RIDGE_TILT + 1]
        coefficients = last.optimum.process.coefficients(self.warps.latent[last.optimum.mode.warp])[1:]
        return self._round(
            theta, last.spread, last.features.steepest_direction(coefficients, self.subset.points)
        )

    def member(self, learned: _LearnedPrior) -> SmoothMember:
        """The posterior under a learned prior, given all the runs."""
        optimum, process, is_whole = (
            learned.optimum,
            learned.optimum.process,
            len(self.subset) == len(self.data),
        )
        latent = self.warps.latent[optimum.mode.warp]
        draws = optimum.drawn_coefficients(latent) if is_whole else process.coefficients(latent)[None]
        mean, warp = draws.mean(axis=0), self.warps.choices[optimum.mode.warp]
        member = SmoothMember(
            learned.features, mean, warp, process.variances, process.noise, self.subset.points, draws - mean
        )
        if not is_whole:
            member = member.conditioned(self.data.points, self.all_warps.latent[optimum.mode.warp])
        return member.followed_if_exact()


def _local_members(
    data: TrainingData, zero: float, rows: Integers, rule: Quadrature, fronts: int
) -> list[tuple[LocalMember, float]]:
    """The best few, with their log evidence. Their kernels are learned on these rows."""
    choices, varied = warps(data.values, zero, shifted=False), data.layout.levels > 1
    kernels = learn_kernels(
        standardised(data.space, data.points[rows], varied), choices.of_runs(rows), fronts
    )
    used = _spread_evenly(data, _MOST_LOCAL_RUNS)
    members = []
    for learned in sorted(kernels, key=lambda one: -one.mode.log_evidence)[: LOCAL.most_members]:
        mode, latent = learned.mode, choices.latent[learned.mode.warp]
        thetas = np.vstack([mode.theta, learned.draws(latent[rows])])
        warp = choices.choices[mode.warp].straight_above(latent.max())
        member = LocalMember(
            data.space, thetas, learned.kernel.pairs, warp, data.points[rows], latent[rows], varied
        )
        member = member.restrained(rule.thinned(_JUDGING_POINTS // 4))
        if len(used) > len(rows):
            member = replace(member, points=data.points[used], values=latent[used])
        members.append((member, mode.log_evidence))
    return members


def _plain_candidates(space: InputSpace) -> IndexSet:
    """The largest total-degree basis within the limit, without the constant."""
    fitting = takewhile(
        lambda p: truncated_count(space, p) <= _MOST_SPARSE_CANDIDATES, range(1, MAX_POWER + 1)
    )
    return truncated(space, max(fitting, default=1))[1:]


def _is_exact(found: tuple[SparseMember, float] | None, data: TrainingData) -> bool:
    """Whether a sparse fit to some of the runs reproduces all of them."""
    if not found or found[1] < math.inf:
        return False
    return bool(np.abs(found[0](data.points) - data.values).max() < 1e3 * data.rounding)


def _missed(member: Member, data: TrainingData) -> float:
    return float(np.mean((member(data.points) - data.values) ** 2))


def _is_coarse(layout: Layout) -> bool:
    """On few levels, or on a cross, a ridge or a front is only an alias of simpler terms."""
    varied = layout.levels > 1
    if not (layout.is_designed and varied.any()):
        return layout.is_designed
    few = np.median(layout.levels[varied]) < LOCAL.fewest_levels
    return bool(few or layout.never_crossed[varied][:, varied].any())


def _weighted(members: list[tuple[Member, float]], rule: Quadrature) -> list[tuple[float, Member]]:
    """From members with their log evidences, those that count, with their weights."""
    evidences = np.minimum([evidence for _, evidence in members], 1e300)
    scores = (evidences - evidences.max()) / ENSEMBLE.temperature
    for n, (member, _) in enumerate(members):
        # Evidence is about the runs. A polynomial may follow those, and know nothing of the inputs' tails.
        floor = -math.inf if isinstance(member, SparseMember) else -ENSEMBLE.most_handicap
        scores[n] = max(scores[n], floor) - math.log(member.variance(rule.points) @ rule.weights + 1e-14)
    weights = special.softmax(scores)
    weights[weights < ENSEMBLE.least_weight] = 0
    shares = (weights / weights.sum()).tolist()
    return [(share, member) for share, (member, _) in zip(shares, members, strict=True) if share]


def fit_ensemble(data: TrainingData, zero: float, fronts: int | None) -> Ensemble:
    """Fit values of mean 0 and variance 1.

    Args:
        zero: Where the physical output is 0, in those units.
        fronts: The most that a local member may have; None for no such member.
    """
    if plane := exact_plane(data):
        return Ensemble([(1.0, SparseMember.of(plane, data))])
    learner, candidates = _Learner(data, zero), _plain_candidates(data.space)
    sparse = [fit_sparse(candidates, learner.subset)]
    if data.layout.is_designed and not _is_exact(sparse[0], data):
        # On such rows, many a high power is so like a low one that it leads the search astray.
        sparse.append(fit_sparse(candidates[nominal(data.space, candidates).degrees <= 2], learner.subset))
    if not _is_exact(sparse[-1], data):
        plain = learner.plain()
        sparse.append(fit_sparse(plain.features.basis, learner.subset))
    if sparse[-1] and _is_exact(sparse[-1], data):
        return Ensemble([(1.0, sparse[-1][0])])

    is_coarse, rule = _is_coarse(data.layout), quadrature(data.space, _JUDGING_POINTS)
    learned = [plain] if is_coarse or data.space.dimension == 1 else [plain, learner.with_ridge(plain)]
    smooth = [(learner.member(one), one.optimum.mode.log_evidence) for one in learned]
    best, local = max(smooth, key=itemgetter(1))[0], []
    may_help = (
        not is_coarse
        and len(data) >= LOCAL.fewest_runs
        and len(data.space.direction_inputs) <= LOCAL.most_inputs
    )
    if fronts is not None and may_help and best.variance(rule.points) @ rule.weights > LOCAL.smooth_enough:
        local = _local_members(data, zero, learner.rows, rule, fronts)
    if local and len(data) > _MOST_LOCAL_RUNS:
        # The local members have not seen all the runs, so the rest can say whether that costs too much.
        rest = np.delete(np.arange(len(data)), _spread_evenly(data, _MOST_LOCAL_RUNS))[:_MOST_LOCAL_RUNS]
        local = [one for one in local if _missed(one[0], data[rest]) < _missed(best, data[rest])]
    # A sparse fit to a share of the runs cannot compete with fits to all of them.
    rivals = [found for found in sparse if found and len(learner.subset) == len(data)]
    members = _weighted([*smooth, *local, *rivals], rule)
    gaussian = [(weight, member) for weight, member in members if isinstance(member, GaussianMember)]
    return Ensemble(members, max(gaussian, key=itemgetter(0))[1] if gaussian else best)
