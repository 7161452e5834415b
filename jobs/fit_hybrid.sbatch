#!/bin/bash
# A fit with several OpenMP threads in each rank: fewer messages, and fewer copies of wide rows.
# One rank per NUMA domain is a good start.
#   sbatch jobs/fit_hybrid.sbatch gp train.csv --optimize --model m.h5
#SBATCH --job-name=mercer-hybrid
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --hint=nomultithread
#SBATCH --cpus-per-task=8
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=01:00:00
set -euo pipefail
export MERCER_ONE_JOB=1
: "${1:?give the command and its arguments, such as: krr train.csv --model m.h5}"

export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
# Since SLURM 22.05, srun does not inherit --cpus-per-task.
srun --kill-on-bad-exit=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    "${MERCER:-mercer}" "$1" --report "mercer-$SLURM_JOB_ID.json" "${@:2}"
