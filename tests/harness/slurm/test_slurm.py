import re
import shutil
import subprocess
import time

import h5py
import pytest
from counted_study import calls, counted_study, hold_after
from mpi_libraries import NO_MPI, OPEN_MPI
from slurm_cluster import running_cluster

from harness.slurm.scripts import examples, task_list
from harness.storage.result_rows import result_rows
from harness.storage.store import Store
from support import ROOT, assert_same, pce, records, require, wait_for, write

pytestmark = pytest.mark.xdist_group("slurm")


@pytest.fixture(scope="module")
def cluster():
    with running_cluster() as running:
        yield running


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    return records(counted_study(tmp_path_factory.mktemp("serial")))


def submit(cluster, study, *options, env=None):
    done = pce("submit", study, *options, launcher=cluster.launcher, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout, re.findall(r"Submitted \w+ (\d+)", done.stdout)


def merged(folder):
    store = Store(folder / "study.results")
    assert not list(store.journal.glob("*.h5")) and h5py.is_hdf5(store.results)
    return result_rows(store.read())


def test_array_with_a_cancelled_task(cluster, serial, tmp_path):
    folder = tmp_path / "it's 100%j é $(x)"
    study, gate = counted_study(folder), hold_after(folder, 12)
    said, (array, merge) = submit(cluster, study, "--array", 8, "--partition", "debug", "--time", "10")
    assert "tasks 0-2 of 3 shards" in said
    wait_for(
        lambda: calls(folder, "started").total() - calls(folder).total() == 3 and calls(folder).total() >= 10
    )
    cluster("scancel", f"{array}_1", check=True)
    wait_for(lambda: cluster.field(f"{array}_1", "JobState") == "CANCELLED")
    gate.unlink()
    cluster.wait()
    assert "Unfinished shards of 3: 1" in (folder / f"study.results/slurm/{merge}.out").read_text()

    said, (_, merge) = submit(cluster, study, "--array", 8)
    assert "tasks 1 of 3 shards" in said
    cluster.wait()
    assert cluster.field(merge, "JobState") == "COMPLETED"
    assert_same(merged(folder), serial)
    assert max(calls(folder).values()) == 1
    assert "nothing is submitted" in submit(cluster, study, "--array", 8)[0]


def test_mpi_job_that_is_cancelled_then_drained_and_requeued(cluster, serial, tmp_path):
    study, gate = counted_study(tmp_path), hold_after(tmp_path, 10)

    def two_more_runs_are_held(before):
        return lambda: (
            (started := calls(tmp_path, "started").total()) >= 12 + before
            and started - calls(tmp_path).total() == 2 + before
        )

    _, (job,) = submit(cluster, study, "--ranks", 3)
    wait_for(two_more_runs_are_held(0))
    cluster("scancel", job, check=True)
    cluster.wait()

    _, (job,) = submit(cluster, study, "--ranks", 3, "--time", "20:00")
    wait_for(two_more_runs_are_held(2))
    # The signal that SLURM itself sends near the wall time.
    cluster("scancel", "--batch", "--signal=USR1", job, check=True)
    log = tmp_path / f"study.results/slurm/{job}.out"
    wait_for(lambda: "SIGUSR1" in log.read_text())
    gate.unlink()
    wait_for(lambda: cluster.field(job, "JobState") == "PENDING")
    assert calls(tmp_path, "started").total() - calls(tmp_path).total() == 2
    assert len(result_rows(Store(tmp_path / "study.results").read())) < len(serial)
    # A requeued job would otherwise wait two minutes. Restarted at once, it can fail before its script runs.
    time.sleep(5)
    cluster("scontrol", "update", f"JobId={job}", "StartTime=now", check=True)
    cluster.wait()
    assert (cluster.field(job, "JobState"), cluster.field(job, "Restarts")) == ("COMPLETED", "1")
    assert_same(merged(tmp_path), serial)
    assert max(calls(tmp_path).values()) == 1


def test_a_study_sent_twice_under_open_mpi_pays_for_each_run_once(cluster, serial, tmp_path):
    require(shutil.which("mpirun.openmpi"), "no Open MPI: install openmpi-bin")
    require(cluster("srun", "--mpi=pmix", "true").returncode == 0, "SLURM has no PMIx: install libpmix-dev")
    study, gate = counted_study(tmp_path), hold_after(tmp_path, 0)
    _, (first,) = submit(cluster, study, "--ranks", 3, env=OPEN_MPI)
    said, (array, merge) = submit(cluster, study, "--array", 2)
    assert f"starts when {first} has ended" in said
    wait_for(lambda: calls(tmp_path, "started").total() == 2)
    assert cluster.field(array, "Reason") == "Dependency"
    gate.unlink()
    cluster.wait()
    assert cluster.field(first, "JobState") == cluster.field(merge, "JobState") == "COMPLETED"
    assert_same(merged(tmp_path), serial)
    assert max(calls(tmp_path).values()) == 1


@pytest.mark.parametrize("library", [{}, OPEN_MPI], ids=["MPICH", "Open MPI"])
def test_a_model_that_starts_mpi_has_a_world_of_its_own(library, cluster, tmp_path):
    require(not library or cluster("srun", "--mpi=pmix", "true").returncode == 0, "SLURM has no PMIx")
    model = """
import os
os.environ["OMPI_MCA_ess_singleton_isolated"] = "1"  # Its daemon would need a network.
from mpi4py import MPI
def model(x):
    return x + MPI.COMM_WORLD.allreduce(1)
"""
    text = """
        [[problem]]
        model.python = "model.py:model"
        inputs.x = { distribution = "normal", mean = 0, std = 1 }
        [[solver]]
        name = "omp"
        samples = 8
    """
    submit(cluster, write(tmp_path, model=model, study=text), "--ranks", 3, env=library)
    cluster.wait()
    assert [record["mean"] for record in merged(tmp_path)] == [pytest.approx(1)]


def test_the_jobs_modules_decide_the_launcher(tmp_path):
    require(shutil.which("mpirun.openmpi"), "no Open MPI: install openmpi-bin")
    (tmp_path / ".bash_profile").write_text(
        f"""
        echo Welcome
        module() {{
            [ "$2" = openmpi ] || {{ echo "unknown module $2" >&2; return 1; }}
            export MPI4PY_LIBMPI={OPEN_MPI["MPI4PY_LIBMPI"]}
        }}
        """
    )
    study, home = counted_study(tmp_path), {"HOME": str(tmp_path)}
    assert "\nsrun --mpi=pmi2 " in pce("submit", study, "--print", env=home).stdout
    assert "\nsrun --mpi=pmix " in pce("submit", study, "--print", "--module", "openmpi", env=home).stdout
    done = pce("submit", study, "--print", "--module", "opnmpi", env=home)
    assert done.returncode == 2 and "unknown module opnmpi" in done.stderr


def test_without_an_mpi_library_only_jobs_of_one_rank_are_written(tmp_path):
    study = counted_study(tmp_path)
    done = pce("submit", study, "--print", env=NO_MPI)
    assert done.returncode == 2 and "no MPI library" in done.stderr and "Traceback" not in done.stderr
    assert "#SBATCH --array=0-1\n" in pce("submit", study, "--print", "--array", 2, env=NO_MPI).stdout


def test_srun_without_mpi_is_refused_with_the_remedy(cluster, tmp_path):
    done = pce("run", counted_study(tmp_path), launcher=[*cluster.launcher, "srun", "--mpi=none", "-n", "2"])
    assert done.returncode == 2 and "srun --mpi=pmi2" in done.stderr
    assert not calls(tmp_path)


def test_a_refusal_by_slurm_is_passed_on(cluster, tmp_path):
    done = pce("submit", counted_study(tmp_path), "--partition", "absent", launcher=cluster.launcher)
    assert done.returncode == 1 and "invalid partition" in done.stderr and "Traceback" not in done.stderr


def test_the_printed_script_has_the_sites_options_as_text(tmp_path):
    top = """
    [slurm]
    account = "a;b"
    modules = ["gcc/13 $(touch x)"]
    options = ["--mem 4G"]
    launcher = "mpirun --bind-to none"
    """
    done = pce("submit", counted_study(tmp_path, top), "--print", "--time", "2:00:00", "--ranks", 16)
    lines = done.stdout.splitlines()
    expected = ["--account='a;b'", "--mem 4G", "--ntasks=16", "--time=2:00:00", "--signal=B:USR1@720"]
    assert {f"#SBATCH {option}" for option in expected} <= set(lines)
    assert "module load gcc/13 '$(touch' 'x)' || exit 2" in lines
    assert any(line.startswith("mpirun --bind-to none ") for line in lines)
    subprocess.run(["bash", "-n"], input=done.stdout, text=True, check=True)
    assert not (tmp_path / "study.results").exists()


def test_the_scripts_for_hand_editing_come_from_the_templates():
    assert {path.name: path.read_text() for path in (ROOT / "slurm").glob("*.sbatch")} == examples()
    assert task_list([0, 1, 2, 5, 7, 8]) == "0-2,5,7-8"
