#!/usr/bin/env bash
# scripts/test.sh [--all] [-B FOLDER] [-DCMAKE_VARIABLE=VALUE...] [CTEST-OPTION...]
# Installs what is missing, builds, and runs the tests on 1 to 4 ranks. Without --all or an option
# for CTest, it leaves out those labelled `extended`. Those that need the public data sets are
# skipped unless MERCER_TEST_DATA names their folder.
set -euo pipefail
if [[ -n ${MERCER_TEST_DATA:-} ]]; then
    MERCER_TEST_DATA=$(realpath "$MERCER_TEST_DATA")
fi
source "$(dirname "$0")/common.sh"

folder=build cmake_options=() ctest_options=()
while (($#)); do
    case $1 in
    -B) folder=${2:?-B needs a folder} && shift ;;
    --all) ctest_options+=(-R .) ;;
    -D?*) cmake_options+=("$1") ;;
    *) ctest_options+=("$1") ;;
    esac
    shift
done

((${#ctest_options[@]})) || ctest_options=(-LE extended)

scripts/setup.sh build test
configure "$folder" -DMERCER_BUILD_TESTS=ON "${cmake_options[@]}"
compile "$folder"
ctest --test-dir "$folder" --parallel "$cores" --output-on-failure --no-tests=error \
    "${ctest_options[@]}"
