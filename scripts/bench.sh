#!/usr/bin/env bash
# scripts/bench.sh [NAME...] [OPTION...]
# Builds, and runs scripts/bench_NAME.py for each name (by default all) with those options.
# MERCER_TEST_DATA names the folder of public data sets. The peers come from conda-forge, unless
# MERCER_PEER_PYTHON names a Python that has scikit-learn, pandas and threadpoolctl.
set -euo pipefail
caller=$PWD
source "$(dirname "$0")/common.sh"

benchmarks=()
while (($#)) && [[ $1 != -* ]]; do
    benchmarks+=("$PWD/scripts/bench_$1.py")
    if [[ ! -f ${benchmarks[-1]} ]]; then
        echo "No benchmark is called '$1'. The scripts are:" scripts/bench_*.py >&2
        exit 2
    fi
    shift
done
((${#benchmarks[@]})) || benchmarks=("$PWD"/scripts/bench_*.py)

# Standard output carries the tables alone.
{
    scripts/setup.sh build bench
    configure build
    compile build mercer
    if [[ -z ${MERCER_PEER_PYTHON:-} ]]; then
        conda_environment .tools/peers scikit-learn pandas threadpoolctl
        MERCER_PEER_PYTHON=$PWD/.tools/peers/bin/python
    fi
} >&2

cd "$caller"
status=0
for benchmark in "${benchmarks[@]}"; do
    "$MERCER_PEER_PYTHON" "$benchmark" "$@" || status=1
done
exit "$status"
