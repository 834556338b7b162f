import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import eval_legendre

from solvers.coherence import mutual_coherence


def uniform(dimension):
    return dict.fromkeys((f"x{d}" for d in range(dimension)), stats.uniform(-1, 2))


def cube(count, dimension):
    return np.random.default_rng(0).uniform(-1, 1, (count, dimension))


def test_coherence_is_the_largest_cosine():
    x = cube(40, 3)
    powers = [index for index in itertools.product(range(11), repeat=3) if sum(index) <= 10]
    columns = np.array([eval_legendre(index, x).prod(axis=1) for index in powers])
    columns /= np.linalg.norm(columns, axis=1, keepdims=True)
    assert mutual_coherence(x, uniform(3), 10) == pytest.approx(np.abs(np.triu(columns @ columns.T, 1)).max())
    assert mutual_coherence(list(itertools.product([-1, 1], repeat=3)), uniform(3), 1) == pytest.approx(0)
    with pytest.raises(ValueError, match="Lower degree"):
        mutual_coherence(cube(5, 100), uniform(100), 10)
