import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from problems.external.folder_model import described
from problems.external.outputs import Output
from problems.model import ModelError, RunFailed
from problems.tables.numbers import Unreadable


@pytest.mark.parametrize(
    ("text", "way"),
    [
        ("1.5\n-2\n3D+02\n", {}),
        ("# stress\r\n1.5 -2\r\n300", {}),
        ("1.5,-2,300\n", {}),
        ("[1.5, -2, 300]\n", {}),
        ("1,5;-2;300\n", {"decimal": ","}),
        ("(0 1.5 0)\n(0 -2 0)\n(0 300 0)\n", {"component": 2}),
        ("t,s\n0,1.5\n1,-2\n2,300\nDone\n", {"column": "s"}),
        ("0 3\n1 -4\n2 600\n", {"column": 2, "scale": 0.5}),
        ('{"a": {"s": [1.5, -2, 300]}}', {"key": "a.s"}),
        ("s = 1.5\ns = -2\nnote\ns = 300 MPa\n", {"pattern": "^s ="}),
    ],
)
def test_all_the_numbers(text, way):
    assert Output(take="all", **way).parse(text).tolist() == [1.5, -2, 300]


@pytest.mark.parametrize("text", ["", "1,5\n2,5\n", "1\nNaN\n3", "[1. 2. ... 9.]", "1.5,,3", "stress\n1\n2"])
def test_what_is_not_all_numbers_is_refused(text):
    with pytest.raises(Unreadable):
        Output(take="all").parse(text)


@given(st.lists(st.floats(0.001, 0.999), max_size=30), st.booleans())
def test_a_line_is_the_same_on_any_steps(times, backwards):
    rows = [f"{t!r},{3 * t - 1!r}" for t in sorted([0.0, *times, 1.0], reverse=backwards)]
    output = Output(column="s", along="t", at={"low": 0, "high": 1, "points": 5})
    assert output.parse("\n".join(["t,s", *rows])) == pytest.approx([-1, -0.25, 0.5, 1.25, 2])


@pytest.mark.parametrize(
    ("text", "way", "name"),
    [
        ("0 0\n1.9999999 4\n", {"column": 2, "along": 1}, "s.position"),
        ('{"r": {"t": [0, 2], "s": [0, 4]}}', {"key": "r.s", "along": "r.t"}, "s.t"),
        ("Time = 0\ns 0\nTime = 2\ns 4\n", {"pattern": "^s", "along": r"^Time\s="}, "s.Time"),
    ],
)
def test_the_positions_are_an_output_too(tmp_path, text, way, name):
    (tmp_path / "out").write_text(text)
    found = Output(at=[0.5, 2], **way).read("s", tmp_path / "out")
    assert found == {"s": pytest.approx([1, 4]), name: pytest.approx([0.5, 2])}


@pytest.mark.parametrize(
    ("rows", "message"),
    [("0 1\n0.9 2", "nothing is extrapolated"), ("0.1 1\n1 2", "span"), ("0 1\n2 2\n1 3", "turn back")],
)
def test_positions_that_give_no_curve(rows, message):
    with pytest.raises(Unreadable, match=message):
        Output(column=2, along=1, at=[0, 1]).parse(rows)


@pytest.mark.parametrize(
    "way",
    [
        {"column": 2, "at": [0, 1]},
        {"along": 1, "at": [0, 1]},
        {"key": "s", "along": 1, "at": [0, 1]},
        {"column": 2, "along": 1, "at": [1, 0]},
        {"column": 2, "along": 1, "at": {"low": 1, "high": 1, "points": 3}},
        {"column": 2, "along": 1, "at": [0, 1], "take": "max"},
    ],
)
def test_mistakes_in_a_field(way):
    with pytest.raises(ValidationError):
        Output(**way)


def test_the_key_of_an_output_holds_only_what_it_sets():
    assert described({"y": Output(column=2)}) == '{"y": {"column": 2}}'


def test_a_command_gives_a_field(shop):
    outputs = {"s": {"file": "out", "column": "s", "along": "t", "at": [0, 1]}}
    script = 'printf "t s\\n0 0\\n$1 3\\n" > out'
    found = shop.run(script, outputs=outputs)
    assert np.array([found["s"], found["s.t"]]).tolist() == [[0, 2], [0, 1]]
    with pytest.raises(RunFailed, match="output s, in out: the rows do not span"):
        shop.run(script, x=0.5, outputs=outputs)
    with pytest.raises(ModelError, match="kept for the positions"):
        shop.build(outputs=outputs | {"s.t": {}})
