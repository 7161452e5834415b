#!/usr/bin/env bash
# scripts/gpu.sh [check] [bench] [BENCHMARK-OPTION...]
# On a machine with a GPU, runs the GPU's tests on the real card, and then its benchmark. `python3`
# needs pytest, scikit-learn, pandas and h5py for the first, and PyTorch and GPyTorch for the second.
# MERCER_TEST_DATA names the folder of public data sets. MERCER_BINARY names a command to take in
# place of building one; test_device_gram then lies beside it, or in tests/ there.
#
# scripts/gpu.sh fetch
# Fetches NVRTC and CUDA's headers for the tests on the mock, and prints the headers' folder.
set -euo pipefail
source "$(dirname "$0")/common.sh"

fetch() {
    conda_environment .tools/cuda --no-deps cuda-nvrtc=12.2 cuda-nvrtc-dev=12.2 \
        cuda-cudart-dev_linux-64=12.2 cuda-crt-dev_linux-64=12.2 libcublas-dev=12.2 \
        libcusolver-dev=11.5 cuda-cccl_linux-64=12.2 >&2
    echo "$PWD/.tools/cuda/targets/x86_64-linux/include"
}

build() {
    [[ -z ${MERCER_BINARY:-} ]] || return 0
    scripts/setup.sh build test
    configure build -DMERCER_BUILD_TESTS=ON
    compile build
    export MERCER_BINARY=$PWD/build/mercer
}

check() {
    local folder program
    folder=$(dirname "$MERCER_BINARY")
    program=$(PATH=$folder:$folder/tests command -v test_device_gram)
    tests/support/launch.sh 1 "$program" && tests/support/launch.sh 2 "$program" &&
        MERCER_TEST_CARD=1 python3 -B -m pytest -q -p no:cacheprovider tests/device
}

if [[ ${1:-} == fetch ]]; then
    fetch
    exit
fi
stages=()
while [[ ${1:-} == check || ${1:-} == bench ]]; do
    stages+=("$1")
    shift
done
((${#stages[@]})) || stages=(check bench)
build
status=0
for stage in "${stages[@]}"; do
    case $stage in
    check) check || status=1 ;;
    bench) python3 scripts/bench/bench_gpu.py "$@" || status=1 ;;
    esac
done
exit "$status"
