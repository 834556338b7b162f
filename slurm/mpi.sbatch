#!/bin/bash
#SBATCH --job-name=pce-study
#SBATCH --ntasks=32
#SBATCH --output=slurm-%j.out
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@1440
#SBATCH --time=04:00:00

study=study.toml
out=study.results
patience=1410  # Seconds for the runs under way once the signal comes; less than --signal gives.
requeues=20

# MPICH names its shared memory after the job step, and can hang on what a killed attempt left there.
# A requeued job counts its steps from 0 again, so move past the numbers that were used.
for _ in $(seq "${SLURM_RESTART_COUNT:-0}"); do srun --nodes=1 --ntasks=1 true; done

export SLURM_KILL_BAD_EXIT=1  # Or the other ranks would wait for ever for one that has died.
srun --mpi=pmi2 pce run "$study" --out "$out" &
run=$!

# Near the wall time: start no more runs, let those under way finish, and queue again.
timer=
drain() {
    kill -USR1 $run
    (sleep $patience && kill -TERM $run) &
    timer=$!
}
trap drain USR1
trap 'kill -TERM $run; requeues=0' TERM

# A signal ends `wait` early.
while wait $run; status=$?; kill -0 $run 2>/dev/null; do :; done

if [ -n "$timer" ]; then
    kill $timer 2>/dev/null
    if [ $status -ne 0 ] && [ "${SLURM_RESTART_COUNT:-0}" -lt $requeues ]; then
        scontrol requeue "$SLURM_JOB_ID"
    fi
fi
exit $status
