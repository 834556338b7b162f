"""A fine quadrature rule for a density that may have kinks, poles and long tails."""

from typing import Any

import numpy as np

from solvers.arrays import Array

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)
_TOLERANCE = 1e-14
_MAX_PANELS = 2000


def _panel_rules(distribution: Any, left: Array, right: Array) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and their probabilities, with a row for each panel from `left` to `right`."""
    half = (right - left)[:, None] / 2
    nodes = left[:, None] + half * (1 + _NODES)
    density = np.nan_to_num(np.exp(distribution.logpdf(nodes)), nan=0, posinf=0)
    return nodes, density * half * _WEIGHTS


def _edges(distribution: Any) -> Array:
    """Panel edges that widen with the distance from the median, out to where the density underflows."""
    first, median, third = distribution.ppf(np.array([0.25, 0.5, 0.75]))
    distances = (third - first) * (1.1 ** np.arange(100) - 1)
    return np.unique(np.clip(median + np.concatenate([-distances, distances]), *distribution.support()))


def density_rule(distribution: Any) -> tuple[Array, Array]:
    """Nodes and probability weights that integrate against a distribution's density.

    The rule is composite Gauss-Legendre. Each panel is halved until that no longer changes its probability.
    """
    edges = _edges(distribution)
    left, right = edges[:-1], edges[1:]
    nodes, weights = [], []
    while len(left):
        middle = (left + right) / 2
        coarse = _panel_rules(distribution, left, right)[1].sum(axis=1)
        halves = _panel_rules(distribution, np.concatenate([left, middle]), np.concatenate([middle, right]))
        fine_nodes, fine_weights = (np.hstack(np.split(part, 2)) for part in halves)
        # A density that is itself computed numerically is too noisy to converge, so panels are limited.
        converged = (np.abs(fine_weights.sum(axis=1) - coarse) <= _TOLERANCE) | (len(left) > _MAX_PANELS)
        nodes.append(fine_nodes[converged].ravel())
        weights.append(fine_weights[converged].ravel())
        # Beside a pole, halving runs out of digits first. The last sliver takes its mass from the CDF.
        sliver = ~converged & (right - left <= 1e-9 * np.maximum(np.abs(middle), 1e-3 * np.diff(edges).min()))
        if sliver.any():
            nodes.append(middle[sliver])
            weights.append(distribution.cdf(right[sliver]) - distribution.cdf(left[sliver]))
        split = ~converged & ~sliver
        left, right = np.append(left[split], middle[split]), np.append(middle[split], right[split])
    all_nodes, all_weights = np.concatenate(nodes), np.concatenate(weights)
    return all_nodes[all_weights > 0], all_weights[all_weights > 0]
