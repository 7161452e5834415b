#!/usr/bin/env bash
# scripts/hosts.sh COMMAND [ARGUMENT...]
# Runs a command for which Open MPI's mpiexec sees three hosts of two slots each, joined by TCP.
# They are network namespaces on a bridge that leads nowhere else, and they go when the command
# ends. Exits 77 where it cannot run.
set -euo pipefail
source "$(dirname "$0")/namespaces.sh"
[[ $("${MERCER_MPIEXEC:-mpiexec}" --version 2>&1) == *open-mpi* ]] || skip "this needs Open MPI"
enter_namespaces "" "$@"

network=10.77.0
ip link add switch type bridge
ip address add "$network.254/24" dev switch
ip link set switch up
for number in 1 2 3; do
    host=$network.$number
    ip netns add "$host"
    ip link add "port$number" type veth peer name eth0 netns "$host"
    ip link set "port$number" master switch up
    ip -netns "$host" address add "$host/24" dev eth0
    ip -netns "$host" link set eth0 up
    ip -netns "$host" link set lo up
    echo "$host slots=2" >>"$folder/hostfile"
done

# Stands in for ssh: log-in HOST COMMAND.
cat >"$folder/log-in" <<'END'
#!/bin/sh
host=$1
shift
exec ip netns exec "$host" unshare --uts sh -c "hostname host${host##*.}; $*"
END
chmod +x "$folder/log-in"

export OMPI_MCA_plm_rsh_agent=$folder/log-in OMPI_MCA_plm_rsh_no_tree_spawn=1
export OMPI_MCA_orte_default_hostfile=$folder/hostfile OMPI_MCA_btl=self,tcp
export OMPI_MCA_btl_tcp_if_include=$network.0/24 OMPI_MCA_oob_tcp_if_include=$network.0/24
export MERCER_TEST_HOSTS=3
"$@"
