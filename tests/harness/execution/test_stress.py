"""Bad luck: each case must end in a clear message or a recorded failure."""

import io
import os
import pickle
import signal
import subprocess
from contextlib import suppress

import numpy as np
import pytest

import harness
from harness.cli import terminal
from harness.storage.store import Store
from harness.study.reader import read_study
from support import BIN, finish, mpirun, pce, records, start, wait_for, write

ISHIGAMI = '[[problem]]\nname = "ishigami"\n'
SMALL = f'{ISHIGAMI}[[solver]]\nname = "omp"\nsamples = 30\n'
MODEL = """
import os, pathlib
here = pathlib.Path(__file__).parent
def model(x, w):
    if x > {}:
        (here / "reached").touch()
        {}
    with open(here / "calls", "a") as calls:
        print(x, file=calls)
    return [x, x + w]
"""
STUDY = """
[[problem]]
model.python = "model.py:model"
inputs.x = { distribution = "uniform", low = 0, high = 1 }
inputs.w = { distribution = "uniform", low = 0, high = 1 }
[[solver]]
name = "omp"
samples = 7
"""
OVERSIZED = {
    "a huge number": (f"validation = 0x{'f' * 6000}\n{ISHIGAMI}", "validation: the number is too large"),
    "deep lists": ("seeds = " + "[" * 100_000, "nested more than 32 deep"),
    "deep tables": (f"{ISHIGAMI}label{'.a' * 50} = 1", "label.a.a.a: .*nested more than 32 deep"),
    "an endless key": (f"seeds{'.a' * 100_000} = 1", "nested more than 32 deep"),
    "a long word": (f'design = "{"a" * 10**6}"\n{ISHIGAMI}', "unknown design"),
    "a long list": (f"validation = {list(range(10_000))}\n{ISHIGAMI}", "valid integer"),
    "a NUL": (STUDY.replace(":model", "\\u0000:model"), "model.python: .*NUL"),
    "many problems": (f'[[problem]]\nname = "beam"\ndimension = {list(range(1000, 2000))}', "inputs in all"),
    "validation": ('validation = 1000000\n[[problem]]\nname = "beam"\ndimension = 1000', "too many to store"),
}


def unlucky_study(folder, mishap, above=0.875):
    """One of every eight Sobol points meets the mishap."""
    return write(folder, model=MODEL.format(above, mishap), study=STUDY)


def assert_each_run_was_paid_once(folder):
    calls = (folder / "calls").read_text().split()
    assert len(calls) == len(set(calls)) == 7


@pytest.mark.parametrize("case", OVERSIZED)
def test_an_oversized_study_is_refused_briefly(case, tmp_path):
    text, told = OVERSIZED[case]
    with pytest.raises(harness.BadInput, match=told) as refusal:
        read_study(write(tmp_path, study=text))
    assert len(str(refusal.value)) < 500


def test_a_file_without_end_is_refused():
    with pytest.raises(harness.BadInput, match="over the limit"):
        harness.run("/dev/zero")


def test_fields_beyond_the_memory_are_a_clear_error(tmp_path):
    model = "import numpy as np\ndef model(x, w): return np.full(10**6, x)"
    study = write(tmp_path, model=model, study=STUDY.replace("= 7", "= 5000"))
    done = pce("run", study, launcher=["prlimit", f"--as={4 * 10**9}"], env={"OMP_NUM_THREADS": "1"})
    assert done.returncode == 1 and done.stderr.startswith("error: out of memory")


def test_a_model_that_ends_the_process_with_status_0_is_a_failed_run(tmp_path):
    done = pce("run", unlucky_study(tmp_path, "os._exit(0)"))
    assert done.returncode == 0 and "crashed: the model ended its process with exit status 0" in done.stdout
    assert_each_run_was_paid_once(tmp_path)


def test_a_check_that_the_model_cuts_short_does_not_pass(tmp_path):
    done = pce("check", unlucky_study(tmp_path, "os._exit(0)", above=0))
    assert done.returncode == 1 and "ended abruptly with exit status 0" in done.stderr


def test_a_rank_that_is_killed_says_how_to_go_on(tmp_path):
    study = unlucky_study(tmp_path, "os.kill(os.getpid(), 9)")
    study.write_text(STUDY.replace("inputs.x", "model.in_rank = true\ninputs.x"))
    done = pce("run", study, launcher=mpirun(2))
    assert done.returncode and "lack of memory. All finished runs are saved" in done.stderr


def test_a_crash_under_mpi_spares_the_runs_of_the_other_ranks(tmp_path):
    model = """
import os, pathlib, time
here = pathlib.Path(__file__).parent
def model(x, w):
    if x > 0.75:
        (here / "crashed").touch()
        os.abort()
    with open(here / "calls", "a") as calls:
        print(x, file=calls)
    while not (here / "crashed").exists():
        time.sleep(0.05)
    time.sleep(0.5)
    return x + w
"""
    study = write(tmp_path, model=model, study=STUDY.replace("= 7", "= 4"))
    (record,) = records(study, launcher=mpirun(5))
    calls = (tmp_path / "calls").read_text().split()
    assert record["failed_runs"] > 0 and len(calls) == len(set(calls)) == 4


def test_a_crash_in_a_large_monte_carlo_block_spares_the_mpi_job(tmp_path):
    model = """
import os, pathlib
def model(x, w):
    if not (mark := pathlib.Path(__file__).with_name("crashed")).exists():
        mark.touch()
        os.abort()
    return x + w
"""
    text = STUDY.replace("inputs.x", "model.vectorised = true\ninputs.x").replace("omp", "monte_carlo")
    (record,) = records(
        write(tmp_path, model=model, study=text.replace("= 7", "= 200000")), launcher=mpirun(2)
    )
    assert (tmp_path / "crashed").exists() and record["mean"] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("ranks", "workers"), [(1, 1), (1, 2), (2, 1)])
def test_a_models_open_files_are_flushed(ranks, workers, tmp_path):
    model = "log = open(__file__ + '.log', 'a')\ndef model(x, w):\n    print(x, file=log)\n    return x + w"
    records(write(tmp_path, model=model, study=STUDY), "--workers", workers, launcher=mpirun(ranks))
    assert len((tmp_path / "model.py.log").read_text().split()) == 7


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_thread_that_the_model_leaves_running_does_not_hold_up_the_end(ranks, tmp_path):
    endless = "import threading\nthreading.Thread(target=threading.Event().wait).start()"
    study = write(tmp_path, model=endless + MODEL.format(1, "pass"), study=STUDY)
    done = finish(start("run", study, launcher=mpirun(ranks)), timeout=60)
    assert done.returncode == 0 and "left a thread running" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_model_that_hangs_in_compiled_code_can_be_stopped(number, tmp_path):
    study = unlucky_study(tmp_path, '(here / "mended").exists() or sum(range(10**14))')
    process = start("run", study)
    wait_for((tmp_path / "reached").exists)
    process.send_signal(number)
    # This waits for every process that holds the pipes.
    done = finish(process, timeout=60)
    assert number == signal.SIGKILL or (done.returncode == 1 and "stopped by SIGINT" in done.stderr)
    (tmp_path / "mended").touch()
    assert harness.run(study)["failed_runs"].tolist() == [0]
    assert_each_run_was_paid_once(tmp_path)


@pytest.mark.parametrize(
    "error", ["BaseException()", "MemoryError()", "type('Odd', (Exception,), {'__str__': None})()"]
)
def test_an_odd_exception_is_a_failed_run(error, tmp_path):
    assert harness.run(unlucky_study(tmp_path, f"raise {error}"))["failed_runs"].tolist() == [1]


@pytest.mark.parametrize(
    ("redirection", "told"),
    [("| true", ""), (">&- <&- 2>&-", ""), (">/dev/full", "error: No space left on device\n")],
)
def test_results_are_saved_when_nobody_reads_the_output(redirection, told, tmp_path):
    write(tmp_path, study=SMALL)
    command = ["sh", "-c", f'"$0" run study.toml {redirection}', BIN / "pce"]
    assert subprocess.run(command, cwd=tmp_path, text=True, capture_output=True).stderr == told
    assert harness.load(tmp_path / "study.results")["runs"].tolist() == [30]


def test_spaces_and_accents_in_an_ascii_locale(tmp_path):
    folder, plain = tmp_path / "é ü & 日本", {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    folder.mkdir()
    assert records(unlucky_study(folder, "pass"), env=plain)[0]["runs"] == 7
    done = pce("merge", folder / "study.results", env=plain)
    assert done.returncode == 0 and "Results are in" in done.stdout


@pytest.mark.parametrize("place", ["results.h5", "journal/part.h5"])
@pytest.mark.parametrize("damaged", ["a run", "a result", "the plan"])
def test_one_flipped_bit_is_named_and_gives_no_wrong_number(damaged, place, tmp_path):
    mean = harness.run(write(tmp_path, study=SMALL), tmp_path)["mean"][0]
    y = next(Store(tmp_path).read().all_runs())[1].values["y"]
    image = bytearray((tmp_path / "results.h5").read_bytes())
    sought = {"a run": y.tobytes(), "a result": mean.tobytes(), "the plan": b'"fingerprint"'}[damaged]
    image[image.index(sought) + 1] ^= 1
    (tmp_path / place).write_bytes(image)
    with pytest.raises(harness.BadInput, match=f"{place} is damaged"):
        harness.load(tmp_path)


def test_a_flipped_bit_anywhere_is_named_or_harmless(tmp_path):
    harness.run(write(tmp_path, study=SMALL), tmp_path)
    path, rng = tmp_path / "results.h5", np.random.default_rng(0)
    whole, intact = path.read_bytes(), pickle.dumps(Store(tmp_path).read())
    for place, bit in rng.integers([len(whole), 8], size=(150, 2)).tolist():
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1 << bit]) + whole[place + 1 :])
        with suppress(harness.BadInput):
            assert pickle.dumps(Store(tmp_path).read()) == intact


def test_folders_that_cannot_be_written_or_read(tmp_path):
    powerless = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    study, out = unlucky_study(tmp_path, "pass"), tmp_path / "study.results"
    out.mkdir(0o555)
    done = pce("run", study, launcher=powerless)
    assert done.returncode == 1 and "cannot write in" in done.stderr and not (tmp_path / "calls").exists()
    out.chmod(0o755)
    (out / "journal").mkdir(0o333)
    done = pce("run", study, launcher=powerless)
    (out / "journal").chmod(0o755)
    assert done.returncode == 2 and "cannot read" in done.stderr and not (tmp_path / "calls").exists()


def test_status_names_the_latest_slurm_log_of_an_unfinished_study(tmp_path):
    harness.run(write(tmp_path, study=f"seeds = 2\n{SMALL}"), shard=(0, 2))
    logs = tmp_path / "study.results/slurm"
    logs.mkdir()
    for moment, name in enumerate(["9.out", "10.out", "submitted"]):
        (logs / name).touch()
        os.utime(logs / name, (moment, moment))
    assert f"The latest SLURM log is {logs / '10.out'}" in pce("status", logs.parent).stdout


def test_open_mpi_s_pseudo_terminal_gets_no_escape_codes(monkeypatch):
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "2")
    log = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})()
    terminal.console(log).print("word " * 30 + "end", style="yellow")
    assert log.getvalue() == "word " * 30 + "end\n"
