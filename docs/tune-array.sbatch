#!/bin/bash
#SBATCH --job-name=tuitune
#SBATCH --array=0-7
#SBATCH --requeue
#SBATCH --open-mode=append

# A requeued task runs this again, and goes on from its shard's file.
exec tuitune tune --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" "$@"
