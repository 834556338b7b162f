"""A sample that is carried over to another distribution is a sample of that one."""

import numpy as np
import pytest
from scipy import stats

from solvers.inputs.coupling import log_density, replacements, staying_chance
from solvers.inputs.space import InputSpace

MEASURED = np.random.default_rng(1).gamma(3, size=200)


@pytest.mark.parametrize(
    ("before", "after", "distance"),
    [
        (stats.norm(0, 1), stats.norm(0, 1.2), 0.0878),
        (stats.norm(0, 1), stats.norm(1, 1), 2 * stats.norm.cdf(0.5) - 1),
        (stats.uniform(0, 1), stats.uniform(0, 1.2), 1 / 6),
        (stats.uniform(0, 1), stats.uniform(0.25, 0.5), 0.5),
        (stats.lognorm(0.3), stats.weibull_min(3), None),
        (stats.gamma(3), MEASURED, None),
    ],
)
@pytest.mark.parametrize("correlation", [None, {"a": {"b": 0.6}}])
def test_the_coupled_sample_follows_the_new_distribution(before, after, distance, correlation):
    rng, count = np.random.default_rng(0), 20_000
    old, new = (
        InputSpace({"a": before, "b": stats.norm()}),
        InputSpace({"a": after, "b": stats.norm()}, correlation),
    )
    x = old.to_physical(old.quantiles(rng.random((count, 2))))
    goes = rng.random(count) >= staying_chance(log_density(old, x), log_density(new, x))
    x[goes] = replacements(new, lambda points: log_density(old, points), goes.sum(), rng)
    scores = new.scores(new.to_standard(x))
    assert (
        min(stats.kstest(column, "norm").pvalue for column in (*scores.T, scores.sum(axis=1) / 2**0.5)) > 1e-3
    )
    if distance and not correlation:
        assert goes.mean() == pytest.approx(distance, abs=0.01)


def test_the_density_is_that_of_scipy():
    space = InputSpace({"a": stats.norm(1, 2), "b": stats.norm(0, 1)}, {"a": {"b": 0.5}})
    x = np.random.default_rng(0).normal(size=(20, 2))
    expected = stats.multivariate_normal([1, 0], [[4, 1], [1, 1]]).logpdf(x)
    assert log_density(space, x) == pytest.approx(expected, abs=1e-6)
