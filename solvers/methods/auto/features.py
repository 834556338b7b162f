"""What is fitted: polynomial terms, the logarithms of inputs of one sign, and powers along one direction."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from solvers.arrays import Array
from solvers.basis.index_sets import IndexSet
from solvers.inputs.polynomials import HERMITE
from solvers.inputs.space import InputSpace
from solvers.methods.auto.prior import LOGARITHM, RIDGE_TILT, Prior

_RIDGE_DEGREE = 5
_RIDGE_REACH = 4.5


class Logarithms:
    """Power laws are common in engineering, and in the logarithms each costs one coefficient per input."""

    def __init__(self, space: InputSpace) -> None:
        probabilities = np.tile([[0.001], [0.16], [0.5], [0.84], [0.999]], space.dimension)
        quantiles = space.to_physical(space.marginal_quantiles(probabilities))
        plain = np.array([marginal.transform is None for marginal in space.marginals])
        # An input that varies by under a percent is its own logarithm, to all purposes.
        varies = np.abs(quantiles[3] - quantiles[1]) > 0.02 * np.abs(quantiles[2])
        self.space, self.inputs = (
            space,
            np.flatnonzero((np.sign(quantiles[0]) == np.sign(quantiles[4])) & plain & varies),
        )
        self.medians = quantiles[2, self.inputs]
        ratios = quantiles[:, self.inputs] / self.medians
        self.floors, self.widths = ratios.min(axis=0) / 4, np.log(ratios[3] / ratios[1]) / 2

    def __call__(self, z: Array) -> Array:
        ratios = self.space.to_physical(z)[:, self.inputs] / self.medians
        # A straight line below the floor, because a normal input can be negative.
        inside = np.maximum(ratios, self.floors)
        values: Array = ((np.log(inside) + ratios / inside - 1) / self.widths).T
        return values


def _along(direction: Array, standardised: Array) -> Array:
    return HERMITE(np.clip(direction @ standardised, -_RIDGE_REACH, _RIDGE_REACH), _RIDGE_DEGREE)


@dataclass(frozen=True)
class Features:
    basis: IndexSet
    logarithms: Logarithms
    direction: Array | None = None
    """Of the ridge, among the standardised inputs s. Its features are polynomials in u = direction·s,
    and u·s for each input: those let the fit tilt the direction, and make the evidence pay for it."""

    def __call__(self, z: Array) -> Array:
        """Features × N."""
        polynomials = self.logarithms.space.polynomials(z, self.basis.max_power)
        rows = [self.basis.evaluate(polynomials), self.logarithms(z)]
        if self.direction is not None:
            along = _along(self.direction, polynomials[1])
            rows += [along[2:], along[1] * polynomials[1]]
        return np.vstack(rows)

    def log_variances(self, prior: Prior) -> sparse.csr_array:
        rows = [prior.of_terms(self.basis), prior.of_inputs(LOGARITHM, self.logarithms.inputs, 1.0)]
        if self.direction is not None:
            rows += [
                prior.of_ridge(_RIDGE_DEGREE - 1),
                prior.of_inputs(RIDGE_TILT, np.arange(prior.dimension), 0.5),
            ]
        return prior.design(rows)

    def steepest_direction(self, coefficients: Array, z: Array) -> Array:
        """The leading singular vector of the gradients, from the ridge and the terms up to degree 2."""
        basis, standardised = self.basis, self.logarithms.space.polynomials(z[:200], 1)[1]
        edges = np.cumsum([len(basis), len(self.logarithms.inputs), _RIDGE_DEGREE - 1])
        polynomial, logarithmic, ridge, tilt = np.split(coefficients, edges)
        gradients = np.zeros_like(standardised)
        gradients[self.logarithms.inputs] += logarithmic[:, None]
        linear, square = basis.degrees == 1, (basis.degrees == 2) & (basis.powers[:, 0] == 2)
        product, first = (basis.degrees == 2) & ~square, basis.inputs[:, 0]
        gradients[first[linear]] += polynomial[linear, None]
        gradients[first[square]] += math.sqrt(2) * polynomial[square, None] * standardised[first[square]]
        if product.any():
            pairs = np.zeros((basis.dimension,) * 2)
            pairs[first[product], basis.inputs[product, 1]] = polynomial[product]
            gradients += (pairs + pairs.T) @ standardised
        if self.direction is not None:
            along = _along(self.direction, standardised)
            slopes = (ridge * np.sqrt(np.arange(2, _RIDGE_DEGREE + 1))) @ along[1:-1] + tilt @ standardised
            gradients += np.outer(self.direction, slopes) + np.outer(tilt, along[1])
        direction: Array = np.linalg.svd(gradients, full_matrices=False)[0][:, 0]
        if self.logarithms.space.dependent:
            direction /= np.std(direction @ standardised) or 1
        # The sign of a singular vector is arbitrary, and results must not depend on it.
        return direction * math.copysign(1, direction[np.abs(direction).argmax()])
