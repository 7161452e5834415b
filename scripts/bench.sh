#!/usr/bin/env bash
# scripts/bench.sh [NAME...] [OPTION...]
# Builds, and runs scripts/bench/bench_NAME.py for each name (by default all) with those options. The
# peers come from conda-forge, unless MERCER_PEER_PYTHON names a Python that has scikit-learn,
# pandas and threadpoolctl, MERCER_PEER_GPYTORCH one that has GPyTorch, MERCER_PEER_INTELEX one that
# has scikit-learn-intelex, and MERCER_PEER_RSCRIPT an Rscript that has gaston.
#
# scripts/bench.sh --against COMMIT|BINARY [OPTION...]
# Runs the same jobs beside an earlier mercer, and needs no peer. A commit is built once, in
# build-against/. The options are those of scripts/bench/benchagainst.py, such as --quick.
#
# MERCER_TEST_DATA names the folder of public data sets. MERCER_BINARY names a command to measure
# in place of building one.
set -euo pipefail
caller=$PWD
source "$(dirname "$0")/common.sh"
root=$PWD

refuse() {
    echo "$*" >&2
    exit 2
}

build_this_tree() {
    [[ -z ${MERCER_BINARY:-} ]] || return 0
    scripts/setup.sh build
    configure build
    compile build mercer
    compile build mercer_python
}

# build_commit COMMIT FOLDER: leaves FOLDER/build/mercer.
build_commit() (
    scripts/setup.sh build
    if [[ ! -d $2 ]]; then
        rm -rf "$2.partial"
        mkdir -p "$2.partial"
        git archive "$1" | tar -x -C "$2.partial"
        mv "$2.partial" "$2"
    fi
    cd "$2"
    configure build -DMERCER_BUILD_TESTS=OFF
    compile build mercer
)

python_with_numpy() {
    local python
    for python in "${MERCER_PEER_PYTHON:-/usr/bin/python3}" python3; do
        if "$python" -c 'import numpy' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    refuse "NumPy is needed: name a Python that has it in MERCER_PEER_PYTHON."
}

# In both kinds of run, standard output carries the tables alone.
beside_earlier() {
    local earlier=${1:-} commit python
    if (cd "$caller" && [[ -f $earlier && -x $earlier ]]); then
        :
    elif commit=$(git rev-parse --quiet --verify --end-of-options "$earlier^{commit}"); then
        build_commit "$commit" "build-against/$commit" >&2
        earlier=$root/build-against/$commit/build/mercer
    else
        refuse "--against needs a commit or a built command, and '$earlier' is neither."
    fi
    scripts/setup.sh time python3-numpy >&2
    build_this_tree >&2
    python=$(python_with_numpy)
    cd "$caller"
    exec "$python" "$root/scripts/bench/benchagainst.py" --against "$earlier" "${@:2}"
}

beside_peers() {
    local benchmarks=() benchmark status=0
    while (($#)) && [[ $1 != -* ]]; do
        benchmarks+=("$root/scripts/bench/bench_$1.py")
        [[ -f ${benchmarks[-1]} ]] ||
            refuse "No benchmark is called '$1'. The scripts are:" scripts/bench/bench_*.py
        shift
    done
    if ((${#benchmarks[@]} == 0)); then
        for benchmark in "$root"/scripts/bench/bench_*.py; do
            [[ $benchmark == */bench_gpu.py ]] || benchmarks+=("$benchmark") # see scripts/gpu.sh
        done
    fi

    scripts/setup.sh bench >&2
    build_this_tree >&2
    if [[ -z ${MERCER_PEER_PYTHON:-} ]]; then
        conda_environment .tools/peers scikit-learn pandas threadpoolctl >&2
        MERCER_PEER_PYTHON=$root/.tools/peers/bin/python
    fi
    if [[ -z ${MERCER_PEER_RSCRIPT:-} && ${benchmarks[*]} == */bench_gp.py* ]]; then
        conda_environment .tools/r-peers r-gaston >&2
        export MERCER_PEER_RSCRIPT=$root/.tools/r-peers/bin/Rscript
    fi
    if [[ -z ${MERCER_PEER_GPYTORCH:-} && ${benchmarks[*]} == */bench_hard.py* ]]; then
        conda_environment .tools/torch-peers gpytorch pytorch-cpu >&2
        export MERCER_PEER_GPYTORCH=$root/.tools/torch-peers/bin/python
    fi
    if [[ -z ${MERCER_PEER_INTELEX:-} && ${benchmarks[*]} == */bench_svm.py* && $(uname -m) == x86_64 ]]; then
        conda_environment .tools/intel-peers scikit-learn-intelex >&2
        export MERCER_PEER_INTELEX=$root/.tools/intel-peers/bin/python
    fi
    cd "$caller"
    for benchmark in "${benchmarks[@]}"; do
        "$MERCER_PEER_PYTHON" "$benchmark" "$@" || status=1
    done
    exit "$status"
}

if [[ ${1:-} == --against ]]; then
    beside_earlier "${@:2}"
elif [[ " $*" == *" --against"* ]]; then
    refuse "Usage: scripts/bench.sh --against COMMIT|BINARY [--quick] [--only JOB...] [OPTION...]"
else
    beside_peers "$@"
fi
