"""A file gives the same column whether a user brings it or a run prints it."""

import pytest

from problems.external.outputs import Output
from problems.tables import read_table
from problems.tables.numbers import Unreadable


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("t,Stress (Pa)\n1,1.5\n2,4\n", "stress"),
        ("t;stress\n1;1,5\n2;4\n", "stress"),
        ("Run 7.1;\n;\nt;STRESS [Pa]\n1;1,5\n;\n2;4\n", "stress"),
        ("t (s) Stress (Pa)\n1 1.5\nt (s) Stress (Pa)\n2 4\n", "stress"),
        ("step  Max Stress\n1  1.5\n2  4\n", "max_stress"),
        ("t\tCd(f)\tCd\n1\t0\t1.5\n2\t0\t4\n", "Cd"),
        ("T,t\n0,1.5\n0,4\n", "t"),
    ],
)
def test_both_calls_agree(tmp_path, text, name, encoding):
    (path := tmp_path / "table").write_text(text, encoding)
    assert read_table(path, [name]).column(name).tolist() == [1.5, 4]
    assert Output(column=name, take="all").read("y", path)["y"].tolist() == [1.5, 4]


def test_a_table_with_units_ends_at_the_next_one():
    text = "t (s) stress (Pa)\n1 2\n\nt (s) mass (kg)\n1 8\n"
    assert Output(column="stress").parse(text) == 2


def test_columns_that_differ_only_in_their_units_are_refused():
    with pytest.raises(Unreadable, match="2 columns"):
        Output(column="stress").parse("stress (Pa),stress (psi)\n1,2\n")
