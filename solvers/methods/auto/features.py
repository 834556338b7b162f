"""What the output is regressed on: polynomial terms, logarithms of inputs, and powers along a ridge."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from solvers.arrays import Array, Mask
from solvers.basis.index_sets import IndexSet
from solvers.basis.space_terms import nominal
from solvers.inputs.polynomials import HERMITE
from solvers.inputs.space import InputSpace
from solvers.methods.auto.prior import LOGARITHM, RIDGE_TILT, Prior
from solvers.methods.auto.settings import FEATURES


class Logarithms:
    """The standardised logarithms of the inputs that have one sign.

    Power laws are common in engineering, and in logarithms they cost one coefficient per input.
    """

    def __init__(self, space: InputSpace, varied: Mask) -> None:
        """`varied` says which inputs the runs vary."""
        probabilities = np.tile([[0.001], [0.16], [0.5], [0.84], [0.999]], space.dimension)
        quantiles = space.to_physical(space.marginal_quantiles(probabilities))
        plain = np.array([marginal.transform is None for marginal in space.marginals]) & ~space.are_words
        varies = np.abs(quantiles[3] - quantiles[1]) > FEATURES.least_variation * np.abs(quantiles[2])
        one_sign = np.sign(quantiles[0]) == np.sign(quantiles[4])
        self.space, self.inputs = space, np.flatnonzero(one_sign & plain & varies & varied)
        self.varied = varied
        self.medians = quantiles[2, self.inputs]
        ratios = quantiles[:, self.inputs] / self.medians
        self.floors, self.widths = ratios.min(axis=0) / 4, np.log(ratios[3] / ratios[1]) / 2

    def __call__(self, z: Array) -> Array:
        ratios = self.space.to_physical(z)[:, self.inputs] / self.medians
        # A straight line below the floor, because a normal input can be negative.
        inside = np.maximum(ratios, self.floors)
        values: Array = ((np.log(inside) + ratios / inside - 1) / self.widths).T
        return values

    def slopes(self, x: Array) -> Array:
        """Each one's derivative by its own input at physical points, as N × logarithms."""
        inside = np.maximum(x[:, self.inputs] / self.medians, self.floors)
        slopes: Array = 1 / (inside * self.medians * self.widths)
        return slopes


def _along(direction: Array, standardised: Array) -> Array:
    return HERMITE(
        np.clip(direction @ standardised, -FEATURES.ridge_reach, FEATURES.ridge_reach), FEATURES.ridge_degree
    )


@dataclass(frozen=True)
class Features:
    """The features of a smooth member, without the constant.

    Attributes:
        direction: Of the ridge, among the standardised inputs s. Its features are polynomials in
            u = direction·s, and u·s for each input, with which the fit can tilt the direction.
    """

    basis: IndexSet
    logarithms: Logarithms
    direction: Array | None = None

    @property
    def space(self) -> InputSpace:
        return self.logarithms.space

    def __call__(self, z: Array) -> Array:
        """Their values at N × D standard coordinates, as features × N."""
        return np.vstack(
            [self.basis.evaluate(self.space.polynomials(z, self.basis.max_power)), *self.others(z)]
        )

    def others(self, z: Array) -> list[Array]:
        """The values of those that follow the polynomial terms, in blocks of rows."""
        if self.direction is None:
            return [self.logarithms(z)]
        standardised = self.space.directions(z)
        along = _along(self.direction, standardised)
        return [self.logarithms(z), along[2:], along[1] * standardised]

    def _split(self, coefficients: Array) -> list[Array]:
        """Those of the terms, the logarithms, the ridge and its tilt."""
        sizes = len(self.basis), len(self.logarithms.inputs), FEATURES.ridge_degree - 1
        return np.split(coefficients, np.cumsum(sizes))

    def _ridge_gradient(self, coefficients: Array, standardised: Array, capped: bool) -> Array:
        """Of the ridge's part of a fit, by the standardised inputs, as D × N. `capped` heeds its reach."""
        if self.direction is None:
            return np.zeros_like(standardised)
        (*_, ridge, tilt), along = self._split(coefficients), _along(self.direction, standardised)
        slopes = (ridge * np.sqrt(np.arange(2, FEATURES.ridge_degree + 1))) @ along[
            1:-1
        ] + tilt @ standardised
        if capped:
            slopes[np.abs(along[1]) >= FEATURES.ridge_reach] = 0
        return np.asarray(np.outer(self.direction, slopes) + np.outer(tilt, along[1]))

    def other_gradient(self, coefficients: Array, x: Array) -> Array:
        """Of a fit's part in the `others`, by the physical inputs at physical points, as N × D."""
        space, gradient = self.space, np.zeros_like(x)
        if self.direction is not None:
            standardised = space.directions(space.to_standard(x))
            stds = np.array([one.family.b[1] for one in space.marginals])
            slopes = self._ridge_gradient(coefficients, standardised, True)[space.first_directions]
            gradient += slopes.T * space.slopes(x) / stds
        gradient[:, self.logarithms.inputs] += self._split(coefficients)[1] * self.logarithms.slopes(x)
        return gradient

    def log_variances(self, prior: Prior) -> sparse.csr_array:
        """The matrix from the hyperparameters to the log prior variances of the coefficients."""
        rows = [
            prior.of_terms(nominal(self.space, self.basis)),
            prior.of_inputs(LOGARITHM, self.logarithms.inputs, 1.0),
        ]
        if self.direction is not None:
            rows += [
                prior.of_ridge(FEATURES.ridge_degree - 1),
                prior.of_inputs(RIDGE_TILT, self.space.direction_inputs, 0.5),
            ]
        return prior.design(rows)

    def steepest_direction(self, coefficients: Array, z: Array) -> Array:
        """The leading active direction (Constantine, 2015), from the ridge and the terms up to degree 2."""
        space, plain = self.space, nominal(self.space, self.basis)
        # In the terms of the directions, of which each polynomial of a word is one.
        directions = space.first_directions[plain.inputs] + self.basis.powers - plain.powers
        basis = IndexSet(len(space.direction_inputs), directions, plain.powers)
        standardised = space.directions(z[:200])
        polynomial, logarithmic, *_ = self._split(coefficients)
        gradients = np.zeros_like(standardised)
        gradients[space.first_directions[self.logarithms.inputs]] += logarithmic[:, None]
        linear, square = basis.degrees == 1, (basis.degrees == 2) & (basis.powers[:, 0] == 2)
        product, first = (basis.degrees == 2) & ~square, basis.inputs[:, 0]
        gradients[first[linear]] += polynomial[linear, None]
        gradients[first[square]] += math.sqrt(2) * polynomial[square, None] * standardised[first[square]]
        if product.any():
            pairs = np.zeros((basis.dimension,) * 2)
            pairs[first[product], basis.inputs[product, 1]] = polynomial[product]
            gradients += (pairs + pairs.T) @ standardised
        gradients += self._ridge_gradient(coefficients, standardised, False)
        direction: Array = np.linalg.svd(gradients, full_matrices=False)[0][:, 0]
        if self.space.dependent:
            direction /= np.std(direction @ standardised) or 1
        # The sign of a singular vector is arbitrary, and results must not depend on it.
        return direction * math.copysign(1, direction[np.abs(direction).argmax()])
