#!/bin/bash
#SBATCH --job-name=pce-study
#SBATCH --ntasks=1
#SBATCH --array=0-9
#SBATCH --output=slurm-%A_%a.out
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@1440
#SBATCH --time=04:00:00

study=study.toml
out=study.results
shards=10  # Keep this the same when only some of the array's tasks are sent again.
patience=1410  # Seconds for the runs under way once the signal comes; less than --signal gives.
requeues=20

pce run "$study" --out "$out" --shard "$SLURM_ARRAY_TASK_ID/$shards" &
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
        scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
    fi
fi
exit $status
