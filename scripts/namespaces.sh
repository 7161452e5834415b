# shellcheck shell=bash
# Sourced by slurm.sh and hosts.sh, which build a small cluster that leaves nothing behind.

PATH=$PATH:/usr/sbin:/sbin

skip() {
    echo "Skipped: $*" >&2
    exit 77
}

# enter_namespaces PROGRAMS [ARGUMENT...]: starts the script again as the first process of new
# namespaces, with an empty `folder`. When it ends, or after MERCER_CLUSTER_SECONDS, the kernel
# removes their processes, devices and mounts.
enter_namespaces() {
    local program isolate=(unshare --net --uts --pid --mount-proc --fork --kill-child)
    (($# > 1)) || { echo "usage: $0 COMMAND [ARGUMENT...]" >&2 && exit 2; }
    if (($$ != 1)) || [[ -z ${MERCER_IN_NAMESPACES:-} ]]; then
        ((EUID == 0)) || skip "only root can make namespaces"
        for program in ip unshare $1; do
            command -v "$program" >/dev/null ||
                skip "there is no $program; run scripts/setup.sh cluster"
        done
        "${isolate[@]}" true || skip "this system does not let root make namespaces"
        shift
        MERCER_IN_NAMESPACES=1 exec timeout --foreground --signal KILL \
            "${MERCER_CLUSTER_SECONDS:-600}" "${isolate[@]}" "$0" "$@"
    fi
    unset "${!SLURM_@}" "${!SBATCH_@}" MERCER_IN_NAMESPACES
    trap 'exit 130' INT TERM
    mount -t tmpfs -o mode=755 tmpfs /run
    folder=/run/mercer
    mkdir -m 755 "$folder"
    hostname localhost
    ip link set lo up
    # getaddrinfo() offers no IPv4 at all while 127.0.0.1 is the only address.
    ip address add 127.0.0.2/8 dev lo

    # There are more ranks than cores, so none may spin while it waits.
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1
    export OMPI_MCA_btl=self,vader OMPI_MCA_mpi_yield_when_idle=1 OMP_WAIT_POLICY=passive
    export OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_orte_tmpdir_base=$folder
    # Open MPI names its shared memory by process number, and those start afresh here.
    mount -t tmpfs tmpfs /dev/shm
}

# wait_until WHAT COMMAND...: for half a minute at most.
wait_until() {
    local deadline=$((SECONDS + 30))
    until "${@:2}"; do
        if ((SECONDS > deadline)); then
            tail -n 20 "$folder"/*.log >&2
            echo "$1 did not start" >&2
            exit 1
        fi
        sleep 0.1
    done
}
