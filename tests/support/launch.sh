#!/bin/sh
# launch.sh RANKS PROGRAM [ARGUMENT...]
# Runs a test's program on this machine, however few its cores; one rank needs no launcher.
set -eu
ranks=$1
shift

if [ "$(id -u)" -eq 0 ]; then
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
fi

# Ranks and threads outnumber the cores, so none may spin while it waits.
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe PRTE_MCA_hwloc_default_binding_policy=none
export OMPI_MCA_mpi_yield_when_idle=1 OMP_WAIT_POLICY=passive

# Probing for fabrics, starting a daemon and waiting before a kill outlast most tests.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_ess_singleton_isolated=1
export OMPI_MCA_odls_base_sigkill_timeout=0

# Runs that share Open MPI's session folder race to create and remove it.
export OMPI_MCA_orte_top_session_dir="${TMPDIR:-/tmp}/mercer-test-mpi.$$"

# A sanitizer's finding must not pass for one of the command's own exit statuses.
export ASAN_OPTIONS="exitcode=99:allocator_may_return_null=1:${ASAN_OPTIONS:-}"
# The leak check guesses the extent of a plug-in's thread-local storage, and can crash on its guess.
ASAN_OPTIONS="intercept_tls_get_addr=0:$ASAN_OPTIONS"
export LSAN_OPTIONS="print_suppressions=0:${LSAN_OPTIONS:-}"
export UBSAN_OPTIONS="exitcode=99:print_stacktrace=1:${UBSAN_OPTIONS:-}"

if [ "$ranks" -eq 1 ]; then
    exec "$@"
fi
exec "${MERCER_MPIEXEC:-mpiexec}" -n "$ranks" "$@"
