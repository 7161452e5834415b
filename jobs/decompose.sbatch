#!/bin/bash
# The Mercer decomposition of a kernel on a table. The folder mercer-JOB receives the eigenvalues
# (in report.json), the features of every row, a picture, and a model for new rows.
#   sbatch jobs/decompose.sbatch points.csv --kernel 'rbf(l=2)' --components 50
#SBATCH --job-name=mercer-eigen
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=32
#SBATCH --hint=nomultithread
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=01:00:00
set -euo pipefail
export MERCER_ONE_JOB=1
: "${1:?give the table and any options of mercer eigen}"

results=mercer-$SLURM_JOB_ID
mkdir -p "$results"
export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}
srun --kill-on-bad-exit=1 --cpus-per-task="$OMP_NUM_THREADS" "${MERCER:-mercer}" eigen \
    --report "$results/report.json" --out "$results/features.csv" --plot "$results/eigen.svg" \
    --model "$results/model.h5" "$@"
