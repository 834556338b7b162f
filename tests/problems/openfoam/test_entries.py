import struct

import pytest

from problems.external.placeholders import fill
from problems.model import ModelError
from problems.openfoam.entries import with_entries

DICTIONARY = b"""FoamFile { format ascii; }\r
#include "more" // nu 1;\r
/* nu 2; { */
nu [0 2 -1 0 0 0 0] 1e-5; // kept
path "a;b//c}";
code #{ if (a) { b; } #};
list ( a { type x; } b { type y; } );
late 1;
boundaryField
{
    #includeEtc "caseDicts/setConstraintTypes"
    inlet { $wall; value uniform ({{ other }} 0 0); speed ${../late}; }
    "(top|bottom)"{value $internalField;}
    alpha.water { value 1/2; }
}
late 2;
"""


@pytest.mark.parametrize(
    ("table", "old", "new"),
    [
        ({"nu": "{{ x }}"}, b"] 1e-5;", b"] {{ x }};"),
        ({"late": True}, b"late 2", b"late true"),
        ({"list": [1, [2.5, "a"]]}, b"( a { type x; } b { type y; } )", b"(1 (2.5 a))"),
        ({"boundaryField.inlet.value": [1, 0, 0]}, b"({{ other }} 0 0)", b"(1 0 0)"),
        ({"boundaryField": {"inlet": {"value": "uniform 3;"}}}, b"({{ other }} 0 0)", b"3"),
        ({"boundaryField/inlet/speed": 2}, b"${../late}", b"2"),
        ({"boundaryField.(top|bottom).value": "uniform 0"}, b"$internalField", b"uniform 0"),
        ({"boundaryField.alpha.water.value": 3}, b"1/2", b"3"),
    ],
)
def test_only_the_value_changes(table, old, new):
    assert with_entries(DICTIONARY, table, ["x"], "here") == DICTIONARY.replace(old, new)


@pytest.mark.parametrize(
    ("text", "table", "expected"),
    [
        ("omega 100 [rpm];", {"omega": "{{ x }}"}, "omega {{ x }} [rpm];"),
        ("a ${{ 2*$x }}; b 1;", {"b": 2}, "a ${{ 2*$x }}; b 2;"),
        ("#if $on\na 1;\n#else\na 2;\n#endif\n", {"a": 3}, "#if $on\na 3;\n#else\na 3;\n#endif\n"),
        (
            "#if 1\nd { a 1; }\n#else\nd { a 2; }\n#endif\n",
            {"d.a": 3},
            "#if 1\nd { a 3; }\n#else\nd { a 3; }\n#endif\n",
        ),
        ('RAS { #include "b" }', {"RAS.coeffs.C1": 1.5}, 'RAS { #include "b" \ncoeffs { C1 1.5; }\n}'),
    ],
)
def test_units_expressions_branches_and_new_entries(text, table, expected):
    assert with_entries(text.encode(), table, ["x"], "here").decode() == expected
    assert fill(expected.encode(), {"x": 7}).decode() == expected.replace("{{ x }}", "7")


def test_binary_data_is_passed_over():
    data = b'; value 1; } { "' + struct.pack("d", 1.0)
    start = b"FoamFile { format binary; }\ninternalField nonuniform List<scalar>\n3\n(" + data + b");\n"
    assert with_entries(start + b"value 2;", {"value": 3}, [], "here") == start + b"value 3;"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"boundaryField.inlt.value": 1}, "Did you mean 'inlet'"),
        ({"boundaryField": 1}, "that is a dictionary"),
        ({"nu": "{{ y }}"}, r"here.nu: \{\{ y \}\} is not an input"),
    ],
)
def test_mistakes_are_named(table, message):
    with pytest.raises(ModelError, match=message):
        with_entries(DICTIONARY, table, ["x"], "here")
