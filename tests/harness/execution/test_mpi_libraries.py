import shutil

from counted_study import calls, counted_study
from mpi_libraries import NO_MPI, OPEN_MPI

from support import assert_same, mpirun, pce, records, require


def test_open_mpi_gives_the_results_of_a_pool_with_no_mpi_library(tmp_path):
    launcher = shutil.which("mpirun.openmpi")
    require(launcher, "no Open MPI: install openmpi-bin")
    ranks = [launcher, "--allow-run-as-root", "--oversubscribe", "-n", "3"]
    assert_same(
        records(counted_study(tmp_path / "ranks"), launcher=ranks, env=OPEN_MPI),
        records(counted_study(tmp_path / "pool"), "--workers", 2, env=NO_MPI),
    )
    assert calls(tmp_path / "ranks") == calls(tmp_path / "pool")


def test_ranks_with_no_mpi_library_run_nothing_and_say_what_to_do(tmp_path):
    done = pce("run", counted_study(tmp_path), launcher=mpirun(2), env=NO_MPI)
    assert done.returncode == 2 and "libabsent.so" in done.stderr and "pip install mpich" in done.stderr
    assert "Traceback" not in done.stderr and not calls(tmp_path)
