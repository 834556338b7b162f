import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from problems.external.outputs import Output
from problems.tables.numbers import Unreadable, to_number

WAYS = [
    ("{}\n", {}),
    ("step stress\n1 7\n2 {}\n", {"column": "stress"}),
    ("1 7\n2 {}\n", {"column": 2}),
    ("stress = 7\nstress = {} MPa\n", {"pattern": "stress"}),
    ("stress = {}\n", {"pattern": r"stress = (\S+)"}),
    ('{{"stress": "{}"}}', {"key": "stress"}),
]


@pytest.mark.parametrize(("layout", "way"), WAYS)
def test_fortran_numbers(layout, way):
    assert Output(**way).parse(layout.format("1.5D+03")) == 1500
    assert Output(**way).parse(layout.format("1.25-123")) == 1.25e-123
    for broken in ("*****", "NaN", "-Infinity", "1.25-12", "1e999"):
        with pytest.raises(Unreadable):
            Output(**way).parse(layout.format(broken))


@pytest.mark.parametrize("pattern", [r"is.*?([\d.]+)", r"is.*?([-\d.]+)", r"is ([-+\d.eE]+)"])
@pytest.mark.parametrize(("word", "value"), [("1.25-123", 1.25e-123), ("-1.5D+03", -1500), ("2e-3", 0.002)])
def test_a_narrow_pattern_does_not_cut_a_number_short(pattern, word, value):
    assert Output(pattern=pattern).parse(f"it is {word}.\n") == value


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_any_float_reads_back_in_any_spelling(value):
    assert to_number(repr(value)) == to_number(f"{value:.17E}".replace("E", "D")) == value
    assert to_number(repr(value).replace(".", ","), decimal=",") == value


@pytest.mark.parametrize(
    "text",
    [
        "time,stress,mass\n1,2,3\n2,4.5,6\n",
        "time;stress;mass;\r\n1;2;3;\r\n\r\n2;4.5;6;\r\n;;;\r\n",
        "time\tstress\tmass\n1\t2\t3\n2\t4.5\t6",
        '"time", "Stress" ,"mass"\n"1","2","3"\n"2","4.5","6"\n',
        "Run 12, stress\n\ntime stress mass\ns MPa kg\n---- ---- ----\n1 2 3\n2 4.5 6\nDone in 3\n",
        "Report of 2024,,\ntime,stress,mass\n1,2,3\n2,4.5,6\nTotal,6.5,9\n",
        "# time stress mass\n1 2 3\n# restarted\n# time stress mass\n2 4.5 6\n",
        "time stress mass\n1 2 3\n2 4.5 6\nlargest stress reached\nelapsed 12 s\n",
        "| time | stress | mass |\n|---|---|---|\n| 1 | 2 | 3 |\n| 2 | 4.5 | 6 |\n",
        'place,note,stress\nroot,,2\ntip,"a, b",4.5\n',
        "t stress\n1 2\nwarning: a slow step\n2 4.5\n\nt mass\n1 8\n2 9\n",
        "the stress results\ntime stress mass\n1 2 3\n2 4.5 6\n",
        ",stress\n0,2\n1,4.5\n",
        "# Time \t(drag stress lift)\t(a b c)\n1\t(1 2 3)\t(0 0 0)\n2\t(1 4.5 3)\t(0 0 0)\n",
        "# Time \tdrag stress lift\ta b c\n1\t1 2 3\t0 0 0\n2\t1 4.5 3\t0 0 0\n",
        "# Time\tU\tstress\n1 (1 2 3) 2\n2 (1 2 3) 4.5\n",
    ],
)
def test_tables_as_programs_write_them(text):
    assert Output(column="stress").parse(text) == 4.5
    assert Output(column="stress", take="max", scale=2).parse(text) == 9


@given(
    st.lists(st.lists(st.floats(-1e200, 1e200), min_size=3, max_size=3), min_size=1, max_size=5),
    st.sampled_from([",", ", ", ";", "\t", " ", "   ", " | "]),
    st.integers(0, 2),
)
def test_a_column_is_the_same_by_name_and_by_number(rows, separator, position):
    names = ["Cd", "Cd(f)", "sum(phi)"]
    text = "\n".join(separator.join(map(str, row)) for row in [names, *rows])
    for column in (names[position], position + 1):
        assert Output(column=column).parse(text) == rows[-1][position]
        assert Output(column=column, take="min").parse(text) == min(row[position] for row in rows)


@pytest.mark.parametrize(
    ("text", "way", "message"),
    [
        ("", {}, "found nothing"),
        ("iteration 3: 1.5", {}, "3 words"),
        ("1,5", {}, "decimal"),
        ("t;stress\n0.5;1,500\n", {"column": "stress"}, "decimal"),
        ("t stress\n1 1,5\n", {"column": "stress"}, "decimal"),
        ("t,stress\n1,1,5\n", {"column": "stress"}, "header"),
        ("stress: 1,5\n", {"pattern": "stress"}, "decimal"),
        ("stress: 1,5\n", {"pattern": r"stress: ([\d.]+)"}, "decimal"),
        ("t stress\n1 2\n2", {"column": "stress"}, "line 3 has 1 cells"),
        ("t stress\n1 2\nslow step\n2 3", {"column": "stress"}, "line 3 may be a message"),
        ("t stress\n1 2\n\nx stress\n2 3", {"column": "stress"}, "several tables"),
        ("1,5 2,5\n", {"column": 1}, "decimal"),
        ("t stress mass\n1 2 3\n2 4-5.1\n", {"column": "stress"}, "2 cells"),
        ("t stress mass\n1 2 3\n2 7\n", {"column": "stress"}, "header"),
        ("t,stress\n1,2\n2,\n", {"column": "stress"}, "expected a finite number"),
        ("place,stress\nroot,2\ntip,\n", {"column": "stress"}, "expected a finite number"),
        ("place stress\nroot 2\ntip failed\n", {"column": "stress"}, "expected a finite number"),
        ("t stress\n", {"column": "stress"}, "no row"),
        ("t stress\n1 2\n", {"column": "stres"}, "Did you mean 'stress'"),
        ("t stress stress\n1 2 3\n", {"column": "stress"}, "2 columns"),
        ("max load stress\n1 2\n", {"column": "stress"}, "column's number"),
        ("t U\n1 (1 2 3)\n", {"column": "U"}, "component"),
        ('{"a": {"stress": 1}}', {"key": "a.stres"}, "Did you mean 'stress'"),
        ('{"a": null}', {"key": "a"}, "finite number"),
        ('{"a": true}', {"key": "a"}, "finite number"),
        ('{"a": 1}\n{"a": 2', {"key": "a"}, "not valid JSON"),
        ("done", {"pattern": "stress"}, "nothing matches"),
    ],
)
def test_what_is_unclear_is_never_a_number(text, way, message):
    with pytest.raises(Unreadable, match=message):
        Output(**way).parse(text)


def test_other_ways_to_say_where():
    assert Output(column="stress", decimal=",").parse("t;stress\n1;1,5\n") == 1.5
    assert Output(column="U", component=2).parse("t U\n1 (1 2 3)\n") == 2
    assert Output(column="max load").parse("t,max load\n1,2\n") == 2
    assert Output(column=2).parse("place,stress\nroot,2\ntip,3\n") == 3
    assert Output(key="a.1.b").parse('[info] solving\n{\n"a": [0,\n{"b": 2.5}]}\ndone') == 2.5
    assert Output(key="a.b", take="mean").parse('{"a.b": [1, 2, 6]}') == 3
    assert Output(pattern="lift").parse("drag=1, lift=-2.5e-3, moment=4") == -0.0025


@pytest.mark.parametrize(
    "table", [{"file": "/tmp/out"}, {"file": "../out"}, {"pattern": "("}, {"column": 1, "key": "a"}]
)
def test_bad_settings(table):
    with pytest.raises(ValidationError):
        Output(**table)


def test_the_latest_time_folder_is_the_largest_number(shop):
    script = "for t in 100 0 90 1e-05 99.5; do mkdir $t; echo $t > $t/out; done"
    assert shop.run(script, outputs={"y": {"file": "*/out"}}) == {"y": 100}
