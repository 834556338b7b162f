"""The cross-validation of `auto`, and what its posterior adds to that."""

import math

import numpy as np

from solvers.arrays import Array
from solvers.methods.auto.fitting import AutoFit
from solvers.methods.auto.projection import fold_expansions
from solvers.methods.auto.quadrature import MOMENT_POINTS, Quadrature, mean_and_std, quadrature
from solvers.methods.auto.settings import INTERVALS
from solvers.statistics.intervals import BayesianErrors, CrossValidation, relative_error
from solvers.statistics.quantile_band import DRAW_POINTS, DRAWS


def _typical_residuals(fit: AutoFit, residuals: Array, expected: Array) -> Array:
    """The held-out residuals of the drawn runs, scaled to the size that the whole fit has at typical points.

    A fold has fewer runs than the fit, and a chosen run is no typical point. So each residual is measured
    against the RMS error that its fold `expected` there, and then all runs can tell the common size.
    """
    own, most = fit.spread * math.sqrt(fit.expected_error), INTERVALS.most_magnified
    scaled = residuals * np.divide(
        own, expected, out=np.full(len(expected), most), where=expected * most > own
    )
    drawn: Array = scaled[fit.data.drawn]
    whole, part = (math.hypot(*one) / math.sqrt(len(one)) for one in (scaled, drawn))
    return drawn / part * whole if part else drawn + whole


def _variance_ratios(fit: AutoFit, held_out_error: float) -> Array:
    """The posterior variances of the mean and the std, over the mean squared error."""
    z = quadrature(fit.space, 2 * DRAW_POINTS).points[:DRAW_POINTS]
    draws = fit.ensemble.draws(z, DRAWS, np.random.default_rng(0))
    if not (squared_error := np.mean((draws - fit.ensemble(z)) ** 2)) > 1e-28:
        return np.full(2, 1 / len(fit.data))
    ratios: Array = np.var([draws.mean(axis=1), draws.std(axis=1)], axis=1) / squared_error
    # The std includes the variance that the fit expects to miss, and the held-out runs may disagree.
    disputed = (held_out_error - fit.posterior_variance) / 2
    ratios[1] += disputed**2 / (held_out_error or 1)
    return ratios


def _tail_errors(fit: AutoFit, rule: Quadrature, relative_miss: float) -> Array:
    """Standard errors of the standardised mean and std, from outputs beyond the range of the runs."""
    values, y = fit.ensemble(rule.points), fit.standard.values
    mean, std = mean_and_std(values, rule.weights)
    if not std:
        return np.zeros(2)
    past = np.abs(values - np.clip(values, y.min(), y.max())) / std
    near, far = INTERVALS.tail_slope * past, INTERVALS.tail_curvature * past**2
    # So few points lie just past the runs that the mean's own standard error covers them.
    effects = np.array([std * far, np.abs(values - mean) * (near + far)])
    errors: Array = relative_miss * effects @ rule.weights
    return errors


def held_out_predictions(fit: AutoFit) -> tuple[list[AutoFit], Array, Array]:
    """Each fold learns the prior, the warp and the weights again.

    Each run is predicted from all the others, or in a table of blocks from all the other folds.

    Returns:
        The folds' fits; and for each run its prediction, and the RMS error that was expected of that.
    """
    data = fit.data
    predicted, expected, parts = np.empty(len(data)), np.empty(len(data)), []
    for held_out in data.folds():
        parts.append(part := AutoFit(data[~held_out]))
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


def cross_validate(fit: AutoFit) -> CrossValidation:
    """The errors of a fit, judged at its drawn runs."""
    data, space, unit = fit.data, fit.space, fit.spread or 1
    parts, predicted, expected = held_out_predictions(fit)
    actual = data.values[data.drawn]
    predicted = actual + _typical_residuals(fit, predicted - data.values, expected)
    bayesian = BayesianErrors(
        _variance_ratios(fit, float(np.mean(((predicted - actual) / unit) ** 2))),
        INTERVALS.posterior_weight,
        fit.surrogate.moments or (fit.centre, fit.spread),
        fit.spread * math.sqrt(fit.projection[2]),
    )
    folds = fold_expansions(space, fit.expansion, fit, parts)
    found = CrossValidation.of(
        space, fit.expansion, folds, actual, predicted, data.independent_runs, bayesian
    )
    if fit.ensemble.polynomial:
        return found
    tails = _tail_errors(
        fit, quadrature(space, MOMENT_POINTS), math.sqrt(np.fmin(relative_error(actual, predicted), 1))
    )
    return found.widened(fit.spread * np.hypot(tails, fit.moments[1]))
