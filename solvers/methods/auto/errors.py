"""The errors of `auto`, from three witnesses: its held-out runs, its posterior, and the fits of its folds.

No held-out run lies in the inputs' far tails, where most of the error of a smooth fit is. The other two
reach there.
"""

import math

import numpy as np
from scipy import special

from solvers.arrays import Array
from solvers.methods.auto.ensemble import within_reach
from solvers.methods.auto.fitting import AutoFit
from solvers.methods.auto.projection import fold_expansions
from solvers.methods.auto.quadrature import MOMENT_POINTS, mean_and_std, quadrature
from solvers.methods.auto.settings import INTERVALS
from solvers.statistics.intervals import CrossValidation, fold_errors, sampling_errors
from solvers.statistics.quantile_band import STORED_SCORES


def _typical_residuals(fit: AutoFit, residuals: Array, expected: Array) -> Array:
    """The held-out residuals of the drawn runs, scaled to the size that the whole fit has at typical points.

    A fold has fewer runs than the fit, and a chosen run is no typical point. So each residual is measured
    against the RMS error that its fold `expected` there, and then all runs can tell the common size.
    """
    own, raw = fit.spread * math.sqrt(fit.expected_error), math.hypot(*residuals) / math.sqrt(len(residuals))
    # Residuals that are already as large as the output's spread say all there is to say.
    most = min(max(fit.spread / (raw or 1), 1.0), INTERVALS.most_magnified)
    scaled = residuals * np.divide(
        own, expected, out=np.full(len(expected), most), where=expected * most > own
    )
    drawn: Array = scaled[fit.data.drawn]
    whole, part = (math.hypot(*one) / math.sqrt(len(one)) for one in (scaled, drawn))
    return drawn / part * whole if part else drawn + whole


def held_out_predictions(fit: AutoFit) -> tuple[list[AutoFit], Array, Array]:
    """Each fold learns the prior, the warp and the weights again, with no more fronts than the whole has.

    Each run is predicted from all the others, or in a table of blocks from all the other folds.

    Returns:
        The folds' fits; and for each run its prediction, and the RMS error that was expected of that.
    """
    data = fit.data
    predicted, expected, parts = np.empty(len(data)), np.empty(len(data)), []
    for held_out in data.folds():
        parts.append(part := AutoFit(data[~held_out], fit.ensemble.fronts))
        standard = (data.values[held_out] - part.centre) / (part.spread or 1)
        if data.layout.blocks is None:
            means, variances = part.ensemble.left_out(data.points[held_out], standard)
        else:
            means, variances = part.ensemble(z := data.points[held_out]), part.ensemble.variance_within(z)
        predicted[held_out], expected[held_out] = (
            part.centre + part.spread * means,
            part.spread * np.sqrt(variances),
        )
    return parts, predicted, expected


def _rms(values: Array) -> Array:
    """Over the first axis."""
    return np.asarray(np.sqrt(np.mean(values**2, axis=0)))


def _quantiles(rows: Array, weights: Array) -> Array:
    """Of each row of weighted values, at the `STORED_SCORES`."""
    orders, shares = np.argsort(rows), special.ndtr(STORED_SCORES)
    places = weights[orders].cumsum(axis=1) - weights[orders] / 2
    return np.array(
        [np.interp(shares, own, row[order]) for own, row, order in zip(places, rows, orders, strict=True)]
    )


def _lacking_std(fit: AutoFit, miss: float) -> float:
    """How much more the fit may miss, where a few runs hold the output's variance, as in a rare corner.

    The squared error is then as uncertain as the mean of a Poisson count of those runs.
    """
    kurtosis = float(np.mean(fit.standard.values**4)) or 1
    count = max(INTERVALS.telling_share * fit.data.independent_runs / kurtosis, 1)
    return min(miss * math.sqrt(count / special.gammaincinv(count, 0.025) - 1), INTERVALS.most_lacking)


def _extrapolated(fit: AutoFit, values: Array, weights: Array) -> float:
    """How the std follows an error that grows as d + d², at d standard deviations beyond all the runs."""
    (mean, std), y = mean_and_std(values, weights), fit.standard.values
    past = np.abs(values - np.clip(values, y.min(), y.max())) / (std or 1)
    return float(np.abs(values - mean) / (std or 1) * (past + past**2) @ weights)


def cross_validate(fit: AutoFit) -> CrossValidation:
    """The errors of a fit. Its held-out runs are the drawn ones."""
    data, unit, runs = fit.data, fit.spread or 1, fit.data.independent_runs
    parts, predicted, expected = held_out_predictions(fit)
    actual, residuals = data.values[data.drawn], _typical_residuals(fit, predicted - data.values, expected)
    mean, std = fit.surrogate.moments or (fit.centre, fit.spread)
    miss, lost = float(_rms(residuals / unit)), math.sqrt(fit.projection[2])
    size = math.hypot(std / unit, miss) or 1

    rule = quadrature(fit.space, MOMENT_POINTS)
    own, weights = fit.ensemble(rule.points), rule.weights
    draws = fit.ensemble.draws(rule.points, INTERVALS.draws, np.random.default_rng(0))
    folds = within_reach((np.array([part(rule.points) for part in parts]) - fit.centre) / unit, own)

    squares = [float(np.mean((one - own) ** 2 @ weights)) for one in (draws, folds)]
    lacking = _lacking_std(fit, miss)
    on_moments = [
        INTERVALS.posterior_on_moments * mean_and_std(draws, weights).std(axis=1),
        np.array(INTERVALS.folds_on_moments)
        * _rms(mean_and_std(folds, weights).T - mean_and_std(own, weights)),
        INTERVALS.runs_on_moments
        * sampling_errors(actual, actual + residuals, mean, size * unit, runs)
        / unit,
        # The std includes the variance that the fit expects to miss, and the held-out runs may disagree.
        np.full(2, INTERVALS.disputed * abs(miss**2 - fit.posterior_variance) / size),
        np.array([lacking * miss / size / math.sqrt(runs), 0]),
        np.zeros(2) if fit.ensemble.polynomial else fit.moments[1],
        # Beyond the runs, the folds and the draws all err alike.
        np.array([0, INTERVALS.extrapolation * math.sqrt(squares[0]) * _extrapolated(fit, own, weights)]),
    ]
    quantiles = _quantiles(own[None], weights)
    on_quantiles = [
        INTERVALS.posterior_on_quantiles * _rms(_quantiles(draws, weights) - quantiles),
        INTERVALS.folds_on_quantiles * _rms(_quantiles(folds, weights) - quantiles),
        np.full(len(STORED_SCORES), INTERVALS.runs_on_quantiles * miss),
    ]
    expansions = fold_expansions(fit.space, fit.expansion, rule, unit * (folds - own))
    judged = fold_errors(fit.space, fit.expansion, expansions, size * unit, INTERVALS.jackknife_share)
    mean_error, std_error = np.hypot(unit * np.hypot.reduce(on_moments), judged.numerical)
    # A guess at the RMS error with the tails, as far as both the posterior and the folds see one.
    guess = math.cbrt(miss * min(squares))
    return CrossValidation(
        actual,
        actual + residuals,
        np.hypot(judged.sobol, INTERVALS.projection_on_indices * lost / size * (1 + 10 * lost / size)),
        mean_error,
        std_error,
        missed_std=0.0,
        tail_error=unit * math.sqrt(max(guess**2 - miss**2, 0)),
        lacking_std=unit * lacking,
        projection_error=unit * lost,
        quantile_errors=unit * np.hypot.reduce(on_quantiles),
    )
