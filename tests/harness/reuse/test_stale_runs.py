"""A stored run is used only while it holds."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shell_study import COMMAND, OMP, SUM, A, B, executable

import harness
from harness.reuse.spot_check import StoredRun
from harness.storage.runs import Runs
from harness.storage.store import Store
from support import BIN, finish, pce, require, start, wait_for

PYTHON = 'model.python = "model.py:model"\n' + A + B


def python_model(bench, body, top=""):
    counting = f"    print(a, file=open({str(bench.calls)!r}, 'a'), flush=True)\n"
    (bench.folder / "model.py").write_text(f"import os\n{top}\n\ndef model(a, b):\n{counting}    {body}\n")


@pytest.mark.parametrize(
    "command",
    [
        '["timeout", "60", "mysim", "{{ a }}", "{{ b }}"]',
        '["mpirun", "-n", "1", "mysim", "{{ a }}", "{{ b }}"]',
        '["./wrapper.sh", "{{ a }}", "{{ b }}"]',
    ],
)
def test_a_program_that_is_rebuilt_behind_a_launcher(bench, command, monkeypatch):
    monkeypatch.setenv("PATH", f"{bench.folder / 'bin'}:{BIN}:{os.environ['PATH']}")
    executable(bench.folder / "wrapper.sh", '#!/bin/sh\nexec nice mysim "$@"\n')
    bench.script(1, path="bin/mysim")
    problem = f"model.command = {command}\n{SUM}{A}{B}"
    assert bench.run(problem)["mean"]["sum"] == pytest.approx(2)
    bench.script(3, path="bin/mysim")
    # It is known without a check, which could miss a change in one region.
    assert bench.run(spot_check=False)["mean"]["sum"] == pytest.approx(4)
    assert "program mysim changed" in bench.said and "--runs-still-hold" in bench.said
    bench.script(1, path="bin/mysim")
    assert bench.run()["mean"]["sum"] == pytest.approx(2) and bench.paid == 1


def test_what_a_long_run_has_open_is_learnt(bench):
    (data := bench.folder / "table.dat").write_text("1")
    bench.script(f"$(cat {data})", f"exec 3< {data}; sleep 0.15")
    few = COMMAND + SUM + A + B, '[[solver]]\nname = "ols"\ndegree = 1\nsamples = 4'
    bench.run(*few)
    data.write_text("3")
    assert bench.run(spot_check=False)["mean"]["sum"] == pytest.approx(4)
    assert "file table.dat changed" in bench.said


def test_a_module_of_a_called_script(bench, tmp_path_factory):
    tools = tmp_path_factory.mktemp("tools")
    (tools / "solve.py").write_text("import sys, law\nprint(law.K * float(sys.argv[1]))")
    (tools / "law.py").write_text("K = 1")
    problem = f'model.command = ["{sys.executable}", "-BS", "{tools}/solve.py", "{{{{ a }}}}"]\n{A}'
    bench.run(problem, '[[solver]]\nname = "ols"\ndegree = 1\nsamples = 3')
    (tools / "law.py").write_text("K = 1  # a comment")
    assert bench.run(spot_check=False)["mean"]["y"] == pytest.approx(1) and not bench.said
    (tools / "law.py").write_text("K = 2")
    assert bench.run(spot_check=False)["mean"]["y"] == pytest.approx(2) and "law.py changed" in bench.said


@pytest.mark.parametrize("workers", [None, 2])
def test_a_change_that_nothing_sees_is_found_by_the_spot_check_and_can_be_undone(bench, workers, monkeypatch):
    bench.script("$K", "sleep 0.01")
    monkeypatch.setenv("K", "1")
    bench.run()
    assert bench.run()["mean"]["sum"] == pytest.approx(2) and bench.paid == 1
    monkeypatch.setenv("K", "3")
    more = COMMAND + SUM + A + B, OMP.replace("12", "20")
    table = bench.run(*more, workers=workers)
    # Two repeats show that it is no noise. The runs made beside them count for the new model.
    assert bench.paid == 22 and "So the model has changed" in bench.said
    assert (table["mean"]["sum"], table["cv_error"]["sum"]) == pytest.approx((4, 0))
    monkeypatch.setenv("K", "1")
    table = bench.run()
    assert (table["mean"]["sum"], table["cv_error"]["sum"]) == pytest.approx((2, 0)) and bench.paid == 2 + 8


def test_runs_made_beside_a_check_that_is_killed_wait_for_the_next(bench):
    bench.run()
    first = bench.calls.read_text().splitlines()[0]
    (gate := bench.folder / "gate").touch()
    # Through a variable, so that the script stays the same. It holds up the repeat alone.
    hold = executable(
        bench.folder / "hold", f'#!/bin/sh\nwhile [ "$*" = "{first}" -a -e {gate} ]; do sleep .05; done'
    )
    bench.script(1, '${HOLD:-true} "$@"; sleep 0.01')
    shutil.rmtree(bench.results)
    bench.run()
    bench.write(COMMAND + SUM + A + B, OMP.replace("12", "20"))
    running = start("run", bench.study, "--workers", 2, env={"HOLD": str(hold)})

    def waiting():
        return sum(len(runs) for one, runs in Store(bench.results).read().all_runs() if one != one.checked)

    wait_for(lambda: waiting() == 8)
    os.killpg(running.pid, 9)
    finish(running)
    assert harness.load(bench.results).empty
    assert bench.run()["runs"]["sum"] == 20 and bench.paid == 2 and waiting() == 0


def test_a_data_file_that_a_function_opens(bench):
    (data := bench.folder / "k.txt").write_text("1")
    python_model(bench, "return a + (float(open('k.txt').read()) if b > 0.5 else 1)")
    first = bench.run(PYTHON)["mean"]["y"]
    data.touch()
    assert bench.run()["mean"]["y"] == first and bench.paid == 0
    data.write_text("5")
    assert bench.run()["mean"]["y"] > first + 1 and "file k.txt changed" in bench.said
    data.write_text("1")
    assert bench.run()["mean"]["y"] == first and bench.paid == 0


def test_a_file_that_appears_and_one_that_is_excluded(bench):
    body = "try: return a + float(open('offset').read())\n"
    body += "    except OSError: return a + 0 * len(open('notes').read())"
    python_model(bench, body)
    (bench.folder / "notes").write_text("one")
    bench.run(PYTHON + 'model.exclude = ["notes"]')
    (bench.folder / "notes").write_text("two")
    bench.run()
    assert bench.paid == 0
    (bench.folder / "offset").write_text("2")
    assert bench.run()["mean"]["y"] == pytest.approx(3) and "file offset is new" in bench.said


def test_a_cache_that_the_function_writes_is_no_input(bench):
    (bench.folder / "count").write_text("0")
    python_model(
        bench,
        "n = int(open('count').read())\n    with open('count', 'w') as f: f.write(str(n + 1))\n    return a",
    )
    bench.run(PYTHON)
    bench.run(PYTHON, OMP.replace("12", "15"))
    assert bench.paid == 3


def test_a_variable_that_a_function_reads(bench, monkeypatch):
    python_model(bench, "return a * float(os.getenv('GAIN', 1)) + 0 * len(os.getenv('JOB', ''))")
    bench.run(PYTHON)
    monkeypatch.setenv("JOB", "17")
    assert bench.run()["mean"]["y"] == pytest.approx(1) and bench.paid == 1
    bench.run()
    assert bench.paid == 0
    monkeypatch.setenv("GAIN", "2")
    assert bench.run()["mean"]["y"] == pytest.approx(2)


def test_an_installed_library(bench):
    library = executable(bench.folder / "site-packages/material/__init__.py", "E = 1\n")
    python_model(bench, "return a * material.E", "import material")
    bench.write(PYTHON)
    environment = {"PYTHONPATH": str(library.parents[1]), "PYTHONDONTWRITEBYTECODE": "1"}
    pce("run", bench.study, env=environment)
    library.write_text("E = 2\n")
    assert "library material changed" in pce("run", bench.study, env=environment).stderr
    assert harness.load(bench.results)["mean"][0] == pytest.approx(2)


def test_a_shared_library_of_a_program(bench):
    require(shutil.which("cc"), "there is no C compiler")

    def build(factor):
        (bench.folder / "law.c").write_text(f"double law(double a) {{ return {factor} * a; }}")
        subprocess.run(["cc", "-shared", "-fPIC", "law.c", "-o", "liblaw.so"], cwd=bench.folder, check=True)

    build(1)
    python_model(
        bench,
        "return law(ctypes.c_double(a))",
        "import ctypes\nlaw = ctypes.CDLL('./liblaw.so').law\nlaw.restype = ctypes.c_double",
    )
    pce("run", bench.write(PYTHON))
    build(2)
    assert "file liblaw.so changed" in pce("run", bench.study).stderr
    assert harness.load(bench.results)["mean"][0] == pytest.approx(2)


@pytest.mark.parametrize("listed", ['model.files = ["k.txt"]', ""])
def test_an_edit_during_a_study_stores_no_run_of_the_new_version(bench, listed):
    (data := bench.folder / "k.txt").write_text("1")
    # The sixth run finds the file as a user has edited it. The edit is out of the audit hook's sight.
    edit = "if sum(1 for _ in open('calls')) == 6: ctypes.CDLL(None).system(b'echo 2 > k.txt')"
    python_model(bench, f"{edit}\n    return a * float(open('k.txt').read())", "import ctypes")
    with pytest.raises(harness.StudyFailed, match=r"k\.txt changed .*while the study was running"):
        bench.run(PYTHON + listed)
    data.write_text("1")
    table = bench.run()
    assert (table["mean"]["y"], table["cv_error"]["y"], bench.paid) == pytest.approx((1, 0, 12 - 5))


def test_a_function_works_in_the_folder_of_its_study(bench, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(other := tmp_path_factory.mktemp("other"))
    (other / "k.txt").write_text("1")
    (bench.folder / "k.txt").write_text("2")
    python_model(bench, "return a * float(open('k.txt').read())")
    assert bench.run(PYTHON + 'model.files = ["k.txt"]')["mean"]["y"] == pytest.approx(2)
    assert os.path.samefile(".", other)  # noqa: PTH121


def test_a_solvers_own_toml_file_is_copied(bench):
    (bench.folder / "case/solver.toml").write_text('[problem]\nname = "beam"\nmodel = "linear"\nk = 3\n')
    bench.script("$(sed -n 's/k = //p' solver.toml)")
    assert bench.run()["mean"]["sum"] == pytest.approx(4)


def test_the_order_of_the_inputs_matters_to_a_function_of_one_array(bench):
    (bench.folder / "model.py").write_text("def model(x):\n    return x[0]")
    assert bench.run(PYTHON)["mean"]["y"] == pytest.approx(1)
    assert bench.run(PYTHON.replace(A + B, B + A))["mean"]["y"] == pytest.approx(0.5)


def test_a_noisy_model_is_judged_with_its_noise(bench, monkeypatch):
    bench.script("$K + 0.01 * $(sed -n '$=' " + str(bench.calls) + " | awk '{ print sin(99 * $1 ^ 2) }') + 0")
    monkeypatch.setenv("K", "1")
    first = bench.run()["mean"]["sum"]
    assert bench.run()["mean"]["sum"] == first and 3 <= bench.paid <= 8 and not bench.said
    monkeypatch.setenv("K", "1.5")
    assert bench.run()["mean"]["sum"] == pytest.approx(first + 0.5, abs=0.02)


def test_a_stored_run_that_fails_now_stops_the_study_unless_the_check_is_skipped(bench, monkeypatch):
    bench.script(1, 'test -z "$DOWN"')
    bench.run()
    monkeypatch.setenv("DOWN", "1")
    done = pce("run", bench.study, env={"DOWN": "1"})
    assert done.returncode == 1 and "--no-spot-check" in done.stderr and "mean" not in done.stdout
    assert (
        bench.run(COMMAND + SUM + A + B + "model.spot_check = false")["runs"]["sum"] == 12 and not bench.paid
    )


def judged(shift, rng):
    stored = StoredRun.of(Runs(np.arange(9), np.zeros((9, 1)), {"y": rng.normal(size=9)}, np.ones(9), {}), 0)
    repeats = []
    while True:
        repeats.append({"y": shift + rng.normal(size=1)})
        if verdict := stored.verdict(repeats, {}):
            return bool(verdict.difference), len(repeats)


def test_false_alarms_are_rare_and_a_shift_of_ten_stds_is_found():
    rng = np.random.default_rng(0)
    alarms, repeats = np.mean([judged(0, rng) for _ in range(2000)], axis=0)
    assert alarms < 0.003 and repeats < 3.5
    assert np.mean([judged(10, rng)[0] for _ in range(300)]) > 0.98


@given(st.floats(1e-200, 1e200), st.floats(-3, 3))
def test_the_verdict_does_not_depend_on_the_units(unit, mean):
    y = unit * (mean + np.linspace(-1, 1, 5))
    stored = StoredRun.of(Runs(np.arange(5), np.zeros((5, 1)), {"y": y}, np.ones(5), {}), 0)
    assert not stored.verdict([{"y": y[:1] + 1e-6 * unit}], {}).difference
    assert stored.verdict([{"y": y[:1] + 1e-2 * unit}] * 2, {}).difference
