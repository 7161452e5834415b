#!/usr/bin/env bash
# scripts/test_toolchains.sh [clang|mpich] [CTEST-OPTION...]
# Builds and tests with Clang, with MPICH, or by default with each in turn. For Debian and Ubuntu.
set -euo pipefail
source "$(dirname "$0")/common.sh"

toolchains=(clang mpich)
if [[ ${1:-} == clang || ${1:-} == mpich ]]; then
    toolchains=("$1")
    shift
fi

# Open MPI goes in first and has the higher priority, so it stays the system's mpicc and mpirun.
scripts/setup.sh build
for toolchain in "${toolchains[@]}"; do
    if [[ $toolchain == clang ]]; then
        scripts/setup.sh clang libomp-dev
        choice=(-DCMAKE_C_COMPILER=clang)
    else
        scripts/setup.sh mpich libmpich-dev libscalapack-mpich-dev
        choice=(-DMPI_EXECUTABLE_SUFFIX=.mpich)
    fi
    scripts/test.sh -B "build-$toolchain" "${choice[@]}" -DMERCER_WERROR=ON -LE package "$@"
done
