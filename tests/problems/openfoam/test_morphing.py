from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.interpolate import NdBSpline

from problems.openfoam.morphing import Box

UNIT = {"low": [0, 0], "high": [1, 1], "control_points": [7, 6], "std": 0.1}


@st.composite
def boxes(draw):
    counts = draw(st.lists(st.integers(2, 8), min_size=2, max_size=3))
    low = [draw(st.floats(-100, 100)) for _ in counts]
    high = [start + draw(st.floats(0.01, 100)) for start in low]
    degrees = [draw(st.integers(1, count - 1)) for count in counts]
    plane = draw(st.sampled_from(["xy", "xz", "yz"]))
    return Box(low=low, high=high, control_points=counts, degree=degrees, fixed=0, std=1, plane=plane)


def displaced(box, points, values):
    embedding, result = box.embed(points), np.zeros_like(points)
    result[embedding.inside] = embedding.displacements(box.control_moves(values))
    return result


@given(boxes())
def test_points_follow_scipys_spline_of_the_moved_lattice(box):
    rng = np.random.default_rng(0)
    knots = tuple(
        np.r_[[0] * degree, np.linspace(0, 1, count - degree + 1), [1] * degree]
        for count, degree in zip(box.control_points, box.degrees, strict=True)
    )
    lattice = np.stack(np.meshgrid(*box.lattice(), indexing="ij"), axis=-1)
    moves, parameters = rng.normal(size=lattice.shape), rng.random((50, len(knots)))
    parameters[:2] = [[0], [1]]
    points = np.zeros((50, 3))
    points[:, box.columns] = NdBSpline(knots, lattice, tuple(box.degrees))(parameters)
    expected = np.zeros((50, 3))
    expected[:, box.columns] = NdBSpline(knots, moves, tuple(box.degrees))(parameters)
    np.testing.assert_allclose(displaced(box, points, moves.ravel()), expected, atol=1e-9)


def test_four_cubic_control_points_give_bernsteins_polynomials():
    box = Box(**UNIT | {"control_points": [4, 4], "free": [[1, 2]], "std": {"y": 1}})
    x, y = 0.3, 0.6
    weight = comb(3, 1) * x * (1 - x) ** 2 * comb(3, 2) * y**2 * (1 - y)
    assert list(box.inputs("a")) == ["a_1_2_y"]
    assert displaced(box, np.array([[x, y, 5.0]]), [2.0])[0] == pytest.approx([0, 2 * weight, 0])


def test_two_fixed_layers_keep_position_and_slope_at_the_sides():
    box = Box(**UNIT)
    points = np.array([[-0.1, 0.5, 0], [0, 0.5, 0], [1e-4, 0.5, 0], [0.5, 1 - 1e-4, 0], [0.5, 0.5, 0]])
    sizes = np.abs(displaced(box, points, np.ones(len(box.inputs("a"))))).max(axis=1)
    assert sizes[:2].max() == 0 and sizes[2:4].max() < 1e-6 and sizes[4] > 0.5


def test_a_limit_truncates_the_inputs():
    (one, *_) = Box(**UNIT, limit=0.2).inputs("a").values()
    assert one.frozen().ppf(np.array([0.0, 1.0])) == pytest.approx([-0.2, 0.2])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"high": [1, 0]}, "less than high .* in y"),
        ({"control_points": [7, 6, 5]}, "must have 2 values"),
        ({"degree": 6}, "needs over 6"),
        ({"control_points": [4, 4]}, "no control point is free"),
        ({"free": [[7, 0]]}, "counted from 0"),
        ({"free": [[1, 1], [1, 1]]}, "twice"),
        ({"free": [[1, 1]], "fixed": 1}, "not both"),
        ({"std": {"z": 1}}, "among x, y"),
    ],
)
def test_bad_boxes(change, message):
    with pytest.raises(ValidationError, match=message):
        Box(**UNIT | change)
