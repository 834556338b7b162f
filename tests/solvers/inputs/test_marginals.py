import pickle
from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, stats

from problems.inputs.truncation import Truncated
from solvers.inputs.space import InputSpace

OWN_POLYNOMIALS = {
    "normal": stats.norm(10, 0.1),
    "uniform": stats.uniform(-3, 7),
    "beta": stats.beta(2, 5, loc=1, scale=3),
    "arcsine as beta": stats.beta(0.5, 0.5),
    "gamma": stats.gamma(3.5, scale=2),
    "exponential": stats.expon(2, 3),
    "weibull": stats.weibull_min(1.5, scale=2e5),
    "gumbel": stats.gumbel_r(5, 2),
    "triangular": stats.triang(0.3, loc=-1, scale=4),
    "truncnorm": stats.truncnorm(-1, 2, loc=1e3, scale=1e-2),
    "laplace": stats.laplace(),
    "logistic": stats.logistic(),
    "arcsine": stats.arcsine(),
    "truncated lognormal": Truncated(stats.lognorm(0.5), 0.5, 3),
    "truncated gumbel": Truncated(stats.gumbel_r(), 0, np.inf),
    "far tail of a normal": Truncated(stats.norm(), 9, np.inf),
}
TRANSFORMED = {
    "lognormal": stats.lognorm(0.37, scale=4),
    "loguniform": stats.loguniform(1e-6, 1),
    "cauchy": stats.cauchy(1, 2),
    "student": stats.t(5),
    "student, nearly normal": stats.t(60),
    "heavy weibull": stats.weibull_min(0.5),
    "pareto": stats.pareto(3),
    "lognormal cut below": Truncated(stats.lognorm(0.5), 0.5, np.inf),
    "cauchy cut far out": Truncated(stats.cauchy(), -1e6, 1e6),
}
ALL = OWN_POLYNOMIALS | TRANSFORMED


def gram(distribution, space, degree):
    """By tanh-sinh quadrature over the probability, which shares nothing with how bases are built."""
    i, j = (part.ravel() for part in np.indices((degree + 1, degree + 1)))

    def integrand(probability, i, j, quantile):
        z = space.to_standard(quantile(probability).reshape(-1, 1))
        table = space.polynomials(z, degree)[:, 0].reshape(degree + 1, *probability.shape)
        i, j = (np.broadcast_to(k, probability.shape).astype(int)[None] for k in (i, j))
        return (np.take_along_axis(table, i, 0) * np.take_along_axis(table, j, 0))[0]

    # 0.3 is where the triangular density has its kink.
    return sum(
        integrate.tanhsinh(
            lambda p, i, j, q=quantile: integrand(p, i, j, q), a, b, args=(i, j), maxlevel=6
        ).integral
        for quantile in (distribution.ppf, distribution.isf)
        for a, b in pairwise([0, 0.3, 0.5])
    ).reshape(degree + 1, -1)


@pytest.mark.parametrize("name", ALL)
def test_basis_is_orthonormal(name):
    # A normal score reaches only as far into a tail as floats can tell its points apart.
    degree = 4 if name in TRANSFORMED else 8
    assert gram(ALL[name], InputSpace({"x": ALL[name]}), degree) == pytest.approx(
        np.eye(degree + 1), abs=1e-6
    )


@pytest.mark.parametrize("name", ALL)
def test_light_tails_keep_polynomials_in_the_input_itself(name):
    assert (InputSpace({"x": ALL[name]}).marginals[0].transform is None) == (name in OWN_POLYNOMIALS)


@pytest.mark.parametrize("name", ALL)
def test_maps_agree_with_the_distribution_and_survive_pickling(name):
    space = pickle.loads(pickle.dumps(InputSpace({"x": ALL[name]})))
    probabilities = np.array([[1e-4], [0.2], [0.5], [0.9], [1 - 1e-4]])
    z = space.quantiles(probabilities)
    x = space.to_physical(z)
    assert x == pytest.approx(ALL[name].ppf(probabilities), rel=1e-8, abs=1e-12)
    assert space.to_standard(x) == pytest.approx(z, abs=1e-7)
    assert space.probabilities(z) == pytest.approx(probabilities, abs=1e-9)


@pytest.mark.parametrize(
    "distribution",
    [
        stats.Normal(mu=3, sigma=2),
        stats.truncate(stats.Normal(), -1, 2),
        stats.rv_histogram(([1, 5, 2], [0, 1, 2, 3]), density=False),
    ],
)
def test_other_kinds_of_scipy_distribution(distribution):
    space = InputSpace({"x": distribution})
    std = distribution.std() if hasattr(distribution, "std") else distribution.standard_deviation()
    assert space.to_physical(np.array([[0.0], [1.0]]))[:, 0] == pytest.approx(
        distribution.mean() + np.array([0, std])
    )


@pytest.mark.parametrize(
    "distribution",
    [
        stats.norm(0, 0),
        stats.uniform(1, -1),
        stats.beta(-1, 2),
        stats.poisson,
        stats.norm,
        stats.norm([0, 1]),
        3.0,
    ],
)
def test_unusable_distributions_are_refused_by_name(distribution):
    with pytest.raises(ValueError, match="input 'width'"):
        InputSpace({"width": distribution})
