#!/bin/bash
# A parameter sweep as a job array: task N adds the Nth line of a file to the command, and writes
# sweep-JOB/N.json. Lines hold options, with quotes as in a shell, but nothing is expanded:
#   --kernel 'matern(nu=2.5, l=1)' --lambda 0.01
#   sbatch --array="1-$(grep -c '' grid.txt)" jobs/sweep.sbatch grid.txt krr train.csv --holdout 0.2
#SBATCH --job-name=mercer-sweep
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=8
#SBATCH --hint=nomultithread
#SBATCH --mem=16G
#SBATCH --time=00:30:00
set -euo pipefail
export MERCER_ONE_JOB=1
: "${2:?give the file of options, then the command and its arguments}"
task=${SLURM_ARRAY_TASK_ID:?submit this with --array=1-LINES}

line=$(awk -v task="$task" 'NR == task { sub(/\r$/, ""); print }' <"$1")
if [[ -z ${line//[[:space:]]/} ]]; then
    echo "$1 has no options on line $task; tasks count from 1" >&2
    exit 2
fi
words=$(xargs printf '%s\n' <<<"$line")
mapfile -t options <<<"$words"

results=sweep-$SLURM_ARRAY_JOB_ID
mkdir -p "$results"
export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}
srun --kill-on-bad-exit=1 --cpus-per-task="$OMP_NUM_THREADS" "${MERCER:-mercer}" "$2" \
    --report "$results/$task.json" "${@:3}" "${options[@]}"
