"""Which fields are the positions of others."""

import numpy as np
import pytest

from solvers.fields.abscissae import abscissae


@pytest.mark.parametrize(
    ("constant", "expected"),
    [
        (["t"], {"u": "t", "v": "t", "x": "t", "u.x": "t"}),
        (["t", "x"], {}),
        (["t", "u.x"], {"u": "u.x", "v": "t", "x": "t"}),
        (["u.x"], {"u": "u.x"}),
        (["v"], {}),
    ],
)
def test_which_output_is_the_abscissa(constant, expected):
    means = {"u": [1, 2, 3], "v": [1, 3, 2], "t": [0, 1, 2], "x": [2, 1, 0], "u.x": [0, 2, 4], "w": [1, 2]}
    assert abscissae({name: np.array(values) for name, values in means.items()}, constant) == expected
