"""The Gaussian copula: the inputs' normal scores Φ⁻¹(F(x)) are jointly normal."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from solvers.arrays import Array, Integers
from solvers.inputs.declared_correlation import Pair, listed
from solvers.inputs.hermite_series import SCORES, WEIGHTS, series
from solvers.inputs.marginals import Marginal

# A score with less conditional variance than this, given the others, counts as a function of them.
_MIN_CONDITIONAL_VARIANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Copula:
    """A Gaussian copula.

    Attributes:
        inputs: The columns of the m inputs that are correlated with another, in increasing order.
        matrix: The correlations of their normal scores, m × m.
    """

    inputs: Integers
    matrix: Array

    @cached_property
    def factor(self) -> Array:
        """The lower Cholesky factor of `matrix`."""
        return np.linalg.cholesky(self.matrix).astype(float)

    def among(self, inputs: Integers) -> Array:
        """The correlation matrix of a subset of `self.inputs`."""
        places = np.searchsorted(self.inputs, inputs)
        return self.matrix[np.ix_(places, places)]

    def decorrelate(self, scores: Array) -> Array:
        """Independent standard normal variables, from N × m correlated normal scores."""
        independent: Array = linalg.solve_triangular(self.factor, scores.T, lower=True, check_finite=False).T
        return independent


def _standardised_series(name: str, one: Marginal) -> Array:
    """The Hermite series of a physical input in its normal score, scaled to unit variance."""
    with np.errstate(all="ignore"):
        x = one.transform.inverse(one.from_score(SCORES)) if one.transform else one.from_score(SCORES)
        squares = WEIGHTS * (x - WEIGHTS @ x) ** 2
        if not squares[np.abs(SCORES) > 7].sum() / squares.sum() < 0.01:
            raise ValueError(
                f"the tails of {name} are too heavy for Pearson's correlation. Give the rank correlation, as "
                "in correlation.spearman.a.b = 0.8"
            )
    coefficients: Array = series(x) / np.sqrt(squares.sum())
    return coefficients


def _from_pearson(declared: Sequence[Pair], marginals: dict[str, Marginal]) -> Array:
    """The correlations of the normal scores that give the inputs the declared Pearson correlations.

    This is Nataf's model (Liu and Der Kiureghian, 1986). By Mehler's formula, Pearson's correlation is a
    power series in that of the scores, which leaves one root to find for each pair.
    """
    from scipy.optimize.elementwise import find_root

    names = dict.fromkeys(name for pair in declared for name in pair[:2])
    place = {name: row for row, name in enumerate(names)}
    hermite = np.array([_standardised_series(name, marginals[name]) for name in names]).T
    hermite = hermite[: np.flatnonzero(np.abs(hermite).max(axis=1) > 1e-7)[-1] + 1]

    def excess(rho: Array, first: Integers, second: Integers, wanted: Array) -> Array:
        pearson = np.zeros_like(rho)
        for row in hermite[::-1]:
            pearson = (pearson + row[first] * row[second]) * rho
        return pearson - wanted

    columns = zip(*((place[a], place[b], value) for a, b, value, _ in declared), strict=True)
    found = find_root(excess, (-1.0, 1.0), args=tuple(map(np.array, columns)))
    for row in np.flatnonzero(~found.success)[:1].tolist():
        first, second, value, _ = declared[row]
        low, high = (end[row] + value for end in found.f_bracket)
        raise ValueError(
            f"with their distributions, {first} and {second} can only have a Pearson correlation between "
            f"{low:.3g} and {high:.3g}, not {value:g}. For a rank correlation, write correlation.spearman.a.b"
        )
    rho: Array = found.x
    return rho


def _is_definite(matrix: Array) -> bool:
    factor, failed = linalg.lapack.dpotrf(matrix, lower=1)
    return not failed and bool(factor.diagonal().min() ** 2 > _MIN_CONDITIONAL_VARIANCE)


def _contradictory(matrix: Array) -> Integers:
    """A few rows of an indefinite correlation matrix that already contradict each other.

    Rows are taken by their weight in the lowest eigenvector, until the Cholesky factorisation fails.
    """
    order = np.argsort(-np.abs(linalg.eigh(matrix, subset_by_index=(0, 0))[1][:, 0]), kind="stable")
    factor, failed = linalg.lapack.dpotrf(matrix[np.ix_(order, order)], lower=1)
    return np.sort(order[: failed or factor.diagonal().argmin() + 1])


def gaussian_copula(declared: Sequence[Pair], marginals: dict[str, Marginal]) -> Copula:
    """The copula that gives the inputs their declared correlations.

    Args:
        declared: The correlated pairs.
        marginals: The marginals of all the inputs, by name and in order.

    Raises:
        ValueError: If no Gaussian copula has these correlations.
    """
    correlated = {name for pair in declared for name in pair[:2]}
    if words := sorted(name for name in correlated if (levels := marginals[name].levels) and levels.words):
        raise ValueError(f"{words[0]} takes words, which have no order and so no correlation")
    place = {name: row for row, name in enumerate(name for name in marginals if name in correlated)}
    normal = {name for name in correlated if marginals[name].is_score and not marginals[name].transform}
    values, kinds = np.array([pair.value for pair in declared]), np.array([pair.kind for pair in declared])
    values = np.where(kinds == "spearman", 2 * np.sin(np.pi / 6 * values), values)
    nataf = (kinds == "pearson") & [not normal.issuperset(pair[:2]) for pair in declared]
    if nataf.any():
        values[nataf] = _from_pearson([declared[row] for row in np.flatnonzero(nataf).tolist()], marginals)
    rows, columns = np.array([(place[pair.first], place[pair.second]) for pair in declared]).T
    matrix = np.eye(len(place))
    matrix[rows, columns] = matrix[columns, rows] = values
    if not _is_definite(matrix):
        names = list(place)
        raise ValueError(
            f"those among {listed([names[row] for row in _contradictory(matrix)])} cannot all hold: the "
            "matrix of their normal scores is not positive definite. A pair that is not given counts as 0"
        )
    return Copula(np.flatnonzero([name in correlated for name in marginals]), matrix)
