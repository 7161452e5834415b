#!/bin/bash
# A fit with one MPI rank per core.
#   sbatch jobs/fit_mpi.sbatch krr train.csv --model m.h5
#SBATCH --job-name=mercer-mpi
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=32
#SBATCH --hint=nomultithread
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=01:00:00
set -euo pipefail
export MERCER_ONE_JOB=1
: "${1:?give the command and its arguments, such as: krr train.csv --model m.h5}"

export OMP_NUM_THREADS=1
srun --kill-on-bad-exit=1 "${MERCER:-mercer}" "$1" --report "mercer-$SLURM_JOB_ID.json" "${@:2}"
