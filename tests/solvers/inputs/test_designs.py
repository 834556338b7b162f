import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.stats import qmc

from solvers.inputs.designs import DESIGNS, design


@pytest.mark.parametrize("name", DESIGNS)
@given(st.lists(st.tuples(st.integers(0, 300), st.integers(1, 100)), min_size=1, max_size=4))
def test_an_index_gives_the_same_point_however_it_is_reached(name, requests):
    whole, stream = design(name, 3, 7, size=20).points(0, 400), design(name, 3, 7, size=20)
    assert whole.min() > 0 and whole.max() < 1
    for start, count in requests:
        assert np.array_equal(stream.points(start, start + count), whole[start : start + count])


@pytest.mark.parametrize("name", DESIGNS)
def test_seeds_give_different_points(name):
    assert not np.isin(design(name, 2, 0, 10).points(0, 10), design(name, 2, 1, 10).points(0, 10)).any()


@pytest.mark.parametrize(("name", "start", "size"), [("lhs", 0, 50), ("lhs", 50, 50), ("sobol", 0, 256)])
def test_each_stratum_has_one_point(name, start, size):
    strata = (design(name, 6, 0, size).points(start, start + size) * size).astype(int)
    assert (np.sort(strata, axis=0) == np.arange(size)[:, None]).all()


@pytest.mark.parametrize(("dimension", "size"), [(2, 30), (10, 50), (40, 200)])
def test_maximin_beats_the_best_of_many_plain_hypercubes(dimension, size):
    plain = max(pdist(qmc.LatinHypercube(dimension, rng=seed).random(size)).min() for seed in range(100))
    assert (
        np.median([pdist(design("lhs", dimension, seed, size).points(0, size)).min() for seed in range(5)])
        > plain
    )
