#!/usr/bin/env bash
# scripts/slurm.sh COMMAND [ARGUMENT...]
# Runs a command beside a real SLURM of one node with four cores, and stops SLURM again. Everything
# lives in network and process namespaces of its own, which hold only a loopback device, so no
# cluster can be reached and no process outlives the command. Exits 77 where it cannot run.
set -euo pipefail
source "$(dirname "$0")/namespaces.sh"
enter_namespaces "munged mungekey slurmctld slurmd sbatch" "$@"

mungekey --create --keyfile "$folder/munge.key"
munged --foreground --key-file "$folder/munge.key" --socket "$folder/munge.socket" \
    --pid-file "$folder/munge.pid" --seed-file "$folder/munge.seed" 2>"$folder/munge.log" &

export SLURM_CONF=$folder/slurm.conf MERCER_TEST_SLURM=1
mkdir "$folder/state" "$folder/spool"
cat >"$SLURM_CONF" <<END
ClusterName=mercer
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
# A requeued job waits for its credential to expire.
AuthInfo=socket=$folder/munge.socket,cred_expire=5
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
# PMIx names its folder by job number, and those start afresh here.
TmpFS=$folder
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=${MERCER_SLURM_MPI:-pmix}
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1
# The node claims these CPUs and this memory whatever the machine has.
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 Sockets=1 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=16000 Gres=gpu:2
GresTypes=gpu
PartitionName=test Nodes=localhost Default=YES State=UP
END
# SLURM wants a file for each GPU, and any device will do.
printf 'Name=gpu File=%s\n' /dev/zero /dev/full >"$folder/gres.conf"

wait_until "munge" test -S "$folder/munge.socket"
slurmctld -D -c >"$folder/slurmctld.log" 2>&1 &
slurmd -D >"$folder/slurmd.log" 2>&1 &
node_is_idle() { [[ $(sinfo --noheader --format %T 2>/dev/null) == idle ]]; }
wait_until "SLURM" node_is_idle
"$@"
