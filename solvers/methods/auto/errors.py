"""The cross-validation of `auto`, and what its posterior adds to that."""

import math

import numpy as np

from solvers.arrays import Array
from solvers.methods.auto.fitting import AutoFit
from solvers.methods.auto.projection import fold_expansions
from solvers.methods.auto.quadrature import MOMENT_POINTS, Quadrature, mean_and_std, quadrature
from solvers.methods.auto.settings import INTERVALS
from solvers.statistics.intervals import BayesianErrors, CrossValidation, relative_error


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


def _variance_ratios(fit: AutoFit, rule: Quadrature, held_out_error: float) -> Array:
    """The posterior variances of the mean and the std, over the mean squared error."""
    lost = fit.projection[2]
    if not fit.expected_error + lost > 0:
        return np.full(2, 1 / len(fit.data))
    ratios = (fit.ensemble.moment_variances(rule) + lost / MOMENT_POINTS) / (fit.expected_error + lost)
    # The std includes the variance that the fit expects to miss, and the held-out runs may disagree.
    disputed = (held_out_error - (fit.surrogate.unexplained_std / fit.spread) ** 2) / 2
    ratios[1] += disputed**2 / (held_out_error or 1)
    return ratios


def _tail_errors(fit: AutoFit, rule: Quadrature, relative_miss: float) -> Array:
    """Standard errors of the standardised mean and std, from outputs beyond the range of the runs."""
    values, y = fit.ensemble(rule.points), fit.standard.values
    mean, std = moments = mean_and_std(values, rule.weights)
    if not std:
        return np.zeros(2)
    past = np.abs(values - np.clip(values, y.min(), y.max())) / std
    near, far = INTERVALS.tail_slope * past, INTERVALS.tail_curvature * past**2
    # So few points lie just past the runs that the mean's own standard error covers them.
    effects = np.array([std * far, np.abs(values - mean) * (near + far)])
    # The overshoots that the ensemble damps may be real, though not by more than the range of the runs.
    undamped = np.clip(fit.ensemble.undamped(rule.points), values - np.ptp(y), values + np.ptp(y))
    damped_away = mean_and_std(undamped, rule.weights) - moments
    errors: Array = np.hypot(relative_miss * effects @ rule.weights, INTERVALS.overshoot_share * damped_away)
    return errors


def held_out_predictions(fit: AutoFit) -> tuple[list[AutoFit], Array, Array]:
    """Each fold learns the prior, the warp and the weights again. Each run is predicted from all others.

    Returns:
        The folds' fits; and for each run its prediction, and the RMS error that was expected of that.
    """
    data = fit.data
    predicted, expected, parts = np.empty(len(data)), np.empty(len(data)), []
    for held_out in data.folds():
        parts.append(part := AutoFit(data[~held_out]))
        standard = (data.values[held_out] - part.centre) / (part.spread or 1)
        means, variances = part.ensemble.left_out(data.points[held_out], standard)
        predicted[held_out], expected[held_out] = (
            part.centre + part.spread * means,
            part.spread * np.sqrt(variances),
        )
    return parts, predicted, expected


def cross_validate(fit: AutoFit) -> CrossValidation:
    """The errors of a fit, judged at its drawn runs."""
    data, space, unit, lost = fit.data, fit.space, fit.spread or 1, fit.projection[2]
    parts, predicted, expected = held_out_predictions(fit)
    z, actual = data.points[data.drawn], data.values[data.drawn]
    own = actual + _typical_residuals(fit, predicted - data.values, expected)
    # What the projection loses counts as error too.
    projected = fit.expansion.evaluate(space, z)[:, 0] - fit(z)
    predicted, rule = own + projected, quadrature(space, MOMENT_POINTS)
    bayesian = BayesianErrors(
        _variance_ratios(fit, rule, float(np.mean(((predicted - actual) / unit) ** 2))),
        INTERVALS.posterior_weight,
        fit.spread * math.sqrt(lost) * np.array([INTERVALS.projection_on_mean, INTERVALS.projection_on_std]),
        fit.spread * math.sqrt(max(lost - float(np.mean((projected / unit) ** 2)), 0)),
    )
    folds = fold_expansions(space, fit.expansion, fit, parts)
    found = CrossValidation.of(space, fit.expansion, folds, actual, predicted, len(data), bayesian)
    if not fit.ensemble.acquisition_model:
        return found
    return found.widened(
        fit.spread * _tail_errors(fit, rule, math.sqrt(np.fmin(relative_error(actual, own), 1)))
    )
