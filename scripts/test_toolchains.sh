#!/usr/bin/env bash
# scripts/test_toolchains.sh [clang|mpich|mkl] [CTEST-OPTION...]
# Builds and tests with Clang, with MPICH, with conda-forge's MKL and Open MPI 5, or by default with
# each in turn. For Debian and Ubuntu.
set -euo pipefail
source "$(dirname "$0")/common.sh"

toolchains=(clang mpich mkl)
if [[ ${1:-} =~ ^(clang|mpich|mkl)$ ]]; then
    toolchains=("$1")
    shift
fi

# Open MPI goes in first and has the higher priority, so it stays the system's mpicc and mpirun.
scripts/setup.sh build
for toolchain in "${toolchains[@]}"; do
    left_out=package
    case $toolchain in
    clang)
        scripts/setup.sh clang libomp-dev
        choice=(-DCMAKE_C_COMPILER=clang)
        ;;
    mpich)
        scripts/setup.sh mpich libmpich-dev libscalapack-mpich-dev
        choice=(-DMPI_EXECUTABLE_SUFFIX=.mpich)
        ;;
    mkl)
        conda_environment .tools/mkl mkl=2026 openmpi=5
        prefix=$PWD/.tools/mkl
        export OMPI_CC=cc
        choice=("-DMPI_C_COMPILER=$prefix/bin/mpicc" "-DMPIEXEC_EXECUTABLE=$prefix/bin/mpiexec"
            "-DCMAKE_BUILD_RPATH=$prefix/lib"
            "-DMERCER_BLAS_LIBRARIES=-L$prefix/lib;-Wl,--no-as-needed;mkl_gf_lp64;mkl_gnu_thread;mkl_core"
            "-DMERCER_SCALAPACK_LIBRARIES=-Wl,--no-as-needed;mkl_scalapack_lp64;mkl_blacs_openmpi_lp64")
        left_out='package|cluster|python' # these use the system's Open MPI 4
        ;;
    esac
    scripts/test.sh -B "build-$toolchain" "${choice[@]}" -DMERCER_WERROR=ON -LE "$left_out" "$@"
done
