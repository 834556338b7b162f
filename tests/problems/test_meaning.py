"""Comments change no model, and anything else does."""

import pytest

from problems.usage.meaning import meaning_of

FOAM = 'FoamFile { class dictionary; }\nnu 1e-3;\nfile "a//b"; name a//b;\ncode #{ x = 1; #};\n'


@pytest.mark.parametrize(
    ("name", "text", "old", "new", "is_same"),
    [
        ("a.py", "def f(x):\n    return x + 1\n", "    r", '    """Doc."""\n    # Why.\n\n    r', True),
        ("a.py", "y = 'a # b'\n", "# b", "# c", False),
        ("a.py", '"""Usage: a"""\nparse(__doc__)\n', ": a", ": b", False),
        ("a.py", "#!/usr/bin/python3\n", "python3", "pypy3", False),
        ("a.py", "x = {{ a }}\n", "a", "b", False),
        ("d", FOAM, "nu 1e-3;", "/* water */ nu  1e-3; // at 20 °C", True),
        ("d", FOAM, "nu 1e-3;", "// nu 1e-3;", False),
        ("d", FOAM, '"a//b"', '"a//c"', False),
        ("d", FOAM, "name a//b", "name a//c", False),
        ("d", FOAM, "x = 1", "x = 2", False),
    ],
)
def test_what_counts_as_a_comment(name, text, old, new, is_same):
    before, after = (meaning_of(name, one.encode()) for one in (text, text.replace(old, new)))
    assert before and (before == after) == is_same
