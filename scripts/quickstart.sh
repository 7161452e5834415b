#!/usr/bin/env bash
# Installs what is missing, builds build/mercer, and fits a bundled data set on 2 ranks.
set -euo pipefail
source "$(dirname "$0")/common.sh"

scripts/setup.sh build
configure build
compile build mercer

# Open MPI refuses root, and more ranks than cores, unless told otherwise.
if ((EUID == 0)); then
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
fi
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

fit=("$(sed -n 's/^MPIEXEC_EXECUTABLE:[A-Z]*=//p' build/CMakeCache.txt)" -n 2
    build/mercer krr examples/diabetes.csv --holdout 0.2)
printf '\n$ %s\n' "${fit[*]}"
"${fit[@]}"
printf '\nNext: build/mercer --help\n'
