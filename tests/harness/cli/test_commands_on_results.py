"""The commands that fit tables and use results, among users' own files, pipes and awkward names."""

import json
import os
import re
import shlex
import subprocess
import threading

import pandas as pd
import pytest

import harness
from harness.cli.application import application
from problems.tables import layout, read_table
from support import BIN, ROOT, pce

INPUTS = """
inputs.width = { distribution = "uniform", low = 1, high = 2 }
inputs.load = { distribution = "uniform", low = 1, high = 2 }
correlation.width.load = 0.5
"""
FIT = "fit runs.csv --inputs inputs.toml --solver ols --set degree=2 --output stress --field u_*"


def here(line):
    """In this process, which spares the imports."""
    application()(shlex.split(line), standalone_mode=False)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "étude 2").mkdir()
    monkeypatch.chdir(folder)
    (folder / "inputs.toml").write_text(INPUTS)
    here("sample inputs.toml -n 20 --out runs.csv")
    runs = pd.read_csv("runs.csv")
    field = {f"u_{x}": runs.width + x * runs.load for x in (0.25, 0.5, 1.5)}
    runs.assign(stress=2e5 * runs.width * runs.load, **field).to_csv("runs.csv", index=False)
    here(f"{FIT} --no-report")
    return folder


def test_the_commands_of_the_manual(folder):
    (folder / "runs.results").rename("study.results")
    (folder / "results").symlink_to("study.results")
    (folder / "points.csv").write_text("load,width\n1.5,1.25\n")
    (folder / "lab.csv").write_text("stress\n4.4e5\n4.5e5\n")
    for page in ("analysis", "surrogates", "calibration"):
        for line in re.search(r"```sh\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.S)[
            1
        ].splitlines():
            words = line.partition("#")[0].removeprefix("pce ")
            extra = {"report": " --no-figures --threshold stress=9e5", "calibrate": " --no-figures"}
            here(words + extra.get(words.split()[0], ""))
    predicted = pd.read_csv("predicted.csv")
    assert predicted["stress"][0] == pytest.approx(3.75e5) and predicted["u_low[2]"][0] == pytest.approx(3.5)
    assert predicted["u.position[2]"][0] == 1.5 and "u.position_low[2]" not in predicted
    for name, measured in (("lab.calibration", 4.45e5), ("results/calibration", 5e5)):
        record = json.loads((folder / name / "calibration.json").read_text())
        assert record["outputs"]["stress"]["mean"] == pytest.approx(measured, rel=0.01)
    page = (folder / "results/report.html").read_text()
    assert "misses under 0.001% of the variance" in page and "above 900000 is under 0.01%" in page


def test_measurements_under_the_headers_that_were_fitted(folder):
    (folder / "lab.csv").write_text("u_1.5,u_0.25\n3.5,1.625\n")
    posterior = harness.calibrate("runs.results", "lab.csv", 1e-4)
    assert posterior.mean == pytest.approx({"width": 1.25, "load": 1.5}, abs=1e-3)
    (folder / "lab.csv").write_text("u_0.3\n1\n")
    with pytest.raises(harness.BadInput, match=r"position of u_0\.3"):
        harness.calibrate("runs.results", "lab.csv", 1e-4)


@pytest.mark.parametrize(("command", "name"), [("export", "runs.csv"), ("report", "report.html")])
def test_a_file_of_the_user_s_is_never_replaced(folder, command, name):
    (folder / "report.html").write_text("<p>Mine</p>")
    before = {path: path.read_bytes() for path in folder.glob("*.*") if path.is_file()}
    with pytest.raises(harness.BadInput, match=f"{name} exists"):
        here(f"{command} runs.results --out .")
    assert {path: path.read_bytes() for path in folder.glob("*.*") if path.is_file()} == before


def test_an_export_replaces_the_whole_of_an_earlier_one(folder, capsys):
    here("export runs.results")
    (notes := folder / "runs.results/export/failures.csv").write_text("my notes\n")
    assert (notes.parent / "pointwise.csv").exists()
    here("export runs.results --output stress")
    assert not (notes.parent / "pointwise.csv").exists() and notes.read_text() == "my notes\n"
    here("export runs.results --show sobol")
    assert "the table is kucherenko" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "file"),
    [
        (f"{FIT.partition(' --field')[0]} --out out", "report.html"),
        ("calibrate runs.results --measured stress=4e5 --noise 5% --no-figures --out out", "samples.csv"),
    ],
)
def test_files_are_written_though_nobody_reads_the_output(folder, line, file):
    closed, pipe = os.pipe()
    os.close(closed)
    done = subprocess.run([BIN / "pce", *line.split()], stdout=pipe, stderr=subprocess.PIPE, text=True)
    os.close(pipe)
    assert not done.stderr and (folder / "out" / file).stat().st_size


def test_a_design_that_cannot_be_written_whole_is_removed(folder):
    done = pce("sample", "inputs.toml", "-n", 999, "--out", "new.csv", launcher=["prlimit", "--fsize=4000"])
    assert done.returncode == 2 and "too large" in done.stderr and not (folder / "new.csv").exists()


def test_a_table_from_a_pipe_needs_a_folder(folder):
    os.mkfifo(pipe := folder / "pipe")
    text, line = (folder / "runs.csv").read_text(), FIT.replace("runs.csv", "pipe") + " --no-report"
    with pytest.raises(harness.BadInput, match="is a pipe"):
        here(line)
    threading.Thread(target=pipe.write_text, args=[text], daemon=True).start()
    here(f"{line} --out piped")
    assert (
        harness.load_surrogate("piped", "stress").std == harness.load_surrogate("runs.results", "stress").std
    )


@pytest.mark.parametrize(
    ("line", "count", "message"),
    [("1,", 2_000_001, "2,000,000 columns"), ("x" * 999 + "\n", 9999, "begin")],
    ids=["wide", "long"],
)
def test_a_table_with_no_end_is_refused(tmp_path, monkeypatch, line, count, message):
    monkeypatch.setattr(layout, "_MAX_HEAD_CHARACTERS", 5 * 10**6)
    (tmp_path / "runs.csv").write_text(line * count)
    with pytest.raises(harness.BadInput, match=message):
        read_table(tmp_path / "runs.csv")
