#!/bin/bash
# A fit with a GPU for each rank. Iterative solvers share their products among the GPUs. A
# factorisation or a dense eigenproblem needs `sbatch --ntasks-per-node=1` to run on one.
#   sbatch jobs/fit_gpu.sbatch krr train.csv --lambda 0.01 --model m.h5
#SBATCH --job-name=mercer-gpu
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-task=1
#SBATCH --hint=nomultithread
#SBATCH --cpus-per-task=8
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=01:00:00
set -euo pipefail
export MERCER_ONE_JOB=1
: "${1:?give the command and its arguments, such as: krr train.csv --model m.h5}"

# Load your site's CUDA module here, or set CUDA_HOME.
export OMP_NUM_THREADS=$SLURM_CPUS_PER_TASK
srun --kill-on-bad-exit=1 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    "${MERCER:-mercer}" "$1" --device gpu --report "mercer-$SLURM_JOB_ID.json" "${@:2}"
