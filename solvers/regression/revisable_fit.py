"""A least-squares fit that terms can join and leave, each in O(N·P)."""

import math

import numpy as np

from solvers.arrays import Array
from solvers.basis.index_sets import IndexSet
from solvers.data import TrainingData
from solvers.regression.fit import Fit
from solvers.regression.least_squares import GrowingFit, loo_error


class RevisableFit(GrowingFit):
    """Keeps G with Q = G·Ψ, in place of a triangle. Then a term leaves by one reflection of Q and G.

    A term's place is its position in `terms`, where the constant has place 0 and never leaves.
    """

    def __init__(self, y: Array, capacity: int) -> None:
        super().__init__(y, capacity)
        self._g = np.zeros((capacity, capacity))
        self._g[0, 0] = 1 / math.sqrt(len(y))
        self._trace = 1 / len(y)
        self.terms = [0]

    def join(self, term: int, values: Array) -> bool:
        """False, with no change, if the others already span the term."""
        size = self.size
        if not self.add(values):
            return False
        row = self._g[size, : size + 1]
        row[:size] = self._r[size, :size] @ self._g[:size, :size]
        row[size] = -1
        row /= -self._r[size, size]
        self._trace += row.dot(row)
        self.terms.append(term)
        return True

    def leave(self, place: int) -> None:
        """The last term takes the place of the one that leaves."""
        size, last = self.size, self.size - 1
        q, g, projection = self._q[:size], self._g[:size, :size], self._projection[:size]
        # After the reflection, only the last direction involves the term.
        mirror = g[:, place].copy()
        mirror[last] += math.copysign(math.sqrt(mirror.dot(mirror)), mirror[last])
        mirror *= math.sqrt(2 / mirror.dot(mirror))
        for array in q, g, projection:
            array -= np.multiply.outer(mirror, mirror @ array)
        self.residual += projection[last] * q[last]
        self._slack += q[last] ** 2
        g[:, place] = g[:, last]
        g[:, last] = 0
        self._trace = float(np.einsum("ij,ij", g[:last], g[:last]))
        self.terms[place] = self.terms[last]
        self.terms.pop()
        self.size = last

    def solution(self) -> Array:
        """The coefficients, by place."""
        return self._projection[: self.size] @ self._g[: self.size, : self.size]

    def with_products(self, products: Array) -> tuple[Array, Array]:
        """The combination of the terms that has these products with them: its values and coefficients."""
        g = self._g[: self.size, : self.size]
        weights = g @ products
        return weights @ self._q[: self.size], weights @ g

    def losses(self) -> Array:
        """By place, what the sum of squared residuals would grow by without the term."""
        g = self._g[: self.size, : self.size]
        losses: Array = self.solution() ** 2 / np.einsum("ij,ij->j", g, g)
        return losses

    def loo_error_of(self, residual: Array) -> float:
        """For a fit with the same terms and a fixed penalty, which has the same leverages."""
        return loo_error(residual, self._slack, self._spread)

    def correction(self) -> float:
        """N / (N − P) · (1 + tr (ΨᵀΨ)⁻¹), which raises the LOO error of a large or ill-conditioned basis."""
        count = len(self.residual)
        return count / (count - self.size) * (1 + self._trace)


class BestFit:
    """The fit with the least corrected LOO error among those that a path of fits has passed through."""

    def __init__(self, fit: RevisableFit, data: TrainingData) -> None:
        self._fit, self._data = fit, data
        self._patience = max(10, len(data) // 10)
        self._corrected, self._stale = math.inf, 0
        self._best = [0], fit.solution(), math.inf
        self.worth_going_on()

    def worth_going_on(self) -> bool:
        """Take note of the fit as it is now. False once it is exact, or has long been no better."""
        fit = self._fit
        error = fit.loo_error()
        corrected = error * fit.correction()
        self._stale += 1
        if corrected < self._corrected:
            self._corrected, self._stale = corrected, 0
            self._best = fit.terms.copy(), fit.solution(), error
        if fit.residual.dot(fit.residual) <= self._data.rounding_norm**2:
            return False
        return self._stale < self._patience or corrected < 2 * self._corrected

    def among(self, candidates: IndexSet) -> Fit:
        terms, coefficients, error = self._best
        return Fit(candidates[terms], coefficients, error).without_rounding(self._data.rounding)
