"""Whether given points look like draws from the declared inputs. If not, the statistics mislead."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from problems.tables.names import listed
from solvers.arrays import Array, Mask
from solvers.inputs.space import InputSpace

FALSE_ALARM = 1e-4
"""The chance that each check warns of a sample that does follow the inputs."""

type RowNamer = Callable[[Sequence[int]], str]
"""Names rows for a message, given their indices in the arrays."""

# However many rows prove it, a smaller difference is not worth a warning.
_MIN_CORRELATION = 0.2
_MIN_DISTANCE = 0.02
_ROUNDING = 1e-5
_SHOWN = 5
_QUARTILES = np.array([0.25, 0.75])


def rows_named(rows: Sequence[int]) -> str:
    return f"rows {listed(rows)}" if len(rows) > 1 else f"row {listed(rows)}"


def _notes_by_input(
    space: InputSpace, x: Array, odd: Mask, what: Callable[[int], str], named: RowNamer
) -> list[str]:
    inputs = np.flatnonzero(odd.any(axis=0)).tolist()
    notes = [
        f"{space.names[d]} is {what(d)} in {named(np.flatnonzero(odd[:, d]).tolist())}, "
        f"first with {x[odd[:, d].argmax(), d]:g}"
        for d in inputs[:_SHOWN]
    ]
    rest = [space.names[d] for d in inputs[_SHOWN:]]
    return [*notes, f"the same goes for {listed(rest)}"] if rest else notes


def _sample_counts(space: InputSpace) -> Array:
    """The number of samples behind each marginal. It is infinite for one that is known exactly."""
    return np.array([marginal.samples or np.inf for marginal in space.marginals])


def _outlier_notes(space: InputSpace, x: Array, probabilities: Array, named: RowNamer) -> list[str]:
    low, high = np.array([marginal.support for marginal in space.marginals]).T
    # New values often pass the extremes of measured samples, though not by their whole range.
    slack = np.where(_sample_counts(space) < np.inf, 1, _ROUNDING) * np.nan_to_num(high - low, posinf=0)
    outside = (x < low - slack) | (x > high + slack)
    # A run at the end of a range is usual, but not one far out in an unbounded tail.
    rare = FALSE_ALARM / (2 * x.size)
    far = ((probabilities < rare) & np.isinf(low)) | ((probabilities > 1 - rare) & np.isinf(high))
    between = np.zeros_like(outside)
    for d, levels in space.levels.items():
        between[:, d] = ~levels.holds(x[:, d]) & ~outside[:, d]
    return [
        *_notes_by_input(space, x, between, lambda _: "discrete, but none of its values", named),
        *_notes_by_input(space, x, outside, lambda d: f"outside its range [{low[d]:g}, {high[d]:g}]", named),
        *_notes_by_input(space, x, far, lambda _: "too far out in the tail of its distribution", named),
    ]


def _rank_correlations(probabilities: Array) -> Array:
    centred = probabilities - probabilities.sum(axis=0) / len(probabilities)
    products = centred.T @ centred
    norms = np.sqrt(products.diagonal()) + 1e-100
    correlations: Array = np.clip(products / norms / norms[:, None], -1 + 1e-9, 1 - 1e-9)
    return correlations


def _correlation_notes(space: InputSpace, probabilities: Array) -> list[str]:
    count, dimension = probabilities.shape
    found, declared = _rank_correlations(probabilities), np.zeros((dimension, dimension))
    if copula := space.copula:
        declared[np.ix_(copula.inputs, copula.inputs)] = 6 / math.pi * np.arcsin(copula.matrix / 2)
        np.fill_diagonal(declared, 0)
    # Fisher's transform, with Bonett and Wright's variance for ranks, and false alarms shared among pairs.
    limit = -special.ndtri(FALSE_ALARM / dimension**2) * np.sqrt((1 + declared**2 / 2) / (count - 3))
    found[space.are_words], found[:, space.are_words] = 0, 0
    odd = np.abs(np.arctanh(found) - np.arctanh(declared)) > np.maximum(limit, _MIN_CORRELATION)
    if not (pairs := np.argwhere(np.triu(odd, 1)).tolist()):
        return []
    names = space.names
    if space.dependent:
        shown = [
            f"{names[i]} and {names[j]} ({found[i, j]:.2f}, declared {declared[i, j]:.2f})" for i, j in pairs
        ]
        return [f"the rank correlations of these columns are not as declared: {listed(shown)}"]
    shown, (i, j) = [f"{names[i]} and {names[j]} ({found[i, j]:.2f})" for i, j in pairs], pairs[0]
    return [
        f"the inputs are declared independent, but these columns correlate: {listed(shown)}. If the real "
        f"inputs do, declare it, as in correlation.spearman.{names[i]}.{names[j]} = {found[i, j]:.2f}"
    ]


def _marginal_notes(space: InputSpace, x: Array, probabilities: Array) -> list[str]:
    count, dimension = probabilities.shape
    noise = 1 / count + 1 / _sample_counts(space)
    ranks = (np.arange(count)[:, None] + 0.5) / count
    distance = np.abs(np.sort(probabilities, axis=0) - ranks).max(axis=0)
    # The Dvoretzky-Kiefer-Wolfowitz bound on the Kolmogorov distance.
    limit = np.sqrt(math.log(2 * dimension / FALSE_ALARM) * noise / 2)
    # That bound is slow to see a wrong spread, so also test the mean of |2F(x) - 1|, which should be 1/2.
    spread = np.abs(np.abs(2 * probabilities - 1).sum(axis=0) / count - 0.5)
    spread_limit = -special.ndtri(FALSE_ALARM / (2 * dimension)) * np.sqrt(noise / 12)
    odd = (distance > np.maximum(limit, _MIN_DISTANCE)) | (spread > np.maximum(spread_limit, _MIN_DISTANCE))
    if not odd.any():
        return []
    found = np.quantile(x, _QUARTILES, axis=0)
    declared = space.to_physical(space.marginal_quantiles(np.tile(_QUARTILES[:, None], dimension)))
    columns = [
        f"{space.names[d]} (quartiles {found[0, d]:.4g} and {found[1, d]:.4g}, "
        f"declared {declared[0, d]:.4g} and {declared[1, d]:.4g})"
        if not space.are_words[d]
        else f"{space.names[d]} (its words have other shares)"
        for d in np.flatnonzero(odd)
    ]
    return [f"these columns do not follow their declared distributions: {listed(columns)}"]


def _spread_out(space: InputSpace, x: Array, probabilities: Array) -> Array:
    """The probabilities, with the rows of each discrete value spread evenly over its share of them."""
    spread = probabilities.copy()
    for d, levels in space.levels.items():
        order = np.argsort(places := levels.places(x[:, d]), kind="stable")
        counts = np.bincount(places := places[order])
        within = (np.arange(len(x)) - (counts.cumsum() - counts)[places] + 0.5) / counts[places]
        spread[order, d] += (within - 0.5) * levels.weights[places]
    return spread


def disagreements(space: InputSpace, x: Array, z: Array, named: RowNamer = rows_named) -> list[str]:
    """Warnings of outliers, and of correlations and marginals that are not as declared.

    Args:
        space: The declared inputs.
        x: The points in physical units, N × D.
        z: The same points in standard coordinates.
        named: Names rows in a warning.
    """
    if not len(x):
        return []
    probabilities = np.clip(np.nan_to_num(space.probabilities(z)), 0, 1)
    notes = _outlier_notes(space, x, probabilities, named)
    if len(x) > 3:
        notes += _correlation_notes(space, probabilities) + _marginal_notes(
            space, x, _spread_out(space, x, probabilities)
        )
    return notes
