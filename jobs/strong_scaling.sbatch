#!/bin/bash
# Strong scaling: one problem on 1, 2, 4, ... ranks, up to the whole allocation.
# The folder strong-JOB receives the reports, a table and plots. Arguments go to scaling.py.
#   sbatch jobs/strong_scaling.sbatch --rows 40000
#SBATCH --job-name=mercer-strong
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=32
#SBATCH --hint=nomultithread
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=02:00:00
set -euo pipefail
export MERCER_ONE_JOB=1

python3 "${MERCER_SCALING:-scripts/scaling.py}" strong --out "strong-$SLURM_JOB_ID" \
    --threads "${SLURM_CPUS_PER_TASK:-1}" "$@"
