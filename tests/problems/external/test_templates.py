import shutil
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from problems.external.command_model import CommandSettings
from problems.external.placeholders import fill
from problems.model import ModelError, RunFailed

AWKWARD = (
    b'value $internalField; ${../U} #calc "2*$a"; ${#a[@]} {% raw %} {# #}\r\n'
    b"a{b{c 1;}} {{1, 2}, {3, 4}} {{}} caf\xe9\r\nnu %s;\r\nno newline at the end"
)


def test_only_the_placeholder_changes(shop):
    (shop.case / "input").write_bytes(AWKWARD.replace(b"%s", b"{{ x }}"))
    (shop.case / "mesh.bin").write_bytes(b"\0{{ x }}{{ other }}")
    shop.run(keep=True)
    (kept,) = shop.work.glob("*/kept/run-0")
    assert (kept / "input").read_bytes() == AWKWARD.replace(b"%s", b"1.5")
    assert (kept / "mesh.bin").read_bytes() == b"\0{{ x }}{{ other }}"


@pytest.mark.parametrize("value", [np.float64(0.1) + 0.2, np.float64(1.5e-12), np.float64(1e22)])
def test_numpy_scalars_pass_through_a_program_bit_for_bit(shop, value):
    assert shop.run(x=value) == {"y": value}
    assert b"np" not in fill(b"{{x}}", {"x": value})


@given(st.floats(allow_nan=False, allow_infinity=False), st.binary().filter(lambda text: b"{" not in text))
def test_any_value_reads_back_and_its_surroundings_stay(value, around):
    filled = fill(around + b"{{ x }}" + around, {"x": np.float64(value)})
    assert filled.startswith(around) and filled.endswith(around)
    assert float(filled[len(around) : len(filled) - len(around)]) == value


def test_a_format_gives_fixed_width_fields():
    assert fill(b"{{ x:8.3f }}{{x:.2E}}", {"x": 1.5}) == b"   1.5001.50E+00"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n{{ X }}", r"input, line 2: \{\{ X \}\} is not an input. Did you mean 'x'"),
        ("{{ 2*x* }}", "not valid arithmetic"),
        ("{{ x:q }}", "no valid number format"),
    ],
)
def test_a_mistaken_placeholder_fails_before_any_run(shop, text, message):
    (shop.case / "input").write_text(text)
    with pytest.raises(ModelError, match=message):
        shop.build()
    assert shop.run(verbatim=["input"]) == {"y": 1.5}


def test_an_unused_input_fails_before_any_run(shop):
    with pytest.raises(ModelError, match="no file or argument uses the input load"):
        shop.build(names=["x", "load"])


@pytest.mark.parametrize("file", ["out/7/result", "out/*/result"])
def test_an_old_output_in_the_template_is_never_read(shop, file):
    (shop.case / "out/7").mkdir(parents=True)
    (shop.case / "out/7/result").write_text("99")
    with pytest.raises(RunFailed, match=r"solve\.sh did not write it"):
        shop.run("true", outputs={"y": {"file": file}})
    assert shop.run("echo $1 > out/7/result", outputs={"y": {"file": file}}) == {"y": 1.5}


def test_a_run_cannot_write_through_a_link(shop):
    (shop.folder / "common").write_text("2")
    (shop.case / "link").symlink_to("../common")
    assert shop.run("cat link; echo 3 > link") == {"y": 2}
    assert (shop.folder / "common").read_text() == "2"


def test_an_edit_during_a_study_does_not_reach_its_runs(shop):
    model = shop.build()
    model.prepare(shop.work)
    shop.build("echo 99")
    assert model.run(np.array([2.0]), "a") == {"y": 2}


def test_a_program_rebuilt_during_a_study_stops_it(shop):
    program = shutil.copy("/bin/echo", shop.folder / "solver")
    model = shop.build(command=["./solver", "{{ x }}"])
    model.prepare(shop.work)
    assert model.run(np.array([2.0]), "a") == {"y": 2}
    shutil.copy("/bin/true", program)
    with pytest.raises(ModelError, match="solver changed"):
        model.run(np.array([2.0]), "b")


def test_the_fingerprint_follows_what_can_change_an_output(shop):
    (data := shop.folder / "data").write_text("1")
    table = {"files": ["data"], "outputs": {"y": {"file": "out"}}}
    first = shop.build(**table).fingerprint()
    (shop.case / "out").write_text("left by a trial")
    (shop.case / "study.toml").write_text("seeds = 3\n[[problem]]\nmodel.command = '{{ anything }}'")
    (shop.case / "elsewhere/work/0123456789abcdef").mkdir(parents=True)
    (shop.case / "elsewhere/results.h5").write_text("")
    assert shop.build(**table, timeout=5, retries=2, keep=True).fingerprint() == first
    assert shop.build("echo 2", **table).fingerprint() != first
    assert shop.build(**table, environment={"MODE": "fast"}).fingerprint() != first
    data.write_text("2")
    assert shop.build(**table).fingerprint() != first


def test_a_moved_study_keeps_its_fingerprint(tmp_path):
    (tmp_path / "one/study").mkdir(parents=True)
    (tmp_path / "one/solve.py").write_text("print(1)")
    shutil.copy("/bin/echo", tmp_path / "one/study/solver")
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    settings = CommandSettings(command=["./solver", "../solve.py", "{{ x }}"])
    one, two = (settings.build(["x"], tmp_path / name / "study").fingerprint() for name in ("one", "two"))
    assert one == two and str(tmp_path) not in str(one)
    (tmp_path / "two/solve.py").write_text("print(2)")
    assert settings.build(["x"], tmp_path / "two/study").fingerprint() != one


def test_a_script_beside_the_study_needs_no_template(shop):
    (shop.folder / "solve.py").write_text("print(2 * {{ x }})")
    assert shop.run(command=[sys.executable, "solve.py"], template=None) == {"y": 3}


@pytest.mark.parametrize(
    ("script", "mode", "message"),
    [(b"#!/bin/sh\n", 0o644, "chmod"), (b"#!/bin/sh\r\n", 0o755, "line endings"), (b"echo 1\n", 0o755, "#!")],
)
def test_a_script_that_cannot_start_is_refused(shop, script, mode, message):
    (shop.case / "go").write_bytes(script)
    (shop.case / "go").chmod(mode)
    with pytest.raises(ModelError, match=message):
        shop.build(command=["./go", "{{ x }}"])
