#!/usr/bin/env bash
# scripts/fuzz.sh [SECONDS] [text|npy|libsvm|number|kernel ...]
# Runs libFuzzer on those parsers, by default all for 180 seconds each, under ASan and UBSan.
# The corpus grows in build-fuzz/, where an input that fails is kept too.
set -euo pipefail
source "$(dirname "$0")/common.sh"

seconds=180
if [[ ${1:-} =~ ^[0-9]+$ ]]; then
    seconds=$1
    shift
fi
(($#)) || set -- text npy libsvm number kernel

scripts/setup.sh build clang libclang-rt-dev libomp-dev
configure build-fuzz -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=RelWithDebInfo \
    -DMERCER_BUILD_TESTS=OFF -DCMAKE_PROJECT_mercer_INCLUDE="$PWD/tests/fuzz/fuzz.cmake"

for parser in "$@"; do
    compile build-fuzz "fuzz_$parser"
    corpus=build-fuzz/corpus/$parser
    mkdir -p "$corpus"
    # A line of seeds.txt is a parser's name and an input, with printf's escapes.
    count=0
    while read -r name input; do
        count=$((count + 1))
        [[ $name != "$parser" ]] || printf '%b' "$input" >"$corpus/seed-$count"
    done <tests/fuzz/seeds.txt
    "build-fuzz/fuzz_$parser" "$corpus" -max_total_time="$seconds" -max_len=2048 -timeout=10 \
        -artifact_prefix="build-fuzz/$parser-" -verbosity=0 -print_final_stats=1
done
