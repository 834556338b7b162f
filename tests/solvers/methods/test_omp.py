import numpy as np
import pytest
from scipy import stats

from solvers.basis.index_sets import truncation
from solvers.data import TrainingData
from solvers.inputs.space import InputSpace
from solvers.methods.omp import Omp


def normal_space(dimension):
    return InputSpace(dict.fromkeys(map(str, range(dimension)), stats.norm()))


def literal_omp(pool, y):
    """Section 3.1.1 to the letter, with every quantity computed afresh."""
    most = min(pool.shape[1], (len(y) - 1) / 2)
    active, history = [0], []
    while True:
        matrix = pool[:, active]
        hat = matrix @ np.linalg.pinv(matrix)
        residual = y - hat @ y
        history.append(np.mean((residual / (1 - hat.diagonal())) ** 2) / y.var())
        cosines = np.abs(residual @ pool) / np.linalg.norm(pool, axis=0) / np.linalg.norm(residual)
        best = int(np.argmin(history))
        if len(active) > most or len(history) - 1 - best >= most / 10 or cosines.max() < 1e-3:
            return active[: best + 1], history[best]
        active.append(int(cosines.argmax()))


@pytest.mark.parametrize(
    ("dimension", "degree", "count", "noise"),
    [(10, 2, 50, 0), (3, 2, 200, 0.5), (4, 3, 61, 1), (22, 3, 120, 0)],
)
@pytest.mark.parametrize("seed", range(3))
def test_omp_is_the_algorithm_of_the_thesis(dimension, degree, count, noise, seed):
    rng, space = np.random.default_rng(seed), normal_space(dimension)
    z = rng.normal(size=(count, dimension))
    y = np.exp(z @ (0.4 / np.arange(1, dimension + 1))) + noise * rng.normal(size=count)
    candidates = truncation(dimension, degree)
    active, error = literal_omp(candidates.evaluate(space.polynomials(z, degree)).T, y)
    result = Omp(degree=degree).fit(TrainingData.of(space, z, y))
    assert list(result.expansion.basis) == list(candidates[active])
    assert result.loo_error == pytest.approx(error)
