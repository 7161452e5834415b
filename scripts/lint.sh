#!/usr/bin/env bash
# scripts/lint.sh [format] [shell] [python] [tidy]
# Runs those linters, by default all, to the end; fails if any of them did.
set -euo pipefail
source "$(dirname "$0")/common.sh"

# sources PATTERN...: the files that git tracks, or would.
sources() {
    git ls-files -z --cached --others --exclude-standard -- "$@"
}

lint_format() {
    sources '*.c' '*.h' '*.cu' '*.hh' | xargs -0 clang-format --dry-run --Werror
}

lint_shell() {
    sources '*.sh' '*.sbatch' '*.slurm' .ci/run | xargs -0 shellcheck
}

lint_python() {
    if ! command -v ruff >/dev/null || ! command -v mypy >/dev/null; then
        conda_environment .tools/lint ruff=0.16 mypy=1.20 || return
        local PATH=$PWD/.tools/lint/bin:$PATH
    fi
    local status=0
    ruff check . || status=1
    ruff format --check . || status=1
    sources 'scripts/*.py' 'jobs/*.py' 'examples/*.py' 'python/*.py' | xargs -0 mypy || status=1
    return "$status"
}

lint_tidy() {
    configure build -DMERCER_BUILD_TESTS=ON >/dev/null || return
    sources '*.c' | xargs -0 -n 1 -P "$cores" clang-tidy -p build --quiet 2>&1 |
        sed '/^[0-9]* warnings\? generated\.$/d'
}

(($#)) || set -- format shell python tidy
scripts/setup.sh build test lint
failed=()
for linter in "$@"; do
    echo "-- lint: $linter"
    "lint_$linter" || failed+=("$linter")
done
if ((${#failed[@]})); then
    echo "Failed: ${failed[*]}" >&2
    exit 1
fi
