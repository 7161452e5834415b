#!/bin/bash
# A fit that outlasts the time limit: five minutes ahead of it, the fit saves its progress, and the
# job puts itself back in the queue. It also resumes after preemption or the loss of a node.
#   sbatch jobs/requeue.sbatch krr train.csv --solver cholesky --model m.h5
#SBATCH --job-name=mercer-requeue
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=32
#SBATCH --hint=nomultithread
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
export MERCER_ONE_JOB=1
: "${1:?give the command and its arguments, such as: krr train.csv --model m.h5}"
most_restarts=${MERCER_RESTARTS:-20}

# --kill-on-bad-exit would kill the slower ranks as the first exits 75, and report the kill instead.
export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}
status=0
srun --kill-on-bad-exit=0 --wait=60 --cpus-per-task="$OMP_NUM_THREADS" "${MERCER:-mercer}" "$1" \
    --checkpoint "mercer-$SLURM_JOB_ID.checkpoint" --report "mercer-$SLURM_JOB_ID.json" "${@:2}" ||
    status=$?

if ((status == 75 && ${SLURM_RESTART_COUNT:-0} < most_restarts)); then
    scontrol requeue "$SLURM_JOB_ID"
elif ((status == 75)); then
    echo "Not requeued after $most_restarts restarts; the checkpoint is kept." >&2
fi
exit "$status"
