import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import harness
import support
from solvers.basis.expansion import Expansion
from solvers.basis.index_sets import IndexSet
from solvers.inputs.space import InputSpace

DISTRIBUTIONS = [
    stats.norm(1, 2),
    stats.uniform(2, 3),
    stats.beta(2, 5),
    stats.gamma(3),
    stats.lognorm(0.4),
    stats.triang(0.3),
]


def normal(dimension):
    return dict.fromkeys((f"x{d}" for d in range(dimension)), stats.norm())


@given(
    st.integers(0, 10**6),
    st.lists(st.sampled_from(DISTRIBUTIONS), min_size=1, max_size=4),
    st.integers(1, 4),
    st.sampled_from(["smolyak", "tensor"]),
)
def test_it_is_exact_on_its_polynomial_space(seed, distributions, level, grid):
    inputs = {f"x{d}": one for d, one in enumerate(distributions)}
    space, size = InputSpace(inputs), sum if grid == "smolyak" else max
    indices = [one for one in itertools.product(range(level + 1), repeat=len(inputs)) if size(one) <= level]
    planted = Expansion(
        IndexSet.from_dense(indices), np.random.default_rng(seed).normal(size=(len(indices), 1))
    )

    def model(x):
        return planted.evaluate(space, x, physical=True)[:, 0]

    found = harness.propagate(model, inputs, "sparse_grid", level=level, grid=grid, vectorised=True).expansion
    assert dict(zip(found.basis, found.coefficients[:, 0], strict=True)) == pytest.approx(
        dict(zip(planted.basis, planted.coefficients[:, 0], strict=True)), abs=1e-9
    )


@pytest.mark.parametrize("dimension", [3, 10, 40])
def test_shared_nodes_run_once(dimension):
    result = harness.propagate(lambda x: x.sum(axis=1), normal(dimension), "sparse_grid", vectorised=True)
    assert result.runs == 2 * dimension**2 + 2 * dimension + 1
    assert result.terms == dimension + 1 and math.isnan(result.cv_error)


def test_it_converges_on_a_smooth_model():
    a = np.array([0.4, 0.2, 0.1])
    result = harness.propagate(lambda x: np.exp(x @ a), normal(3), "sparse_grid", level=10, vectorised=True)
    mean = math.exp(a @ a / 2)
    assert (result.mean, result.std) == pytest.approx((mean, mean * math.sqrt(mean**2 - 1)), rel=1e-9)


def test_a_constant_output_has_no_variance():
    result = harness.propagate(lambda x: 0.1, normal(3), "sparse_grid")
    assert (result.mean, result.std, result.terms) == (0.1, 0, 1)


@pytest.mark.parametrize("grid", ["smolyak", "tensor"])
def test_too_large_a_grid_is_refused(grid):
    with pytest.raises(harness.BadInput, match=r"nodes, and the limit is .* Lower level"):
        harness.propagate(lambda x: pytest.fail("it ran"), normal(2000), "sparse_grid", level=10, grid=grid)


def test_it_fits_no_given_runs():
    with pytest.raises(harness.BadInput, match="chooses its own points"):
        harness.fit(np.eye(3), np.arange(3), normal(3), "sparse_grid")


def test_a_failed_node_fails_the_cell_and_no_other(tmp_path):
    study = support.write(
        tmp_path,
        model="def f(a, b):\n    return a + b if a < 1.5 else float('nan')",
        study="""
        seeds = 3
        [[problem]]
        model.python = "model.py:f"
        inputs.a = { distribution = "normal", mean = 0, std = 1 }
        inputs.b = { distribution = "normal", mean = 0, std = 1 }
        [[solver]]
        name = "sparse_grid"
        level = [1, 2]
        """,
    )
    fine, failed = support.records(study, "--out", tmp_path / "out", status=1)
    assert fine["std"] == pytest.approx(2**0.5)
    assert (
        failed["mean"] is None and "1 of 13 nodes failed, the first at a = 1.73205, b = 0" in failed["error"]
    )
