"""Tables as people and programs write them give the numbers that were meant, or name the cause."""

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.errors import BadInput
from problems.tables import read_table, reading

NAN = np.nan
NAMES = ["width", "load", "max_stress"]
VALUES = [[0.15, 1500, -2.5], [0.25, 980, 1e-7]]
CLEAN = "width,load,max_stress\n0.15,1500,-2.5\n0.25,980,1e-7\n"
BLANK = CLEAN.replace(",", "  ")
FORMS = {
    "clean": CLEAN,
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs that only align": "width\tload\tmax_stress\n0.15\t\t1500\t-2.5\n0.25\t\t980\t1e-7\n",
    "commas and tabs": CLEAN.replace(",", ",\t"),
    "blanks": BLANK,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas between blanks": BLANK.replace(".", ","),
    "quoted decimal commas": 'width,load,max_stress\n"0,15",1500,"-2,5"\n"0,25",980,1e-7\n',
    "thousands": CLEAN.replace("1500", '"1,500"'),
    "German thousands": "width;load;max_stress\n0,15;1.500,0;-2,5\n0,25;980;1e-7\n",
    "a size in two numbers": "width,load,mesh,max_stress\n0.15,1500,64 64,-2.5\n0.25,980,64 64,1e-7\n",
    "padded words": CLEAN.replace("load", "load\0\0"),
    "Fortran": "width load max_stress\n1.5D-01 1.5d+03 -2.5E0\n.25 980. 1.0-007\n",
    "numpy.savetxt": "# made with the fine mesh\n# " + BLANK,
    "a comment as wide as the table": "# fine mesh runs\n" + BLANK,
    "a title as wide as the table": "Fine mesh runs\n" + BLANK,
    "titles": "Bracket 7,,\nRuns,2,\nExported,2024-05-01,\n,,\nInputs,,Outputs\n" + CLEAN,
    "units below": CLEAN.replace("\n", "\nm,N,1\n", 1),
    "units in a comment": "# " + BLANK.replace("\n", "\n# [m] [N] [Pa]\n", 1),
    "units beside": CLEAN.replace("width,load,max_stress", "Width (m),LOAD [N],Max Stress"),
    "units between blanks": BLANK.replace("width  load", "width (m) load (N)"),
    "a header in two lines": CLEAN.replace("width", '"width\n(m)"'),
    "Dakota": "%eval_id interface width load max_stress \n1 NO_ID 0.15 1500 -2.5 \n2 NO_ID 0.25 980 1e-07 \n",
    "Dakota without ids": "%" + BLANK,
    "pandas": ",width,load,max_stress\n0,0.15,1500,-2.5\n1,0.25,980,1e-7\n",
    "numbered rows": "#,width,load,max_stress\n1,0.15,1500,-2.5\n2,0.25,980,1e-7\n",
    "Markdown": "|width|load|max_stress|\n|---|---|---|\n| 0.15 | 1500 | -2.5 |\n| 0.25 | 980 | 1e-7 |\n",
    "remarks": 'width,load,max_stress,remark\n0.15,1500,-2.5,"slow; see\nrun 2, 5"" pipe"\n0.25,980,1e-7\n',
    "two files joined": CLEAN.replace("0.25", "\nwidth,load,max_stress\n0.25"),
    "a run commented out": CLEAN + "# 0.3,1,1\n",
    "totals and a footnote": CLEAN + "Total,2480,-2.5\n,,\nChecked by Ann,,\n",
    "typography": CLEAN.replace("-2.5", "−2.5").replace("1500", "1\u00a0500"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8", **options):
        (tmp_path / "runs.csv").write_bytes(content.encode(encoding))
        return read_table(tmp_path / "runs.csv", **options)

    return read


@pytest.mark.parametrize("form", FORMS)
def test_forms(read, form):
    assert read(FORMS[form]).columns(NAMES).tolist() == VALUES


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings(read, encoding):
    assert read("Träger\n" + CLEAN, encoding).columns(NAMES).tolist() == VALUES


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [["Bracket 7"], [], NAMES, *VALUES, [0.3, 1, "#N/A"]]:
        book.active.append(row)
    book.create_sheet("Read me", 0).append(["Exported today"])
    book.save(tmp_path / "runs.xlsx")
    table = read_table(tmp_path / "runs.xlsx")
    np.testing.assert_array_equal(table.columns(NAMES), [*VALUES, [0.3, 1, NAN]])
    assert table.lines.tolist() == [4, 5, 6] and "sheet 'Sheet'" in table.notes[0]


def test_a_workbook_s_numbers_are_not_ambiguous_beside_text_with_decimal_commas(tmp_path):
    book = openpyxl.Workbook()
    for row in [["a", "b"], [1.234, "2,5"], [0, 1.125]]:
        book.active.append(row)
    book.save(tmp_path / "runs.xlsx")
    assert read_table(tmp_path / "runs.xlsx").values.tolist() == [[1.234, 2.5], [0, 1.125]]


@pytest.mark.parametrize("mark", ["", "NaN", "-nan(ind)", "inf", "#N/A", "#DIV/0!", "*****", "n/a", "FAILED"])
def test_marks_of_failure_in_any_column(read, mark):
    table = read(f"a,b\n{mark},1\n\n2,{mark}\n3,4\n")
    np.testing.assert_array_equal(table.columns(["a", "b"]), [[NAN, 1], [2, NAN], [3, 4]])
    assert table.lines.tolist() == [2, 4, 5]


def test_failed_runs_may_come_first_and_be_most(read):
    table = read("a,b,y\n" + "".join(f"{n / 7},{n * n},\n" for n in range(300)) + "1,2,3\n")
    assert len(table) == 301 and np.nansum(table.column("y")) == 3


def test_cells_never_shift_between_blanks(read):
    table = read("a b c\n1 2 3\n4 6\n7 8 9\n")
    np.testing.assert_array_equal(table.column("b"), [2, NAN, 8])
    assert "line 3" in table.notes[0]


def test_one_number_shows_what_the_marks_of_the_others_mean(read):
    assert read("a;b\n8.088;53.073,01\n").values.tolist() == [[8088, 53073.01]]


def test_one_column_and_no_header(read):
    assert read("strength\n1,5\n2,25\n").column("strength").tolist() == [1.5, 2.25]
    assert read("a,b\n1,5\n2,25\n").column("b").tolist() == [5, 25]
    assert not read("# by hand today\n1 2\n3 4\n").has_header
    assert read("1 NO_ID 0.5\n2 NO_ID 0.7\n", names=["id", "interface", "y"]).column("y").tolist() == [
        0.5,
        0.7,
    ]


def test_names_that_are_numbers_and_rows_that_describe_them(read):
    assert read("a,0.1,0.2\n5,6,7\n8,9,1\n").column("0.2").tolist() == [7, 1]
    assert read("a,b\nthe width,the load\n1,2\n", expected=["a"]).column("b").tolist() == [2]
    assert read("1 2\na b\n3 4\n", expected=["a", "b"]).column("b").tolist() == [4]


@pytest.mark.parametrize("total", [np.sum, np.mean])
def test_totals_without_a_label(read, total):
    values = np.random.default_rng(0).random((30, 3))
    rows = [*values, total(values, axis=0).round(4), values.std(axis=0)]
    table = read("a,b,c\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    assert table.values.tolist() == values.tolist() and "lines 32, 33" in table.notes[0]


def test_the_centre_of_a_design_is_no_total(read):
    assert len(read("a,b\n1,1\n1,3\n3,1\n3,3\n0,2\n4,2\n2,2\n")) == 7


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no row of numbers"),
        ("a,b\n", "no row of numbers"),
        ("a,b\nabout 1,2\n3,4\n5,6\n", "line 2, column a: 'about 1'"),
        ("b,a\n1 mm,2 N\n3,4\n5,6\n", "line 2, column a"),
        ("a,b\n1,2\n3 mm,4\n", "line 3, column a"),
        ("a,b\n1,2\n3,4\n5,5,6\n", "line 4 has 3 cells"),
        ("a,b\n1,5,2,5\n", "line 1 has 2 names"),
        ("a\tb\n1,500\t2.25\n", "1,500 may be 1.500 or 1500"),
        ("a;b\n1.500;2,25\n", "1.500 may be 1.500 or 1500"),
        ("a,b\n1,2\n#b,a\n3,4\n", "line 3 is a second header"),
        ('a,b,c\n1,2,"\n3,4,x\n5,6,"\n', "line 2 opens a quotation mark"),
        ("a,b,a\n1,2,3\n", "columns 1 and 3"),
        ("aa,b\n1,2\n", "Did you mean 'aa'"),
        ("1,2\n3,4\n", "no header"),
        ("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0\0\0>\0\3\0", "not a text file"),
        ("PK\3\4 and no more", "Excel workbook"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(BadInput, match=message):
        read(content, expected=["a", "b"]).columns(["a", "b"])


def test_names_that_differ_only_in_case(read):
    assert read("T,t\n1,2\n").columns(["t", "T"]).tolist() == [[2, 1]]
    with pytest.raises(BadInput, match="one column"):
        read("T,y\n1,2\n").columns(["t", "T"])


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(reading.MAX_BYTES + 1)
    with pytest.raises(BadInput, match="at most"):
        read_table(tmp_path / "huge.csv")


def test_a_fault_far_down_is_named_by_its_line(read):
    with pytest.raises(BadInput, match="line 60002, column b"):
        read("a,b\n" + "1,2\n" * 60_000 + "3,x\n").column("b")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.integers(1, 4).flatmap(
        lambda width: st.lists(
            st.lists(st.floats(-1e300, 1e300), min_size=width, max_size=width), min_size=1, max_size=5
        )
    ),
    st.sampled_from([(",", "."), (", ", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), ("  ", ".")]),
    st.sampled_from(["", "# ", "A title\n\n"]),
)
def test_numbers_come_back_bit_for_bit(tmp_path_factory, rows, marks, above):
    (separator, decimal), names = marks, [f"x{n}" for n in range(len(rows[0]))]
    lines = [separator.join(f"{value:.17e}".replace(".", decimal) for value in row) for row in rows]
    path = tmp_path_factory.getbasetemp() / "numbers.txt"
    path.write_text("\n".join([above + separator.join(names), *lines]))
    assert read_table(path).columns(names).tolist() == rows


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*'12.,,;\t \n\n\n"#%-e(|', "a", "b", "nan", "Total", "1e999"])).map("".join))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "anything.txt"
    path.write_text(text)
    try:
        table = read_table(path)
    except BadInput as error:
        assert str(path) in str(error)
    else:
        assert table.values.shape == (len(table.lines), len(table.names)) and not np.isinf(table.values).any()
