"""Checks of a calibration's posterior: convergence, several modes, conflict with the model, and noise."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal, special

from problems.tables.names import listed
from solvers.arrays import Array
from solvers.inputs.extrapolation import far_from_runs
from solvers.inputs.space import InputSpace
from solvers.inverse.likelihood import Likelihood
from solvers.inverse.proposals import squared_norm
from solvers.inverse.sampling import GREATEST_R_HAT, Chains

_SIGNIFICANCE, _LEAST_SIGNAL = 1e-3, 0.1
_BINS, _LEAST_MODE_SHARE, _VALLEY_SHARE = 100, 0.02, 0.4
# A value lies outside the runs if fewer than _RUNS_BEYOND of them are expected beyond it.
_RUNS_BEYOND, _FAR_SHARE = 0.1, 0.25


class Finding(NamedTuple):
    """A warning about a posterior. docs/calibration.md lists the kinds."""

    kind: str
    text: str


def is_hopeless(likelihood: Likelihood, least_misfit: float) -> bool:
    """Whether the best fit is so bad, as with wrong units, that long chains would only delay the news."""
    return not least_misfit < 100 * (likelihood.misfit.coefficients.shape[1] + 10)


def _convergence(space: InputSpace, chains: Chains, ess: int, advice: str) -> Iterator[Finding]:
    if not chains.converged(ess):
        worst = space.names[np.argmax(chains.r_hat)]
        yield Finding(
            "not_converged",
            f"The chains have not converged in {chains.steps:,} steps, so do not rely on these numbers. "
            f"R-hat is {chains.r_hat.max():.3f} for {worst}, and should be at most {GREATEST_R_HAT}. The "
            f"least ESS is {chains.ess.min():,.0f}, and should be at least {ess:,}. {advice}",
        )


def _peaks(scores: Array, values: Array) -> list[str]:
    """The median and the share of each of one input's modes, as text.

    They are sought in its normal score, so that the prior's own shape makes none.
    """
    low, high = np.quantile(scores, [0.002, 0.998])
    if not 1e-11 < high - low < np.inf:
        return []
    counts, edges = np.histogram(scores, _BINS, (low, high))
    density = np.pad(ndimage.gaussian_filter1d(counts.astype(float), 3, mode="constant"), 1)
    peaks, shape = signal.find_peaks(density, prominence=0)
    peaks = peaks[shape["prominences"] > (1 - _VALLEY_SHARE) * density[peaks]]
    valleys = [edges[a + density[a:b].argmin()] for a, b in pairwise(peaks)]
    sides = np.digitize(scores, valleys)
    parts = [
        part
        for side in range(len(peaks))
        if len(part := values[sides == side]) > _LEAST_MODE_SHARE * len(values)
    ]
    return [f"{np.median(part):.4g} ({len(part) / len(values):.0%})" for part in parts]


def _modes(space: InputSpace, x: Array, probabilities: Array, converged: bool) -> Iterator[Finding]:
    scores = special.ndtri(probabilities.clip(1e-300, 1 - 1e-16))
    peaks = {name: _peaks(scores[:, d], x[:, d]) for d, name in enumerate(space.names)}
    if several := [f"{name} is near {' or '.join(found)}" for name, found in peaks.items() if len(found) > 1]:
        doubt = "" if converged else " The chains have not settled on the shares."
        yield Finding(
            "several_modes",
            f"The posterior has several modes: {listed(several, 3)}.{doubt} A mean and one interval "
            "describe it badly, so look at the plots. A measurement of another output may tell the modes "
            "apart.",
        )


def _conflict(likelihood: Likelihood, u: Array, least_misfit: float) -> Iterator[Finding]:
    """Test the least |F|², which is chi-square if the model is linear and the prior and noise are right."""
    fitted = likelihood.misfit.coefficients.shape[1]
    # In a thin, curved valley the search stops short of the minimum, about D below the posterior mean.
    least_misfit = min(least_misfit, squared_norm(likelihood.residuals(u)).mean() - u.shape[1] / 2)
    for chi_square, freedom in ((least_misfit, fitted), likelihood.unfitted):
        if freedom and special.chdtrc(freedom, chi_square) < _SIGNIFICANCE:
            typical = (
                np.median(squared_norm(likelihood.residuals(u)[:, u.shape[1] :])) + likelihood.unfitted[0]
            )
            count = fitted + likelihood.unfitted[1]
            cause = (
                "only improbable inputs fit them"
                if special.chdtrc(count, typical) > _SIGNIFICANCE
                else (
                    f"the fit misses them by {np.sqrt(typical / count):.3g} times the noise and the "
                    "surrogate's error"
                )
            )
            yield Finding(
                "conflict",
                f"The measurements conflict with the model and the prior: {cause}. So the posterior is too "
                "sure of itself. Check the units, the noise level, the inputs' ranges and the model.",
            )
            return


def _outside(likelihood: Likelihood, u: Array, probabilities: Array) -> Iterator[Finding]:
    space, runs = likelihood.space, min(one.measured.result.runs for one in likelihood.outputs)
    tails = np.median(np.minimum(probabilities, 1 - probabilities), axis=0)
    names = [name for name, tail in zip(space.names, tails, strict=True) if tail * runs < _RUNS_BEYOND]
    if names or far_from_runs(space, runs, likelihood.physical(u)).mean() > _FAR_SHARE:
        subject = f"The posterior of {listed(names)}" if names else "The posterior"
        yield Finding(
            "outside_the_runs",
            f"{subject} lies at the prior's far edge, beyond the "
            "runs that the surrogate was fitted to. Its error there is unknown. Move or widen the inputs' "
            "distributions, and run the study again.",
        )


def _noise(likelihood: Likelihood) -> Iterator[Finding]:
    dominated = []
    for one in likelihood.outputs:
        name, freedom = one.measured.name, len(one.measured.values) - len(one.means)
        if freedom and special.chdtrc(freedom, one.scatter) < _SIGNIFICANCE / len(likelihood.outputs):
            yield Finding(
                "noise_too_small",
                f"The repeats of {name} scatter {np.sqrt(one.scatter / freedom):.3g} times as widely as its "
                "noise level allows, so the posterior is too narrow. Raise the noise level.",
            )
        if one.error_over_noise > 1:
            dominated.append(f"{name} ({one.error_over_noise:.3g} times)")
    if np.hypot.reduce(likelihood.misfit.std) < _LEAST_SIGNAL:
        yield Finding(
            "uninformative",
            "The inputs move the measured outputs far less than the noise and the surrogate's error do, so "
            "the posterior is much the same as the prior.",
        )
    if likelihood.error_scale >= 2:
        yield Finding(
            "larger_error",
            f"The misfit suggests that the surrogate's error is {likelihood.error_scale:.2g} times its "
            "usual size here, and the posterior is widened to match. A flaw in the model would look the "
            "same.",
        )
    if dominated:
        yield Finding(
            "surrogate_error",
            f"The surrogate's error is larger than the noise for {listed(dominated)}. The posterior allows "
            "for it, and more model runs would narrow it more than further measurements would.",
        )


def findings(likelihood: Likelihood, chains: Chains, ess: int, least_misfit: float) -> list[Finding]:
    """What the user should know before trusting a posterior.

    Args:
        likelihood: The likelihood that was sampled.
        chains: The samples.
        ess: The effective sample size that each input needs.
        least_misfit: The least |F|² that the search for modes found.
    """
    space, converged = likelihood.space, chains.converged(ess)
    x, u = chains.draws.reshape(-1, space.dimension), chains.scores.reshape(-1, space.dimension)
    probabilities, thinned = space.probabilities(space.from_scores(u)), u[:: max(len(u) // 2000, 1)]
    hopeless = is_hopeless(likelihood, least_misfit)
    return [
        *_convergence(space, chains, ess, "Settle the conflict first." if hopeless else "Raise --max-steps."),
        *_conflict(likelihood, thinned, least_misfit),
        *_outside(likelihood, thinned, probabilities),
        *([] if hopeless and not converged else _modes(space, x, probabilities, converged)),
        *_noise(likelihood),
    ]
