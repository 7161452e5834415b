# shellcheck shell=bash
# Sourced by the other scripts. Moves to the top of the source tree.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# nproc would report OMP_NUM_THREADS.
cores=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)

# configure FOLDER [CMAKE-OPTION...]
configure() {
    local generator=()
    if [[ ! -f $1/CMakeCache.txt ]] && command -v ninja >/dev/null; then
        generator=(-G Ninja)
    fi
    cmake -S . -B "$@" "${generator[@]}"
}

# compile FOLDER [TARGET]
compile() {
    cmake --build "$1" --parallel "$cores" ${2:+--target "$2"}
}

# conda_environment FOLDER PACKAGE...: creates it from conda-forge, unless it already has that list.
conda_environment() {
    local folder=$1
    shift
    [[ -f $folder/.packages && $(<"$folder/.packages") == "$*" ]] && return
    if ! command -v micromamba >/dev/null; then
        echo "micromamba is needed to fetch: $*. See docs/contributing.md for ways without it." >&2
        return 1
    fi
    rm -rf "$folder"
    micromamba create --yes --quiet --prefix "$PWD/$folder" --channel conda-forge "$@"
    echo "$*" >"$folder/.packages"
}
