"""A fine quadrature rule for a density that may have kinks, poles and long tails."""

from typing import Any

import numpy as np

from solvers.arrays import Array

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)
_TOLERANCE = 1e-14
_MAX_PANELS = 2000


def _panel_rules(distribution: Any, left: Array, right: Array) -> tuple[Array, Array]:
    half = (right - left)[:, None] / 2
    nodes = left[:, None] + half * (1 + _NODES)
    density = np.nan_to_num(np.exp(distribution.logpdf(nodes)), nan=0, posinf=0)
    return nodes, density * half * _WEIGHTS


def _edges(distribution: Any) -> Array:
    """Panel edges that widen with the distance from the median, out to where the density underflows."""
    first, median, third = distribution.ppf(np.array([0.25, 0.5, 0.75]))
    reach = (third - first) * (1.1 ** np.arange(100) - 1)
    edges: Array = np.unique(np.clip(median + np.concatenate([-reach, reach]), *distribution.support()))
    return edges


def density_rule(distribution: Any) -> tuple[Array, Array]:
    """Nodes and probability weights, from Gauss panels that are halved until their mass settles."""
    edges = _edges(distribution)
    left, right = edges[:-1], edges[1:]
    nodes, weights = [], []
    while len(left):
        middle = (left + right) / 2
        coarse = _panel_rules(distribution, left, right)[1].sum(axis=1)
        halves = _panel_rules(distribution, np.concatenate([left, middle]), np.concatenate([middle, right]))
        fine_nodes, fine_weights = (np.hstack(np.split(part, 2)) for part in halves)
        # A density that is itself computed numerically never settles; its noise is then the limit.
        settled = (np.abs(fine_weights.sum(axis=1) - coarse) <= _TOLERANCE) | (len(left) > _MAX_PANELS)
        nodes.append(fine_nodes[settled].ravel())
        weights.append(fine_weights[settled].ravel())
        # Beside a pole the floats run out first, so the last sliver takes its mass from the CDF.
        sliver = ~settled & (right - left <= 1e-9 * np.maximum(np.abs(middle), 1e-3 * np.diff(edges).min()))
        if sliver.any():
            nodes.append(middle[sliver])
            weights.append(distribution.cdf(right[sliver]) - distribution.cdf(left[sliver]))
        split = ~settled & ~sliver
        left, right = np.append(left[split], middle[split]), np.append(middle[split], right[split])
    all_nodes, all_weights = np.concatenate(nodes), np.concatenate(weights)
    return all_nodes[all_weights > 0], all_weights[all_weights > 0]
