#!/bin/bash
#SBATCH --job-name=pce-study-merge
#SBATCH --output=slurm-%j.out
#SBATCH --time=04:00:00
#SBATCH --nodes=1
#SBATCH --ntasks=1

# Send this with --dependency=afterany:ARRAY_JOB_ID. With afterok, one failed task would hold it for ever.
pce merge study.results
