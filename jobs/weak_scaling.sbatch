#!/bin/bash
# Weak scaling: --rows on one rank, and more on 2, 4, ... so that memory per rank stays the same.
# The folder weak-JOB receives the reports, a table and plots. Arguments go to scaling.py.
#   sbatch jobs/weak_scaling.sbatch --rows 10000
#SBATCH --job-name=mercer-weak
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=32
#SBATCH --hint=nomultithread
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=02:00:00
set -euo pipefail
export MERCER_ONE_JOB=1

python3 "${MERCER_SCALING:-scripts/scaling.py}" weak --out "weak-$SLURM_JOB_ID" \
    --threads "${SLURM_CPUS_PER_TASK:-1}" "$@"
