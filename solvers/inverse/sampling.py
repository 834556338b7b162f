"""Markov chain Monte Carlo by emcee, until ArviZ's convergence diagnostics are met."""

from collections.abc import Callable
from dataclasses import dataclass

import emcee
import numpy as np
from arviz_stats.base import array_stats

from solvers.arrays import Array
from solvers.inverse.proposals import Proposals, Residuals, TangentPlanes, squared_norm

CHAINS, GREATEST_R_HAT = 16, 1.01
_WARM_UP, _FIRST_ROUND, _GROWTH = 150, 250, 1.5


@dataclass(frozen=True)
class Chains:
    """Markov chains after their warm-up, with diagnostics for each input."""

    draws: Array
    """Chains × draws × inputs, in physical units."""
    scores: Array
    """The same in the prior's normal scores."""
    r_hat: Array
    """Rank-normalised, as in Vehtari et al. (2021), "Rank-normalization, folding, and localization"."""
    ess: Array
    """The lesser of the bulk's and the tails' effective sample size."""
    steps: int

    def converged(self, ess: int) -> bool:
        return bool((self.r_hat <= GREATEST_R_HAT).all() and (self.ess >= ess).all())


def _diagnosed(scores: Array, physical: Callable[[Array], Array], steps: int) -> Chains:
    draws = physical(scores.reshape(-1, scores.shape[2])).reshape(scores.shape)
    by_input = draws.transpose(2, 0, 1)
    bulk = array_stats.ess(by_input)
    tails = array_stats.ess(by_input, method="tail", prob=(0.05, 0.95))
    return Chains(draws, scores, array_stats.rhat(by_input), np.minimum(bulk, tails), steps)


def sample(
    residuals: Residuals,
    modes: TangentPlanes,
    physical: Callable[[Array], Array],
    random: np.random.Generator,
    ess: int,
    max_steps: int,
    progress: Callable[[str], None],
) -> Chains:
    """Sample the posterior until the chains converge, or for `max_steps`.

    The chains start scattered over all the modes, so that R-hat shows if they cannot pass between them.

    Args:
        residuals: The function F whose squared norm is −2 times the log posterior.
        modes: The posterior's modes.
        physical: The map from normal scores to physical units.
        random: The source of all random numbers.
        ess: The effective sample size that each input needs.
        max_steps: The most steps of each chain.
        progress: Called with a line of text after each step.
    """
    start_modes, dimension = modes[np.arange(CHAINS) % len(modes.u)], modes.u.shape[1]
    scattered, values, found = start_modes.project(residuals, random.standard_normal((CHAINS, dimension)))
    found &= squared_norm(values) < squared_norm(start_modes.values) + 3 * dimension + 20
    start = np.where(found[:, None], scattered, start_modes.u)
    proposals = Proposals(residuals, modes, start)
    moves = [
        (emcee.moves.MHMove(proposals.local_step), 0.55),
        (emcee.moves.MHMove(proposals.mode_jump), 0.3 if len(modes.u) > 1 else 0.05),
        # Differential evolution needs no derivative, so it crosses the kinks and gaps of a prior.
        (emcee.moves.DEMove(sigma=0.5, live_dangerously=True), 0.3),
    ]

    def log_posterior(u: Array) -> Array:
        return np.nan_to_num(-squared_norm(residuals(u)) / 2, nan=-np.inf, neginf=-np.inf)

    sampler = emcee.EnsembleSampler(CHAINS, dimension, log_posterior, moves=moves, vectorize=True)
    state = emcee.State(start, random_state=np.random.RandomState(random.integers(2**32)).get_state())
    steps, warm_up = 0, min(_WARM_UP, max_steps // 2)
    next_check, diagnostics = warm_up, ""
    while True:
        for _ in sampler.sample(state, iterations=next_check - steps, skip_initial_state_check=True):
            progress(f"{sampler.iteration:,} steps{diagnostics}")
        state, steps = sampler.get_last_sample(), next_check
        if proposals.tuning:
            proposals.tuning, next_check = False, min(steps + _FIRST_ROUND, max_steps)
            continue
        # Chains that mix slowly need a longer burn-in too.
        kept = sampler.get_chain(discard=max(warm_up, steps // 10)).swapaxes(0, 1)
        chains = _diagnosed(kept, physical, steps)
        if chains.converged(ess) or steps >= max_steps:
            return chains
        diagnostics = f", R-hat {chains.r_hat.max():.3f}, ESS {chains.ess.min():,.0f}"
        next_check = min(round(steps * _GROWTH), max_steps)
